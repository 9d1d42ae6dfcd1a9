"""The commands `import` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from featstore.cli.options import SeedOption, StorePath, WhereOption, assignments
from featstore.progress import say

app = typer.Typer()


@app.command("import")
def import_(
    store: StorePath,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help=".fit and .sig files, or folders.")],
    set: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A key for every row; may be repeated.")
    ] = None,
) -> None:
    """Store the vectors in WND-CHARM's .fit and .sig files (long set).

    \b
    featstore import old.store train.fit --set split=train
    """
    import featstore
    from featstore.exchange.importing import find_files, import_features

    keys = assignments(set)
    find_files(files)  # a mistyped name should leave no empty store behind
    result = import_features(featstore.open(store, create=True), *files, set=keys)
    for source, reason in result.failures.rows():
        say(f"{source}: {reason}")
    say(str(result))
    if len(result.failures):
        raise typer.Exit(1)


@app.command()
def export(
    store: StorePath,
    output: Annotated[
        Path, typer.Argument(help="A .parquet, .csv, .duckdb, .fit or .sig file; a folder with --images.")
    ],
    where: WhereOption = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="parquet|csv|duckdb|fit|sig",
            help="Default: by the ending of OUTPUT. With sig, OUTPUT may be a folder, for a file per row.",
        ),
    ] = None,
    long: Annotated[
        bool, typer.Option("--long/--wide", help="Parquet and CSV: a row per value, or a row per image.")
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The classes of .fit and .sig. Default: label, else model."),
    ] = None,
    images: Annotated[
        bool, typer.Option("--images", help="Write the pixels as TIFF, with a manifest.")
    ] = False,
    noise_snr: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="With --images: add noise at these signal-to-noise ratios."),
    ] = None,
    smoothing: Annotated[
        str | None, typer.Option(metavar="LIST", help="With --images: smooth by these Gaussian σ, in pixels.")
    ] = None,
    seed: SeedOption = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that is not an export.")
    ] = False,
) -> None:
    """Write a store's features, or its images, to files that other programs read.

    \b
    featstore export cells.store cells.parquet --where "split = 'train'"
    featstore export haloes.store maps --images --noise-snr 5 --smoothing 0,2
    """
    import featstore
    from featstore.exchange.exporting import export

    count = export(
        featstore.open(store, read_only=True),
        output,
        where=where,
        format=format,
        long=long,
        by=by,
        images=images,
        noise_snr=noise_snr,
        smoothing=smoothing,
        seed=seed,
        overwrite=overwrite,
    )
    say(f"Wrote {count:,} image{'s' * (count != 1)} to {output}.")
