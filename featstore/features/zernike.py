"""Zernike Coefficients about the centroid, through geometric moments.

WND-CHARM pairs the radial polynomial R(n, m) with the angular frequency m + 1, not m. Each of its terms is
then 1/r times a polynomial in the coordinates u and v, so all 72 follow from the moments of plane / r.
"""

import math

import numpy as np

from featstore.features.elementary import reciprocal_root
from featstore.features.matrices import multiply
from featstore.features.plane import Plane
from featstore.features.simd import LANES, fma, load, positions, spread, store, total, where
from featstore.features.workspace import padded, scratch
from featstore.jit import helper, kernel

_DEGREE = 15
_POWERS = _DEGREE + 2
_TERMS = [(n, m) for n in range(_DEGREE + 1) for m in range(n % 2, n + 1, 2)]
_NEAREST, _FARTHEST = 2.0**-104, 1 + 2.0**-52  # r² of the pixels that take part: 2⁻⁵² ≤ r ≤ 1 once rounded


def _expansion() -> np.ndarray:
    """The matrix from the moments of v^a u^b (row 17a + b) to each term's real and imaginary parts."""
    terms = np.zeros((_POWERS, _POWERS, len(_TERMS)), complex)
    for index, (n, m) in enumerate(_TERMS):
        for s in range((n - m) // 2 + 1):
            rings = (n - m) // 2 - s  # the power of u² + v²
            radial = (-1) ** s * math.comb(n - s, s) * math.comb(n - 2 * s, rings) * (n + 1) / math.pi
            for i in range(rings + 1):
                for j in range(m + 2):
                    weight = math.comb(rings, i) * math.comb(m + 1, j) * (-1j) ** j
                    terms[2 * i + j, 2 * (rings - i) + m + 1 - j, index] += radial * weight
    matrix = padded(_POWERS**2, 2 * len(_TERMS))
    matrix[:] = terms.reshape(_POWERS**2, -1).view(np.float64)
    return matrix


_EXPANSION = _expansion()


def zernike_coefficients(plane: Plane, out: np.ndarray) -> None:
    """The magnitudes of the terms up to degree 15, on a disc whose radius is the shorter side."""
    height, width = plane.values.shape
    weighted = scratch("product", height, width)
    across, down = scratch("powers of u", _POWERS, width), scratch("powers of v", _POWERS, height)
    if not _weigh(plane.values, across, down, weighted):
        return
    columns, turned = scratch("column moments", _POWERS, width), scratch("turned", width, _POWERS)
    multiply(down, weighted, columns)
    turned[:] = across.T
    moments, terms = scratch("moments", _POWERS, _POWERS), scratch("terms", 1, 2 * len(_TERMS))
    multiply(columns, turned, moments)
    multiply(moments.reshape(1, -1), _EXPANSION, terms)
    np.abs(terms[0].view(complex), out=out)


@helper
def _fill_powers(centre: float, radius: int, out: np.ndarray) -> None:
    for i in range(out.shape[1]):
        out[0, i], out[1, i] = 1.0, (i + 1 - centre) / radius
    for power in range(2, _POWERS):
        for i in range(0, out.shape[1], LANES):
            store(out, power, i, load(out, power - 1, i) * load(out, 1, i))


@kernel("b1(f8[:, :], f8[:, :], f8[:, :], f8[:, :])")
def _weigh(values: np.ndarray, across: np.ndarray, down: np.ndarray, out: np.ndarray) -> bool:
    """Fill in the powers of u and v, and values / (r Σ values) on the disc. False if there is no disc."""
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
        return False
    _fill_powers(x_centre, radius, across)
    _fill_powers(y_centre, radius, down)
    for y in range(height):
        for x in range(0, width, LANES):
            square = load(across, 2, x) + down[2, y]
            weighted = load(values, y, x) * (1 / mass) * reciprocal_root(square)
            store(out, y, x, where((square >= _NEAREST) & (square <= _FARTHEST), weighted, 0.0))
    return True
