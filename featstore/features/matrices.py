"""Products and transposes of padded matrices.

BLAS is no faster at these sizes. It would also make the last bits depend on its number of threads, and
start those threads inside every worker.
"""

from typing import Any

import numpy as np

from featstore.features.simd import LANES, fma, load, peek, spread, store, total, transposed, width_of
from featstore.jit import kernel, leaf


@leaf
def add_multiple(sums: tuple, factor: float, pair: tuple) -> tuple:
    """`sums + factor * pair`, for pairs of vectors."""
    return fma(pair[0], factor, sums[0]), fma(pair[1], factor, sums[1])


@kernel("void(f8[:, :], f8[:, :], f8[:, :])")
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out = left @ right`, in tiles of six rows by two vectors, which stay in twelve registers."""
    zero = spread(0.0)
    last = left.shape[0] - 1
    for x in range(0, right.shape[1], 2 * LANES):
        for y in range(0, last + 1, 6):
            # A tile that runs past the last row computes that row again.
            rows = y, min(y + 1, last), min(y + 2, last), min(y + 3, last), min(y + 4, last), min(y + 5, last)
            a = b = c = d = e = f = (zero, zero)
            for k in range(left.shape[1]):
                pair = load(right, k, x), load(right, k, x + LANES)
                a = add_multiple(a, peek(left, rows[0], k), pair)
                b = add_multiple(b, peek(left, rows[1], k), pair)
                c = add_multiple(c, peek(left, rows[2], k), pair)
                d = add_multiple(d, peek(left, rows[3], k), pair)
                e = add_multiple(e, peek(left, rows[4], k), pair)
                f = add_multiple(f, peek(left, rows[5], k), pair)
            tile = a, b, c, d, e, f
            for i in range(6):
                store(out, rows[i], x, tile[i][0])
                store(out, rows[i], x + LANES, tile[i][1])


@leaf
def _add_products(sums: tuple, vector: Any, triple: tuple) -> tuple:
    return fma(triple[0], vector, sums[0]), fma(triple[1], vector, sums[1]), fma(triple[2], vector, sums[2])


@kernel(["void(f8[:, :], f8[:, :], f8[:, ::1])", "void(f4[:, :], f4[:, :], f8[:, ::1])"])
def add_dot_products(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out += left @ right.T`, for a few long rows, in tiles of four rows by three."""
    zero = spread(right.dtype.type(0))
    for i in range(0, len(left), 4):
        for j in range(0, len(right), 3):
            a = b = c = d = (zero, zero, zero)
            for x in range(0, left.shape[1], width_of(zero)):
                triple = load(right, j, x), load(right, j + 1, x), load(right, j + 2, x)
                a = _add_products(a, load(left, i, x), triple)
                b = _add_products(b, load(left, i + 1, x), triple)
                c = _add_products(c, load(left, i + 2, x), triple)
                d = _add_products(d, load(left, i + 3, x), triple)
            tile = a, b, c, d
            for row in range(min(4, len(left) - i)):
                for column in range(min(3, len(right) - j)):
                    out[i + row, j + column] += total(tile[row][column])


@kernel("void(f8[:, :], f8[:, :])")
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = matrix.T`."""
    height, width = matrix.shape
    whole_rows, whole_columns = height - height % LANES, width - width % LANES
    for x in range(0, whole_columns, LANES):
        for y in range(0, whole_rows, LANES):
            block = transposed(matrix, y, x)
            for lane in range(LANES):
                store(out, x + lane, y, block[lane])
    for y in range(height):
        for x in range(whole_columns if y < whole_rows else 0, width):
            store(out, x, y, peek(matrix, y, x))
