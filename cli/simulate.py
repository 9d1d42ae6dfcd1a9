"""`featstore simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from featstore.cli.options import JobsOption, SchedulerOption

app = typer.Typer()


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or one to resume or add to.")],
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="demo|small|paper", help="128³, 256³ or 512³ particles. Default: the folder's, else demo."
        ),
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Of lcdm, f5, f6, symmA, symmB, dgp05, dgp12, dgp56 and lcdm85. "
            "Default: lcdm,f5,symmB,dgp56 for demo, else all.",
        ),
    ] = None,
    redshifts: Annotated[
        str | None, typer.Option(metavar="LIST", help="From 0 to 19. Default: 0 for demo, else 0,0.5,1.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seed of the initial conditions. Default: the folder's, else 0.")
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run particle-mesh simulations of gravity models, and save snapshots and halo catalogues.

    Example: featstore simulate runs --preset small --models lcdm,f5 --redshifts 0,1
    """
    from featstore.progress import say
    from featstore.simulation.simulate import simulate

    outputs = simulate(
        folder,
        preset,
        models=models,
        redshifts=redshifts,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    say(
        f"Snapshots and catalogues ready in {folder}: {len(outputs)}. `featstore project` makes their images."
    )
