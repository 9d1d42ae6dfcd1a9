"""Haralick Textures: 14 statistics of grey-level co-occurrence (Haralick et al. 1973).

WND-CHARM adds ε = 1e-9 inside every logarithm, which moves some values by 2 %. Here each entropy is the
exact one, from a table of integer counts, and a small correction for ε.
"""

import math

import numpy as np

from featstore.features.cooccurrence import CELLS, LEVELS, clear, find_detail, list_cells, quantise, read_cell
from featstore.features.correlation import empty_matrix, maximal_correlation
from featstore.features.elementary import log1p
from featstore.features.plane import GROUP, Plane
from featstore.features.simd import LANES32, convert, first, fma, load, spread, total, where
from featstore.features.workspace import integers, unpadded
from featstore.jit import helper, kernel, leaf

_EPSILON = 1e-9
_BITS_PER_NAT = 1 / math.log(2)
_OFFSETS = ((0, 1), (1, -1), (1, 0), (1, 1))
_COUNT_LOGS = np.array([0.0, *(count * math.log2(count) for count in range(1, 2048))])

(
    _SECOND_MOMENT,
    _CONTRAST,
    _CORRELATION,
    _DIFFERENCE_VARIANCE,
    _DIFFERENCE_ENTROPY,
    _ENTROPY,
    _INFORMATION_1,
    _INVERSE_DIFFERENCE,
    _MAXIMAL_CORRELATION,
    _INFORMATION_2,
    _SUM_AVERAGE,
    _SUM_ENTROPY,
    _SUM_VARIANCE,
    _VARIANCE,
) = range(14)


@leaf
def _count_log(count: int) -> float:
    return _COUNT_LOGS[np.uintp(count)] if count < len(_COUNT_LOGS) else count * math.log2(count)


@kernel("UniTuple(f8, 5)(i8[::1], i8)")
def _summarise(counts: np.ndarray, pairs: int) -> tuple[float, float, float, float, int]:
    """A distribution's mean, variance, exact entropy and entropy with ε, and its number of occupied bins."""
    moment = occupied = 0
    logs = squares = 0.0
    for k in range(len(counts)):
        moment += k * counts[k]
        occupied += counts[k] > 0
        logs += _count_log(counts[k])
    mean, entropy = moment / pairs, (_count_log(pairs) - logs) / pairs
    for k in range(len(counts)):
        squares += (k - mean) * (k - mean) * counts[k]
    return mean, squares / pairs, entropy, entropy - occupied * _EPSILON * _BITS_PER_NAT, occupied


@leaf
def _distributions(cells: np.ndarray, length: int, out: np.ndarray) -> tuple[int, float, float]:
    """Count i, i + j and |i - j| in the rows of `out`. Return the pairs, second moment and entropy."""
    pairs = squares = occupied = 0
    logs = 0.0
    for cell in range(length):
        i, j, found = read_cell(cells, cell)
        out[0, i] += found
        out[0, j] += found
        out[1, i + j] += 2 * found
        out[2, j - i] += 2 * found
        # The symmetric matrix holds a count twice, or its double once on the diagonal.
        diagonal = int(i == j)
        pairs += 2 * found
        squares += found * found * (2 + 2 * diagonal)
        logs += 2 * (_count_log(found) + found * diagonal)
        occupied += 2 - diagonal
    return (
        pairs,
        squares / pairs / pairs,
        (_count_log(pairs) - logs) / pairs - occupied * _EPSILON * _BITS_PER_NAT,
    )


