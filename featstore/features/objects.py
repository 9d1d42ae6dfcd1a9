"""Otsu and Inverse-Otsu Object Features: the connected regions above and below a threshold."""

import numpy as np

from featstore.features.histograms import otsu_threshold, tally
from featstore.features.plane import Plane
from featstore.features.simd import (
    LANES,
    LANES32,
    append,
    convert,
    count,
    first,
    load,
    positions,
    spread,
    store,
    where,
)
from featstore.features.workspace import doubles, integers
from featstore.jit import kernel, leaf


def bright_objects(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The areas, positions and number of the 8-connected objects; all 0 if there are none."""
    _measure(plane.values, plane.low, plane.high, free, out)


def dark_objects(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The same for the inverted plane, which has a threshold of its own."""
    inverted, free = doubles(free, *plane.values.shape)
    _invert(plane.values, plane.low, plane.high, inverted)
    _measure(inverted, plane.low, (plane.high - plane.low) + plane.low, free, out)


def _measure(values: np.ndarray, low: float, high: float, free: np.ndarray, out: np.ndarray) -> None:
    mask, free = integers(free, *values.shape)
    runs, out[33] = _threshold(values, otsu_threshold(values, low, high), mask)
    if runs == 0:
        return
    areas, x_sums, y_sums = _objects(mask, runs)
    area = areas.sum()
    x_centre, y_centre = x_sums.sum() / area, y_sums.sum() / area
    distances = np.sqrt((x_sums / areas - x_centre) ** 2 + (y_sums / areas - y_centre) ** 2)
    _describe(np.sort(areas), out[:15])
    _describe(np.sort(distances), out[18:33])
    out[15:18] = x_centre, y_centre, len(areas)
    if out[10] == out[13]:  # WND-CHARM leaves the histogram of equal areas empty
        out[:10] = 0


@kernel("void(f8[::1], f8[::1])")
def _describe(ordered: np.ndarray, out: np.ndarray) -> None:
    """Ten bins, then the maximum, mean, upper median, minimum and variance."""
    size = len(ordered)
    mass = squares = 0.0
    for value in ordered:
        mass += value
    for value in ordered:
        squares += (value - mass / size) * (value - mass / size)
    tally(ordered, out[:10])
    out[10], out[11], out[12], out[13] = ordered[size - 1], mass / size, ordered[size // 2], ordered[0]
    out[14] = squares / max(size - 1, 1)


@kernel("void(f8[:, :], f8, f8, f8[:, :])")
def _invert(values: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            value = (high - load(values, y, x)) + low
            store(out, y, x, where(first(width - x, value), value, 0.0))


@kernel("UniTuple(i8, 2)(f8[:, :], f8, i4[:, :])")
def _threshold(values: np.ndarray, threshold: float, mask: np.ndarray) -> tuple[int, int]:
    """Fill `mask`; return its number of horizontal runs, and WND-CHARM's estimate of its Euler number."""
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x)
            store(
                mask,
                y,
                x,
                convert(where((value > threshold) & first(width - x, value), spread(1.0), 0.0), np.int32),
            )
    runs = corners = 0
    for y in range(height):
        for x in range(0, width, LANES32):
            here, right = load(mask, y, x), load(mask, y, x + 1)
            runs += count(here > right)
            if y < height - 1:
                square = where(
                    first(width - 1 - x, here),
                    here + right + load(mask, y + 1, x) + load(mask, y + 1, x + 1),
                    0,
                )
                corners += count(square == 1) - count(square == 3)
    return runs, int(corners / 4)


@leaf
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel("f8[:, :](i4[:, :], i8)")
def _objects(mask: np.ndarray, runs: int) -> np.ndarray:
    """Each object's area and sums of 1-based x and y, by joining runs that touch the row above."""
    height, width = mask.shape
    ends = np.empty((1, 2 * runs + LANES32), np.int32)  # the start and stop of each run
    parents, sums = np.empty(runs, np.int64), np.empty((3, runs))
    length = previous = current = 0  # the last two are the first runs of two rows
    for y in range(height):
        for x in range(0, width + 1, LANES32):
            here = load(mask, y, x)
            length = append(ends, 0, length, positions(here) + x, here != load(mask, y, x - 1))
        for run in range(current, length // 2):
            start, stop = ends[0, 2 * run], ends[0, 2 * run + 1]
            area = stop - start
            parents[run], sums[0, run], sums[1, run], sums[2, run] = (
                run,
                area,
                area * (start + stop + 1) // 2,
                area * (y + 1),
            )
            while previous < current and ends[0, 2 * previous + 1] < start:
                previous += 1
            other, own = previous, run
            while other < current and ends[0, 2 * other] <= stop:
                root = _root(parents, other)
                parents[max(root, own)] = own = min(root, own)
                other += 1
        previous, current = current, length // 2
    for run in range(runs - 1, -1, -1):  # a parent precedes its children
        if parents[run] != run:
            for row in range(3):
                sums[row, parents[run]] += sums[row, run]
    objects = 0
    for run in range(runs):
        for row in range(3):
            sums[row, objects] = sums[row, run]
        objects += parents[run] == run
    return sums[:, :objects]
