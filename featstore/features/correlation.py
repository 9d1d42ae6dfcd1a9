"""Haralick's maximal correlation coefficient, by Lanczos iteration.

It is the second largest absolute eigenvalue of A(i, j) = P(i, j) / √(p(i) p(j)). The largest is 1, with
the eigenvector √p, which is projected out at every step. The estimate approaches the value from below.
"""

from typing import Any

import numpy as np

from featstore.features.cooccurrence import LEVELS
from featstore.features.simd import LANES32, count, fma, load, peek, spread, store, total
from featstore.jit import helper, kernel

_STEPS = 16
_EXHAUSTED = 1e-5  # a shorter new direction is the rounding error of float32
_ROOTS, _PREVIOUS, _CURRENT, _NEXT = range(4)  # the rows of the array of vectors


@helper
def _fill(
    cells: np.ndarray, length: int, ranks: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Write A to `out`. Return, for each register's worth of columns, the span of its rows in use."""
    size = len(weights)
    spans = np.zeros((2, LEVELS // LANES32), np.int64)
    for x in range(0, size, LANES32):
        for i in range(size):
            store(out, i, x, spread(np.float32(0)))
    for cell in range(length):
        i, j = (
            np.uintp(ranks[np.uint8(peek(cells, 0, cell) >> 8)]),
            np.uintp(ranks[np.uint8(peek(cells, 0, cell))]),
        )
        out[i, j] = out[j, i] = peek(cells, 1, cell) * (2 if i == j else 1) * weights[i] * weights[j]
    for x in range(0, size, LANES32):
        start, stop = 0, size
        while start < stop and not count(load(out, start, x) > 0):
            start += 1
        while start < stop and not count(load(out, stop - 1, x) > 0):
            stop -= 1
        spans[0, x // LANES32], spans[1, x // LANES32] = start, stop
    return spans


@helper
def _product(matrix: np.ndarray, start: int, stop: int, x: int, vectors: np.ndarray) -> Any:
    """Some columns of the current vector times A. Four sums, so that no addition waits for the last."""
    a = b = c = d = spread(np.float32(0))
    for i in range(start, stop, 4):
        a = fma(load(matrix, i, x), peek(vectors, _CURRENT, i), a)
        b = fma(load(matrix, i + 1, x), peek(vectors, _CURRENT, i + 1), b)
        c = fma(load(matrix, i + 2, x), peek(vectors, _CURRENT, i + 2), c)
        d = fma(load(matrix, i + 3, x), peek(vectors, _CURRENT, i + 3), d)
    return (a + b) + (c + d)


@helper
def _remove(vectors: np.ndarray, direction: int, size: int) -> float:
    """Take a unit direction out of the next vector, and return how much of it there was."""
    overlap = _overlap(vectors, direction, size)
    for x in range(0, size, LANES32):
        store(vectors, _NEXT, x, fma(load(vectors, direction, x), -overlap, load(vectors, _NEXT, x)))
    return overlap


@helper
def _overlap(vectors: np.ndarray, row: int, size: int) -> float:
    products = spread(np.float32(0))
    for x in range(0, size, LANES32):
        products = fma(load(vectors, row, x), load(vectors, _NEXT, x), products)
    return total(products)


@helper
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


@kernel("f8(i4[:, :], i8, i8[::1], i8[::1], i8, f8, f4[:, :])")
def maximal_correlation(
    cells: np.ndarray,
    length: int,
    ranks: np.ndarray,
    marginal: np.ndarray,
    pairs: int,
    mean: float,
    matrix: np.ndarray,
) -> float:
    """The coefficient for the cells of `list_cells`, whose marginal counts sum to `pairs`."""
    size = len(marginal)
    vectors, weights = np.zeros((4, LEVELS + LANES32), np.float32), np.empty(size)
    for i in range(size):
        weights[i] = 1 / np.sqrt(marginal[i])
        vectors[_ROOTS, i] = np.sqrt(marginal[i] / pairs)
        vectors[_NEXT, i] = np.sqrt(marginal[i]) * (i - mean)  # the best linear guess
    spans = _fill(cells, length, ranks, weights, matrix)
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
        for x in range(0, size, LANES32):
            product = _product(matrix, spans[0, x // LANES32], spans[1, x // LANES32], x, vectors)
            store(vectors, _NEXT, x, fma(load(vectors, _PREVIOUS, x), -norm, product))
        diagonal[steps], beside[steps] = _remove(vectors, _CURRENT, size), norm
        steps += 1
    return _spectral_radius(diagonal, beside, steps)
