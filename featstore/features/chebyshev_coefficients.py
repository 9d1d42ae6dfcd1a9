"""Chebyshev Coefficients: a histogram of the first 20 × 20 orders of the Chebyshev transform.

So few orders are cheapest as products with the polynomials themselves.
"""

import numpy as np

from featstore.features.chebyshev import node_angles
from featstore.features.histograms import tally
from featstore.features.matrices import add_dot_products, multiply
from featstore.features.plane import Plane
from featstore.features.simd import LANES, load, store
from featstore.features.workspace import doubles, table, unpadded
from featstore.jit import kernel

_ORDERS = 20
_PANEL = 64  # columns that are folded and multiplied at a time, while they are in the cache


def chebyshev_coefficients(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """32 bins of the signed coefficients."""
    _count(plane.values, *_bases(*plane.values.shape), free, out)


@table
def _bases(height: int, width: int) -> tuple[np.ndarray, ...]:
    """The polynomials along y, from the last row to the middle one, and along x, with margins."""
    orders = np.arange(min(_ORDERS, height, width))
    down, across = (np.cos(np.outer(orders, node_angles(length))) / length for length in (height, width))
    down[0], across[0] = down[0] / 2, across[0] / 2
    down = down[:, ::-1][:, : height // 2 + 1].copy()
    if height % 2 == 0:
        down[:, -1] /= 2  # the middle row is its own mirror image
    return down, np.pad(across, ((0, 2), (0, LANES)))


@kernel("void(f8[:, :], f8[:, ::1], f8[:, ::1], u1[::1], f8[::1])")
def _count(
    values: np.ndarray, down: np.ndarray, across: np.ndarray, free: np.ndarray, out: np.ndarray
) -> None:
    # Even orders need only the sums of mirrored rows, and odd ones their differences: half the work.
    height, width = values.shape
    orders, half = down.shape
    folded, free = unpadded(free, 2 * half, _PANEL + LANES, np.float64)
    columns, free = doubles(free, orders, width)
    for left in range(0, width, _PANEL):
        size = min(_PANEL, width - left)
        for y in range(half):
            for pair in range(0, size, 2 * LANES):
                for x in pair, pair + LANES:
                    lower, upper = load(values, height - 1 - y, left + x), load(values, y - 1, left + x)
                    store(folded, y, x, lower + upper)
                    store(folded, half + y, x, lower - upper)
        for odd in range(2):
            multiply(down[odd::2], folded[odd * half :, :size], columns[odd::2, left:])
    coefficients = np.zeros((orders, orders))
    add_dot_products(columns, across[:orders], coefficients)
    tally(coefficients.ravel(), out)
