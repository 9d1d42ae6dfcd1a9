"""The `featstore` command."""

import sys
from typing import Annotated

import typer

import featstore
from featstore.cli import (
    classify,
    demo,
    exchange,
    infer,
    ingest,
    predict,
    project,
    query,
    ranking,
    simulate,
    study,
    sweep,
    upkeep,
)
from featstore.errors import FeatstoreError, UsageError
from featstore.progress import say

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help appears several times sooner
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (
    demo, ingest, simulate, project, query, ranking, classify, sweep, study, predict, infer, exchange, upkeep
):  # fmt: skip
    app.add_typer(commands.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"featstore {featstore.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """WND-CHARM image features in a store that you query with SQL."""


def main() -> None:
    try:
        app(prog_name="featstore")
    except (FeatstoreError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        say("Error: There is not enough memory; use fewer --jobs or a smaller selection.")
        sys.exit(1)
