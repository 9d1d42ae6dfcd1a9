"""Haralick's maximal correlation coefficient, by Lanczos iteration.

It is the second largest absolute eigenvalue of A(i, j) = P(i, j) / √(p(i) p(j)). The largest is 1, with
the eigenvector √p, which is projected out at every step. The estimate approaches the value from below.
"""

import numpy as np

from featstore.features.cooccurrence import LEVELS
from featstore.features.simd import LANES32, count, fma, load, peek, spread, store, total
from featstore.features.workspace import unpadded
from featstore.jit import helper, kernel, leaf

_STEPS = 16
_EXHAUSTED = 1e-5  # a shorter new direction is the rounding error of float32
_ROOTS, _PREVIOUS, _CURRENT, _NEXT = range(4)  # the rows of the array of vectors


@helper
def _fill(
    cells: np.ndarray, length: int, ranks: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Write A to `out` in strips one vector wide, without the rows of a strip that are all zero.

    Returns, for each strip, the ranks of its rows and then their number.
    """
    size = len(weights)
    strips = (size + LANES32 - 1) // LANES32
    for row in range(strips * size):
        store(out, row, 0, spread(np.float32(0)))
    for cell in range(length):
        i, j = ranks[np.uint8(peek(cells, 0, cell) >> 8)], ranks[np.uint8(peek(cells, 0, cell))]
        value = np.float32(
            peek(cells, 1, cell) * (1 + (i == j)) * weights[np.uintp(i)] * weights[np.uintp(j)]
        )
        store(out, j // LANES32 * size + i, j % LANES32, value)
        store(out, i // LANES32 * size + j, i % LANES32, value)
    rows = np.empty((strips, LEVELS + 4), np.int64)
    kept = 0
    for strip in range(strips):
        used = 0
        for i in range(size):
            value = load(out, 0, (strip * size + i) * LANES32)
            store(out, kept + used, 0, value)
            store(rows, strip, used, i)
            used += count(value > 0) > 0
        for extra in range(used, used + 3):
            rows[strip, extra] = LEVELS  # where every vector is 0
        rows[strip, LEVELS + 3] = used
        kept += used
    for extra in range(kept, kept + 3):
        store(out, extra, 0, spread(np.float32(0)))
    return rows


@leaf
def _advance(matrix: np.ndarray, rows: np.ndarray, norm: float, vectors: np.ndarray) -> None:
    """next = A · current - norm · previous, in four sums so that no addition waits for the last."""
    start = 0
    for strip in range(len(rows)):
        a = load(vectors, _PREVIOUS, strip * LANES32) * -norm
        b = c = d = spread(np.float32(0))
        for i in range(0, rows[strip, LEVELS + 3], 4):
            a = fma(load(matrix, 0, (start + i) * LANES32), peek(vectors, _CURRENT, peek(rows, strip, i)), a)
            b = fma(
                load(matrix, 0, (start + i + 1) * LANES32),
                peek(vectors, _CURRENT, peek(rows, strip, i + 1)),
                b,
            )
            c = fma(
                load(matrix, 0, (start + i + 2) * LANES32),
                peek(vectors, _CURRENT, peek(rows, strip, i + 2)),
                c,
            )
            d = fma(
                load(matrix, 0, (start + i + 3) * LANES32),
                peek(vectors, _CURRENT, peek(rows, strip, i + 3)),
                d,
            )
        store(vectors, _NEXT, strip * LANES32, (a + b) + (c + d))
        start += rows[strip, LEVELS + 3]


@leaf
def _remove(vectors: np.ndarray, direction: int, size: int) -> float:
    """Take a unit direction out of the next vector, and return how much of it there was."""
    overlap = _overlap(vectors, direction, size)
    for x in range(0, size, LANES32):
        store(vectors, _NEXT, x, fma(load(vectors, direction, x), -overlap, load(vectors, _NEXT, x)))
    return overlap


@leaf
def _overlap(vectors: np.ndarray, row: int, size: int) -> float:
    products = spread(np.float32(0))
    for x in range(0, size, LANES32):
        products = fma(load(vectors, row, x), load(vectors, _NEXT, x), products)
    return total(products)


@leaf
def _spectral_radius(diagonal: np.ndarray, beside: np.ndarray, steps: int) -> float:
    """The least r ≤ 1 for which r ± T are positive definite, by bisection on their leading minors."""
    low, high = 0.0, 1.0
    for _ in range(24):
        r = (low + high) / 2
        plus = minus = least = 1.0
        last_plus = last_minus = 0.0
        for k in range(steps):
            square = beside[k] * beside[k]
            plus, last_plus = (r + diagonal[k]) * plus - square * last_plus, plus
            minus, last_minus = (r - diagonal[k]) * minus - square * last_minus, minus
            least = min(least, min(plus, minus))
        low, high = (low, r) if least > 0 else (r, high)
    return high


@kernel("f8(i4[:, :], i8, i8[::1], i8[::1], i8, f8, u1[::1])")
def maximal_correlation(
    cells: np.ndarray,
    length: int,
    ranks: np.ndarray,
    marginal: np.ndarray,
    pairs: int,
    mean: float,
    free: np.ndarray,
) -> float:
    """The coefficient for the cells of `list_cells`, whose marginal counts sum to `pairs`."""
    size = len(marginal)
    vectors, weights = np.zeros((4, LEVELS + LANES32), np.float32), np.empty(size)
    for i in range(size):
        weights[i] = 1 / np.sqrt(marginal[i])
        vectors[_ROOTS, i] = np.sqrt(marginal[i] / pairs)
        vectors[_NEXT, i] = np.sqrt(marginal[i]) * (i - mean)  # the best linear guess
    matrix, free = unpadded(free, LEVELS**2 // LANES32 + 3, LANES32, np.float32)
    rows = _fill(cells, length, ranks, weights, matrix)
    diagonal, beside = np.empty(_STEPS), np.empty(_STEPS)
    steps = 0
    while steps < _STEPS:
        _remove(vectors, _ROOTS, size)
        norm = np.sqrt(_overlap(vectors, _NEXT, size))
        if norm < _EXHAUSTED:
            break
        for x in range(0, size, LANES32):
            store(vectors, _PREVIOUS, x, load(vectors, _CURRENT, x))
            store(vectors, _CURRENT, x, load(vectors, _NEXT, x) * (1 / norm))
        _advance(matrix, rows, norm, vectors)
        diagonal[steps], beside[steps] = _remove(vectors, _CURRENT, size), norm
        steps += 1
    return _spectral_radius(diagonal, beside, steps)
