"""Galleries of test images: the typical, the ambiguous and the misclassified."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import polars as pl

from featstore.analysis.result import Result
from featstore.report.blocks import Block, Cell, Gallery, Picture, Table, Text
from featstore.report.pictures import are_haloes, thumbnail, whole_images
from featstore.report.wording import shortened
from featstore.store.snapshot import Snapshot

MOST_CLASSES = 12  # with a gallery of their own
MOST_MISTAKES = 120  # pictures, shared among those classes
MOST_LISTED = 1000
NO_PIXELS = "These images were stored as features alone, so there are no pictures to show."
KINDS = {
    "prototype": ("Typical", "The test images most similar to their own class, with that similarity."),
    "ambiguous": (
        "Ambiguous",
        "The test images whose similarities vary least, with that to their own class.",
    ),
}


def prototypes(snap: Snapshot, result: Result, table: pl.DataFrame, named: bool = False) -> list[Block]:
    """The rows of `study_tables.prototypes` as two galleries. If `named`, each is saved as a PDF too."""
    table = table.with_columns(small=pl.col("own_similarity").map_elements("{:.2f}".format, pl.String))
    names = {"prototype": "prototypes", "ambiguous": "prototypes_ambiguous"} if named else {}
    galleries: list[Block] = [
        replace(gallery, title=title, name=names.get(kind))
        for kind, (title, caption) in KINDS.items()
        if (gallery := _gallery(snap, result, table.filter(kind=kind), caption))
    ]
    rows = [
        [row["kind"], row["label"], _name(row), row["predicted"], row["small"]]
        for row in table.head(MOST_LISTED).iter_rows(named=True)
    ]
    header = ["Kind", "Class", "Image", "Predicted", "Similarity to its class"]
    return [*(galleries or [Text(NO_PIXELS)]), Table("These images as a table", header, rows, 4, folded=True)]


def mistakes(snap: Snapshot, result: Result) -> list[Block]:
    """The misclassified images, the surest mistakes first."""
    wrong = _surest_first(result.predictions.filter(~pl.col("correct")))
    if wrong.is_empty():
        return [Text("Every test image was classified rightly.")]
    each = MOST_MISTAKES // min(wrong["label"].n_unique(), MOST_CLASSES)
    shown = wrong.filter(pl.int_range(pl.len()).over("label") < each).with_columns(
        small="as " + pl.col("predicted").map_elements(shortened, pl.String)
    )
    gallery = _gallery(snap, result, shown, f"Up to {each} of each true class, with the class predicted.")
    return [
        Text(
            f"Misclassified: {len(wrong):,} of {result.predictions['correct'].count():,}, the surest first."
        ),
        gallery or Text(NO_PIXELS),
        _listing(wrong, "The misclassified images", folded=gallery is not None),
    ]


def unscored(result: Result) -> Table:
    """The predictions for images whose class is not known."""
    images = _surest_first(result.predictions.filter(pl.col("correct").is_null()))
    return _listing(images, "Test images with no class, or one that training lacks", folded=False)


def _surest_first(predictions: pl.DataFrame) -> pl.DataFrame:
    sureness = predictions["similarity"].struct.unnest().max_horizontal()
    return predictions.with_columns(sureness=sureness).sort("sureness", descending=True, maintain_order=True)


def _listing(images: pl.DataFrame, caption: str, folded: bool) -> Table:
    rows = [
        [row["source"] or _name(row), row["label"] or "", row["predicted"], f"{row['sureness']:.2f}"]
        for row in images.head(MOST_LISTED).iter_rows(named=True)
    ]
    caption += f" (the first {MOST_LISTED:,})" * (len(images) > MOST_LISTED)
    return Table(caption, ["Image", "Class", "Predicted", "Similarity"], rows, 3, folded)


def _gallery(snap: Snapshot, result: Result, images: pl.DataFrame, caption: str) -> Gallery | None:
    """A row for each class of `images` (id, label, small); None if they have no pixels."""
    present = set(images["label"])
    classes = [label for label in result.classes if label in present]
    images = images.filter(pl.col("label").is_in(classes[:MOST_CLASSES]))
    pixels = whole_images(snap, result.selection, images["id"].to_list())
    stretched = are_haloes(result.selection)
    rows: dict[str, list[Picture]] = {label: [] for label in classes}
    for row in images.filter(pl.col("id").is_in([*pixels])).iter_rows(named=True):
        picture = thumbnail(pixels[row["id"]], stretched)
        rows[row["label"]].append(Picture(picture, Cell(shortened(_name(row)), row["small"])))
    caption += f" The first {MOST_CLASSES} of {len(classes)} classes are shown." * (
        len(classes) > MOST_CLASSES
    )
    caption += f" Each picture spans its own range{', with an asinh stretch' * stretched}."
    return Gallery(caption, [row for row in rows.items() if row[1]]) if pixels else None


def _name(image: dict[str, Any]) -> str:
    if image.get("halo") is not None:
        return f"halo {image['halo']}"
    return PurePath(image["source"]).name if image["source"] else f"id {image['id']}"
