"""Options shared by the commands that select images and features."""

from typing import Annotated

import typer

ByOption = Annotated[
    str, typer.Option(metavar="COLUMN", help="The column of `images` that holds the classes.")
]
TrainOption = Annotated[
    str | None, typer.Option(metavar="SQL", help="The training images. Default: by `split`, or the rest.")
]
TestOption = Annotated[
    str | None, typer.Option(metavar="SQL", help="The test images. Default: by `split`, or the rest.")
]
BalanceOption = Annotated[
    bool,
    typer.Option("--balance", help="Train on the first n images of each class, as many as the smallest has."),
]
FoldsOption = Annotated[int | None, typer.Option(min=2, metavar="N", help="Number of folds. Default: 5.")]
GroupOption = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Also keep rows with equal values, such as a patient's, in one fold."
    ),
]
ShufflesOption = Annotated[
    int, typer.Option(min=0, metavar="N", help="Also give the rate over N shuffles of counterparts' labels.")
]
PoolOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMNS", help="Mixing the values of these columns, such as redshift, is meant."),
]
FeatureSetOption = Annotated[
    str,
    typer.Option(
        metavar="long|short", help="WND-CHARM's long set of 2919 features, or its short one of 1059."
    ),
]
FamiliesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAMES", help="Only these families or algorithms, such as textures,zernike."),
]
