"""What a report is made of. All text here is plain; the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_SIZE = (3.6, 2.7)  # inches: legible at the width of a phone, and in a column of a journal


class Cell(NamedTuple):
    """A value, with a lesser one below it. `shade`, from 0 to 1, colours a heat map."""

    text: str
    small: str = ""
    shade: float = 0.0
    marked: bool = False


Row = Sequence[Cell | str]


class Tile(NamedTuple):
    """A headline number. `role` is a key of `plots.ROLES`."""

    role: str
    title: str
    value: Cell


class Picture(NamedTuple):
    """An 8-bit image, grey or RGB, with a caption."""

    pixels: np.ndarray
    caption: Cell


class Panel(NamedTuple):
    """One pair of axes."""

    draw: Callable[["Axes"], None]
    title: str = ""
    size: tuple[float, float] = PANEL_SIZE


@dataclass
class Text:
    text: str


@dataclass
class Tiles:
    tiles: Sequence[Tile]


@dataclass
class Table:
    """The first `names` columns hold words and the rest numbers. A `folded` table opens on a click."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Row]
    names: int = 1
    folded: bool = False


@dataclass
class HeatMap:
    """A square table of shaded cells, with an optional last column. `name` is that of its PDF file."""

    title: str
    caption: str
    classes: Sequence[str]
    cells: Sequence[Sequence[Cell]]
    axes: tuple[str, str] = ("", "")  # what the rows and the columns are
    margin: Sequence[Cell] = ()
    name: str | None = None


@dataclass
class Figure:
    """Panels that flow across the page, and lie in a grid in the PDF file `name`."""

    caption: str
    panels: Sequence[Panel]
    name: str | None = None


@dataclass
class Gallery:
    """Rows of pictures, each under a heading."""

    caption: str
    rows: Sequence[tuple[str, Sequence[Picture]]]
    name: str | None = None
    title: str = ""


@dataclass
class Card:
    """Blocks that belong together, side by side where there is room."""

    title: str
    text: str
    blocks: Sequence["Block"]


Block = Text | Tiles | Table | HeatMap | Figure | Gallery | Card


@dataclass
class Section:
    """One analysis. `source` is its place in the paper, and `published` what the paper found."""

    name: str
    title: str
    blocks: Sequence[Block] = ()
    source: str = ""
    published: str = ""
    notes: Sequence[str] = ()
    sql: str | None = None
    csv: str | None = None
    skipped: str | None = None


@dataclass
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    facts: dict[str, str] = field(default_factory=dict)
