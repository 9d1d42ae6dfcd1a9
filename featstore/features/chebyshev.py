"""The Chebyshev transform: Σ value · cos(order · angle) / length along both axes.

The angles are unevenly spaced, so this is no cosine transform. It becomes one when each value is spread
over an even grid of angles by a smooth bump, whose own transform is divided out afterwards: the non-uniform
FFT of Barnett, Magland & af Klinteberg 2019. The error is about 1e-14 of the largest coefficient.
"""

import numpy as np

from featstore.features.fft import fft, get, plan, put, unmix, work_arrays
from featstore.features.matrices import add_multiple, transpose
from featstore.features.simd import LANES, first, fma, load, peek, spread, store, where
from featstore.features.workspace import doubles, table
from featstore.jit import kernel

_REACH = 8  # of the bump, in grid steps
_SHARPNESS = 2.28 * 2 * _REACH
_OVERSAMPLING = 1.85  # grid points per order, at least


def chebyshev(values: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of as many orders as the shorter side is long. Rows are the orders along x."""
    height, width = values.shape
    orders = min(height, width)
    out, free = doubles(free, orders, orders)
    turned, rest = doubles(free, width, orders)
    _expand_columns(values, *_tables(height, orders), rest, turned, True)
    _expand_columns(turned, *_tables(width, orders), rest, out, False)
    return out, free


def node_angles(length: int) -> np.ndarray:
    """The arc cosines of WND-CHARM's nodes, which are evenly spaced and include 1 but not -1."""
    return np.arccos(2 * np.arange(1, length + 1) / length - 1)


def _bump(distance: np.ndarray) -> np.ndarray:
    inside = np.maximum(1 - (distance / _REACH) ** 2, 0)
    return np.where(inside > 0, np.exp(_SHARPNESS * (np.sqrt(inside) - 1)), 0)


@table
def _tables(length: int, orders: int) -> tuple[np.ndarray, ...]:
    """The span of samples near each pair of grid points, their weights, the final factors, and the plan."""
    points = min(m << k for m in (4, 5, 6) for k in range(2, 24) if m << k >= _OVERSAMPLING * orders)
    places, middles = node_angles(length) * (points / np.pi), np.arange(1, points, 2)
    spans = np.searchsorted(-places, -middles[:, None] + [-_REACH - 0.5, _REACH + 0.5]).astype(np.int64)
    point = np.repeat(middles, spans[:, 1] - spans[:, 0])[:, None] + [-0.5, 0.5]
    place = np.concatenate([places[start:stop] for start, stop in spans.tolist()])[:, None]
    # The bump is reflected at 0 and at π.
    weights = _bump(point - place) + _bump(point + place) + _bump(2 * points - point - place)
    frequencies, steps = np.arange(orders) * (np.pi / points), np.arange(-_REACH, _REACH + 1)
    scale = 1 / (length * (np.cos(np.outer(frequencies, steps)) * _bump(steps)).sum(axis=1))
    scale[0] /= 2
    factors = np.column_stack([scale * np.cos(frequencies / 2), scale * np.sin(frequencies / 2)])
    return spans, weights, factors, *plan(points)


@kernel(
    "void(f8[:, :], i8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], f8[:, ::1], i8[::1], u1[::1], f8[:, :], b1)"
)
def _expand_columns(
    values: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    radices: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    free: np.ndarray,
    out: np.ndarray,
    turn: bool,
) -> None:
    """Fill `out` with each column's coefficients, as a row if `turn` is set."""
    points, (height, width) = 2 * len(spans), values.shape
    work, spare = work_arrays(free, max(points, height))
    for x in range(0, width, 2 * LANES):
        for y in range(height):  # copied first, since memory is read fastest in a plain loop
            put(spare, y, load(values, y, x), load(values, y, x + LANES))
        entry = 0
        for pair in range(len(spans)):
            even = odd = spread(0.0), spread(0.0)
            for y in range(spans[pair, 0], spans[pair, 1]):
                even = add_multiple(even, peek(weights, 0, entry), get(spare, y))
                odd = add_multiple(odd, peek(weights, 0, entry + 1), get(spare, y))
                entry += 2
            # In this order, a Fourier transform gives the cosine transform (Makhoul 1980).
            put(work, pair, even[0], even[1])
            put(work, points - 1 - pair, odd[0], odd[1])
        fft(work, radices, roots, spare)
        target, start = (spare, 0) if turn else (out, x)
        for order in range(len(factors)):
            parts, cos, sin = unmix(work, rows, order), factors[order, 0], factors[order, 1]
            for half in range(2):
                value = fma(parts[2 * half], cos, parts[2 * half + 1] * sin)
                store(
                    target,
                    order,
                    start + half * LANES,
                    where(first(width - x - half * LANES, value), value, 0.0),
                )
        if turn:
            transpose(spare[: len(factors), : width - x], out[x:])
