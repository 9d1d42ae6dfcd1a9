"""`featstore project`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from featstore.cli.options import JobsOption, SchedulerOption, SeedOption, StorePath, split_list
from featstore.cli.preparation import Beam, Rotations, Smoothing

app = typer.Typer()


@app.command()
def project(
    context: typer.Context,
    store: StorePath,
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A snapshot (any one of its files), or a `simulate` folder."),
    ],
    model: Annotated[
        str | None,
        Option(
            "--model",
            "--models",
            metavar="NAME",
            help="The run's name; in a `simulate` folder, a list to choose.",
        ),
    ] = None,
    redshift: Annotated[
        str | None,
        Option(
            "--redshift",
            "--redshifts",
            metavar="Z",
            help="In place of the header's; in a `simulate` folder, a list to choose.",
        ),
    ] = None,
    simulation: Annotated[
        str | None,
        Option(metavar="NAME", help="Names the initial conditions. Default: by the box, as in box250."),
    ] = None,
    catalogue: Annotated[
        Path | None,
        Option(
            "--catalogue",
            "--catalog",
            metavar="FILE",
            help="Rockstar, consistent-trees, AHF, Subfind HDF5, CSV or Parquet. Default: find haloes.",
        ),
    ] = None,
    centre: Annotated[
        list[str] | None,
        Option("--centre", "--center", metavar="X,Y,Z", help="Image this point, in Mpc/h. May be repeated."),
    ] = None,
    haloes: Annotated[
        int | None, Option(metavar="N", help="The heaviest hosts. Default: 200, or the preset's.")
    ] = None,
    cube: Annotated[float | None, Option(metavar="SIDE", help="In comoving Mpc/h. Default: 10.")] = None,
    pixels: Annotated[int | None, Option(metavar="N", help="A side. Default: 256, or the preset's.")] = None,
    train_los: Annotated[
        int | None, Option(metavar="N", help="Training lines of sight. Default: 20.")
    ] = None,
    test_los: Annotated[int | None, Option(metavar="N", help="Test lines of sight. Default: 1.")] = None,
    direction: Annotated[
        str | None, Option(metavar="X,Y,Z", help="One line of sight, in place of random ones.")
    ] = None,
    seed: SeedOption = 0,
    noise_snr: Annotated[str, Option(metavar="LIST", help="Signal-to-noise ratios of test images.")] = "inf",
    train_noise_snr: Annotated[str, Option(metavar="LIST", help="The same for training images.")] = "inf",
    smoothing: Smoothing = "0",
    scale: Annotated[str, Option(metavar="minmax|log|asinh|none", help="The stretch to 8 bits.")] = "minmax",
    range: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="The Msun/h in a pixel that become 0 and 255 in every map."),
    ] = None,
    rotations: Rotations = None,
    shape_noise: Annotated[
        float | None, Option(metavar="N", help="Weak-lensing noise, for N galaxies per square arcminute.")
    ] = None,
    source_redshift: Annotated[float | None, Option(metavar="Z", help="Of those galaxies.")] = None,
    lens_redshift: Annotated[
        float | None, Option(metavar="Z", help="Of the halo. Default: the snapshot's.")
    ] = None,
    ellipticity: Annotated[
        float | None, Option(metavar="SIGMA", help="The galaxies' dispersion, per component.")
    ] = None,
    shot_noise: Annotated[
        float | None, Option(metavar="MASS", help="Resample each map with particles of this mass, in Msun/h.")
    ] = None,
    beam: Beam = None,
    clean_training: Annotated[
        bool,
        Option("--clean-training", help="Keep shape noise, shot noise and the beam off training images."),
    ] = False,
    particles: Annotated[str, Option(metavar="LIST", help="Some of dark, gas and stars.")] = "dark",
    particle_mass: Annotated[
        float | None, Option(metavar="MASS", help="In Msun/h, in place of the file's.")
    ] = None,
    box: Annotated[
        float | None, Option(metavar="SIDE", help="In comoving Mpc/h, in place of the header's.")
    ] = None,
    omega_m: Annotated[float | None, Option(metavar="NUMBER", help="Ωm, in place of the header's.")] = None,
    hubble: Annotated[float | None, Option(metavar="NUMBER", help="h, in place of the header's.")] = None,
    length_unit: Annotated[
        str | None,
        Option(metavar="UNIT", help="The snapshot's: Mpc/h, kpc/h, Mpc, kpc or a number of Mpc/h."),
    ] = None,
    mass_unit: Annotated[
        str | None,
        Option(metavar="UNIT", help="The snapshot's: Msun/h, 1e10Msun/h, Msun or a number of Msun/h."),
    ] = None,
    catalogue_length_unit: Annotated[
        str | None, Option(metavar="UNIT", help="Of the catalogue's positions.")
    ] = None,
    catalogue_mass_unit: Annotated[
        str | None, Option(metavar="UNIT", help="Of the catalogue's masses.")
    ] = None,
    trust_catalogue: Annotated[
        bool, Option("--trust-catalogue", help="Image its centres even if the snapshot has no haloes there.")
    ] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Image the heaviest haloes of a snapshot, and store the images with their features.

    A rerun makes only the images that are missing.

    Example: featstore project haloes.store snap_010.hdf5 --model lcdm --catalogue out_10.list
    """
    import featstore
    from featstore.pipeline.project import project
    from featstore.progress import say

    options = {name: value for name, value in context.params.items() if name not in ("store", "source")}
    options["centre"] = [split_list(text, float, "--centre") for text in centre] if centre else None
    options["direction"] = None if direction is None else split_list(direction, float, "--direction")
    say(f"Images: {project(featstore.open(store, create=True), source, **options)}.")
