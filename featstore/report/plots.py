"""The kinds of panel: each function takes plain values and returns something to draw."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from featstore.analysis.intervals import Rate
from featstore.report.blocks import Gallery, HeatMap, Panel
from featstore.report.figures import INK
from featstore.report.wording import shortened

# Okabe & Ito's palette, which the colour-blind can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a94a0")
ROLES = {
    "protocol": PALETTE[0],
    "held-out": PALETTE[1],
    "shuffled": PALETTE[7],
    "published": INK,
    "chance": INK,
}
SHADES = LinearSegmentedColormap.from_list("shades", ["#ffffff", "#8cc0e4", "#08467f"])
DARK = 0.68  # past this shade, white text has more contrast than black
MOST_ANNOTATED = 24  # classes of a heat map whose cells have room for a number
WIDTH = 4.2  # inches, of panels with names along their side


class Curve(NamedTuple):
    """Shares against `x`, with a band from `low` to `high` if they are given."""

    label: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    dashed: bool = False


class Axis(NamedTuple):
    """A horizontal axis, with a label for some of its values."""

    label: str
    ticks: Mapping[float, str]
    logarithmic: bool = False


def shade(value: float) -> tuple[str, str]:
    """The colours of a heat map's cell and of the text on it."""
    return to_hex(SHADES(float(value))), "#ffffff" if value > DARK else INK


