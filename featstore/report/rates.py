"""The parts of a report that show how well one run did."""

import numpy as np
import polars as pl

from featstore.analysis.intervals import Rate
from featstore.analysis.result import Result
from featstore.report import plots
from featstore.report.blocks import Block, Cell, Figure, HeatMap, Table, Tile
from featstore.report.wording import percent, share_cell, span

MOST_IN_TREE = 80  # classes; the labels of more would fill several screens
COMMONEST_MISTAKES = 20


def tiles(result: Result, title: str) -> list[Tile]:
    """A run's rates, the first under `title`, and chance."""
    rates = [
        ("protocol", title, result.rate),
        ("held-out", "Held out", result.held_out),
        ("shuffled", "Labels shuffled", result.shuffled),
    ]
    found = [
        Tile(role, name, Cell(percent(rate.accuracy), f"95 % interval {span(rate.low, rate.high)}"))
        for role, name, rate in rates
        if rate
    ]
    return [*found, Tile("chance", "Chance", Cell(percent(result.chance), f"{len(result.classes)} classes"))]


def against_chance(rate: Rate, chance: float) -> str:
    """What an interval allows one to say."""
    if rate.low > chance:
        return "above chance"
    return "below chance" if rate.high < chance else "which cannot be told from chance"


def confusion(result: Result, title: str = "", name: str | None = None) -> list[Block]:
    """Who was taken for whom: a heat map with each class's success rate."""
    counts, similarity = result.confusion_matrix, _matrix(result, "normalised_similarity")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cells = [
        [
            Cell(f"{count:,}", "" if np.isnan(alike) else f"{alike:.2f}", share)
            for count, alike, share in zip(*row, strict=True)
        ]
        for row in zip(counts, similarity, shares, strict=True)
    ]
    margin = [share_cell(*rate) for rate in result.per_class.select("accuracy", "low", "high").rows()]
    caption = (
        "Test images, shaded by their share of the row. Below each count is the mean similarity, "
        "as a multiple of that to the true class."
    )
    table = HeatMap(title, caption, result.classes, cells, ("True class", "Predicted class"), margin, name)
    if len(cells) <= plots.MOST_ANNOTATED:
        return [table]
    return [
        Figure("The share of each class's test images given to each class.", [plots.heat_map(table)], name),
        _commonest_mistakes(result),
    ]


def per_class(result: Result) -> Table:
    """The size and success rate of each class."""
    rows = [
        [name, f"{trained:,}", f"{tested:,}", share_cell(*rate)]
        for name, trained, tested, _, *rate in result.per_class.rows()
    ]
    return Table(
        "Each class's images and success rate", ["Class", "Training", "Test", "Success"], rows, folded=True
    )


def dendrogram(result: Result, name: str | None = None) -> list[Block]:
    """A tree of the classes that were tested, if there are at least three."""
    similarity = _matrix(result, "normalised_similarity")
    tested = np.flatnonzero(~np.isnan(similarity).any(axis=1))
    if not 3 <= len(tested) <= MOST_IN_TREE:
        return []
    similarity = similarity[np.ix_(tested, tested)]
    panel = plots.dendrogram(
        [result.classes[at] for at in tested], (1 - (similarity + similarity.T) / 2).clip(0)
    )
    caption = (
        "Classes joined by average linkage. Two classes are at 0 if their test images are as similar to "
        "the other class as to their own, and at 1 if not similar at all."
    )
    return [Figure(caption, [panel], name)]


def _matrix(result: Result, column: str) -> np.ndarray:
    place = {name: at for at, name in enumerate(result.classes)}
    matrix = np.full((len(place),) * 2, np.nan)
    for label, name, value in result.confusion.select("label", "class", column).drop_nulls().rows():
        matrix[place[label], place[name]] = value
    return matrix


def _commonest_mistakes(result: Result) -> Table:
    wrong = result.confusion.filter(pl.col("label") != pl.col("class"), pl.col("count") > 0)
    worst = wrong.sort("count", descending=True, maintain_order=True).head(COMMONEST_MISTAKES)
    rows = [
        [label, name, f"{count:,}"] for label, name, count in worst.select("label", "class", "count").rows()
    ]
    return Table("The commonest mistakes.", ["True class", "Predicted class", "Images"], rows, names=2)
