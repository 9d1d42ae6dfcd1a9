"""The `sweep` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import featstore
from featstore.cli.options import Format, FormatOption, OutputOption, SeedOption, StorePath, WhereOption
from featstore.cli.output import chosen_format, emit, render, write
from featstore.cli.selecting import (
    BalanceOption,
    ByOption,
    FamiliesOption,
    FeatureSetOption,
    FoldsOption,
    GroupOption,
    PoolOption,
    ShufflesOption,
    TestOption,
    TrainOption,
)
from featstore.cli.summary import percent, span
from featstore.progress import say

if TYPE_CHECKING:
    import polars as pl

    from featstore.analysis.sweep_result import Sweep

app = typer.Typer()

CONTROLS = {"held_out_accuracy": "on held-out haloes", "shuffled_accuracy": "with shuffled labels"}


def _list_option(*names: str, help: str) -> Any:
    return typer.Option(*names, metavar="LIST", help=help)


@app.command()
def sweep(
    store: StorePath,
    by: ByOption = "label",
    where: WhereOption = None,
    train: TrainOption = None,
    test: TestOption = None,
    noise_snr: Annotated[
        str | None, _list_option(help="Noise levels to test on. Default: all stored.")
    ] = None,
    smoothing: Annotated[str | None, _list_option(help="Smoothings. Default: all stored.")] = None,
    fractions: Annotated[
        str | None,
        _list_option(
            "--fractions", "--fraction", help="Shares of features to keep. Default: 12, from 0.005 to 1."
        ),
    ] = None,
    tops: Annotated[str | None, _list_option("--tops", "--top", help="Numbers of features to keep.")] = None,
    methods: Annotated[
        str, _list_option("--methods", "--method", help="Methods, as for `classify`.")
    ] = "wnd",
    balance: BalanceOption = False,
    folds: FoldsOption = None,
    group: GroupOption = None,
    seed: SeedOption = 0,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Also give each point's rate on held-out haloes.")
    ] = False,
    shuffles: ShufflesOption = 0,
    pool: PoolOption = None,
    feature_set: FeatureSetOption = "long",
    families: FamiliesOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Classify over a grid of noise, smoothing, feature fraction and method.

    The best point is chosen on the training images alone. --format csv or json gives a row per point,
    with its interval.

    Example: featstore sweep haloes.store --by model --where "redshift = 0" --methods wnd,wnn
    """
    from featstore.analysis import sweep as analysis

    found = analysis.sweep(
        featstore.open(store), noise_snr=noise_snr, smoothing=smoothing, fractions=fractions, tops=tops,
        methods=methods, by=by, where=where, train=train, test=test, balance=balance, folds=folds,
        group=group, seed=seed, pool=pool, feature_set=feature_set, families=families,
        held_out=held_out, shuffles=shuffles,
    )  # fmt: skip
    style = chosen_format(format, output)
    if style in (Format.csv, Format.json) or (output and not format and output.suffix.lower() == ".parquet"):
        emit(found.points, format, output)
        say(_verdict(found))
    else:
        chance = percent(found.points["chance"][0]).strip()
        heading = f"Accuracy in per cent, by the number of features kept. Chance is {chance}."
        write("\n\n".join([heading, render(_grid(found.points), style), _verdict(found)]), output)


def _grid(points: "pl.DataFrame") -> "pl.DataFrame":
    """A row per method, noise level and smoothing, and a column per number of features."""
    import polars as pl

    cell = pl.col("accuracy").map_elements(lambda share: f"{100 * share:5.1f}", pl.String)
    wide = (
        points.sort("top")
        .with_columns(cell)
        .pivot(
            "top", index=["method", "noise_snr", "smoothing"], values="accuracy", aggregate_function="first"
        )
    )
    wide = wide.sort("method", "noise_snr", "smoothing", descending=[False, True, False])
    return wide.rename({name: name.rjust(5) for name in wide.columns[3:]})


def _verdict(found: "Sweep") -> str:
    def line(title: str, point: dict[str, Any], accuracy: float, low: float, high: float) -> str:
        return (
            f"{title}: {percent(accuracy).strip()} ({span(low, high).strip()})\n"
            f"  {point['method']}, {point['top']:,} features, smoothing {point['smoothing']:g}, "
            f"noise_snr {point['noise_snr']:g}; run {point['run']}"
        ) + "".join(
            f"\n  {name}: {percent(point[key]).strip()}"
            for key, name in CONTROLS.items()
            if point.get(key) is not None
        )

    best = found.best_on_test
    lines = [
        line(
            "Best on the test set (the paper's way, optimistic)",
            best,
            best["accuracy"],
            best["low"],
            best["high"],
        )
    ]
    if found.chosen and found.chosen_rate:
        lines.insert(0, line("Chosen without the test set", found.chosen, *found.chosen_rate[:3]))
    return "\n".join(lines)
