"""Weighted neighbour distances (WND) and the weighted nearest neighbour (WNN).

With Fisher scores w and normalised features, a test row x scores for a class

- by WND, the mean over the class's training rows t of (Σ w²(x − t)²)⁻⁵;
- by WNN, the largest of (Σ w(x − t)²)^(−1/2).

Training rows at distance zero are left out.

References
----------
.. [1] Orlov et al. 2008, Pattern Recognit. Lett. 29, 1684.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from featstore.classifiers.distances import Points, Rows, Space, blocks, recomputed, squared_distances
from featstore.classifiers.fisher import DEFAULT_FRACTION, Weighting, kept, weigh
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.normalisation import EPSILON
from featstore.classifiers.threads import threaded

TRAIN_BLOCK = 1024  # a block of distances stays in the processor's cache, and still keeps BLAS busy
TEST_BLOCK = 400
TEST_BATCH = 8192  # test rows held in the weighted space at a time
CANCELLATION = 1e-8  # below this share of ‖x‖², a distance from a float64 product has under 8 good digits
SINGLE_ERROR = 4e-6  # of ‖x‖² + distance: thrice the largest float32 error measured on correlated features
FEW_FEATURES = 300  # a tenth of the cost of all
POWER = 5  # of the squared distance, in WND


def class_scores(
    method: str,
    weighting: Weighting,
    train: Rows,
    classes: np.ndarray,
    test: Rows,
    tops: Sequence[int] | None = None,
) -> np.ndarray:
    """Score test rows for each class, with one or several numbers of features.

    Distances accumulate along the ranking, so that all `tops` together cost about what the largest does.

    Parameters
    ----------
    method : {"wnd", "wnn"}
    weighting : Weighting
        The columns to compare, best first.
    train, test : Rows
        If they have origins, WNN skips a neighbour of the same origin.
    classes : ndarray of int
        The class, from 0, of each training row.
    tops : increasing sequence of int, optional
        How many of the features to use. Default: all.

    Returns
    -------
    ndarray, shape (n_tops, n_test, n_classes)
        Larger means closer; 0 where a class has no row to compare with.
    """
    space = _space(method, weighting, train, tops, np.float64)
    return _scores(method, space, train, classes, test)[0]


def quick_scores(
    method: str, weighting: Weighting, train: Rows, classes: np.ndarray, test: Rows, tops: Sequence[int]
) -> np.ndarray:
    """`class_scores` to about four digits, in half the time, and with the same best class for each row.

    All rows are scored in float32, and those that rounding could have decided are scored again.
    """
    space = _space(method, weighting, train, tops, np.float32)
    scores, nearest, norms = _scores(method, space, train, classes, test)
    with np.errstate(all="ignore"):
        scores /= space.unit ** (2 * POWER if method == "wnd" else 1)
        second, first = np.moveaxis(np.sort(scores)[..., -2:], -1, 0)
        error = POWER * SINGLE_ERROR * (1 + norms / nearest)
        safe = (
            np.isfinite(first) & (nearest * space.unit**2 > 2 * EPSILON) & (second < first * (1 - 2 * error))
        )
    # With few features, neighbours are near and many rows are in doubt; but few features are cheap.
    few = int(np.searchsorted(tops, FEW_FEATURES))
    for steps in (slice(0, few), slice(few, None)):
        if (again := ~safe[steps].all(axis=0)).any():
            scores[steps, again] = class_scores(
                method, weighting, train, classes, test.part(again), tops[steps]
            )
    return scores


def class_similarities(scores: np.ndarray) -> np.ndarray:
    """Turn scores into fractions that sum to one along the last axis; equal ones where all scores are 0.

    Examples
    --------
    >>> class_similarities(np.array([[1.0, 3.0], [0.0, 0.0]]))
    array([[0.25, 0.75],
           [0.5 , 0.5 ]])
    """
    total = scores.sum(axis=-1, keepdims=True)
    return np.divide(scores, total, out=np.full(scores.shape, 1 / scores.shape[-1]), where=total > 0)


@dataclass(frozen=True)
class NeighbourModel:
    """A trained WND or WNN classifier: the kept features of its training rows."""

    method: str
    features: np.ndarray
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray
    train: np.ndarray
    classes: np.ndarray

    @classmethod
    def fit(cls, method: str, matrix: np.ndarray, classes: np.ndarray, top: int | None) -> "NeighbourModel":
        """Keep the `top` columns of highest Fisher score; by default 15 % of them."""
        best = weigh(stream_moments([(matrix, classes)])).best(top or kept(DEFAULT_FRACTION, matrix.shape[1]))
        return cls(method, *best, matrix.take(best.features, axis=1), classes)

    def similarities(self, matrix: np.ndarray) -> np.ndarray:
        """The similarity of each row to each class. `matrix` holds just the columns `features`."""
        weighting = Weighting(np.arange(len(self.features)), self.weights, self.low, self.high)
        scores = class_scores(self.method, weighting, Rows.of(self.train), self.classes, Rows.of(matrix))
        return class_similarities(scores[0])

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that restore this model."""
        return {name: value for name, value in vars(self).items() if name != "method"}


