"""Zernike Coefficients about the centroid, through geometric moments.

WND-CHARM pairs the radial polynomial R(n, m) with the angular frequency m + 1, not m. Each of its terms is
then 1/r times a polynomial in the coordinates u and v, so all 72 follow from the moments of plane / r.
"""

import math

import numpy as np

from featstore.features.elementary import reciprocal_root
from featstore.features.matrices import add_dot_products, multiply
from featstore.features.plane import GROUP, Plane
from featstore.features.simd import LANES, fma, load, peek, positions, spread, store, total, where
from featstore.features.workspace import doubles, unpadded
from featstore.jit import kernel, leaf

_DEGREE = 15
_POWERS = _DEGREE + 2
_TERMS = [(n, m) for n in range(_DEGREE + 1) for m in range(n % 2, n + 1, 2)]
_NEAREST, _FARTHEST = 2.0**-104, 1 + 2.0**-52  # r² of the pixels that take part: 2⁻⁵² ≤ r ≤ 1 once rounded


def _expansion() -> tuple[np.ndarray, ...]:
    """The sparse matrix from moment 17a + b, of v^a u^b, to the terms' real and imaginary parts."""
    terms = np.zeros((_POWERS, _POWERS, len(_TERMS)), complex)
    for index, (n, m) in enumerate(_TERMS):
        for s in range((n - m) // 2 + 1):
            rings = (n - m) // 2 - s  # the power of u² + v²
            radial = (-1) ** s * math.comb(n - s, s) * math.comb(n - 2 * s, rings) * (n + 1) / math.pi
            for i in range(rings + 1):
                for j in range(m + 2):
                    weight = math.comb(rings, i) * math.comb(m + 1, j) * (-1j) ** j
                    terms[2 * i + j, 2 * (rings - i) + m + 1 - j, index] += radial * weight
    matrix = terms.reshape(_POWERS**2, -1).view(np.float64)
    moments, parts = np.nonzero(matrix)
    return moments.astype(np.uint16), parts.astype(np.uint16), matrix[moments, parts]


_MOMENTS, _PARTS, _WEIGHTS = _expansion()


@leaf
def _fill_powers(centre: float, radius: int, out: np.ndarray) -> None:
    for i in range(out.shape[1]):
        out[0, i], out[1, i] = 1.0, (i + 1 - centre) / radius
    for power in range(2, _POWERS):
        for i in range(0, out.shape[1], LANES):
            store(out, power, i, load(out, power - 1, i) * load(out, 1, i))


@leaf
def _centre(values: np.ndarray, across: np.ndarray, down: np.ndarray) -> float:
    """Fill in the powers of u and v. Return the sum of the values, or 0 if the disc misses the plane."""
    height, width = values.shape
    sums = x_moments = y_moments = spread(0.0)
    for y in range(height):
        row, column = spread(0.0), positions(sums) + 1
        for x in range(0, width, LANES):
            value = load(values, y, x)
            row += value
            x_moments = fma(value, column, x_moments)
            column += LANES
        sums += row
        y_moments = fma(row, y + 1, y_moments)
    mass, radius = total(sums), min(height, width)
    x_centre, y_centre = total(x_moments) / mass, total(y_moments) / mass
    if not (-radius <= x_centre - 1 <= width + radius and -radius <= y_centre - 1 <= height + radius):
        return 0.0
    _fill_powers(x_centre, radius, across)
    _fill_powers(y_centre, radius, down)
    return mass


@kernel(GROUP)
def zernike_coefficients(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The magnitudes of the terms up to degree 15, on a disc whose radius is the shorter side."""
    height, width = plane.values.shape
    weighted, free = unpadded(free, height, 2 * LANES, np.float64)
    across, free = doubles(free, _POWERS, width)
    down, free = doubles(free, _POWERS, height)
    columns, free = doubles(free, _POWERS, width)
    mass = _centre(plane.values, across, down)
    if mass == 0:
        return
    moments, parts = np.zeros((_POWERS, _POWERS)), np.zeros(2 * len(out))
    for left in range(0, width, 2 * LANES):
        for y in range(height):
            for x in left, left + LANES:
                square = load(across, 2, x) + peek(down, 2, y)
                value = load(plane.values, y, x) * reciprocal_root(square)
                store(weighted, y, x - left, where((square >= _NEAREST) & (square <= _FARTHEST), value, 0.0))
        multiply(down, weighted, columns[:, left:])
    add_dot_products(columns, across, moments)
    for i in range(len(_WEIGHTS)):
        parts[_PARTS[i]] += _WEIGHTS[i] * peek(moments, 0, _MOMENTS[i])
    for term in range(len(out)):
        out[term] = math.hypot(parts[2 * term], parts[2 * term + 1]) / abs(mass)
