"""A plane (the image, or a transform of it), with the summaries that several groups share."""

import numpy as np

from featstore.features.simd import LANES, first, fma, largest, load, smallest, spread, total, where
from featstore.jit import helper, kernel

_SAMPLES = 31
_GOLDEN, _SILVER = 0.6180339887, 0.4142135624  # irrational steps, which no periodic pattern follows


class Plane:
    """A padded float64 matrix and its summaries.

    Attributes
    ----------
    low, high, mean : float
    squares, fourth_powers : float
        The sums of these powers of the deviations from the mean.
    typical : float
        The median of a small sample. Where one value fills most of the plane, this is that value, and
        kernels count it in bulk.
    buckets : ndarray or None
        Kept here by `distribution`, which both the median and the Gini coefficient need.
    """

    __slots__ = ("buckets", "fourth_powers", "high", "low", "mean", "squares", "typical", "values")

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.low, self.high, self.mean, self.squares, self.fourth_powers, self.typical = _summarise(values)
        self.buckets: np.ndarray | None = None

    @property
    def variance(self) -> float:
        """The sample variance."""
        return self.squares / (self.values.size - 1)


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


@kernel("UniTuple(f8, 6)(f8[:, :])")
def _summarise(values: np.ndarray) -> tuple[float, float, float, float, float, float]:
    height, width = values.shape
    lows = highs = spread(values[0, 0])
    sums = squares = fourth_powers = spread(0.0)
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x)
            sums += value
            value = where(first(width - x, value), value, values[0, 0])
            lows, highs = min(value, lows), max(value, highs)
    low, high = smallest(lows), largest(highs)
    mean = total(sums) / values.size if low < high else low
    for y in range(height):
        for x in range(0, width, LANES):
            deviation = load(values, y, x) - mean
            square = where(first(width - x, deviation), deviation * deviation, 0.0)
            squares += square
            fourth_powers = fma(square, square, fourth_powers)
    return low, high, mean, total(squares), total(fourth_powers), _sample_median(values)
