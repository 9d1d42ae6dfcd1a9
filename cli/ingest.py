"""The command `ingest`."""

from pathlib import Path
from typing import Annotated

import typer

import featstore
from featstore.cli import preparation
from featstore.cli.options import JobsOption, SchedulerOption, SeedOption, StorePath, assignments
from featstore.progress import say

app = typer.Typer()

FAILURES_SHOWN = 50


@app.command()
def ingest(
    store: StorePath,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SOURCE", help="Image files, or folders to search in depth."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help="Keys from paths, such as '{model}/z{redshift}/h{halo}_{los}.tif'.")
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="In place of SOURCE: a table with a `path` column. The others are kept."
        ),
    ] = None,
    set: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A key for every image. Repeatable.")
    ] = None,
    page: preparation.Page = None,
    channel: preparation.Channel = None,
    hdu: preparation.Hdu = None,
    mask: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Label masks: a file, a folder or '{stem}_mask.png'. Each object is a row."
        ),
    ] = None,
    scale: preparation.Scale = None,
    range: preparation.Range = None,
    noise_snr: preparation.NoiseSnr = None,
    smoothing: preparation.Smoothing = None,
    shot_noise: preparation.ShotNoise = None,
    beam: preparation.Beam = None,
    tiles: preparation.Tiles = None,
    rotations: preparation.Rotations = None,
    region: preparation.Region = None,
    downsample: preparation.Downsample = None,
    normalise: preparation.Normalise = None,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Extract the features of image files into a store.

    The name of a file's folder is its label. The store is made if there is none, and a rerun does only what
    is missing.

    \b
    featstore ingest cells.store images/
    """
    from featstore.pipeline.ingest import Ingestion

    ingestion = Ingestion(
        sources or [],
        pattern=pattern,
        manifest=manifest,
        set=assignments(set),
        mask=mask,
        page=page,
        channel=channel,
        hdu=hdu,
        scale=scale,
        range=range,
        noise_snr=noise_snr,
        smoothing=smoothing,
        shot_noise=shot_noise,
        beam=beam,
        tiles=tiles,
        rotations=rotations,
        region=region,
        downsample=downsample,
        normalise=normalise,
        seed=seed,
    )
    result = ingestion.run(featstore.open(store, create=True), jobs, scheduler)
    for source, reason in result.failures.head(FAILURES_SHOWN).iter_rows():
        say(f"{source}: {reason}")
    if len(result.failures) > FAILURES_SHOWN:
        say("… and more: `select * from failures` lists them all.")
    say(str(result))
    if len(result.failures):
        raise typer.Exit(1)
