"""Particles sorted for neighbour searches: into columns along z, and by z within each column.

Coordinates are 32-bit fractions of the box, so that integer overflow does the periodic wrapping and
a difference read as a signed integer is the distance to the nearest image.
"""

from typing import NamedTuple

import numpy as np

from featstore.jit import helper, kernel

TICKS = 2**32  # to a side of the box
MAX_SIDE = 4096  # columns to a side; their index then takes 64 MB
CHUNK = 2**20  # particles converted at a time


class Columns(NamedTuple):
    """A grid of `side` × `side` columns. Column `c` holds the particles `starts[c]:starts[c + 1]`."""

    points: np.ndarray  # (n, 3) uint32, in ticks
    rows: np.ndarray  # where each particle stands in the input
    starts: np.ndarray
    side: int


def sort_into_columns(positions: np.ndarray, box: float, width: float) -> Columns:
    """Sort particles into columns that are at least `width` wide, with 16 bytes for each particle."""
    count = len(positions)
    side = max(1, int(min(box / width, 4 * count**0.5, MAX_SIDE)))
    slab = np.empty(count, dtype=np.uint16)
    for start in range(0, count, CHUNK):
        slab[start : start + CHUNK] = _cell(_ticks(positions[start : start + CHUNK, 0], box), side)
    rows, edges = counting_sort(slab, side)

    points = np.empty((count, 3), dtype=np.uint32)
    starts = np.full(side * side + 1, count, dtype=np.uint32)
    for x in range(side):
        part = slice(edges[x], edges[x + 1])
        ticks = _ticks(positions[rows[part]], box)
        keys = _cell(ticks[:, 1], side) * TICKS + ticks[:, 2]
        order = np.argsort(keys)
        points[part], rows[part] = ticks.take(order, axis=0), rows[part][order]
        starts[x * side : (x + 1) * side] = edges[x] + np.searchsorted(keys[order], np.arange(side) * TICKS)
    return Columns(points, rows, starts, side)


def _ticks(coordinates: np.ndarray, box: float) -> np.ndarray:
    return np.multiply(coordinates, TICKS / box, dtype=np.float64).astype(np.int64).astype(np.uint32)


def _cell(ticks: np.ndarray, side: int) -> np.ndarray:
    return (ticks.astype(np.int64) * side) >> 32


@kernel
def counting_sort(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the keys from 0 to `count` - 1, in stable order, and where each key's indices start."""
    edges = np.zeros(count + 2, dtype=np.int64)
    for key in keys:
        if key >= 0:
            edges[key + 2] += 1
    for key in range(count):
        edges[key + 2] += edges[key + 1]
    order = np.empty(edges[-1], dtype=np.uint32)
    for index, key in enumerate(keys):
        if key >= 0:
            order[edges[key + 1]] = index
            edges[key + 1] += 1
    return order, edges[:-1]


@helper
def separation(a: int, b: int) -> float:
    """a - b in ticks, for the nearest periodic image."""
    return float(np.int32(np.int64(a) - np.int64(b)))


@kernel
def within(columns: Columns, centre: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The particles in a sphere, and their squared distances. All lengths are in ticks."""
    points, _, starts, side = columns
    reach = int(radius) + 1
    first_x, first_y = ((centre[0] - reach) * side) >> 32, ((centre[1] - reach) * side) >> 32
    span = min(side, ((2 * reach * side) >> 32) + 2)
    found, squares = [], []
    for x in range(first_x, first_x + span):
        for y in range(first_y, first_y + span):
            column = x % side * side + y % side
            start, stop = np.int64(starts[column]), np.int64(starts[column + 1])
            i = _first_above(points, start, stop, (centre[2] - reach) % TICKS)
            for _ in range(stop - start):
                i = start if i == stop else i
                dz = separation(points[i, 2], centre[2])
                if abs(dz) > reach:
                    break
                dx, dy = separation(points[i, 0], centre[0]), separation(points[i, 1], centre[1])
                square = dx * dx + dy * dy + dz * dz
                if square <= radius * radius:
                    found.append(i)
                    squares.append(square)
                i += 1
    return np.array(found), np.array(squares)


@helper
def _first_above(points: np.ndarray, start: int, stop: int, z: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if points[middle, 2] < z:
            start = middle + 1
        else:
            stop = middle
    return start
