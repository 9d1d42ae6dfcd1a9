"""Tables of predictions, and their summaries by class."""

import re

import numpy as np
import polars as pl
import pyarrow as pa

from featstore.analysis.experiment import Scored
from featstore.analysis.intervals import Rate, rate
from featstore.analysis.selection import Selection
from featstore.store.snapshot import Snapshot

IMAGE_KEYS = ("model", "redshift", "halo", "los", "page", "hdu", "object")
LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def label_value(label: str | None) -> float | None:
    """The number that a label starts with: 2 for "2cell", 1.5 for "1.5h"."""
    match = LEADING_NUMBER.match(label or "")
    return float(match[0]) if match else None


def prediction_table(selection: Selection, scored: Scored) -> pl.DataFrame:
    """A row per test image."""
    rows, similarities = selection.rows[scored.rows], scored.similarities[0]
    keys = [key for key in IMAGE_KEYS if rows[key].is_not_null().any()]
    predicted = pl.Series(scored.predicted[0])
    table = rows.select(
        "id",
        "source",
        *keys,
        "label",
        predicted=pl.Series(selection.classes).gather(predicted),
        correct=pl.when(pl.col("class") >= 0).then(pl.col("class") == predicted),
        similarity=pl.Series(pa.StructArray.from_arrays(list(similarities.T), selection.classes)),
        group="group",
        fold=scored.fold,
        normalisation_factor=scored.totals[0],
    )
    values = [label_value(name) for name in selection.classes]
    return table if None in values else table.with_columns(interpolated=similarities @ np.array(values))


def long_form(predictions: pl.DataFrame) -> pl.DataFrame:
    """A row per test image and class."""
    by_class = predictions["similarity"].to_arrow()  # polars would take a class named "*" for a pattern
    classes = [field.name for field in by_class.type]
    images = predictions.select("id", "label", "predicted")
    return images[np.repeat(np.arange(len(images)), len(classes))].with_columns(
        pl.Series("class", classes * len(images), pl.String),
        similarity=np.stack(by_class.flatten(), 1).ravel(),
    )


def confusion_table(snap: Snapshot, predictions: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """The macro `confusion` over the images of known class, in the order of `classes`."""
    names = pl.col("label", "class")
    numbered = long_form(predictions.drop_nulls("correct")).with_columns(
        names.replace_strict(classes, range(len(classes)), return_dtype=pl.Int64)
    )
    table = snap.sql("select * from confusion('featstore_predicted')", featstore_predicted=numbered)
    return table.with_columns(names.replace_strict(range(len(classes)), classes, return_dtype=pl.String))


def class_table(predictions: pl.DataFrame, classes: list[str], n_train: np.ndarray) -> pl.DataFrame:
    """The success rate of each class."""
    rows = []
    for name, trained in zip(classes, n_train, strict=True):
        own = predictions.filter(label=name)
        found = rate(own["correct"].to_numpy(), own["group"].to_numpy())[:3] if len(own) else (None,) * 3
        rows.append((name, trained, len(own), own["correct"].sum(), *found))
    counts, rates = (
        dict.fromkeys(("n_train", "n_test", "correct"), int),
        dict.fromkeys(Rate._fields[:3], float),
    )
    return pl.DataFrame(rows, {"class": str, **counts, **rates}, orient="row")
