"""The moments of each feature over a set of rows, in a form that can be pooled.

Pooling lets Fisher scores stream over any number of rows, and lets all folds share one pass over the data.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from featstore.classifiers.threads import threaded

LARGEST = float(np.finfo(np.float32).max)  # WND-CHARM treats anything beyond as infinite
BLOCK_ROWS = 128  # in float64, a block of all features stays in the processor's cache


class Moments(NamedTuple):
    """Each field has a value per feature. All but the last two describe the finite values."""

    n: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # sum of squared deviations from the mean
    low: np.ndarray
    high: np.ndarray
    n_below: np.ndarray  # NaN or minus infinity
    n_above: np.ndarray  # plus infinity


def pool(parts: Sequence[Moments]) -> Moments:
    """The moments of several sets of rows taken together (Chan, Golub & LeVeque 1983, Am. Stat. 37, 242)."""
    n, mean, squares, low, high, n_below, n_above = map(np.array, zip(*parts, strict=True))
    total = n.sum(axis=0)
    lowest, highest = low.min(axis=0), high.max(axis=0)
    # Offsets from a value that occurs leave a constant feature's mean exact.
    origin = np.where(total > 0, lowest, 0)
    pooled_mean = origin + (n * (mean - origin)).sum(axis=0) / np.maximum(total, 1)
    pooled_squares = (squares + n * (mean - pooled_mean) ** 2).sum(axis=0)
    return Moments(
        total, pooled_mean, pooled_squares, lowest, highest, n_below.sum(axis=0), n_above.sum(axis=0)
    )


def moments_by(matrix: np.ndarray, cells: np.ndarray) -> dict[int, Moments]:
    """The moments of the rows of each cell, such as a class. Rows whose cell is negative are left out."""
    order = np.argsort(cells, kind="stable")
    names, starts = np.unique(cells[order], return_index=True)
    members = {
        int(name): rows for name, rows in zip(names, np.split(order, starts[1:]), strict=True) if name >= 0
    }
    return dict(zip(members, threaded(partial(_measure_rows, matrix), list(members.values())), strict=True))


def stream_moments(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[Moments]:
    """The moments of each class, from blocks of (matrix, classes), holding one block at a time."""
    totals: dict[int, Moments] = {}
    for matrix, classes in blocks:
        for name, part in moments_by(matrix, classes).items():
            totals[name] = pool([totals[name], part]) if name in totals else part
    return [totals[name] for name in sorted(totals)]


def _measure_rows(matrix: np.ndarray, rows: np.ndarray) -> Moments:
    return pool([_measure(matrix[rows[i : i + BLOCK_ROWS]]) for i in range(0, len(rows), BLOCK_ROWS)])


def _measure(block: np.ndarray) -> Moments:
    low, high = block.min(axis=0).astype(np.float64), block.max(axis=0).astype(np.float64)
    values = block.astype(np.float64)
    n_below, n_above = np.zeros((2, block.shape[1]))

    odd = np.flatnonzero(~((low >= -LARGEST) & (high <= LARGEST)))
    columns = values[:, odd]
    finite = np.abs(columns) <= LARGEST
    low[odd] = columns.min(axis=0, where=finite, initial=np.inf)
    high[odd] = columns.max(axis=0, where=finite, initial=-np.inf)
    n_above[odd] = (columns > LARGEST).sum(axis=0)
    n_below[odd] = (~finite).sum(axis=0) - n_above[odd]
    n = len(block) - n_below - n_above

    values[:, odd] = np.where(finite, columns, 0)
    mean = np.where(low == high, low, values.sum(axis=0) / np.maximum(n, 1))
    values -= mean
    values[:, odd] *= finite
    return Moments(n, mean, np.einsum("ij,ij->j", values, values), low, high, n_below, n_above)
