"""Chebyshev-Fourier Coefficients: an expansion in polar coordinates (Orlov et al. 2006).

Reflections, and on a square plane quarter turns, carry a pixel to up to seven others at the same radius:
its orbit. Their angles are kπ/2 ± θ, so each orbit needs its polynomials and harmonics only once.
"""

from typing import Any

import numpy as np

from featstore.features.histograms import tally
from featstore.features.matrices import multiply, transpose
from featstore.features.plane import Plane
from featstore.features.simd import LANES, LANES32, fma, load, spread, store
from featstore.features.workspace import padded, scratch, table
from featstore.jit import helper, kernel

_LONGEST_SIDE = 300  # of a plane that is shrunk because it has more pixels than this squared
_HARMONICS = 11

# A pixel's place in its orbit, by [nearer the y axis, left, above]: k for kπ/2 + θ, 4 + k for kπ/2 - θ.
_PLACES = np.array([[[0, 4], [6, 2]], [[5, 3], [1, 7]]])


def chebyshev_fourier_coefficients(plane: Plane, out: np.ndarray) -> None:
    """A histogram of the magnitudes of the coefficients; all 0 where these are equal."""
    values = _shrink(plane.values) if plane.values.size > _LONGEST_SIDE**2 else plane.values
    if min(values.shape) < 3:
        return
    members, directions, radial = _orbits(*values.shape)
    orbits, orders = radial.shape
    harmonics = scratch("harmonics", orders + 1, orbits, np.float32)
    _sum_orbits(values, members, directions, harmonics)
    coefficients = scratch("polar coefficients", orders + 1, orders, np.float32)
    multiply(harmonics, radial, coefficients)
    _count_magnitudes(coefficients, out)


def _shrink(values: np.ndarray) -> np.ndarray:
    ratio = _LONGEST_SIDE / max(values.shape)
    for _ in range(2):
        height, width = int(ratio * values.shape[0]), values.shape[1]
        shorter, turned = scratch("product", height, width), scratch("turned", width, height)
        _average_rows(values, ratio, shorter)
        transpose(shorter, turned)
        values = turned
    return values


@kernel("void(f8[:, :], f8, f8[:, :])")
def _average_rows(values: np.ndarray, ratio: float, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        start, stop = y / ratio, min((y + 1) / ratio, values.shape[0])
        for x in range(0, out.shape[1], LANES):
            mean = spread(0.0)
            for row in range(int(start), int(stop) + 1):
                mean = fma(
                    load(values, row, x), (min(row + 1.0, stop) - max(float(row), start)) * ratio, mean
                )
            store(out, y, x, mean)


@table
def _orbits(height: int, width: int) -> tuple[np.ndarray, ...]:
    """For each orbit inside the disc: its pixels (as y << 16 | x), cos θ and sin θ, and its polynomials."""
    u, v = -1 + np.arange(width) * (2 / (width - 1)), -1 + np.arange(height) * (2 / (height - 1))
    y, x = np.nonzero(np.sqrt(u * u + (v * v)[:, None]) < 1)  # rounding decides on the rim, as in WND-CHARM
    left, above = 2 * x < width - 1, 2 * y < height - 1
    column, row = np.where(left, width - 1 - x, x), np.where(above, height - 1 - y, y)
    steep = (row > column) & (height == width)
    leader = np.where(steep, column * width + row, row * width + column)
    leads = np.zeros(height * width, bool)
    leads[leader] = True
    row, column = np.divmod(np.flatnonzero(leads), width)

    members = padded(8 if height == width else 4, len(row), np.int32)
    members[:] = width  # a pixel of the margin, for the places that an orbit lacks
    place = _PLACES[steep.view(np.uint8), left.view(np.uint8), above.view(np.uint8)] * len(members) // 8
    members[place, np.cumsum(leads)[leader] - 1] = y << 16 | x
    angle, radius = np.arctan2(v[row], u[column]), np.hypot(v[row], u[column])
    directions = padded(2, len(row), np.float32)
    directions[:] = np.cos(angle), np.sin(angle)
    degree = 2 * min(_HARMONICS, (min(height, width) - 1) // 2)
    radial = padded(len(row), degree + 1, np.float32)
    radial[:] = np.polynomial.chebyshev.chebvander(2 * radius - 1, degree)
    radial[:, 0] = 0.5
    return members, directions, radial


@helper
def _turn(a: Any, b: Any, c: Any, d: Any, m: int) -> tuple[Any, Any]:
    """The real and imaginary parts of a + b i^m + c i^2m + d i^3m."""
    if m % 2 == 0:
        return (a + c) + (b + d) * (1 - m % 4), spread(np.float32(0))
    return a - c, (b - d) * (2 - m % 4)


@kernel("void(f8[:, :], i4[:, :], f4[:, :], f4[:, :])")
def _sum_orbits(values: np.ndarray, members: np.ndarray, directions: np.ndarray, out: np.ndarray) -> None:
    """Rows 2m and 2m + 1 of `out` take the real and imaginary parts of each orbit's Σ value · exp(imθ)."""
    places, orbits = members.shape
    pixels = np.zeros((8, orbits + LANES32), np.float32)
    for place in range(places):
        row = np.uintp(place * 8 // places)
        for orbit in range(orbits):
            member = np.uint32(members[place, orbit])
            pixels[row, orbit] = values[member >> np.uint32(16), np.uint16(member)]
    for x in range(0, orbits, LANES32):
        a, b, c, d = load(pixels, 0, x), load(pixels, 1, x), load(pixels, 2, x), load(pixels, 3, x)
        e, f, g, h = load(pixels, 4, x), load(pixels, 5, x), load(pixels, 6, x), load(pixels, 7, x)
        step_cos, step_sin = load(directions, 0, x), load(directions, 1, x)
        cos, sin = spread(np.float32(1)), spread(np.float32(0))
        for m in range(len(out) // 2):
            even_real, even_imaginary = _turn(a + e, b + f, c + g, d + h, m)
            odd_real, odd_imaginary = _turn(a - e, b - f, c - g, d - h, m)
            store(out, 2 * m, x, fma(cos, even_real, -sin * odd_imaginary))
            store(out, 2 * m + 1, x, fma(cos, even_imaginary, sin * odd_real))
            cos, sin = fma(cos, step_cos, -sin * step_sin), fma(sin, step_cos, cos * step_sin)


@kernel("void(f4[:, :], f8[::1])")
def _count_magnitudes(coefficients: np.ndarray, out: np.ndarray) -> None:
    orders = coefficients.shape[1]
    magnitudes = np.empty(orders * orders)
    varied = False
    for i in range(orders):
        m = abs(i - orders // 2)  # -m has the magnitudes of m
        for order in range(orders):
            real, imaginary = (
                np.float64(coefficients[2 * m, order]),
                np.float64(coefficients[2 * m + 1, order]),
            )
            magnitudes[i * orders + order] = np.sqrt(real * real + imaginary * imaginary) * (
                1.0 if m else 0.5
            )
            varied |= magnitudes[i * orders + order] != magnitudes[0]
    if varied:
        tally(magnitudes, out)
