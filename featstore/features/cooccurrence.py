"""Grey-level co-occurrence matrices, as lists of their occupied cells."""

import numpy as np

from featstore.features.simd import (
    LANES,
    LANES32,
    append,
    convert,
    count,
    first,
    load,
    peek,
    positions,
    spread,
    store,
    where,
)
from featstore.jit import helper, kernel

LEVELS = 256
CELLS = LEVELS * (LEVELS + 1) // 2  # in one triangle


@kernel("Tuple((i8[::1], i8))(f8[:, :], f8, f8, f8, i4[:, :])")
def quantise(
    values: np.ndarray, low: float, high: float, typical: float, out: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fill `out` with grey levels. Return the rank of each level among those in use, and the typical level."""
    height, width = values.shape
    scale = min((LEVELS - 1) / (high - low), 1e308)
    usual = int((typical - low) * scale)
    ranks, unusual = np.zeros(LEVELS, np.int64), np.empty((1, width + LANES32), np.int32)
    for y in range(height):
        for x in range(0, width, LANES):
            level = (load(values, y, x) - low) * scale
            store(out, y, x, convert(where(first(width - x, level), level, 0.0), np.int32))
        length = 0
        for x in range(0, width, LANES32):
            level = load(out, y, x)
            length = append(unusual, 0, length, level, level != usual)
        for i in range(length):
            ranks[np.uint32(unusual[0, i])] = 1
    ranks[usual], ranks[0] = 1, 0
    for i in range(1, LEVELS):
        ranks[i] += ranks[i - 1]
    return ranks, usual


@helper
def _count_pairs(levels: np.ndarray, usual: int, down: int, across: int, counts: np.ndarray) -> None:
    height, width = levels.shape
    pairs = np.empty((1, width + LANES32), np.int32)
    usual_pair, usual_pairs = usual * LEVELS + usual, 0
    for y in range(height):
        length = 0
        for x in range(0, width, LANES32):
            here, there = load(levels, y, x), load(levels, y + down, x + across)
            lower = min(here, there)
            pair = lower * LEVELS + max(here, there)
            usual_pairs += count(pair == usual_pair)
            length = append(pairs, 0, length, pair, (lower > 0) & (pair != usual_pair))
        for i in range(length):
            store(counts, 0, pairs[0, i], np.int32(peek(counts, 0, pairs[0, i]) + 1))
    if usual > 0:
        counts[0, usual_pair] = usual_pairs


@kernel("i8(i4[:, :], i8[::1], i8, i8, i8, i4[:, :], i4[:, :])")
def list_cells(
    levels: np.ndarray,
    ranks: np.ndarray,
    usual: int,
    down: int,
    across: int,
    counts: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Count the pairs of pixels at one offset of which neither has level 0, in either order.

    `cells` takes a column for each pair of levels i ≤ j that occurs, holding 256 i + j and its count. The
    result is their number. `counts` is a row of 256² zeros, before and after.
    """
    _count_pairs(levels, usual, down, across, counts)
    length = 0
    for level in range(1, LEVELS):
        if ranks[level] > ranks[level - 1]:
            for pair in range(level * LEVELS + level // LANES32 * LANES32, (level + 1) * LEVELS, LANES32):
                found = load(counts, 0, pair)
                append(cells, 0, length, positions(found) + pair, found > 0)
                length = append(cells, 1, length, found, found > 0)
                store(counts, 0, pair, spread(np.int32(0)))
    return length