@kernel("UniTuple(f8, 2)(i4[:, :], i8, i8[::1], i8)")
def _epsilon_terms(cells: np.ndarray, length: int, marginal: np.ndarray, pairs: int) -> tuple[float, float]:
    """The means of log2(1 + ε / (p(i) p(j))) over the pairs as they occur, and as if independent."""
    shares = np.zeros((2, LEVELS + LANES32), np.float32)  # p and 1 / p of the occupied ranks
    inverses = np.empty(LEVELS, np.float32)  # 1 / p of any rank
    occupied = 0
    for rank in range(len(marginal)):
        if marginal[rank] > 0:
            shares[0, occupied] = marginal[rank] / pairs
            shares[1, occupied] = inverses[rank] = pairs / marginal[rank]
            occupied += 1
    independent = observed = 0.0
    for i in range(occupied):
        row = spread(np.float32(0))
        for j in range(i, occupied, LANES32):
            share = load(shares, 0, j)
            share = where(first(i + 1 - j, share), share, 2 * share)  # the other triangle is the same
            row = fma(share, log1p(load(shares, 1, j) * (shares[1, i] * _EPSILON)), row)
        independent += shares[0, i] * total(row)
    products = np.zeros((1, length + LANES32), np.float32)
    for cell in range(length):
        i, j, _ = read_cell(cells, cell)
        products[0, cell] = inverses[i] * inverses[j]
    for cell in range(0, length, LANES32):
        observed += total(
            convert(load(cells, 1, cell), np.float32) * log1p(load(products, 0, cell) * _EPSILON)
        )
    return 2 * observed / pairs * _BITS_PER_NAT, independent * _BITS_PER_NAT


@helper
def _statistics(cells: np.ndarray, length: int, size: int, matrix: np.ndarray, out: np.ndarray) -> None:
    counts = np.zeros((3, 2 * size), np.int64)
    pairs, out[_SECOND_MOMENT], entropy = _distributions(cells, length, counts)
    marginal, sums, differences = counts[0, :size], counts[1], counts[2, :size]
    mean, variance, exact_entropy, marginal_entropy, occupied = _summarise(marginal, pairs)
    sum_mean, sum_variance, _, sum_entropy, _ = _summarise(sums, pairs)
    gap, gap_variance, _, out[_DIFFERENCE_ENTROPY], _ = _summarise(differences, pairs)
    out[_CONTRAST], out[_DIFFERENCE_VARIANCE] = gap_variance + gap * gap, gap_variance
    out[_ENTROPY], out[_SUM_ENTROPY], out[_SUM_AVERAGE], out[_VARIANCE] = (
        entropy,
        sum_entropy,
        sum_mean,
        variance,
    )
    # About the entropy, as Haralick printed it.
    out[_SUM_VARIANCE] = sum_variance + (sum_mean - sum_entropy) ** 2
    for k in range(size):
        out[_INVERSE_DIFFERENCE] += differences[k] / (pairs * (1.0 + k * k))
    out[_CORRELATION] = 1.0
    if occupied > 1:
        observed, independent = _epsilon_terms(cells, length, marginal, pairs)
        out[_CORRELATION] -= out[_CONTRAST] / (2 * variance)
        out[_INFORMATION_1] = (entropy - (2 * exact_entropy - observed)) / marginal_entropy
        out[_INFORMATION_2] = math.sqrt(abs(1 - math.exp(-2 * (2 * exact_entropy - independent - entropy))))
        out[_MAXIMAL_CORRELATION] = maximal_correlation(cells, length, marginal, pairs, mean, matrix)


@kernel(GROUP)
def haralick_textures(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The mean and the range of each statistic over four directions."""
    height, width = plane.values.shape
    levels, free = integers(free, height, width)
    cells, free = unpadded(free, 2, CELLS + LANES32, np.int32)
    counts, free = unpadded(free, 1, LEVELS**2, np.int32)
    ranks, usual = quantise(plane.values, plane.low, plane.high, plane.typical, levels)
    clear(counts, ranks)
    size = ranks[0, LEVELS - 1] + 1
    matrix = empty_matrix(free, size)
    places, plain = find_detail(levels, usual)
    statistics = np.zeros((4, 14))
    for direction in range(4):
        down, across = _OFFSETS[direction]
        length = list_cells(levels, ranks, usual, places, plain, down, across, counts, cells)
        if length:
            _statistics(cells, length, size, matrix, statistics[direction])
        else:
            statistics[direction, _CORRELATION] = statistics[direction, _INFORMATION_1] = 1.0
    for k in range(14):
        a, b, c, d = statistics[0, k], statistics[1, k], statistics[2, k], statistics[3, k]
        out[2 * k], out[2 * k + 1] = (a + b + c + d) / 4, max(a, b, c, d) - min(a, b, c, d)
