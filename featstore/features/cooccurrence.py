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
    spread,
    store,
    where,
)
from featstore.jit import helper, kernel, leaf

LEVELS = 256
CELLS = LEVELS * (LEVELS + 1) // 2  # in one triangle
_BATCH = 32  # vectors of pairs that are listed before they are counted


@kernel("Tuple((i4[:, ::1], i8))(f8[:, :], f8, f8, f8, i4[:, :])")
def quantise(
    values: np.ndarray, low: float, high: float, typical: float, out: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fill `out` with grey levels. Return each level's rank among those in use, and the typical level."""
    height, width = values.shape
    scale = min((LEVELS - 1) / (high - low), 1e308)
    usual = int((typical - low) * scale)
    ranks, unseen = np.zeros((1, LEVELS), np.int32), np.empty((1, width + LANES32), np.int32)
    lowest = highest = usual  # all the levels between these have been seen
    for y in range(height):
        for x in range(0, width, LANES):
            level = (load(values, y, x) - low) * scale
            store(out, y, x, convert(where(first(width - x, level), level, 0.0), np.int32))
        length = 0
        for x in range(0, width, LANES32):
            level = load(out, y, x)
            length = append(unseen, 0, length, level, (level < lowest) | (level > highest))
        for i in range(length):
            ranks[0, np.uint32(unseen[0, i])] = 1
        while lowest > 0 and ranks[0, lowest - 1]:
            lowest -= 1
        while highest < LEVELS - 1 and ranks[0, highest + 1]:
            highest += 1
    ranks[0, usual], ranks[0, 0] = 1, 0
    for i in range(1, LEVELS):
        ranks[0, i] += ranks[0, i - 1]
    return ranks, usual


@kernel("Tuple((i4[:, ::1], i8))(i4[:, :], i8)")
def find_detail(levels: np.ndarray, usual: int) -> tuple[np.ndarray, int]:
    """The (y, x) of each vector of pixels whose pairs must be counted one by one, and the number of pixels
    in the others, which have the usual level like all their neighbours. Most planes are mostly plain."""
    height, width = levels.shape
    places = np.empty((height * (width // LANES32 + 1), 2), np.int32)
    busy = plain = 0
    for y in range(height):
        for x in range(0, width, LANES32):
            here = load(levels, y, x)
            if count(here > 0):
                beside = (load(levels, y, x + 1) != usual) | (load(levels, y + 1, x + 1) != usual)
                below = (load(levels, y + 1, x - 1) != usual) | (load(levels, y + 1, x) != usual)
                differs = count((here != usual) | beside | below) > 0
                places[busy, 0], places[busy, 1] = y, x
                busy, plain = busy + differs, plain + (1 - differs) * LANES32
    return places[:busy], plain


@leaf
def _triangle_row(level: int) -> range:
    return range(level * LEVELS + level // LANES32 * LANES32, (level + 1) * LEVELS, LANES32)


@leaf
def clear(counts: np.ndarray, ranks: np.ndarray) -> None:
    """Set to 0 the part of a row of 256² counts that the levels in use can reach."""
    for level in range(1, LEVELS):
        if ranks[0, level] > ranks[0, level - 1]:
            for pair in _triangle_row(level):
                store(counts, 0, pair, spread(np.int32(0)))


@leaf
def _increase(counts: np.ndarray, pair: int, number: int) -> None:
    store(counts, 0, pair, np.int32(peek(counts, 0, pair) + number))


@helper
def _count_pairs(
    levels: np.ndarray, places: np.ndarray, usual_pair: int, down: int, across: int, counts: np.ndarray
) -> None:
    pairs = np.empty((1, (_BATCH + 1) * LANES32), np.int32)
    for start in range(0, len(places), _BATCH):
        length = usual_pairs = 0
        for place in range(start, min(start + _BATCH, len(places))):
            y, x = peek(places, 0, 2 * place), peek(places, 0, 2 * place + 1)
            here, there = load(levels, y, x), load(levels, y + down, x + across)
            pair = min(here, there) * LEVELS + max(here, there)
            usual_pairs += count(pair == usual_pair)
            length = append(pairs, 0, length, pair, (pair >= LEVELS) & (pair != usual_pair))
        for i in range(length):
            _increase(counts, peek(pairs, 0, i), np.intp(1))
        _increase(counts, usual_pair, usual_pairs)


@leaf
def read_cell(cells: np.ndarray, cell: int) -> tuple[np.uintp, np.uintp, int]:
    """The two ranks and the count in a column of `list_cells`."""
    pair = peek(cells, 0, cell)
    return np.uintp(np.uint8(pair >> 8)), np.uintp(np.uint8(pair)), peek(cells, 1, cell)


@kernel("i8(i4[:, :], i4[:, ::1], i8, i4[:, ::1], i8, i8, i8, i4[:, :], i4[:, :])")
def list_cells(
    levels: np.ndarray,
    ranks: np.ndarray,
    usual: int,
    places: np.ndarray,
    plain: int,
    down: int,
    across: int,
    counts: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Count the pairs of pixels at one offset of which neither has level 0, in either order.

    `cells` takes a column for each pair of ranks i ≤ j that occurs, holding 256 i + j and its count. The
    result is their number. `counts` comes from `clear`, and is left clear.
    """
    counts[0, usual * LEVELS + usual] = plain
    _count_pairs(levels, places, usual * LEVELS + usual, down, across, counts)
    length = 0
    for level in range(1, LEVELS):
        if ranks[0, level] > ranks[0, level - 1]:
            for pair in _triangle_row(level):
                found = load(counts, 0, pair)
                if count(found > 0):
                    append(
                        cells,
                        0,
                        length,
                        load(ranks, 0, pair - level * LEVELS) + ranks[0, level] * LEVELS,
                        found > 0,
                    )
                    length = append(cells, 1, length, found, found > 0)
                    store(counts, 0, pair, spread(np.int32(0)))
    return length
