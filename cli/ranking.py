"""The commands that rank features."""

from typing import Annotated

import typer

import featstore
from featstore.cli.options import FormatOption, OutputOption, StorePath, WhereOption
from featstore.cli.output import emit
from featstore.cli.selecting import BalanceOption, ByOption, FamiliesOption, FeatureSetOption, PoolOption

app = typer.Typer()

TopOption = Annotated[int | None, typer.Option(min=1, metavar="K", help="Only the first K rows.")]


@app.command()
def fisher(
    store: StorePath,
    by: ByOption = "label",
    where: WhereOption = None,
    top: TopOption = None,
    balance: BalanceOption = False,
    pool: PoolOption = None,
    feature_set: FeatureSetOption = "long",
    families: FamiliesOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Rank the features by how well they separate the classes.

    Uses the training rows, where there is a split.

    Example: featstore fisher haloes.store --by model --where "redshift = 0" --top 25
    """
    from featstore.analysis import ranking

    scores = ranking.fisher(
        featstore.open(store), by=by, where=where, top=top, balance=balance, pool=pool,
        feature_set=feature_set, families=families,
    )  # fmt: skip
    emit(scores, format, output)


@app.command()
def families(
    store: StorePath,
    by: ByOption = "label",
    where: WhereOption = None,
    top: TopOption = None,
    balance: BalanceOption = False,
    pool: PoolOption = None,
    feature_set: FeatureSetOption = "long",
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Rank the 124 feature groups by their mean Fisher score.

    Uses the training rows, where there is a split.

    Example: featstore families haloes.store --by model --top 15
    """
    from featstore.analysis import ranking

    groups = ranking.families(
        featstore.open(store),
        by=by,
        where=where,
        top=top,
        balance=balance,
        pool=pool,
        feature_set=feature_set,
    )
    emit(groups, format, output)
