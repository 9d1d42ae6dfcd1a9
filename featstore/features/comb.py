"""Comb Moments: four moments along 20 stripes in each of four directions, as histograms of three bins."""

import math

import numpy as np

from featstore.features.histograms import tally
from featstore.features.plane import GROUP, Plane
from featstore.features.simd import LANES, largest, load_wide, spread_wide, sqrt, store, where
from featstore.features.workspace import unpadded
from featstore.jit import helper, kernel, leaf

_STRIPES = 20
_ALL_STRIPES = 4 * _STRIPES


@leaf
def _course(direction: int, offset: int, height: int, width: int) -> tuple[int, int, int, int, int]:
    """A stripe's first pixel, its step and its length."""
    if direction == 0:
        y = height // 2 - 1 - offset
        return y, 0, 0, 1, width if 0 <= y < height else 0
    if direction == 1:
        x = width // 2 - 1 - offset
        return 0, x, 1, 0, height if 0 <= x < width else 0
    y = max(-offset, 0)
    length = max(min(height, width - offset) - y, 0)
    return (y, y + offset, 1, 1, length) if direction == 2 else (y, width - 1 - y - offset, 1, -1, length)


@helper
def _gather(values: np.ndarray, stripes: np.ndarray) -> np.ndarray:
    """Copy each stripe to a column of `stripes`, and return their lengths."""
    height, width = values.shape
    lengths = np.zeros((1, _ALL_STRIPES))
    place = 1.0 - height  # summed step by step, since its rounding error decides the halves
    for stripe in range(min(_STRIPES, 2 * height)):
        offset = int(math.copysign(math.floor(abs(place) + 0.5), place))
        for direction in range(4):
            y, x, down, across, length = _course(direction, offset, height, width)
            column = np.uintp(direction * _STRIPES + stripe)
            lengths[0, column] = length
            for i in range(length):
                stripes[i, column] = values[np.uintp(y + i * down), np.uintp(x + i * across)]
        place += max(height / 10, 1.0)
    return lengths


@kernel(GROUP)
def comb_moments(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """Kurtosis, mean, skewness and deviation of horizontal, vertical, diagonal and antidiagonal stripes."""
    stripes, free = unpadded(free, max(plane.values.shape), _ALL_STRIPES, np.float64)
    lengths = _gather(plane.values, stripes)
    moments = np.empty((4, _ALL_STRIPES))
    for x in range(0, _ALL_STRIPES, 2 * LANES):
        # Terriberry's one-pass update, a stripe to a lane. On integer planes a moment often lies on the
        # edge of a bin, so the rounding must be that of WND-CHARM.
        n = load_wide(lengths, 0, x)
        mean = s2 = s3 = s4 = spread_wide(0.0)
        for i in range(1, int(largest(n)) + 1):
            delta = where(n >= i, load_wide(stripes, i - 1, x) - mean, 0.0)
            step = delta / i
            square, term = step * step, delta * step * (i - 1)
            mean += step
            s4 = s4 + term * square * (i * i - 3 * i + 3) + 6 * square * s2 - 4 * step * s3
            s3 = s3 + term * step * (i - 2) - 3 * step * s2
            s2 += term
        store(moments, 0, x, where(n > 4, n * s4 / (s2 * s2), 0.0))
        store(moments, 1, x, mean)
        store(moments, 2, x, s2)
        for lane in range(x, x + 2 * LANES):
            moments[2, lane] **= 1.5
        store(moments, 2, x, where(n > 3, sqrt(n) * s3 / load_wide(moments, 2, x), 0.0))
        store(moments, 3, x, where(n > 2, sqrt(s2 / (n - 1)), 0.0))
    for group in range(16):
        start = group // 4 * _STRIPES
        tally(moments[group % 4, start : start + _STRIPES], out[3 * group : 3 * group + 3])
