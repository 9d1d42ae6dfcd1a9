"""Squared distances between blocks of rows, as matrix products that accumulate along a feature ranking."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featstore.classifiers.fisher import Weighting
from featstore.classifiers.normalisation import EPSILON, normalise

EMBED_ROWS = 32  # normalised at a time, so that they stay in the processor's cache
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


@dataclass(frozen=True)
class Space:
    """Normalised features, less `centre`, times their weights.

    Attributes
    ----------
    edges
        0, then the number of features at each step.
    """

    weighting: Weighting
    edges: list[int]
    centre: np.ndarray
    dtype: type = np.float64

    def test_points(self, rows: Rows) -> Points:
        """Segments [x, ‖x‖², 1]."""
        return self._embed(rows, 1.0, -2)

    def train_points(self, rows: Rows) -> Points:
        """Segments [−2t, 1, ‖t‖²]."""
        return self._embed(rows, -2.0, -1)

    def _embed(self, rows: Rows, factor: float, norm_column: int) -> Points:
        features, weights, low, high = self.weighting
        weights = factor * weights
        spans = list(pairwise(self.edges))
        segments = [np.empty((len(rows.at), stop - start + 2), self.dtype) for start, stop in spans]
        for block in range(0, len(rows.at), EMBED_ROWS):
            part = slice(block, block + EMBED_ROWS)
            values = normalise(rows.matrix[rows.at[part]].take(features, axis=1, mode="clip"), low, high)
            values -= self.centre
            values *= weights
            for segment, (start, stop) in zip(segments, spans, strict=True):
                segment[part, :-2] = values[:, start:stop]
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
