"""The command `infer`."""

from typing import TYPE_CHECKING, Annotated

import typer

import featstore
from featstore.cli.options import Format, FormatOption, OutputOption, SeedOption, StorePath, WhereOption
from featstore.cli.output import chosen_format, emit, render, to_json, write
from featstore.cli.selecting import FoldsOption, GroupOption, PoolOption, TrainOption
from featstore.cli.summary import MOST_PREDICTIONS, percent, span
from featstore.errors import UsageError
from featstore.progress import say

if TYPE_CHECKING:
    from featstore.analysis.infer import Inference
    from featstore.analysis.regression import Regression

app = typer.Typer()

SHOWN_HALOES = [1, 5, 20, 100, 500]  # the points of the curve that fit a terminal


@app.command()
def infer(
    store: StorePath,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The classes. Default: model, or else label.")
    ] = None,
    regress: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Estimate this number instead, such as sigma8 or mass."),
    ] = None,
    where: WhereOption = None,
    train: TrainOption = None,
    test: Annotated[
        str | None, typer.Option(metavar="SQL", help="The images of the unknown universe's haloes.")
    ] = None,
    haloes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use only N of those haloes, chosen at random.")
    ] = None,
    level: Annotated[
        float, typer.Option(metavar="P", help="Of the haloes needed, or of the intervals.")
    ] = 0.95,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="As for classify. Default: auto.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Keep the K best features.")] = None,
    log: Annotated[bool, typer.Option("--log", help="Regress the column's logarithm.")] = False,
    folds: FoldsOption = None,
    group: GroupOption = None,
    pool: PoolOption = None,
    seed: SeedOption = 0,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Say which model made some haloes, and how many it takes to tell; or estimate a number.

    --format json gives everything. --format csv gives the posterior (without --test, the curve of success
    against the number of haloes), or a regression's estimate for each image.

    \b
    featstore infer haloes.store --test "split = 'test' and model = 'f5'" --haloes 10
    featstore infer haloes.store --regress mass
    """
    from featstore.analysis import infer as classes
    from featstore.analysis import regression

    if log and regress is None:
        raise UsageError("--log goes with --regress COLUMN.")
    db = featstore.open(store)
    options: dict = {
        "by": by, "where": where, "train": train, "test": test, "haloes": haloes, "level": level,
        "method": method, "top": top, "folds": folds, "group": group, "pool": pool, "seed": seed,
    }  # fmt: skip
    style = chosen_format(format, output)
    result: Inference | Regression
    if regress is None:
        result = classes.infer(db, **options)
        rows, text = result.curve if result.posterior is None else result.posterior, _inference(result, style)
    else:
        result = regression.regress(db, regress, log=log, **options)
        rows, text = result.predictions, _regression(result, style)
    if style == Format.csv or (output and not format and output.suffix.lower() == ".parquet"):
        emit(rows, format, output)
    else:
        write(to_json(vars(result)) if style == Format.json else text, output)
    for note in result.notes:
        say(f"Note: {note}")


def _inference(result: "Inference", style: Format) -> str:
    import polars as pl

    parts = [
        f"{result.method} by {result.by}, on {result.n_train:,} independent haloes or images. Held out:\n"
        f"one image is classified rightly in {percent(result.accuracy).strip()} ({span(*result.interval)})."
    ]
    if result.posterior is not None:
        parts.append(f"Posterior for {result.n_haloes:,} unknown haloes, in {result.n_images:,} images:")
        parts.append(render(result.posterior.with_columns(pl.col(pl.Float64).round_sig_figs(3)), style))
    shown = result.curve.filter(pl.col("haloes").is_in(SHOWN_HALOES)).with_columns(
        pl.format("N={}", "haloes")
    )
    curve = shown.pivot("haloes", index=["first", "second"], values="success")
    pairs = result.pairs.join(curve, ["first", "second"], maintain_order="left").with_columns(
        pl.col(pl.Float64).round(2), pl.col(pl.Int64).cast(pl.String).fill_null("∞")
    )
    parts.append(
        f"Haloes needed to tell each pair apart at {100 * result.level:g} %, and the success rate with N:"
    )
    return "\n\n".join([*parts, render(pairs, style)])


def _regression(result: "Regression", style: Format) -> str:
    parts = [
        f"Regression of {result.column} on {result.n_train:,} independent haloes or images. Held out:\n"
        f"the error is {result.rmse:.3g}{' dex' * result.log} (r² = {result.r_squared:.2f}), and the "
        f"{100 * result.level:g} % intervals hold the truth in {percent(result.coverage).strip()} "
        f"({span(*result.coverage_interval)})."
    ]
    unknown = result.predictions.filter("unknown").drop("unknown")
    if len(unknown):
        parts.append(render(unknown.head(MOST_PREDICTIONS), style))
    if len(unknown) > MOST_PREDICTIONS:
        parts.append(f"… and {len(unknown) - MOST_PREDICTIONS:,} more; --format csv gives them all.")
    if result.shared_interval:
        low, high = result.shared_interval
        parts.append(
            f"If the {result.n_haloes:,} unknown haloes share one {result.column}, it is "
            f"{result.shared_value:.4g} ({low:.4g} to {high:.4g})."
        )
    return "\n\n".join(parts)
