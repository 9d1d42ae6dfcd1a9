"""The parts of a report that show which features tell the classes apart."""

from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.result import Result
from featstore.features.catalogue import FAMILIES, GROUPS, transforms_of
from featstore.report import plots
from featstore.report.blocks import Block, Card, Cell, Figure, Gallery, Picture, Row, Table
from featstore.report.pictures import are_haloes, plane_thumbnail
from featstore.report.wording import shortened
from featstore.store.snapshot import Snapshot

FAMILY_COLOURS = dict(zip(FAMILIES, plots.PALETTE, strict=False))
RANKED = 15  # bars in a chart
EXPLAINED = 3  # features, each of another group
PLANE_CLASSES, DISTRIBUTION_CLASSES = 5, 24
GROUP_OF = [group for group in GROUPS for _ in group.indices]


def features(snap: Snapshot, result: Result, top: pl.DataFrame, name: str | None = None) -> list[Block]:
    """A chart and a table of `study_tables.top_features`, and a close look at the best."""
    names = [_name(row) for row in top.iter_rows(named=True)]
    chart = _chart(names, top["score"], top["family"], "Fisher score")
    rows: list[Row] = [
        [str(row["rank"]), Cell(text, row["description"]), str(row["feature"]), f"{row['score']:.3g}"]
        for text, row in zip(names, top.iter_rows(named=True), strict=True)
    ]
    groups = pl.col("feature").replace_strict(dict(enumerate(group.name for group in GROUP_OF)))
    best = top.filter(groups.is_first_distinct()).head(EXPLAINED).to_dicts()
    caption = "The Fisher score is the variance between the classes' means over the variance within them."
    return [
        Figure(caption, [chart], name),
        Table(f"The best {len(rows)} features", ["Rank", "Feature", "Index", "Score"], rows, 2, folded=True),
        *(_close_look(snap, result, row, name and f"{name}_{place}") for place, row in enumerate(best, 1)),
    ]


def families(stats: pl.DataFrame, name: str | None = None) -> list[Block]:
    """A chart and a table of `ranking.group_stats`."""
    chart = _chart(stats["feature_group"].to_list(), stats["mean"], stats["family"], "Mean Fisher score")
    rows: list[Row] = [
        [Cell(group, family), str(n), *(f"{value:.3g}" for value in values)]
        for family, group, n, *values in stats.rows()
    ]
    header = ["Group", "Features", "Mean", "Least", "Most", "Deviation"]
    return [
        Figure("The feature groups of highest mean score. Brackets name the transforms.", [chart], name),
        Table(f"All {len(rows)} groups", header, rows, folded=True),
    ]


def _chart(names: list[str], scores: pl.Series, kinds: pl.Series, label: str) -> plots.Panel:
    short = {family: family.split()[family.startswith("pixel")] for family in FAMILIES}
    colours = {short[family]: colour for family, colour in FAMILY_COLOURS.items()}
    return plots.bars(
        names[:RANKED], scores.to_list()[:RANKED], [short[kind] for kind in kinds[:RANKED]], colours, label
    )


def _name(feature: dict[str, Any]) -> str:
    return feature["name"] + (f", channel {feature['channel']}" if "channel" in feature else "")


def _close_look(snap: Snapshot, result: Result, feature: dict[str, Any], name: str | None) -> Card:
    """A feature's values in each class, and the plane that it reads in an image of median value."""
    selection = result.selection
    channel = selection.channels.index(feature["channel"]) if "channel" in feature else 0
    training = selection["train"] & (selection["class"] < DISTRIBUTION_CLASSES)
    ids, classes = selection.channel_ids()[channel, training], selection["class"][training]
    values = snap.matrix(ids, [feature["feature"]])[:, 0].astype(np.float64)
    by_class, typical = {}, {}
    for number, label in enumerate(result.classes[:DISTRIBUTION_CLASSES]):
        if len(own := np.flatnonzero((classes == number) & np.isfinite(values))):
            by_class[label] = values[own]
            typical[label] = ids[own[np.argsort(values[own])[len(own) // 2]]]

    blocks = _planes(snap, dict([*typical.items()][:PLANE_CLASSES]), feature, are_haloes(selection), name)
    if by_class:
        caption = "Its distribution in each class, with the median and quartiles."
        caption += f" The first {DISTRIBUTION_CLASSES} classes." * (
            len(result.classes) > DISTRIBUTION_CLASSES
        )
        blocks.append(Figure(caption, [plots.distributions(by_class)], name))
    return Card(f"Rank {feature['rank']}: {_name(feature)}", feature["description"], blocks)


def _planes(
    snap: Snapshot, ids: dict[str, int], feature: dict[str, Any], stretched: bool, name: str | None
) -> list[Block]:
    images = [pair for pair in zip(ids, snap.pixels([*ids.values()]), strict=True) if pair[1] is not None]
    plane = GROUP_OF[feature["feature"]].plane
    headings = {"raw": "Image", plane: ", then ".join(transforms_of(plane)).title().replace("Then", "then")}
    rows = [
        (
            heading or "Image",
            [
                Picture(plane_thumbnail(pixels, shown, stretched), Cell(shortened(label)))
                for label, pixels in images
            ],
        )
        for shown, heading in headings.items()
    ]
    caption = "Each class's training image of median value"
    caption += ". The feature reads the image itself." if plane == "raw" else (
        ", and the plane that the feature reads, shaded by rank."
    )  # fmt: skip
    return [Gallery(caption, rows, name and f"{name}_plane")] if images else []
