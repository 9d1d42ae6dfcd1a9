"""The result of a sweep: its tables, and the choice of its best point."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featstore.analysis.experiment import Scored
from featstore.analysis.intervals import Rate
from featstore.analysis.predictions import long_form, prediction_table
from featstore.analysis.runs import Run
from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings

KEYS = ["noise_snr", "smoothing", "method", "fraction", "top"]


class Point(NamedTuple):
    """One run of a sweep."""

    keys: dict[str, Any]
    settings: Settings
    selection: Selection
    scored: Scored
    controls: dict[str, Rate | None]  # "held_out" and "shuffled", where they were run
    n_train: int
    validation: np.ndarray  # the accuracy within the training rows of each outer split


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `sweep` found.

    Attributes
    ----------
    points
        A row per point: its keys (`noise_snr`, `smoothing`, `method`, `fraction`, `top`), `accuracy` with
        its interval `low` to `high`, `chance`, `n_train`, `n_test`, `validation_accuracy` (on held-out groups
        of the training images), `chosen`, `best_on_test` and `run`. Where they were run, also
        `held_out_accuracy` and `shuffled_accuracy`, each with its `_low` and `_high`.
    confusion
        The keys, `label`, `class` and `count`.
    per_class
        The keys, `class`, `accuracy`, `low` and `high`.
    chosen_rate
        The test rate of choosing by validation, at the least noise. Under cross-validation each fold
        makes its own choice. None if the training images are too few to validate on.
    runs, details
        For each row of `points`, its row of the view `runs`, and its test images.
    """

    points: pl.DataFrame
    confusion: pl.DataFrame
    per_class: pl.DataFrame
    chosen_rate: Rate | None
    notes: list[str]
    runs: list[Run]
    details: list[Point]

    @property
    def chosen(self) -> dict[str, Any] | None:
        """The point with the best validation accuracy, found without the test set."""
        return next(iter(self.points.filter("chosen").to_dicts()), None)

    @property
    def best_on_test(self) -> dict[str, Any]:
        """The point with the best test accuracy. This is the paper's way, and it is optimistic."""
        return self.points.filter("best_on_test").row(0, named=True)

    def __repr__(self) -> str:
        return repr(self.points)


def summarise(points: list[Point], store_version: int, notes: list[str]) -> Sweep:
    """The tables of a sweep, from the least noise to the most."""
    points = sorted(points, key=lambda point: -point.keys["noise_snr"])
    chosen, chosen_rate = _choose(points)
    if chosen is None:
        notes = [*notes, "The training images form too few groups to choose a point without the test set."]
    rates = [_columns(point.scored.rate()) for point in points]
    best = points[int(np.argmax([found["accuracy"] for found in rates]))]
    rows, saved = [], []
    for point, found in zip(points, rates, strict=True):
        settings, n_test = point.settings.to_dict() | point.keys, len(point.scored.rows)
        run = Run("sweep", settings, store_version, found["accuracy"], point.n_train, n_test)
        if point is chosen or point is best:
            run = run._replace(similarities=long_form(prediction_table(point.selection, point.scored)))
        saved.append(run)
        row = point.keys | found | {"chance": 1 / len(point.selection.classes)}
        for name, control in point.controls.items():
            row |= _columns(control, f"{name}_")
        row |= {"n_train": point.n_train, "n_test": n_test}
        row["validation_accuracy"] = float(point.validation.mean()) if len(point.validation) else None
        rows.append(row | {"chosen": point is chosen, "best_on_test": point is best, "run": run.name})
    table = pl.DataFrame(rows, infer_schema_length=None).cast({"validation_accuracy": pl.Float64})
    return Sweep(table, *_by_class(points), chosen_rate, notes, saved, points)


def _columns(rate: Rate | None, prefix: str = "") -> dict[str, float]:
    return {prefix + name: getattr(rate, name) for name in ("accuracy", "low", "high") if rate}


def _choose(points: list[Point]) -> tuple[Point | None, Rate | None]:
    """The least noisy point that validates best, and the test rate of so choosing in each outer split."""
    clean = [point for point in points if point.keys["noise_snr"] == points[0].keys["noise_snr"]]
    n_splits = max(len(point.validation) for point in clean)
    if not n_splits:
        return None, None
    clean = [point for point in clean if len(point.validation) == n_splits]
    validation = np.array([point.validation for point in clean])
    picks = [clean[best].scored for best in validation.argmax(axis=0)]
    tested = Scored.join([scored.part(scored.fold == fold) for fold, scored in enumerate(picks)])
    return clean[validation.mean(axis=1).argmax()], tested.rate()


def _by_class(points: list[Point]) -> tuple[pl.DataFrame, pl.DataFrame]:
    confusion, per_class = [], []
    for point in points:
        names, scored = point.selection.classes, point.scored
        for number in np.unique(scored.classes[scored.classes >= 0]):
            own, start = scored.part(scored.classes == number), (*point.keys.values(), names[number])
            counts = np.bincount(own.predicted[0], minlength=len(names)).tolist()
            confusion += [(*start, *cell) for cell in zip(names, counts, strict=True)]
            per_class.append((*start, *_columns(own.rate()).values()))
    return (
        pl.DataFrame(confusion, [*KEYS, "label", "class", "count"], orient="row"),
        pl.DataFrame(per_class, [*KEYS, "class", "accuracy", "low", "high"], orient="row"),
    )
