"""Radon Coefficients: histograms of the plane's projections at 0, 135, 45 and 90 degrees."""

import math
from typing import Any

import numpy as np

from featstore.features.histograms import tally
from featstore.features.plane import GROUP, Plane
from featstore.features.simd import LANES, load, spread, store, total
from featstore.jit import helper, kernel, leaf

_COLUMNS, _RISING, _FALLING, _ROWS = range(4)  # lines of constant x, x + y, x - y and y


@leaf
def _slanted(values: np.ndarray, y: int, x: int, slope: int) -> Any:
    upper = load(values, y, x) + load(values, y + 1, x + slope)
    return upper + (load(values, y + 2, x + 2 * slope) + load(values, y + 3, x + 3 * slope))


@helper
def _line_sums(values: np.ndarray) -> np.ndarray:
    """The sums along each family of lines, taking four rows at a time."""
    height, width = values.shape
    sums = np.zeros((4, height + width + 2 * LANES))
    for y in range(0, height, 4):
        a = b = c = d = spread(0.0)
        for x in range(0, width + 3, LANES):
            a, b = a + load(values, y, x), b + load(values, y + 1, x)
            c, d = c + load(values, y + 2, x), d + load(values, y + 3, x)
            falling = x + height - 1 - y - 3
            store(sums, _COLUMNS, x, load(sums, _COLUMNS, x) + _slanted(values, y, x, 0))
            store(sums, _RISING, x + y, load(sums, _RISING, x + y) + _slanted(values, y, x, -1))
            store(sums, _FALLING, falling, load(sums, _FALLING, falling) + _slanted(values, y, x - 3, 1))
        sums[_ROWS, y], sums[_ROWS, y + 1], sums[_ROWS, y + 2], sums[_ROWS, y + 3] = (
            total(a),
            total(b),
            total(c),
            total(d),
        )
    return sums


@leaf
def _deposit(projection: np.ndarray, place: float, mass: float) -> None:
    below = math.floor(place)
    sample = np.uintp(len(projection) // 2 + below)
    projection[sample] += mass * (1 - (place - below))
    projection[sample + np.uintp(1)] += mass * (place - below)


@kernel(GROUP)
def radon_coefficients(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """Three bins for each projection, over all its samples, including the empty ones at its ends."""
    values = plane.values
    height, width = values.shape
    x_centre, y_centre = (width - 1) // 2, (height - 1) // 2
    right, top = width - 1 - x_centre, height - 1 - y_centre
    reach = math.ceil(math.sqrt(right * right + top * top)) + 1
    sums = _line_sums(values)
    lengths = width, height + width - 1, height + width - 1, height
    origins = x_centre, x_centre + top, x_centre + y_centre, top
    for family in range(4):
        projection = np.zeros(2 * reach + 1)
        for line in range(lengths[family]):
            # A pixel is four points a quarter of a pixel from its centre; each feeds its two nearest samples.
            offset, mass = line - origins[family], sums[family, line]
            if family == _COLUMNS or family == _ROWS:  # noqa: SIM109 (slow to compile)
                _deposit(projection, offset - 0.25, mass / 2)
                _deposit(projection, offset + 0.25, mass / 2)
            else:
                _deposit(projection, (offset - 0.5) * math.sqrt(0.5), mass / 4)
                _deposit(projection, offset * math.sqrt(0.5), mass / 2)
                _deposit(projection, (offset + 0.5) * math.sqrt(0.5), mass / 4)
        tally(projection, out[3 * family : 3 * family + 3])
