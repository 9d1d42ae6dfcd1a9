"""Haralick's maximal correlation coefficient, by Lanczos iteration.

It is the second largest absolute eigenvalue of A(i, j) = P(i, j) / √(p(i) p(j)). The largest is 1, with
the eigenvector √p, which is projected out at every step. The estimate approaches the value from below.
"""

from typing import Any

import numpy as np

from featstore.features.cooccurrence import LEVELS, read_cell
from featstore.features.simd import LANES32, append, fma, load, peek, positions, spread, store, total
from featstore.features.workspace import unpadded
from featstore.jit import helper, kernel, leaf

_STEPS = 16
_EXHAUSTED = 1e-5  # a shorter new direction is the rounding error of float32
_ROOTS, _PREVIOUS, _CURRENT, _NEXT = range(4)  # the rows of the array of vectors


@helper
def empty_matrix(free: np.ndarray, size: int) -> np.ndarray:
    """Zeros for A, which `maximal_correlation` leaves as it finds them.

    A is kept in strips one vector wide. Each row here is a strip, from top to bottom, and a spare vector.
    """
    matrix, _ = unpadded(free, (size + LANES32 - 1) // LANES32, (size + 1) * LANES32, np.float32)
    for strip in range(len(matrix)):
        for x in range(0, matrix.shape[1], LANES32):
            store(matrix, strip, x, spread(np.float32(0)))
    return matrix


@helper
def _fill(cells: np.ndarray, length: int, weights: np.ndarray, matrix: np.ndarray) -> tuple:
    """Write A. Return for each strip a list of its rows that are not all zero, and that list's length."""
    size = len(weights)
    occupied = np.zeros((len(matrix), size + LANES32), np.int32)
    for cell in range(length):
        i, j, found = read_cell(cells, cell)
        value = np.float32(found * (1 + (i == j)) * weights[i] * weights[j])
        for row, column in (np.intp(i), np.intp(j)), (np.intp(j), np.intp(i)):
            store(matrix, column // LANES32, row * LANES32 + column % LANES32, value)
            store(occupied, column // LANES32, row, np.int32(1))
    rows, lengths = np.empty((len(matrix), size + 2 * LANES32), np.int32), np.empty(len(matrix), np.int64)
    for strip in range(len(matrix)):
        used = 0
        for i in range(0, size, LANES32):
            marks = load(occupied, strip, i)
            used = append(rows, strip, used, positions(marks) + i, marks > 0)
        store(rows, strip, used, spread(np.int32(size)))  # a list that is read too far names the spare zeros
        lengths[strip] = used
    return rows, lengths


@leaf
def _add_row(sums: Any, matrix: np.ndarray, strip: int, row: int, vectors: np.ndarray) -> Any:
    return fma(load(matrix, strip, row * LANES32), peek(vectors, _CURRENT, row), sums)


@leaf
def _advance(
    matrix: np.ndarray, rows: np.ndarray, lengths: np.ndarray, norm: float, vectors: np.ndarray
) -> None:
    """next = A · current - norm · previous, in four sums so that no addition waits for the last."""
    for strip in range(len(matrix)):
        a = load(vectors, _PREVIOUS, strip * LANES32) * -norm
        b = c = d = spread(np.float32(0))
        for i in range(0, lengths[strip], 4):
            a = _add_row(a, matrix, strip, peek(rows, strip, i), vectors)
            b = _add_row(b, matrix, strip, peek(rows, strip, i + 1), vectors)
            c = _add_row(c, matrix, strip, peek(rows, strip, i + 2), vectors)
            d = _add_row(d, matrix, strip, peek(rows, strip, i + 3), vectors)
        store(vectors, _NEXT, strip * LANES32, (a + b) + (c + d))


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


@kernel("f8(i4[:, :], i8, i8[::1], i8, f8, f4[:, :])")
def maximal_correlation(
    cells: np.ndarray, length: int, marginal: np.ndarray, pairs: int, mean: float, matrix: np.ndarray
) -> float:
    """The coefficient for the cells of `list_cells`, whose marginal counts sum to `pairs`."""
    size = len(marginal)
    vectors, weights = np.zeros((4, LEVELS + LANES32), np.float32), np.empty(size)
    for i in range(size):
        weights[i] = 1 / np.sqrt(marginal[i])
        vectors[_ROOTS, i] = np.sqrt(marginal[i] / pairs)
        vectors[_NEXT, i] = np.sqrt(marginal[i]) * (i - mean)  # the best linear guess
    rows, lengths = _fill(cells, length, weights, matrix)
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
        _advance(matrix, rows, lengths, norm, vectors)
        diagonal[steps], beside[steps] = _remove(vectors, _CURRENT, size), norm
        steps += 1
    for strip in range(len(matrix)):
        for i in range(lengths[strip]):
            store(matrix, strip, peek(rows, strip, i) * LANES32, spread(np.float32(0)))
    return _spectral_radius(diagonal, beside, steps)
