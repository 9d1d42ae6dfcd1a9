"""Choosing settings, blending and calibrating, all on inner folds of the training rows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from featstore.classifiers.calibration import Calibration, calibrate
from featstore.classifiers.fitters import LEARNERS
from featstore.classifiers.scorers import Scorer
from featstore.classifiers.training import Training

INNER_FOLDS = 5
ENOUGH_ROWS = 3000  # no further inner fold is run once this many rows have been held out...
ENOUGH_GROUPS = 40  # ...in this many groups
SCALE_PRECISION = 0.01  # a learner's own temperature is left to the data
BLEND_PRECISION = 4.0  # a learner's share of a blend starts from an equal one, give or take half
MIN_SHARE = 0.02  # a learner with less of the blend is not worth fitting


def inner_folds(classes: np.ndarray, groups: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Masks of held-out rows: whole groups, dealt out class by class.

    Every class keeps a group on the training side, so a class with a single group is never held out.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), classes[first]))
    fold = (np.argsort(order) % INNER_FOLDS)[group]
    rows = units = 0
    for number in range(INNER_FOLDS):
        held = fold == number
        held &= ~np.isin(group, group[~np.isin(classes, classes[~held])])
        if held.any():
            yield held
        rows, units = rows + held.sum(), units + len(np.unique(group[held]))
        if rows >= ENOUGH_ROWS and units >= ENOUGH_GROUPS:
            return


def held_out_scores(
    names: Sequence[str], data: Training, folds: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Per learner, scores of shape (n_settings, n_held_out_rows, n_outputs), fold after fold."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for held in folds:
        inner, scaled = Training(data.scaled[~held], data.targets[~held], data.seed, True), data.scaled[held]
        for name in names:
            learner = LEARNERS[name]
            parts[name].append(np.stack([learner.fit(inner, *each)(scaled) for each in learner.settings]))
    return {name: np.concatenate(scores, axis=1) for name, scores in parts.items()}


def unit_shares(groups: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Weights under which the rows that share a group and a target count as one."""
    keys = np.c_[np.unique(groups, return_inverse=True)[1], targets]
    _, unit, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return 1 / sizes[unit]


def tune(
    names: Sequence[str], scaled: np.ndarray, classes: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[dict[str, Scorer], Calibration]:
    """Fit the named learners at their best settings, and the calibration of their blend."""
    n_classes = classes.max() + 1
    data = Training(scaled, np.eye(n_classes)[classes], seed % 2**32)
    if n_classes == 1:
        constant = Scorer("linear", {"weights": np.zeros((scaled.shape[1], 1)), "bias": np.zeros(1)})
        return {"constant": constant}, _uncalibrated(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the limits on iterations are deliberate
        warnings.filterwarnings("ignore", "Only one sample available|The number of unique classes")
        chosen, calibration = _choose(names, data, groups)
        return {name: LEARNERS[name].fit(data, *setting) for name, setting in chosen.items()}, calibration


def _choose(
    names: Sequence[str], data: Training, groups: np.ndarray
) -> tuple[dict[str, tuple[float, ...]], Calibration]:
    folds = list(inner_folds(data.classes, groups, data.seed))
    if not folds:  # one group per class leaves nothing to choose on
        name = "gp" if len(names) > 1 else names[0]
        return {name: LEARNERS[name].settings[0]}, _uncalibrated(data.targets.shape[1])
    rows = np.concatenate([np.flatnonzero(held) for held in folds])
    classes = data.classes[rows]
    shares = unit_shares(groups[rows], classes)

    settings, best, weights = [], [], []
    for name, candidates in held_out_scores(names, data, folds).items():
        fits = [calibrate(each[None], classes, shares, _unit(each), SCALE_PRECISION) for each in candidates]
        index = int(np.argmin([loss for _, loss in fits]))
        calibration = fits[index][0]
        settings.append(LEARNERS[name].settings[index])
        best.append(candidates[index])
        weights.append(calibration.weights[0])
    kept = list(range(len(names)))
    if len(names) > 1:
        alone = np.array(weights)
        calibration, _ = calibrate(np.stack(best), classes, shares, alone / len(names), BLEND_PRECISION)
        kept = np.flatnonzero(calibration.weights >= MIN_SHARE * alone).tolist()
    return {names[i]: settings[i] for i in kept}, replace(calibration, weights=calibration.weights[kept])


def _uncalibrated(n_classes: int) -> Calibration:
    """Scores as they are, half believed."""
    return Calibration(np.ones(1), np.zeros(n_classes), np.array(0.5))


def _unit(scores: np.ndarray) -> np.ndarray:
    """The weight that brings scores to a spread of 1 between the classes."""
    return np.array([1 / max(np.sqrt(scores.var(axis=1).mean()), 1e-3)])
