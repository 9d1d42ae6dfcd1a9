"""Weighted neighbour distances (WND) and the weighted nearest neighbour (WNN).

With Fisher scores w and normalised features, a test row x scores for a class

- by WND, the mean over the class's training rows t of (Σ w²(x − t)²)⁻⁵;
- by WNN, the largest of (Σ w(x − t)²)^(−1/2).

Training rows at distance zero are left out.

References
----------
.. [1] Orlov et al. 2008, Pattern Recognit. Lett. 29, 1684.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featstore.classifiers.fisher import DEFAULT_FRACTION, Weighting, kept, weigh
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.normalisation import EPSILON, normalise
from featstore.classifiers.threads import threaded

TRAIN_BLOCK = 1024  # a block of distances stays in the processor's cache, and still keeps BLAS busy
TEST_BLOCK = 400
EMBED_BLOCK = 32
TEST_BATCH = 8192  # test rows held in float64 at a time
CANCELLATION = 1e-8  # below this share of ‖x‖², a distance from a matrix product has under 8 good digits


class Rows(NamedTuple):
    """Some rows of a matrix, without a copy of them."""

    matrix: np.ndarray
    index: np.ndarray
    origins: np.ndarray | None = None  # a number per row of the matrix; WNN skips neighbours that share it

    @classmethod
    def of(cls, matrix: np.ndarray, origins: np.ndarray | None = None) -> "Rows":
        """All rows of `matrix`."""
        return cls(matrix, np.arange(len(matrix)), origins)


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
    classes : ndarray of int
        The class, from 0, of each of `train.index`.
    tops : increasing sequence of int, optional
        How many of the features to use. Default: all.

    Returns
    -------
    ndarray, shape (n_tops, n_test, n_classes)
        Larger means closer; 0 where a class has no row to compare with.
    """
    space = _Space(method, weighting, [0, *(tops or [len(weighting.features)])])
    n_classes = classes.max() + 1
    blocks = [
        (name, train._replace(index=block))
        for name in np.unique(classes)
        for block in _blocks(train.index[classes == name], TRAIN_BLOCK)
    ]
    scores, counts = np.zeros((2, n_classes, len(space.edges) - 1, len(test.index)))
    for batch in _blocks(np.arange(len(test.index)), TEST_BATCH):
        queries = [test._replace(index=block) for block in _blocks(test.index[batch], TEST_BLOCK)]
        compare = partial(space.compare, list(threaded(space.embed_test, queries)))
        results = threaded(compare, [rows for _, rows in blocks])
        for (name, _), (part, compared) in zip(blocks, results, strict=True):
            total = scores[name, :, batch[0] : batch[-1] + 1]
            (np.add if method == "wnd" else np.maximum)(total, part, out=total)
            counts[name, :, batch[0] : batch[-1] + 1] += compared
    if method == "wnd":
        scores /= np.maximum(counts, 1)
    return np.moveaxis(scores, 0, -1)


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


class _Points(NamedTuple):
    """Rows in the weighted space, cut into a segment of features for each step along the ranking."""

    segments: list[np.ndarray]  # each ends with two columns that make a product yield squared distances
    norms: np.ndarray  # (n_segments, n_rows): the squared length up to the end of each segment
    origins: np.ndarray | None


@dataclass(frozen=True)
class _Space:
    """The space in which a method's distance is Euclidean."""

    method: str
    weighting: Weighting
    edges: list[int]

    def embed_test(self, rows: Rows) -> _Points:
        """Segments [x, ‖x‖², 1]."""
        return self._embed(rows, 1.0, -2)

    def embed_train(self, rows: Rows) -> _Points:
        """Segments [−2t, 1, ‖t‖²]."""
        return self._embed(rows, -2.0, -1)

    def compare(self, tests: list[_Points], rows: Rows) -> np.ndarray:
        """One block of one class against all test rows: its scores, and how many of its rows counted."""
        train = self.embed_train(rows)
        return np.concatenate([np.stack(list(self._steps(test, train)), axis=1) for test in tests], axis=2)

    def _embed(self, rows: Rows, factor: float, norm_column: int) -> _Points:
        features, weights, low, high = (field[: self.edges[-1]] for field in self.weighting)
        weights = factor * (weights if self.method == "wnd" else np.sqrt(weights))
        spans = list(pairwise(self.edges))
        segments = [np.empty((len(rows.index), stop - start + 2)) for start, stop in spans]
        for first in range(0, len(rows.index), EMBED_BLOCK):
            block = slice(first, first + EMBED_BLOCK)
            values = normalise(rows.matrix[rows.index[block]].take(features, axis=1), low, high)
            for segment, (start, stop) in zip(segments, spans, strict=True):
                np.multiply(values[:, start:stop], weights[start:stop], out=segment[block, :-2])
        for segment in segments:
            segment[:, -2:] = 1
            segment[:, norm_column] = np.vecdot(segment[:, :-2], segment[:, :-2]) / factor**2
        norms = np.cumsum([segment[:, norm_column] for segment in segments], axis=0)
        known = self.method == "wnn" and rows.origins is not None
        return _Points(segments, norms, rows.origins[rows.index] if known else None)

    def _steps(self, test: _Points, train: _Points) -> Iterator[np.ndarray]:
        """After each segment, the test rows' scores and the numbers of training rows that counted."""
        distances = test.segments[0] @ train.segments[0].T
        if test.origins is not None and train.origins is not None:
            distances[test.origins[:, None] == train.origins] = np.inf
        work, powers = np.empty((2, *distances.shape))
        for step in range(len(test.segments)):
            if step:
                distances += np.matmul(test.segments[step], train.segments[step].T, out=work)
            current, counted = distances, np.full(len(distances), distances.shape[1])
            nearest = distances.min(axis=1)
            limit = CANCELLATION * test.norms[step] + EPSILON
            if (nearest < limit).any():
                current = _recomputed(distances, limit, test.segments[: step + 1], train.segments)
                nearest, counted = current.min(axis=1), np.isfinite(current).sum(axis=1)
            if self.method == "wnn":
                yield np.stack([nearest**-0.5, counted])
            else:
                np.reciprocal(current, out=work)
                np.square(np.square(work, out=powers), out=powers)
                yield np.stack([np.vecdot(powers, work), counted])


def _recomputed(
    distances: np.ndarray, limit: np.ndarray, test: list[np.ndarray], train: list[np.ndarray]
) -> np.ndarray:
    """A copy with the distances under `limit` taken from differences, and infinity in place of zero."""
    distances = distances.copy()
    for pairs in _blocks(np.argwhere(distances < limit[:, None]), TEST_BLOCK):
        i, j = pairs.T
        differences = (x[i, :-2] + t[j, :-2] / 2 for x, t in zip(test, train, strict=False))
        exact = np.sum([np.vecdot(difference, difference) for difference in differences], axis=0)
        distances[i, j] = np.where(exact < EPSILON, np.inf, exact)
    return distances


def _blocks(items: np.ndarray, size: int) -> list[np.ndarray]:
    """`items` in nearly equal blocks of at most `size`."""
    return np.array_split(items, -(-len(items) // size)) if len(items) else []
