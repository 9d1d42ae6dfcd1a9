"""The commands `predict` and `similar`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import featstore
from featstore.cli.options import (
    Format,
    FormatOption,
    JobsOption,
    OutputOption,
    SchedulerOption,
    StorePath,
    WhereOption,
)
from featstore.cli.output import chosen_format, emit, render, writing
from featstore.progress import say

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()

Change = Annotated[
    str | None, typer.Option(metavar="VALUE", help="As for ingest. Default: as for the stored images.")
]


@app.command()
def predict(
    store: StorePath,
    name: Annotated[str, typer.Argument(help="As given to `classify --save`.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SOURCE", help="Image files, and folders to search in depth."),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of SOURCE: a table with a `path` column.")
    ] = None,
    mask: Annotated[str | None, typer.Option(metavar="PATH", help="Label masks, as for ingest.")] = None,
    nearest: Annotated[int, typer.Option(min=0, metavar="N", help="Name this many training images.")] = 3,
    scale: Change = None,
    range: Change = None,
    smoothing: Change = None,
    tiles: Change = None,
    page: Change = None,
    channel: Change = None,
    hdu: Change = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Apply a saved classifier to new image files.

    Each is read and prepared as the training images were. `outlier` marks an image unlike all of them.

    Example: featstore predict cells.store nuclei new/ --output classes.csv
    """
    from featstore.analysis.predict import report_failure, stream

    counts = {"images": 0, "outliers": 0, "failures": 0}

    def fail(source: str, reason: str) -> None:
        report_failure(source, reason)
        counts["failures"] += 1

    def count(batch: "pl.DataFrame") -> "pl.DataFrame":
        counts["images"] += len(batch)
        counts["outliers"] += int(batch["outlier"].sum())
        return batch

    batches = stream(
        featstore.open(store), name, sources or [], manifest=manifest, mask=mask, nearest=nearest, jobs=jobs,
        scheduler=scheduler, on_failure=fail, scale=scale, range=range, smoothing=smoothing, tiles=tiles,
        page=page, channel=channel, hdu=hdu,
    )  # fmt: skip
    _emit_batches(map(count, batches), format, output)
    if counts["outliers"]:
        say(
            "Unlike all training images, so not to be trusted: {outliers:,} of {images:,}.".format_map(counts)
        )
    if counts["failures"]:
        say("Predicted {images:,}; {failures:,} failed.".format_map(counts))
        raise typer.Exit(1)


@app.command()
def similar(
    store: StorePath,
    image: Annotated[str, typer.Argument(help="An image file, or the id of a stored image.")],
    top: Annotated[int, typer.Option(min=1, metavar="K", help="How many to list.")] = 10,
    where: WhereOption = None,
    scale: Change = None,
    range: Change = None,
    smoothing: Change = None,
    tiles: Change = None,
    page: Change = None,
    channel: Change = None,
    hdu: Change = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """List the stored images that are most like one image.

    Example: featstore similar cells.store new/cell.tif --top 5
    """
    from featstore.analysis import similar as analysis

    is_id = image.removeprefix("-").isdecimal() and not Path(image).exists()
    found = analysis.similar(
        featstore.open(store), int(image) if is_id else image, top=top, where=where, scale=scale, range=range,
        smoothing=smoothing, tiles=tiles, page=page, channel=channel, hdu=hdu,
    )  # fmt: skip
    emit(found, format, output)


def _emit_batches(batches: Iterator["pl.DataFrame"], format: Format | None, output: Path | None) -> None:
    """Write JSON and CSV as the rows arrive. A table needs them all, for its widths."""
    import polars as pl

    style = chosen_format(format, output)
    if style not in (Format.json, Format.csv):
        whole = pl.concat(batches)
        emit(
            whole if output and output.suffix.lower() == ".parquet" else _flat(whole, brief=True),
            format,
            output,
        )
        return
    with ExitStack() as stack:
        path = output and stack.enter_context(writing(output))
        file = stack.enter_context(path.open("w", encoding="utf-8")) if path else sys.stdout
        for index, batch in enumerate(batches):
            if style == Format.json:
                file.write((",\n" if index else "[") + render(batch, style)[1:-1])
            else:
                text = render(_flat(batch), style)
                file.write(text.removeprefix(render(_flat(batch).clear(), style)) if index else text)
        file.write("]\n" if style == Format.json else "")


def _flat(rows: "pl.DataFrame", brief: bool = False) -> "pl.DataFrame":
    """A column for each class's similarity and, if `brief`, rounded numbers and only the nearest image."""
    import polars as pl

    rows = rows.with_columns(pl.col("similarity").name.prefix_fields("similarity_")).unnest("similarity")
    if not brief:
        return rows
    if "nearest" in rows.columns:
        first = pl.col("nearest").list.first().struct
        rows = rows.with_columns(nearest=pl.coalesce(first["source"], first["id"].cast(pl.String)))
    return rows.with_columns(pl.col(pl.Float64).round(3))
