"""The result of a classification."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.intervals import Rate
from featstore.analysis.predictions import label_value, long_form
from featstore.analysis.runs import Run
from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings
from featstore.analysis.sides import both
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.store.quoting import identifier
from featstore.store.schema import IMAGE_COLUMNS


@dataclass(frozen=True, repr=False)
class Result:
    """What `classify` found. Counts are of images, not of their tiles or rotations.

    Attributes
    ----------
    rate, held_out, shuffled
        Success rates with intervals: as asked for; on groups that training has not seen, if the given sides
        share any; and with labels shuffled within each group, if asked for. None where they do not apply.
    folds
        The number of folds, or None for a given split.
    n_features, n_candidates
        How many features were kept, and of how many.
    predictions
        A row per test image: `id`, `source`, any halo keys, `label`, `predicted`, `correct` (NULL if the
        label is not a class), `similarity` (a field per class), `group` and `fold`. WND and WNN add
        `normalisation_factor`, and numeric labels add `interpolated`.
    similarities
        The same in long form: `id`, `label`, `predicted`, `class`, `similarity`.
    confusion
        `label`, `class`, `count`, `mean_similarity`, `normalised_similarity`, as from the SQL macro.
    per_class
        `class`, `n_train`, `n_test`, `correct`, `accuracy`, `low`, `high`.
    features
        `rank`, `feature`, `name`, `score` and `weight` (0 if not kept), over all the training images.
    sql
        A query that gives `confusion`.
    notes
        What a reader should know before trusting the numbers.
    """

    settings: Settings
    store_version: int
    classes: list[str]
    folds: int | None
    n_train: int
    n_features: int
    n_candidates: int
    rate: Rate | None
    held_out: Rate | None
    shuffled: Rate | None
    predictions: pl.DataFrame
    confusion: pl.DataFrame
    per_class: pl.DataFrame
    features: pl.DataFrame
    selection: Selection
    notes: list[str] = field(default_factory=list)

    @property
    def n_test(self) -> int:
        return len(self.predictions)

    @property
    def accuracy(self) -> float | None:
        """The share of test images predicted rightly; None if none has a known class."""
        return self.rate.accuracy if self.rate else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % interval of `accuracy`."""
        return self.rate.interval if self.rate else None

    @property
    def held_out_accuracy(self) -> float | None:
        return self.held_out.accuracy if self.held_out else None

    @property
    def shuffled_accuracy(self) -> float | None:
        return self.shuffled.accuracy if self.shuffled else None

    @property
    def chance(self) -> float:
        """The accuracy of a random guess."""
        return 1 / len(self.classes)

    @property
    def majority(self) -> float | None:
        """The accuracy of always answering the commonest class of the test images."""
        return max(self.per_class["n_test"]) / self.rate.n if self.rate else None

    @property
    def confusion_matrix(self) -> np.ndarray:
        """Counts, with true classes as rows and predicted classes as columns."""
        matrix = np.zeros((len(self.classes),) * 2, np.int64)
        for label, name, count in self.confusion.select("label", "class", "count").rows():
            matrix[self.classes.index(label), self.classes.index(name)] = count
        return matrix

    @property
    def similarities(self) -> pl.DataFrame:
        return long_form(self.predictions)

    @property
    def interpolation(self) -> dict[str, float | None] | None:
        """For numeric labels, the `correlation` and `mean_absolute_error` of the interpolated values."""
        if "interpolated" not in self.predictions.columns:
            return None
        known = [
            (label_value(label), value) for label, value in self.predictions["label", "interpolated"].rows()
        ]
        true, found = np.array([pair for pair in known if pair[0] is not None]).reshape(-1, 2).T
        if not len(true):
            return None
        correlation = float(np.corrcoef(true, found)[0, 1]) if np.ptp(true) and np.ptp(found) else None
        return {"correlation": correlation, "mean_absolute_error": float(np.abs(true - found).mean())}

    @property
    def saved_as(self) -> Run:
        """The row of `runs` that stands for this result."""
        settings = self.settings.to_dict()
        return Run("classify", settings, self.store_version, self.accuracy, self.n_train, self.n_test)

    @property
    def run(self) -> str:
        """This result's name in the views `runs` and `predictions`."""
        return self.saved_as.name

    @property
    def sql(self) -> str:
        return equivalent_sql(self.selection, self.settings, self.n_features, self.run)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the feature scores, as plain values."""
        extras = {
            f"{name}_{key}": getattr(found, key)
            for name, found in (("held_out", self.held_out), ("shuffled", self.shuffled))
            for key in ("accuracy", "interval")
            if found
        }
        return {
            "accuracy": self.accuracy,
            "interval": self.interval,
            "chance": self.chance,
            "majority": self.majority,
            **extras,
            **{name: getattr(self, name) for name in ("n_train", "n_test", "n_features", "folds", "classes")},
            "confusion": self.confusion_matrix.tolist(),
            "per_class": self.per_class.to_dicts(),
            "class_similarity": self.confusion.to_dicts(),
            "interpolation": self.interpolation,
            "notes": self.notes,
            "run": self.run,
            "store_version": self.store_version,
            "settings": self.settings.to_dict(),
            "predictions": self.predictions.to_dicts(),
        }

    def __repr__(self) -> str:
        found = (
            f"accuracy {self.rate.accuracy:.3f} ({self.rate.low:.3f} to {self.rate.high:.3f})"
            if self.rate
            else "no accuracy"
        )
        return (
            f"<Result: {self.settings.method}, {self.n_test} test images, {found}, chance {self.chance:.3f}>"
        )


def equivalent_sql(selection: Selection, settings: Settings, top: int, run: str) -> str:
    """A query for a run's confusion table: from the macros if they can do it, else from what was saved."""
    sides = selection.sides
    plain = selection.rows["image"].is_unique().all() and len(selection.channels) == 1
    special = settings.balance or settings.weights or settings.families or settings.feature_set != "long"
    if selection.cross_validated or settings.method not in NEIGHBOUR_METHODS or special or not plain:
        steps = f"with similarities as (\n    select * from predictions where run = '{run}'\n)"
    else:
        by = settings.by.strip().lower()
        label = by if by == "label" else f"{by if by in IMAGE_COLUMNS else identifier(by)} as label"
        train, test = (
            f"select id, {label} from images\n    where {both(sides.where, side)}\n" for side in sides[1:]
        )
        steps = (
            f"with train as (\n    {train}),\ntest as (\n    {test}),\n"
            f"similarities as (\n    select * from {settings.method}_similarity('train', 'test', {top})\n)"
        )
    return f"{steps}\nselect * from confusion('similarities');"