def ordered_colours(count: int) -> list[str]:
    """Colours for the values of a quantity, from dark to light."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.8, count))]


def rates(
    rows: Sequence[tuple[str, float, Mapping[str, Rate | float | None]]],
    title: str = "",
    width: float = WIDTH,
) -> Panel:
    """For each (name, chance, rate by role), the rates with their intervals beside a mark at chance."""

    def draw(axes: Axes) -> None:
        roles = [role for role in ROLES if any(found.get(role) for _, _, found in rows)]
        for role, offset in zip(roles, (np.arange(len(roles)) - (len(roles) - 1) / 2) * 0.19, strict=True):
            points = {y + offset: value for y, (_, _, found) in enumerate(rows) if (value := found.get(role))}
            if role == "published":
                axes.plot(
                    100 * np.array([*points.values()]), [*points], "D", color=INK, mfc="white", label=role
                )
            else:
                middle, low, high = 100 * np.array([*points.values()]).T[:3]
                axes.hlines([*points], low, high, ROLES[role])
                axes.plot(middle, [*points], "o", color=ROLES[role], label=role)
        places = np.arange(len(rows))
        axes.vlines([100 * row[1] for row in rows], places - 0.5, places + 0.5, INK, ":", lw=1)
        axes.set_yticks(places, [shortened(row[0], 30) for row in rows])
        axes.set(xlim=(-2, 102), ylim=(len(rows) - 0.5, -0.5), xlabel="Success rate (%); dotted: chance")
        axes.tick_params(axis="y", length=0)
        for y in places[::2]:
            axes.axhspan(y - 0.5, y + 0.5, color="#f3f5f8", lw=0, zorder=0)
        _legend(axes)

    return Panel(draw, title, (width, 1.15 + 0.42 * len(rows)))


def curves(
    lines: Sequence[Curve],
    axis: Axis,
    chance: float,
    title: str = "",
    top: float = 1.0,
    quantity: str = "Success rate",
    legend: str = "",
) -> Panel:
    """Shares along an axis, from 0 to `top`, over a line at chance."""

    def draw(axes: Axes) -> None:
        if legend:
            axes.plot([], [], " ", label=legend)
        for line in lines:
            if len(line.low):
                bounds = 100 * np.array([line.low, line.high], float)
                axes.fill_between(line.x, *bounds, color=line.colour, alpha=0.14, lw=0)
            values = 100 * np.array(line.y, float)
            axes.plot(
                line.x, values, "--" if line.dashed else "o-", ms=3, color=line.colour, label=line.label
            )
        axes.axhline(100 * chance, color=INK, ls=":", lw=1)
        if axis.logarithmic:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks([*axis.ticks], [*axis.ticks.values()])
        axes.set(xlabel=axis.label, ylabel=f"{quantity} (%)", ylim=(-1, 100 * top + 1))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="y")
        _legend(axes)

    return Panel(draw, title)


def heat_map(table: HeatMap) -> Panel:
    """A heat map as a figure, for a paper or for more classes than a table can show."""
    count = len(table.classes)
    names = [shortened(name) for name in table.classes]

    def draw(axes: Axes) -> None:
        shades = [[cell.shade for cell in row] for row in table.cells]
        axes.imshow(shades, SHADES, vmin=0, vmax=1, interpolation="none")
        step = -(-count // 50)
        axes.set_yticks(range(0, count, step), names[::step])
        axes.set_xticks(
            range(0, count, step), names[::step], rotation=90 * (max(map(len, names)) > 6 or count > 9)
        )
        axes.set(ylabel=table.axes[0], xlabel=table.axes[1])
        axes.tick_params(length=0, labelsize=8)
        axes.spines[:].set_visible(True)
        for y, row in enumerate(table.cells if count <= MOST_ANNOTATED else ()):
            for x, cell in enumerate(row):
                text = cell.text.removesuffix("\N{NO-BREAK SPACE}%") + "*" * cell.marked
                axes.text(x, y, text, ha="center", va="center", color=shade(cell.shade)[1], in_layout=False)

    side = min(1.6 + 0.42 * max(count, 4), 7) + 0.05 * max(map(len, names))
    return Panel(draw, table.title, (side, side))


def bars(
    names: Sequence[str],
    values: Sequence[float],
    kinds: Sequence[str],
    colours: Mapping[str, str],
    label: str,
) -> Panel:
    """A ranking, with a colour for each kind of entry."""

    def draw(axes: Axes) -> None:
        axes.barh(range(len(names)), values, 0.28, color=[colours[kind] for kind in kinds])
        for y, name in enumerate(names):  # above its bar, so that long names leave a phone room for the bars
            axes.text(0, y - 0.24, name, size=8, in_layout=False)
        axes.set(yticks=[], ylim=(len(names) - 0.6, -0.9), xlabel=label)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        _legend(axes, [Patch(color=colour, label=kind) for kind, colour in colours.items()])

    return Panel(draw, size=(WIDTH, 1.0 + 0.3 * len(names)))


def distributions(values: Mapping[str, np.ndarray], title: str = "") -> Panel:
    """For each class, a histogram over the middle 98 % of all values, its quartiles and its median."""

    def draw(axes: Axes) -> None:
        low, high = np.percentile(np.concatenate([*values.values()]), [1, 99])
        if all((own == own.round()).all() for own in values.values()) and high - low < 30:  # a count
            edges = np.arange(round(low), round(high) + 2) - 0.5
        else:
            margin = 1e-6 * abs(high)
            edges = np.histogram_bin_edges([low - margin, high + margin], 30)
        for y, own in enumerate(values.values()):
            colour = PALETTE[y % len(PALETTE)]
            counts, _ = np.histogram(own, edges)
            heights = y - 0.7 * counts / max(counts.max(), 1)
            axes.stairs(heights, edges, baseline=y, fill=True, color=colour, alpha=0.45, lw=0)
            axes.plot(
                np.percentile(own, [25, 50, 75]), [y] * 3, "o-", color=colour, lw=2, markevery=[1], ms=5
            )
        axes.set_yticks(range(len(values)), [shortened(name, 20) for name in values])
        axes.set(ylim=(len(values) - 0.7, -0.85), xlabel="Value in the training images")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.ticklabel_format(axis="x", scilimits=(-3, 4))
        axes.tick_params(axis="y", length=0)

    return Panel(draw, title, (WIDTH, 1.0 + 0.33 * len(values)))


def dendrogram(names: Sequence[str], distances: np.ndarray) -> Panel:
    """Classes joined by average linkage. `distances` is a symmetric matrix."""

    def draw(axes: Axes) -> None:
        from scipy.cluster import hierarchy

        links = hierarchy.linkage(distances[np.triu_indices(len(names), 1)], "average")
        tree = hierarchy.dendrogram(links, no_plot=True)
        for places, heights in zip(tree["icoord"], tree["dcoord"], strict=True):
            axes.plot(heights, places, color=PALETTE[0], clip_on=False)
        axes.set_yticks(5 + 10 * np.arange(len(names)), [shortened(names[leaf]) for leaf in tree["leaves"]])
        axes.set(
            xlabel="1 − normalised similarity", ylim=(10 * len(names), 0), xlim=(0, 1.05 * links[-1, 2] or 1)
        )
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)

    return Panel(draw, size=(WIDTH, 1.0 + 0.24 * len(names)))


def mosaic(gallery: Gallery) -> Panel:
    """A gallery as a figure."""
    columns = max(len(pictures) for _, pictures in gallery.rows)
    names = [shortened(name) for name, _ in gallery.rows]

    def draw(axes: Axes) -> None:
        for y, (_, pictures) in enumerate(gallery.rows):
            for x, (pixels, caption) in enumerate(pictures):
                width, height = 0.94 * np.array(pixels.shape[1::-1]) / max(pixels.shape[:2])
                extent = (x, x + width, 1.15 * y + height, 1.15 * y)
                axes.imshow(pixels, "gray", vmin=0, vmax=255, extent=extent, interpolation="none")
                axes.text(x, 1.15 * y + 1.05, shortened(caption.text, 16), size=7, in_layout=False)
        axes.set_yticks(1.15 * np.arange(len(gallery.rows)) + 0.47, names)
        axes.set(xticks=[], xlim=(0, columns), ylim=(1.15 * len(gallery.rows), 0), frame_on=False)
        axes.tick_params(length=0)

    return Panel(draw, size=(0.5 + 0.09 * max(map(len, names)) + columns, 0.3 + 1.15 * len(gallery.rows)))


def _legend(axes: Axes, handles: Sequence[Patch] | None = None) -> None:
    """One row above the axes, where it hides no data."""
    axes.legend(
        handles=handles or axes.get_legend_handles_labels()[0],
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=8,
        borderaxespad=0,
        handlelength=0.9,
        handletextpad=0.3,
        columnspacing=0.6,
    )
