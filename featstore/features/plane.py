"""A plane (the image, or a transform of it), with the summaries that several groups share."""

from typing import NamedTuple

import numpy as np
from numba import types

from featstore.features.simd import LANES, first, fma, largest, load, smallest, spread, total, where
from featstore.jit import helper, kernel, leaf

_SAMPLES = 31
_GOLDEN, _SILVER = 0.6180339887, 0.4142135624  # irrational steps, which no periodic pattern follows


class Plane(NamedTuple):
    """A padded float64 matrix and its summaries."""

    values: np.ndarray
    spectral: bool  # a Fourier or Chebyshev transform went into it, so it has no flat regions
    mirrored: bool  # it is a Fourier transform, so the value at [-y, -x] is that at [y, x]
    low: float
    high: float
    mean: float
    variance: float
    kurtosis: float
    typical: float  # the median of a sample. A value that fills most of a plane is counted in bulk.


PLANE = types.NamedTuple((types.float64[:, :], types.boolean, types.boolean, *[types.float64] * 6), Plane)

# The signature of a group: from a plane and working memory, it fills its part of the vector, at first zeros.
GROUP = types.void(PLANE, types.uint8[::1], types.float64[::1])


@leaf
def copies(line: int, length: int, mirrored: bool) -> int:
    """How many rows (or columns) one stands for. In a mirrored plane, row -y has the values of row y."""
    if not mirrored or line == 0 or 2 * line == length:
        return 1
    return 2 if 2 * line < length else 0


@helper
def _sample_median(values: np.ndarray) -> float:
    height, width = values.shape
    sample = np.empty(_SAMPLES)
    for i in range(_SAMPLES):
        value = values[int((i + 1) * _GOLDEN * height) % height, int((i + 1) * _SILVER * width) % width]
        place = i
        while place > 0 and sample[place - 1] > value:
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = value
    return sample[_SAMPLES // 2]


def summarise(values: np.ndarray, spectral: bool = False, mirrored: bool = False) -> Plane:
    """A padded matrix as a plane."""
    return Plane(values, spectral, mirrored, *_summaries(values))


@kernel("UniTuple(f8, 6)(f8[:, :])")
def _summaries(values: np.ndarray) -> tuple[float, float, float, float, float, float]:
    height, width = values.shape
    typical = _sample_median(values)
    lows = highs = spread(typical)
    sums = firsts = seconds = thirds = fourths = spread(0.0)  # powers about `typical`, which is near the mean
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x)
            sums += value
            value = where(first(width - x, value), value, typical)
            lows, highs = min(value, lows), max(value, highs)
            deviation = value - typical
            square = deviation * deviation
            firsts, seconds = firsts + deviation, fma(deviation, deviation, seconds)
            thirds, fourths = fma(square, deviation, thirds), fma(square, square, fourths)
    low, high, size = smallest(lows), largest(highs), values.size
    shift = total(firsts) / size
    squares = total(seconds) - size * shift * shift
    fourth_powers = total(fourths) - shift * (
        4 * total(thirds) - shift * (6 * squares + 3 * size * shift * shift)
    )
    mean, kurtosis = total(sums) / size if low < high else low, size * fourth_powers / squares / squares
    return low, high, mean, squares / (size - 1), kurtosis, typical
