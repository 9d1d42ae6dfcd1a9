"""A classification as text for people to read."""

from typing import TYPE_CHECKING

from featstore.cli.options import Format
from featstore.cli.output import render

if TYPE_CHECKING:
    import polars as pl

    from featstore.analysis.intervals import Rate
    from featstore.analysis.result import Result

MOST_COLUMNS = 12  # a confusion matrix of more classes fits no terminal
MOST_PREDICTIONS = 40


def summary(result: "Result", style: Format) -> str:
    """The rates, the confusion matrix, and the predictions for images of unknown class."""
    parts = [_heading(result)]
    if result.rate:
        parts += [render(_rates(result), style), render(_classes(result), style)]
    if (fit := result.interpolation) and fit["correlation"] is not None and len(result.classes) > 2:
        parts.append(
            f"Interpolated values: correlation {fit['correlation']:.3f} with the labels, "
            f"mean absolute error {fit['mean_absolute_error']:.3g}."
        )
    unknown = flat_predictions(result).filter(result.predictions["correct"].is_null())
    if len(unknown):
        parts.append(render(_predictions(result, unknown.head(MOST_PREDICTIONS)), style))
    if len(unknown) > MOST_PREDICTIONS:
        parts.append(f"… and {len(unknown) - MOST_PREDICTIONS:,} more; --format csv gives them all.")
    if advice := _advice(result):
        parts.append("\n".join(advice))
    return "\n\n".join(parts)


def flat_predictions(result: "Result") -> "pl.DataFrame":
    """The predictions with a column for each class's similarity."""
    import polars as pl

    return result.predictions.with_columns(pl.col("similarity").name.prefix_fields("similarity_")).unnest(
        "similarity"
    )


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:5.1f} %"


def span(low: float | None, high: float | None) -> str:
    """An interval in per cent."""
    return "" if low is None or high is None else f"{100 * low:4.1f} – {100 * high:.1f} %"


def _heading(result: "Result") -> str:
    settings = result.settings
    method = settings.method.upper() if len(settings.method) <= 3 else settings.method.capitalize()
    images = (
        f"{_images(result.n_test)}, cross-validated in {result.folds} folds with seed {settings.seed}"
        if result.folds
        else f"Trained on {_images(result.n_train)} and tested on {result.n_test:,}"
    )
    return (
        f"{method} by {settings.by}: {len(result.classes)} classes, "
        f"{result.n_features:,} of {result.n_candidates:,} features.\n{images}. Run {result.run}."
    )


def _advice(result: "Result") -> list[str]:
    lines = []
    if result.held_out and "halo" in result.predictions.columns:
        lines.append("Test haloes are also training haloes, so expect the held-out rate on new ones.")
        if not result.shuffled:
            lines.append("`--shuffles 3` shows how much of the test rate is mere recognition of the halo.")
    if result.settings.method == "wnd":
        lines.append("WND is WND-CHARM's classifier; `--method auto` is slower and usually more accurate.")
    return lines


def _images(count: int) -> str:
    return f"{count:,} image{'s' * (count != 1)}"


def _rates(result: "Result") -> "pl.DataFrame":
    import polars as pl

    unit = "haloes" if "halo" in result.predictions.columns else "groups"

    def line(name: str, rate: "Rate") -> tuple[str, ...]:
        basis = f"{round(rate.accuracy * rate.n):,} of {rate.n:,}"
        if rate.n_groups < rate.n:
            basis += f", in {rate.n_groups:,} independent {unit if rate.n_groups > 1 else 'group'}"
        return name, percent(rate.accuracy), span(rate.low, rate.high), basis

    named = {
        "Test images": result.rate,
        f"Held-out {unit}": result.held_out,
        "Shuffled labels": result.shuffled,
    }
    lines = [line(name, rate) for name, rate in named.items() if rate]
    lines.append(("Chance", percent(result.chance), "", ""))
    if percent(result.majority) != percent(result.chance):
        lines.append(("Commonest class", percent(result.majority), "", ""))
    return pl.DataFrame(lines, [" ", "accuracy", "95 % interval", "correct"], orient="row")


def _classes(result: "Result") -> "pl.DataFrame":
    """A row per true class: where its images went, and its success rate."""
    import polars as pl

    classes = result.per_class
    columns = {"true class": classes["class"]}
    if len(result.classes) <= MOST_COLUMNS:
        counts = zip(result.classes, result.confusion_matrix.T, strict=True)
        columns |= {f"→ {name}": pl.Series(column) for name, column in counts}
    return pl.DataFrame(
        columns
        | {
            "images": classes["n_test"],
            "accuracy": [percent(share) for share in classes["accuracy"]],
            "95 % interval": [span(*ends) for ends in classes["low", "high"].rows()],
        }
    )


def _predictions(result: "Result", unknown: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    similarities = pl.selectors.starts_with("similarity_")
    shown = (
        similarities
        if len(result.classes) <= MOST_COLUMNS
        else pl.max_horizontal(similarities).alias("similarity")
    )
    return unknown.select(
        pl.coalesce("source", pl.col("id").cast(pl.String)).alias("image"),
        "predicted",
        shown.round(3),
        pl.selectors.matches("^interpolated$").round(3),
    )
