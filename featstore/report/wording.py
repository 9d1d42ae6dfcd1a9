"""Numbers and names as a reader sees them."""

import math
from collections.abc import Iterable

from featstore.analysis.intervals import Rate
from featstore.report.blocks import Cell

DASH = "–"


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}\N{NO-BREAK SPACE}%"


def span(low: float, high: float) -> str:
    return f"{100 * low:.0f}{DASH}{100 * high:.0f}"


def share_cell(share: float | None, low: float, high: float) -> Cell:
    """A share over its interval."""
    return Cell(DASH) if share is None else Cell(percent(share), span(low, high))


def rate_cell(rate: Rate | None) -> Cell:
    return share_cell(*rate[:3]) if rate else Cell(DASH)


def number(value: float) -> str:
    return "∞" if math.isinf(value) else f"{value:g}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def shortened(text: str, length: int = 24) -> str:
    """A label that fits a figure. It keeps both ends, since long labels often differ only at one."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"
