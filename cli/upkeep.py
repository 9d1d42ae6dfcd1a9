"""The commands `info`, `annotate`, `verify`, `compact` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

import featstore
from featstore.cli.options import (
    Format,
    FormatOption,
    OutputOption,
    StorePath,
    WhereOption,
    assignments,
    split_list,
)
from featstore.cli.output import chosen_format, emit, render, to_json, write
from featstore.errors import FeatstoreError
from featstore.progress import say

app = typer.Typer()

PREVIEW_ROWS = 10


@app.command()
def info(store: StorePath, format: FormatOption = None, output: OutputOption = None) -> None:
    """Say what a store holds."""
    from featstore.store.views import definitions

    held = featstore.open(store).info()
    format = chosen_format(format, output)
    if format in (Format.json, Format.csv):
        write(to_json(vars(held)) if format == Format.json else render(held.columns, format), output)
        return
    lines = [
        f"{held.path}: format {held.format}, {held.bytes / 1e6:,.1f} MB in {held.files} files",
        f"{held.images:,} images, {held.haloes:,} haloes, {held.runs:,} runs, {held.failures:,} failures",
        f"Saved classifiers: {', '.join(held.classifiers) or 'none'}",
        "",
        render(held.columns, format),
        "",
        f"Views: {', '.join(sorted(definitions('views')))}",
    ]
    write("\n".join(lines), output)


@app.command()
def annotate(
    store: StorePath,
    table: Annotated[
        Path | None, typer.Argument(help="CSV or Parquet: columns to match images by, and columns to set.")
    ] = None,
    where: WhereOption = None,
    set: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Repeatable. No value clears the key.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMNS", help="The table's columns to match by. Default: id, path, or halo keys."
        ),
    ] = None,
) -> None:
    """Relabel images or add columns. Nothing is recomputed.

    \b
    featstore annotate cells.store --where "source like '%testing_%'" --set split=test
    featstore annotate cells.store doses.csv --on well
    """
    columns = split_list(on, str, "--on") if on else None
    count = featstore.open(store).annotate(table, where=where, set=assignments(set), on=columns)
    say(f"Annotated {count:,} images.")


@app.command()
def verify(
    store: StorePath,
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Set damaged files aside, so that their images can be ingested again."),
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Check every file, and name the images of any that is damaged or missing."""
    faults = featstore.open(store).verify(repair=repair)
    if len(faults) or chosen_format(format, output) != Format.table:
        emit(faults, format, output)
    if not len(faults):
        say("Every file is sound.")
        return
    found = f"Damaged or missing files: {faults['file'].n_unique()}."
    if not repair:
        raise FeatstoreError(f"{found} Restore them from a backup, or run `featstore verify --repair`.")
    say(f"{found} Repaired: rerun the commands that stored any images above, and only those are computed.")


@app.command()
def compact(
    store: StorePath,
    retention_hours: Annotated[
        int, typer.Option(min=0, help="Keep replaced files this long, for queries that are still running.")
    ] = 1,
) -> None:
    """Merge small files and free the space of replaced ones."""
    opened = featstore.open(store)
    opened.compact(retention_hours)
    with opened.snapshot() as snapshot:
        say(f"The images are in {len(snapshot.table('images').files):,} files.")


@app.command()
def remove(
    store: StorePath,
    where: Annotated[str, typer.Option(metavar="SQL", help="A predicate on the view `images`.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove images, after saying which and asking."""
    from featstore.store import edits
    from featstore.store.upkeep import NAMING_COLUMNS

    opened = featstore.open(store)
    opened.folder.require_writable()
    with opened.snapshot() as snapshot:
        chosen = snapshot.select(NAMING_COLUMNS, where).sort(NAMING_COLUMNS[1:])
        total = snapshot.sql("select count(*) from images").item()
    if not len(chosen):
        raise FeatstoreError("No image is selected, so nothing was removed; check --where.")
    say(
        render(
            chosen.select(column.name for column in chosen if column.count()).head(PREVIEW_ROWS), Format.table
        )
    )
    say(f"{'… and more. ' * (len(chosen) > PREVIEW_ROWS)}This removes {len(chosen):,} of {total:,} images.")
    if not yes:
        typer.confirm("Remove them?", abort=True, err=True)
    say(f"Removed {edits.remove_ids(opened, chosen['id'].to_numpy()):,} images.")
