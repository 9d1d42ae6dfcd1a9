"""The study's sweeps as curves, against the share of the features, the noise or the smoothing."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from featstore.analysis.study_plan import Case
from featstore.analysis.study_tables import PREFIXES
from featstore.report import plots
from featstore.report.blocks import Block, Figure, Panel
from featstore.report.plots import ROLES, Axis, Curve
from featstore.report.wording import number, percent, shortened

SWEPT = ("fraction", "noise_snr", "smoothing")
BANDS = "Bands are 95 % intervals, and the dotted line is chance."


def sweep(points: pl.DataFrame, case: Case) -> list[Block]:
    """The three rates along each axis of the grid, and then the whole grid."""
    top = _top(points, "high", "shuffled_high", "held_out_high")
    panels = []
    for along in _varying(points):
        line = _through(points, case, along)
        lines = [_curve(line, along, role, ROLES[role], prefix) for role, prefix in PREFIXES.items()]
        panels.append(_panel(line, along, [curve for curve in lines if curve.x], _fixed(case, along), top))
    blocks: list[Block] = [Figure(f"One setting varied at a time. {BANDS}", panels, "sweep")] * bool(panels)
    if "fraction" not in _varying(points) or len(_varying(points)) == 1:
        return blocks
    for column, name, caption in (
        ("accuracy", "sweep_grid", "The whole grid, by the paper's protocol."),
        ("held_out_accuracy", "sweep_grid_held_out", "The whole grid, on held-out haloes."),
    ):
        levels = points.drop_nulls(column).partition_by("noise_snr", as_dict=True)
        panels = [_smoothings(own, "fraction", column, _noise(snr), top) for (snr,), own in levels.items()]
        blocks += [Figure(caption, panels, name)] * bool(panels)
    return blocks


def methods(points: pl.DataFrame, case: Case) -> list[Block]:
    """WND and WNN along each axis, and against smoothing at the lowest SNR."""
    noisiest = case._replace(noise_snr=min(points["noise_snr"]))
    panels = []
    for along in _varying(points):
        fixed = noisiest if along == "smoothing" else case
        if (line := _through(points, fixed, along))[along].n_unique() < 2:
            continue
        lines = []
        for method, colour in zip(("wnd", "wnn"), plots.PALETTE[2:], strict=False):
            own = line.filter(method=method)
            held_out = _curve(own, along, "_", colour, "held_out_")._replace(low=(), dashed=True)
            lines += [_curve(own, along, method.upper(), colour), held_out]
        panels.append(_panel(line, along, lines, _fixed(fixed, along), _top(points, "high", "held_out_high")))
    caption = f"Solid: the paper's protocol. Dashed: held-out haloes. {BANDS}"
    return [Figure(caption, panels, "wnd_vs_wnn")] * bool(panels)


def noise_bias(classes: pl.DataFrame) -> list[Block]:
    """For each model, its success rate and its share of the wrong predictions."""
    along = "noise_snr" if classes["noise_snr"].n_unique() > 1 else "smoothing"
    models = classes.partition_by("label", as_dict=True)
    figures = {
        "noise_bias": (
            "class_accuracy",
            "Success rate",
            "Each model's success rate, by the paper's protocol.",
        ),
        "noise_bias_errors": (
            "wrong_share",
            "Share of mistakes",
            "The share of all mistakes that name each model.",
        ),
    }
    return [
        Figure(
            f"{caption} The dotted line is what guessing gives.",
            [
                _smoothings(own, along, column, shortened(model), 1, quantity)
                for (model,), own in models.items()
            ],
            name,
        )
        for name, (column, quantity, caption) in figures.items()
    ]


def swaps(points: pl.DataFrame) -> list[Block]:
    """The noise curves of each swap that has noisy images."""
    panels = [
        _smoothings(own, "noise_snr", "accuracy", shortened(swap, 36), _top(points, "high"))
        for (swap,), own in points.partition_by("swap", as_dict=True).items()
        if own["noise_snr"].n_unique() > 1
    ]
    return [Figure("By the paper's protocol. The dotted line is chance.", panels, "model_swaps")] * bool(
        panels
    )


def _varying(points: pl.DataFrame) -> list[str]:
    return [name for name in SWEPT if points[name].n_unique() > 1]


def _through(points: pl.DataFrame, case: Case, along: str) -> pl.DataFrame:
    """The line of the grid that passes through a run."""
    return points.filter(pl.col(name) == getattr(case, name) for name in SWEPT if name != along)


def _noise(snr: float) -> str:
    return "No noise" if math.isinf(snr) else f"SNR {snr:g}"


def _fixed(case: Case, along: str) -> str:
    parts = {
        "noise_snr": _noise(case.noise_snr),
        "smoothing": f"{case.smoothing:g} px smoothing" if case.smoothing else "no smoothing",
        "fraction": "all features" if case.fraction == 1 else f"{percent(case.fraction)} of features",
    }
    text = ", ".join(part for name, part in parts.items() if name != along)
    return text[0].upper() + text[1:]


def _top(points: pl.DataFrame, *columns: str) -> float:
    """The next fifth above everything that is drawn."""
    return min(math.ceil(5 * points.select(pl.max_horizontal(columns).max()).item()) / 5, 1)


def _places(points: pl.DataFrame, along: str) -> pl.Series:
    """Noise levels are evenly spaced, from none to the most, since infinity has no place on a scale."""
    return points[along].rank("dense", descending=True) if along == "noise_snr" else points[along]


def _curve(points: pl.DataFrame, along: str, label: str, colour: str, prefix: str = "") -> Curve:
    values = points.select(_places(points, along), *(prefix + name for name in ("accuracy", "low", "high")))
    x, y, low, high = (column.to_list() for column in values.drop_nulls().sort(along))
    return Curve(label, colour, x, y, low, high)


def _smoothings(
    points: pl.DataFrame, along: str, column: str, title: str, top: float, quantity: str = "Success rate"
) -> Panel:
    """A panel with a curve for each smoothing."""
    placed = points.with_columns(x=_places(points, along)).sort("smoothing", "x")
    groups = {(0,): placed} if along == "smoothing" else placed.partition_by("smoothing", as_dict=True)
    lines = [
        Curve(
            "_" if along == "smoothing" else f"{smoothing:g}",
            colour,
            own["x"].to_list(),
            own[column].to_list(),
        )
        for ((smoothing,), own), colour in zip(
            groups.items(), plots.ordered_colours(len(groups)), strict=True
        )
    ]
    legend = "" if along == "smoothing" else "Smoothing:"
    return _panel(points, along, lines, title, top, quantity=quantity, legend=legend)


def _panel(
    points: pl.DataFrame, along: str, lines: Sequence[Curve], title: str, top: float, **style: Any
) -> Panel:
    ticks = dict(zip(_places(points, along), map(number, points[along]), strict=True))
    if along == "fraction":
        decades = [share for share in (0.001, 0.01, 0.1, 1) if min(ticks) <= share <= max(ticks)]
        shown = decades if len(decades) > 1 else sorted(ticks)
        axis = Axis("Features kept (%)", {share: f"{100 * share:g}" for share in shown}, logarithmic=True)
    else:
        axis = Axis("Smoothing (pixels)" if along == "smoothing" else "SNR per pixel", ticks)
    return plots.curves(lines, axis, points["chance"][0], title, top, **style)
