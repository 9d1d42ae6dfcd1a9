"""Chebyshev-Fourier Coefficients: an expansion in polar coordinates (Orlov et al. 2006).

Reflections, and on a square plane quarter turns, carry a pixel to up to seven others at the same radius:
its orbit. Their angles are kπ/2 ± θ, so each orbit needs its polynomials and harmonics only once.
"""

from typing import Any

import numpy as np

from featstore.features.histograms import tally
from featstore.features.matrices import add_dot_products, transpose
from featstore.features.plane import Plane
from featstore.features.simd import LANES, LANES32, fma, load, peek, spread, store
from featstore.features.workspace import doubles, table, unpadded
from featstore.jit import helper, kernel, leaf

_LONGEST_SIDE = 300  # of a plane that is shrunk because it has more pixels than this squared
_HARMONICS = 11
_ORDERS = 2 * _HARMONICS + 1
_CHUNK = 800  # orbits that are expanded at a time, while they are in the cache

# A pixel's place in its orbit, by [nearer the y axis, left, above]: k for kπ/2 + θ, 4 + k for kπ/2 - θ.
_PLACES = np.array([[[0, 4], [6, 2]], [[5, 3], [1, 7]]])


def chebyshev_fourier_coefficients(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """A histogram of the magnitudes of the coefficients; all 0 where these are equal."""
    values = plane.values
    if values.size > _LONGEST_SIDE**2:
        ratio = _LONGEST_SIDE / max(values.shape)
        values, free = _shrink_and_turn(values, ratio, free)
        values, free = _shrink_and_turn(values, ratio, free)
    if min(values.shape) >= 3:
        _expand(values, *_orbits(*values.shape, values.strides[0] // values.itemsize), free, out)


@kernel("Tuple((f8[:, :], u1[::1]))(f8[:, :], f8, u1[::1])")
def _shrink_and_turn(values: np.ndarray, ratio: float, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transpose of fewer rows, each the mean of the rows that it covers."""
    height, width = int(ratio * len(values)), values.shape[1]
    out, free = doubles(free, width, height)
    shorter, _ = doubles(free, height, width)
    for y in range(height):
        start, stop = y / ratio, min((y + 1) / ratio, len(values))
        for x in range(0, width, LANES):
            mean = spread(0.0)
            for row in range(int(start), int(stop) + 1):
                mean = fma(
                    load(values, row, x), (min(row + 1.0, stop) - max(float(row), start)) * ratio, mean
                )
            store(shorter, y, x, mean)
    transpose(shorter, out)
    return out, free


@table
def _orbits(height: int, width: int, stride: int) -> tuple[np.ndarray, ...]:
    """For each orbit inside the disc: its pixels (as y · stride + x), and its cos θ, sin θ and 2r - 1."""
    u, v = -1 + np.arange(width) * (2 / (width - 1)), -1 + np.arange(height) * (2 / (height - 1))
    y, x = np.nonzero(np.sqrt(u * u + (v * v)[:, None]) < 1)  # rounding decides on the rim, as in WND-CHARM
    left, above = 2 * x < width - 1, 2 * y < height - 1
    column, row = np.where(left, width - 1 - x, x), np.where(above, height - 1 - y, y)
    steep = (row > column) & (height == width)
    leader = np.where(steep, column * width + row, row * width + column)
    leads = np.zeros(height * width, bool)
    leads[leader] = True
    row, column = np.divmod(np.flatnonzero(leads), width)

    # A place that no pixel takes reads a zero from the margin.
    members = np.full((len(row), 8 if height == width else 4), width, np.int32)
    place = _PLACES[steep.view(np.uint8), left.view(np.uint8), above.view(np.uint8)] * members.shape[1] // 8
    members[np.cumsum(leads)[leader] - 1, place] = y * stride + x
    angle, radius = np.arctan2(v[row], u[column]), np.hypot(v[row], u[column])
    polar = np.zeros((3, len(row) + LANES32), np.float32)
    polar[:, : len(row)] = np.cos(angle), np.sin(angle), 2 * radius - 1
    return members, polar


@leaf
def _turn(a: Any, b: Any, c: Any, d: Any, m: int) -> tuple[Any, Any]:
    """The real and imaginary parts of a + b i^m + c i^2m + d i^3m."""
    if m % 2 == 0:
        return (a + c) + (b + d) * (1 - m % 4), spread(np.float32(0))
    return a - c, (b - d) * (2 - m % 4)


@leaf
def _gather(values: np.ndarray, members: np.ndarray, start: int, size: int, out: np.ndarray) -> None:
    """Copy the pixels of some orbits to the columns of `out`, with zeros for the rest."""
    step = 8 // members.shape[1]
    for place in range(8):
        for x in range(0 if place % step else size, size + LANES32, LANES32):
            store(out, place, x, spread(np.float32(0)))
    for group in range(0, members.shape[1], 4):
        for orbit in range(size):
            for place in range(4):
                pixel = peek(values, 0, peek(members, start + orbit, group + place))
                store(out, (group + place) * step, orbit, np.float32(pixel))


@leaf
def _sum_orbits(pixels: np.ndarray, x: int, step_cos: Any, step_sin: Any, out: np.ndarray) -> None:
    """Rows 2m and 2m + 1 of `out` take the real and imaginary parts of each orbit's Σ value · exp(imθ)."""
    a, b, c, d = load(pixels, 0, x), load(pixels, 1, x), load(pixels, 2, x), load(pixels, 3, x)
    e, f, g, h = load(pixels, 4, x), load(pixels, 5, x), load(pixels, 6, x), load(pixels, 7, x)
    cos, sin = spread(np.float32(1)), spread(np.float32(0))
    for m in range(_HARMONICS + 1):
        even_real, even_imaginary = _turn(a + e, b + f, c + g, d + h, m)
        odd_real, odd_imaginary = _turn(a - e, b - f, c - g, d - h, m)
        store(out, 2 * m, x, fma(cos, even_real, -sin * odd_imaginary))
        store(out, 2 * m + 1, x, fma(cos, even_imaginary, sin * odd_real))
        cos, sin = fma(cos, step_cos, -sin * step_sin), fma(sin, step_cos, cos * step_sin)


@leaf
def _polynomials(x: int, t: Any, out: np.ndarray) -> None:
    previous, current = spread(np.float32(1)), t
    store(out, 0, x, previous / 2)
    for order in range(1, len(out)):
        store(out, order, x, current)
        previous, current = current, fma(2 * t, current, -previous)


@helper
def _count_magnitudes(coefficients: np.ndarray, orders: int, out: np.ndarray) -> None:
    magnitudes = np.empty(orders * orders)
    varied = False
    for i in range(orders):
        m = abs(i - orders // 2)  # -m has the magnitudes of m
        for order in range(orders):
            real, imaginary = coefficients[2 * m, order], coefficients[2 * m + 1, order]
            magnitude = np.sqrt(real * real + imaginary * imaginary)
            magnitudes[i * orders + order] = magnitude if m else magnitude / 2
            varied |= magnitudes[i * orders + order] != magnitudes[0]
    if varied:
        tally(magnitudes, out)


@kernel("void(f8[:, :], i4[:, ::1], f4[:, ::1], u1[::1], f8[::1])")
def _expand(
    values: np.ndarray, members: np.ndarray, polar: np.ndarray, free: np.ndarray, out: np.ndarray
) -> None:
    pixels, free = unpadded(free, 8, _CHUNK + 3 * LANES32, np.float32)
    angular, free = unpadded(free, _ORDERS + 1, _CHUNK + LANES32, np.float32)
    radial, free = unpadded(free, _ORDERS + 1, _CHUNK + LANES32, np.float32)
    coefficients = np.zeros((_ORDERS + 1, _ORDERS + 1))
    for start in range(0, len(members), _CHUNK):
        size = min(_CHUNK, len(members) - start)
        _gather(values, members, start, size, pixels)
        for x in range(0, size, LANES32):
            _sum_orbits(pixels, x, load(polar, 0, start + x), load(polar, 1, start + x), angular)
            _polynomials(x, load(polar, 2, start + x), radial)
        add_dot_products(angular[:, :size], radial[:, :size], coefficients)
    _count_magnitudes(coefficients, min(_ORDERS, (min(values.shape) - 1) | 1), out)
