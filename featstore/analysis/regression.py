"""Estimating a numeric column from the images, with intervals whose coverage is tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.experiment import run_means
from featstore.analysis.groups import HALO_KEYS
from featstore.analysis.intervals import rate
from featstore.analysis.predictions import IMAGE_KEYS
from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings
from featstore.analysis.unknown import Survey, check_level
from featstore.classifiers.evidence import Haloes, shared_value
from featstore.errors import FeatstoreError, UsageError
from featstore.progress import progress
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot

HALO_COLUMNS = ("mass", "radius")  # of the view `haloes`; they span decades, so their logarithm is fitted
OPTIONS = ("where", "train", "test", "folds", "group", "seed", "pool", "feature_set", "families")


@dataclass(frozen=True)
class Regression:
    """What `regress` found. The figures are from training haloes, each while its whole group was held out.

    Attributes
    ----------
    coverage, coverage_interval
        The share of intervals that held the true value, to compare with `level`, and its 95 % interval.
    rmse, r_squared
        Of the estimates; of their decimal logarithms if `log`.
    shared_value, shared_interval
        If the unknown haloes all have one value, such as their universe's σ8: that value and its interval.
        None without unknown haloes, or where the images do not bound it.
    predictions
        A row per image: `id`, `source`, its keys, `unknown`, its `value`, `estimate`, `low` and `high`.
    """

    column: str
    log: bool
    level: float
    n_haloes: int
    n_train: int
    coverage: float
    coverage_interval: tuple[float, float]
    rmse: float
    r_squared: float
    shared_value: float | None
    shared_interval: tuple[float, float] | None
    predictions: pl.DataFrame
    notes: list[str]


def regress(
    db: Database,
    column: str,
    *,
    log: bool = False,
    haloes: int | None = None,
    level: float = 0.95,
    **options: Any,
) -> Regression:
    """Estimate a numeric column by Gaussian-process regression.

    Parameters
    ----------
    column
        Of `images`, or "mass" or "radius" of `haloes`.
    log
        Fit the logarithm, so that intervals are factors. Always so for a halo's mass and radius.
    haloes
        Use only this many of the unknown haloes, chosen at random.
    level
        The share of true values that the intervals should hold.
    **options
        `where`, `train`, `folds`, `group`, `seed`, `pool`, `feature_set` and `families`, as for `classify`;
        and `test`, which selects the unknown haloes.
    """
    check_level(level)
    if unused := [name for name, value in options.items() if name not in OPTIONS and value is not None]:
        raise UsageError(f"A regression takes no --{unused[0]}; leave it out.")
    options = {name: value for name, value in options.items() if value is not None}
    with db.snapshot() as snap:
        column = column.strip().lower()
        of_halo = column in HALO_COLUMNS and column not in snap.columns
        if of_halo and not snap.sql(f"select count({column}) from haloes").item():
            raise FeatstoreError(
                f"No halo has a {column}; `project` records it, and so does a manifest's column."
            )
        settings = Settings(by="halo" if of_halo else column, **options)
        survey, log = Survey.of(snap, settings, haloes), log or column in HALO_COLUMNS
        values = (
            _halo_values(snap, survey.selection, column) if of_halo else _numbers(survey.selection, column)
        )
        survey = replace(survey, known=survey.known & np.isfinite(values))
        survey.require(survey.known, f"`{column}`")
        matrix = survey.selection.matrix(snap)
    if not np.ptp(values[survey.known]):
        raise FeatstoreError(f"The training images all have one {column}; select some that differ.")
    if log and (values[survey.known] <= 0).any():
        raise UsageError(f"`{column}` is not always above 0; leave out --log.")
    with np.errstate(divide="ignore", invalid="ignore"):
        targets = np.log10(values) if log else values
    rows, intervals = _held_out(survey, matrix, targets, settings, level)

    known, groups, targets = survey.known[rows], survey.selection["group"][rows], targets[rows]
    inside = (intervals[:, 1] <= targets) & (targets <= intervals[:, 2])
    coverage, errors = rate(inside[known], groups[known]), (intervals[:, 0] - targets)[known]
    shared = None
    if column not in HALO_COLUMNS and not known.all():
        shared = _shared(intervals[:, :1], targets, groups, known, level)
    if log:
        intervals, shared = 10**intervals, shared and [10**each for each in shared]
    images = survey.selection.rows[rows]
    keys = [key for key in IMAGE_KEYS if images[key].is_not_null().any()]
    numbers = dict(zip(("estimate", "low", "high"), intervals.T, strict=True))
    return Regression(
        column=column,
        log=log,
        level=level,
        n_haloes=len(np.unique(groups[~known])),
        n_train=coverage.n_groups,
        coverage=coverage.accuracy,
        coverage_interval=coverage.interval,
        rmse=float(np.sqrt(np.mean(errors**2))),
        r_squared=float(1 - np.mean(errors**2) / targets[known].var()),
        shared_value=shared[0] if shared else None,
        shared_interval=(shared[1], shared[2]) if shared else None,
        predictions=images.select(
            "id", "source", *keys, unknown=~known, value=pl.Series(values[rows]).fill_nan(None), **numbers
        ),
        notes=survey.notes,
    )


def _halo_values(snap: Snapshot, selection: Selection, column: str) -> np.ndarray:
    haloes = snap.sql(f"select {', '.join(HALO_KEYS)}, {column} from haloes")
    rows = selection.rows.select(HALO_KEYS)
    return rows.join(haloes, HALO_KEYS, "left", nulls_equal=True, maintain_order="left")[column].to_numpy()


def _numbers(selection: Selection, column: str) -> np.ndarray:
    values = selection.rows["value"].cast(pl.Float64, strict=False)
    if len(words := selection.rows.filter(values.is_null(), "train")["label"]):
        raise FeatstoreError(f"`{column}` holds {words[0]!r}, which is not a number; for classes, use --by.")
    return values.to_numpy()


def _held_out(
    survey: Survey, matrix: np.ndarray, targets: np.ndarray, settings: Settings, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's first row, and its estimate and interval by a regressor that never saw its group."""
    from featstore.classifiers.regressor import Regressor

    selection, splits, parts = survey.selection, survey.splits(settings), []
    with progress("Training the regression", len(splits), "splits") as advance:
        for split in splits:
            rows, train = _image_means(selection, matrix, split.train)
            regressor = Regressor.fit(train, targets[rows], selection["group"][rows], level, settings.seed)
            rows, test = _image_means(selection, matrix, split.test)
            parts.append((rows, regressor.intervals(test)))
            advance(1)
    rows, intervals = map(np.concatenate, zip(*parts, strict=True))
    return np.sort(rows), intervals[np.argsort(rows)]


def _image_means(
    selection: Selection, matrix: np.ndarray, index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One row per image, over its tiles too, since the interval is for a whole image."""
    starts, means = run_means(matrix[index], selection["image"][index])
    return index[starts], means


def _shared(
    estimates: np.ndarray, targets: np.ndarray, groups: np.ndarray, known: np.ndarray, level: float
) -> Sequence[float] | None:
    units = np.unique(np.c_[groups[known], targets[known]], axis=0, return_inverse=True)[1]
    haloes, unknown = Haloes.of(estimates[known], units), Haloes.of(estimates[~known], groups[~known])
    return shared_value(haloes, targets[known][haloes.first], len(np.unique(groups[known])), unknown, level)