def _space(method: str, weighting: Weighting, train: Rows, tops: Sequence[int] | None, dtype: type) -> Space:
    """The space in which a method's distance is Euclidean."""
    if method == "wnn":
        weighting = weighting._replace(weights=np.sqrt(weighting.weights))
    return Space(weighting, tops or [len(weighting.features)], train, dtype)


def _scores(
    method: str, space: Space, train: Rows, classes: np.ndarray, test: Rows
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class scores, and for each step and test row its squared nearest distance and length."""
    parts = [
        (name, train.part(block))
        for name in np.unique(classes)
        for block in blocks(np.flatnonzero(classes == name), TRAIN_BLOCK)
    ]
    shape = (len(space.spans), len(test.at), classes.max() + 1)
    sums, counts, nearest, norms = (
        np.zeros(shape),
        np.zeros(shape),
        np.full(shape, np.inf),
        np.zeros(shape[:2]),
    )
    for start in range(0, len(test.at), TEST_BATCH):
        batch = slice(start, start + TEST_BATCH)
        queries = [test._replace(at=block) for block in blocks(test.at[batch], TEST_BLOCK)]
        points = list(threaded(space.test_points, queries))
        norms[:, batch] = np.concatenate([each.norms for each in points], axis=1)
        compare = partial(_compare, method, space, list(zip(queries, points, strict=True)))
        for (name, _), found in zip(parts, threaded(compare, [rows for _, rows in parts]), strict=True):
            sums[:, batch, name] += found[0]
            counts[:, batch, name] += found[1]
            nearest[:, batch, name] = np.minimum(nearest[:, batch, name], found[2])
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = sums / np.maximum(counts, 1) if method == "wnd" else nearest**-0.5
    return scores, nearest.min(axis=-1), norms


def _compare(method: str, space: Space, tests: list[tuple[Rows, Points]], rows: Rows) -> np.ndarray:
    """One block of one class against all test rows. Shape (3, n_steps, n_test), as from `_summarise`."""
    train, found = space.train_points(rows), []
    for queries, test in tests:
        same = None
        if method == "wnn" and queries.origins is not None and rows.origins is not None:
            same = queries.origins[queries.at, None] == rows.origins[rows.at]
        found.append(_summarise(method, test, train, same))
    return np.concatenate(found, axis=2)


@np.errstate(all="ignore")  # in float32; `quick_scores` scores such rows again
def _summarise(method: str, test: Points, train: Points, skipped: np.ndarray | None) -> np.ndarray:
    """For each step and test row: WND's sum, the number of rows in it, and the least squared distance."""
    n_train, dtype = train.norms.shape[1], train.norms.dtype
    sums, counts, nearest = found = np.zeros((3, *test.norms.shape))
    work, powers = np.empty((2, test.norms.shape[1], n_train), dtype)
    for step, distances in enumerate(squared_distances(test, train, work)):
        if step == 0 and skipped is not None:
            distances[skipped] = np.inf
        nearest[step], counts[step] = distances.min(axis=1), n_train
        limit = CANCELLATION * test.norms[step] + EPSILON
        if dtype == np.float64 and (nearest[step] < limit).any():
            distances = recomputed(distances, limit, test, train, step)
            nearest[step], counts[step] = distances.min(axis=1), np.isfinite(distances).sum(axis=1)
        if method == "wnd":
            np.reciprocal(distances, out=work)
            np.square(np.square(work, out=powers), out=powers)
            sums[step] = np.vecdot(powers, work)
    return found
