"""Products and transposes of padded matrices.

BLAS is no faster at these sizes. It would also make the last bits depend on its number of threads, and
start those threads inside every worker.
"""

import numpy as np

from featstore.features.simd import fma, load, spread, store, width_of
from featstore.jit import helper, kernel

_BLOCK = 8  # rows transposed together: a cache line of each output row


@helper
def _add_multiple(sums: tuple, factor: float, pair: tuple) -> tuple:
    return fma(pair[0], factor, sums[0]), fma(pair[1], factor, sums[1])


@kernel(["void(f8[:, :], f8[:, :], f8[:, :])", "void(f4[:, :], f4[:, :], f4[:, :])"])
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out = left @ right`, in tiles of six rows by two vectors, which stay in twelve registers."""
    zero = spread(right.dtype.type(0))
    lanes = width_of(zero)
    last = left.shape[0] - 1
    for x in range(0, right.shape[1], 2 * lanes):
        for y in range(0, last + 1, 6):
            # A tile that runs past the last row computes that row again.
            rows = y, min(y + 1, last), min(y + 2, last), min(y + 3, last), min(y + 4, last), min(y + 5, last)
            a = b = c = d = e = f = (zero, zero)
            for k in range(left.shape[1]):
                pair = load(right, k, x), load(right, k, x + lanes)
                a = _add_multiple(a, left[np.uintp(rows[0]), k], pair)
                b = _add_multiple(b, left[np.uintp(rows[1]), k], pair)
                c = _add_multiple(c, left[np.uintp(rows[2]), k], pair)
                d = _add_multiple(d, left[np.uintp(rows[3]), k], pair)
                e = _add_multiple(e, left[np.uintp(rows[4]), k], pair)
                f = _add_multiple(f, left[np.uintp(rows[5]), k], pair)
            tile = a, b, c, d, e, f
            for i in range(6):
                store(out, rows[i], x, tile[i][0])
                store(out, rows[i], x + lanes, tile[i][1])


@kernel("void(f8[:, :], f8[:, :])")
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = matrix.T`."""
    height, width = matrix.shape
    for top in range(0, height, _BLOCK):
        for x in range(width):
            for y in range(np.uintp(top), np.uintp(min(top + _BLOCK, height))):
                out[x, y] = matrix[y, x]
