"""Panels drawn in one style, as SVG, PDF or PNG, without touching pyplot or the user's settings."""

import math
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from featstore.report.blocks import Panel

INK = "#1d2733"
STYLE: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica Neue", "Arial"],
    "text.parse_math": False,  # a $ in a label is a $
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "featstore",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.edgecolor": "#8a94a0",
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "lines.markersize": 4,
    "lines.linewidth": 1.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), "#8a94a0"),
}
MOST_COLUMNS = 3


def render(panels: Sequence[Panel], format: str) -> bytes:
    """Some panels in a grid, as the content of a file."""
    columns = 2 if len(panels) == 4 else min(len(panels), MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    width, height = map(max, zip(*(panel.size for panel in panels), strict=True))
    content = BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((columns * width, rows * height), layout="tight")
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, place)
            panel.draw(axes)
            # A given height spares matplotlib a search that costs a third of the drawing.
            axes.set_title(panel.title, y=1, pad=20 if axes.get_legend() else 6)
        figure.savefig(content, format=format, dpi=130)
    return content.getvalue()
