"""`featstore study`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from featstore.cli.options import FormatOption, OutputOption, SeedOption, StorePath, WhereOption
from featstore.cli.selecting import FoldsOption, PoolOption, TestOption, TrainOption

app = typer.Typer()


@app.command()
def study(
    context: typer.Context,
    store: StorePath,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or that of an earlier study.")],
    models: Annotated[
        str | None,
        Option(metavar="LIST", help="The fiducial models. Default: lcdm,f5,symmB,dgp56 if stored, else all."),
    ] = None,
    reference: Annotated[
        str | None,
        Option(metavar="MODEL", help="Whose redshifts are taken as classes. Default: lcdm, else the first."),
    ] = None,
    sigma8: Annotated[
        str | None, Option(metavar="MODEL", help="The reference's twin of another σ8. Default: lcdm85.")
    ] = None,
    swaps: Annotated[
        str | None,
        Option(metavar="OLD:NEW,...", help="Models to exchange. Default: dgp56:dgp12,lcdm:lcdm85."),
    ] = None,
    redshift: Annotated[float | None, Option(metavar="Z", help="Fiducial. Default: the lowest.")] = None,
    smoothing: Annotated[float | None, Option(metavar="PIXELS", help="Fiducial. Default: the least.")] = None,
    noise_snr: Annotated[
        float | None, Option(metavar="SNR", help="Of the fiducial test images. Default: the highest.")
    ] = None,
    fraction: Annotated[float, Option(metavar="F", help="The fiducial share of features kept.")] = 1.0,
    method: Annotated[str, Option(metavar="NAME", help="The fiducial method, as for classify.")] = "wnd",
    fractions: Annotated[
        str | None,
        Option(metavar="LIST", help="The shares that the sweep keeps. Default: 12, from 0.005 to 1."),
    ] = None,
    mass_bins: Annotated[int, Option(min=2, metavar="N", help="Bins of equal count.")] = 4,
    shuffles: Annotated[int, Option(min=1, metavar="N", help="Shuffles behind each shuffled rate.")] = 1,
    where: WhereOption = None,
    train: TrainOption = None,
    test: TestOption = None,
    pool: PoolOption = None,
    folds: FoldsOption = None,
    seed: SeedOption = 0,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Make the 16 analyses of the halo study, as DIR/NAME.csv, DIR/index.html and PDF figures.

    Prints the rates of the fiducial run. An analysis that the store has no images for is skipped.

    Example: featstore study haloes.store report --models lcdm,f5,f6 --smoothing 1
    """
    import featstore
    from featstore.analysis.study_tables import headline
    from featstore.cli.output import emit
    from featstore.progress import say
    from featstore.report.study import study

    ours = ("store", "folder", "format", "output")
    options = {name: value for name, value in context.params.items() if name not in ours}
    tables = study(featstore.open(store), folder, **options)
    emit(headline(tables), format, output)
    say(f"Tables written: {len(tables)}. Open {folder / 'index.html'}")
