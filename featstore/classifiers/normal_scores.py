"""A feature scaling that survives heavy tails: each value becomes the normal score of its training rank."""

import numpy as np
from scipy.special import ndtr

LIMIT = 2.5  # scores are clipped here, at the outer 0.6 % of the training values
SEGMENTS = 20  # straight pieces between -LIMIT and LIMIT
BLOCK_VALUES = 1 << 16  # values scaled at a time, so that the passes over them stay in the cache
LARGEST = np.finfo(np.float32).max / 4  # sums and differences of knots must not overflow


def fit_knots(matrix: np.ndarray) -> np.ndarray:
    """The quantiles of each column's finite values at evenly spaced normal scores.

    Returns
    -------
    ndarray of float32, shape (SEGMENTS + 1, n_features)
        Zeros for a column without a finite value.
    """
    ordered = np.where(np.isfinite(matrix), matrix, np.nan).T.copy()
    ordered.sort(axis=1)
    last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    ranks = np.rint(np.outer(last, ndtr(np.linspace(-LIMIT, LIMIT, SEGMENTS + 1)))).astype(np.intp)
    knots = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=1).T)
    return np.ascontiguousarray(knots.clip(-LARGEST, LARGEST), dtype=np.float32)


def normal_scores(matrix: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Map each column through its knots, to float32 values within ±LIMIT.

    The map is a sum of one ramp per segment. Between equal knots the ramp is a step, and a value on the
    step takes its middle, so tied values get their mid-rank. NaN becomes 0, the median's score.
    """
    middles = (knots[1:] + knots[:-1]) / 2
    slopes = 1 / np.maximum(np.diff(knots, axis=0), np.finfo(np.float32).tiny)
    scores = np.zeros(matrix.shape, np.float32)
    rows = max(1, BLOCK_VALUES // max(1, matrix.shape[1]))
    with np.errstate(over="ignore"):
        for start in range(0, len(matrix), rows):
            block = np.ascontiguousarray(matrix[start : start + rows], dtype=np.float32)
            for middle, slope in zip(middles, slopes, strict=True):
                scores[start : start + rows] += ((block - middle) * slope).clip(-0.5, 0.5)
    scores *= 2 * LIMIT / len(middles)
    return np.nan_to_num(scores, copy=False)
