"""The command `sql`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from featstore.cli.options import Format, FormatOption, OutputOption, StorePath
from featstore.cli.output import chosen_format, emit, write
from featstore.errors import FeatstoreError, UsageError
from featstore.progress import say

if TYPE_CHECKING:
    import polars as pl

    from featstore.api import Store

app = typer.Typer()


@app.command()
def sql(
    store: StorePath,
    query: Annotated[str | None, typer.Argument(help="Default: standard input, or a prompt.")] = None,
    file: Annotated[Path | None, typer.Option(metavar="FILE", help="Read the query from this file.")] = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Query a store with DuckDB's SQL.

    \b
    featstore sql cells.store "select label, count(*) from images group by all"
    """
    import featstore

    if query is not None and file is not None:
        raise UsageError("Give a query or --file, not both.")
    opened = featstore.open(store)
    if query is None and file is None and sys.stdin.isatty():
        _prompt(opened, format)
        return
    if query in (None, "-"):
        try:
            query = (file.read_bytes() if file else sys.stdin.buffer.read()).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise FeatstoreError("The query is not UTF-8 text; save it as UTF-8.") from None
    _show(opened.sql(query), format, output)


def _show(result: "pl.DataFrame", format: Format | None, output: Path | None) -> None:
    if result.columns == ["explain_key", "explain_value"] and chosen_format(format, output) == Format.table:
        write("\n".join(result["explain_value"]), output)  # a drawing, which no table cell can hold
    elif result.width:
        emit(result, format, output)


def _prompt(store: "Store", format: Format | None) -> None:
    import readline  # noqa: F401  (gives `input` its history and line editing)

    say("End a query with a semicolon. `show tables;` lists the views, and Ctrl-D leaves.")
    query = ""
    while True:
        try:
            query += input("      ...> " if query else "featstore> ") + "\n"
            if query.strip(" ;\n") in ("exit", "quit", ".exit", ".quit"):
                return
            if query.rstrip().endswith(";"):
                _show(store.sql(query), format, None)
            elif query.strip():
                continue
        except EOFError:
            return
        except KeyboardInterrupt:
            say("")
        except FeatstoreError as error:
            say(f"Error: {error}")
        query = ""
