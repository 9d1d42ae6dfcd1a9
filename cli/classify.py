"""The `classify` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import featstore
from featstore.cli.options import Format, FormatOption, OutputOption, SeedOption, StorePath, WhereOption
from featstore.cli.output import chosen_format, emit, to_json, write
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
from featstore.errors import UsageError
from featstore.progress import say

if TYPE_CHECKING:
    from featstore.analysis.result import Result

app = typer.Typer()


@app.command()
def classify(
    store: StorePath,
    by: ByOption = "label",
    where: WhereOption = None,
    train: TrainOption = None,
    test: TestOption = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Keep the K best features.")] = None,
    fraction: Annotated[
        float | None,
        typer.Option(metavar="F", help="Keep this share of them. Default: 0.15 for wnd and wnn, else all."),
    ] = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="wnd, wnn, lda, logistic, svm, forest, boosting, mlp, gp or auto."),
    ] = "wnd",
    balance: BalanceOption = False,
    folds: FoldsOption = None,
    group: GroupOption = None,
    seed: SeedOption = 0,
    pool: PoolOption = None,
    feature_set: FeatureSetOption = "long",
    families: FamiliesOption = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Weight the features by this WND-CHARM weight file.")
    ] = None,
    weights_mode: Annotated[
        str,
        typer.Option(metavar="replace|add|subtract", help="What the file does to the kept Fisher scores."),
    ] = "replace",
    write_weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the weights as a WND-CHARM weight file.")
    ] = None,
    pixels: Annotated[bool, typer.Option(help="Let auto add statistics of the stored pixels.")] = True,
    held_out: Annotated[
        bool, typer.Option(help="Where the sides share haloes, also give the rate on unseen ones.")
    ] = True,
    shuffles: ShufflesOption = 0,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep the classifier for `predict`.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Train a classifier and say how well it does.

    Without --train and --test, the column `split` decides if it is filled; otherwise the images are
    cross-validated. --format json gives everything, and --format csv a row per test image.

    Example: featstore classify haloes.store --by model --where "redshift = 0" --top 73
    """
    from featstore.analysis import classify as analysis
    from featstore.classifiers.weights_file import read_weights

    if report:
        from featstore.report import single

        single.check_report_path(report)
    db = featstore.open(store)
    result = analysis.classify(
        db, by=by, where=where, train=train, test=test, top=top, fraction=fraction, method=method,
        balance=balance, folds=folds, group=group, seed=seed, pool=pool, feature_set=feature_set,
        families=families, weights=weights and read_weights(weights), weights_mode=weights_mode,
        pixels=pixels, held_out=held_out, shuffles=shuffles, save=save,
    )  # fmt: skip
    _show(result, format, output)
    if save:
        say(f"Saved the classifier {save!r}; apply it with `featstore predict`.")
    if write_weights:
        _write_weights(result, write_weights)
    if report:
        single.write_report(db, result, report)
        say(f"Wrote {report}")


def _show(result: "Result", format: Format | None, output: Path | None) -> None:
    from featstore.cli.summary import flat_predictions, summary

    style = chosen_format(format, output)
    if style == Format.json:
        write(to_json(result.to_dict()), output)
    elif style == Format.csv or (output and not format and output.suffix.lower() == ".parquet"):
        emit(flat_predictions(result), format, output)
    else:
        write(summary(result, style), output)


def _write_weights(result: "Result", path: Path) -> None:
    import numpy as np

    from featstore.classifiers.weights_file import write_weights
    from featstore.features.catalogue import N_FEATURES

    if "channel" in result.features.columns:
        raise UsageError('A weight file holds one channel; choose it with --where "channel = N".')
    weights = np.zeros(N_FEATURES)
    weights[result.features["feature"]] = result.features["weight"]
    write_weights(path, weights, short=result.settings.feature_set == "short")
