"""Squared distances between blocks of rows, as matrix products that accumulate along a feature ranking."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featstore.classifiers.fisher import Weighting
from featstore.classifiers.normalisation import EPSILON, clipped, gains

CENTRE_ROWS = 64  # enough to find the middle of the training rows
EMBED_ROWS = 64  # normalised at a time, so that they stay in the processor's cache
RECOMPUTED_PAIRS = 512


class Rows(NamedTuple):
    """Some rows of a matrix, without a copy of them."""

    matrix: np.ndarray
    at: np.ndarray
    origins: np.ndarray | None = None  # a number per row of the matrix, equal for versions of one picture

    @classmethod
    def of(cls, matrix: np.ndarray, origins: np.ndarray | None = None) -> "Rows":
        """All rows of `matrix`."""
        return cls(matrix, np.arange(len(matrix)), origins)

    def part(self, which: np.ndarray | slice) -> "Rows":
        return self._replace(at=self.at[which])


class Points(NamedTuple):
    """Rows in a `Space`, cut into a segment of features for each step along the ranking."""

    segments: list[np.ndarray]  # each ends with two columns that make a product yield squared distances
    norms: np.ndarray  # (n_segments, n_rows): the squared length up to the end of each segment


class Space:
    """Normalised features times their weights, about an origin amid the training rows.

    Near the data, a product cancels least.

    Parameters
    ----------
    weighting
        The features, best first.
    tops
        The number of features at each step along the ranking.
    dtype
        In float32, lengths are in a `unit` near the training rows' spread, so that powers stay in range.
    """

    def __init__(self, weighting: Weighting, tops: Sequence[int], train: Rows, dtype: type) -> None:
        self.spans = list(pairwise([0, *tops]))
        # Within a step the order is free, and in the matrix's own order all columns need no gathering.
        order = np.concatenate([a + np.argsort(weighting.features[a:b]) for a, b in self.spans])
        self.features, weights, low, high = (field[order] for field in weighting)
        self.low, self.high = low.astype(dtype), high.astype(dtype)
        sample = clipped(
            self._columns(train.part(slice(None, None, -(-len(train.at) // CENTRE_ROWS)))), low, high
        )
        stretch = gains(low, high) * weights
        self.unit = 1.0 if dtype is np.float64 else float(np.linalg.norm(sample.std(axis=0) * stretch)) or 1.0
        self.centre, self.stretch = sample.mean(axis=0).astype(dtype), (stretch / self.unit).astype(dtype)

    def test_points(self, rows: Rows) -> Points:
        """Segments [x, ‖x‖², 1]."""
        return self._embed(rows, 1.0, -2)

    def train_points(self, rows: Rows) -> Points:
        """Segments [−2t, 1, ‖t‖²]."""
        return self._embed(rows, -2.0, -1)

    def _columns(self, rows: Rows) -> np.ndarray:
        block = rows.matrix[rows.at]
        return (
            block
            if np.array_equal(self.features, np.arange(block.shape[1]))
            else block.take(self.features, axis=1)
        )

    @np.errstate(over="ignore", invalid="ignore")  # in float32, where the caller checks the outcome
    def _embed(self, rows: Rows, factor: float, norm_column: int) -> Points:
        stretch = factor * self.stretch
        segments = [np.empty((len(rows.at), stop - start + 2), stretch.dtype) for start, stop in self.spans]
        for first in range(0, len(rows.at), EMBED_ROWS):
            part = slice(first, first + EMBED_ROWS)
            values = clipped(self._columns(rows.part(part)), self.low, self.high)
            values -= self.centre
            for segment, (start, stop) in zip(segments, self.spans, strict=True):
                np.multiply(values[:, start:stop], stretch[start:stop], out=segment[part, :-2])
        for segment in segments:
            segment[:, -2:] = 1
            segment[:, norm_column] = np.vecdot(segment[:, :-2], segment[:, :-2]) / factor**2
        return Points(segments, np.cumsum([segment[:, norm_column] for segment in segments], axis=0))


def squared_distances(test: Points, train: Points, work: np.ndarray) -> Iterator[np.ndarray]:
    """The (n_test, n_train) distances after each segment. `work`, of that shape, is overwritten."""
    distances = test.segments[0] @ train.segments[0].T
    yield distances
    for x, t in zip(test.segments[1:], train.segments[1:], strict=True):
        distances += np.matmul(x, t.T, out=work)
        yield distances


def recomputed(
    distances: np.ndarray, limit: np.ndarray, test: Points, train: Points, step: int
) -> np.ndarray:
    """A copy with the distances under each row's `limit` taken from differences, and infinity for zero."""
    distances = distances.copy()
    for pairs in blocks(np.argwhere(distances < limit[:, None]), RECOMPUTED_PAIRS):
        i, j = pairs.T
        segments = zip(test.segments[: step + 1], train.segments, strict=False)
        differences = (x[i, :-2] + t[j, :-2] / 2 for x, t in segments)
        exact = np.sum([np.vecdot(difference, difference) for difference in differences], axis=0)
        distances[i, j] = np.where(exact < EPSILON, np.inf, exact)
    return distances


def blocks(items: np.ndarray, size: int) -> list[np.ndarray]:
    """`items` in nearly equal blocks of at most `size`."""
    return np.array_split(items, -(-len(items) // size)) if len(items) else []
