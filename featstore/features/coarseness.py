"""The scale at which each pixel's surroundings vary most, for Tamura's coarseness.

WND-CHARM means to compare the means of neighbouring windows, but reads its summed-area table at the wrong
corners. A window's "mean" is its bottom left pixel (at the top of the plane, that pixel's column down to
it) divided by its area. Where a plane is flat, the table's rounding error decides between the scales, so
every sum and quotient here rounds as it does there.
"""

from typing import Any

import numpy as np

from featstore.features.simd import LANES, LANES32, convert, count, first, load, peek, spread, store, where
from featstore.features.workspace import scratch
from featstore.jit import helper, kernel

SCALES = 7  # windows of 2, 4, ... 128 pixels a side
_REACH = 1 << (SCALES - 1)  # half the largest window, and the left margin of the arrays below


def count_scales(scaled: np.ndarray) -> np.ndarray:
    """How many pixels vary most at each scale from 1 to 7; at 0, how many do not vary at all."""
    height, width = scaled.shape
    corners = scratch("corners", height + min(height, 2 * _REACH), _REACH + width)
    _read_corners(scaled, scratch("summed rows", 5, width + LANES), corners)
    return _compare_windows(corners, height, scratch("window means", 4 * _REACH, width + 2 * _REACH + LANES))


@helper
def _sum_four_rows(scaled: np.ndarray, top: int, sums: np.ndarray) -> None:
    """Continue the summed-area table from `sums[0]`. Each row runs a pixel behind the one above it, so
    that four chains of additions overlap."""
    a = b = c = d = corner_a = corner_b = corner_c = corner_d = 0.0
    for x in range(scaled.shape[1] + 3):
        above = peek(sums, 0, x)
        d, corner_d = ((peek(scaled, top + 3, x - 3) + d) + c) - corner_d, c
        c, corner_c = ((peek(scaled, top + 2, x - 2) + c) + b) - corner_c, b
        b, corner_b = ((peek(scaled, top + 1, x - 1) + b) + a) - corner_b, a
        a, corner_a = ((peek(scaled, top, x) + a) + above) - corner_a, above
        store(sums, 1, x, a)
        store(sums, 2, x - 1, b)
        store(sums, 3, x - 2, c)
        store(sums, 4, x - 3, d)


@kernel("void(f8[:, :], f8[:, :], f8[:, :])")
def _read_corners(scaled: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with each pixel as the table returns it, and below these with the first column sums."""
    height, width = scaled.shape
    for x in range(0, width + 3, LANES):
        store(sums, 4, x, spread(0.0))
    for top in range(0, height, 4):
        for x in range(0, width + 3, LANES):
            store(sums, 0, x, load(sums, 4, x))
        _sum_four_rows(scaled, top, sums)
        for y in range(top, min(top + 4, height)):
            row = y - top
            for x in range(0, width, LANES):
                column = load(sums, row + 1, x) - load(sums, row + 1, x - 1)
                store(out, y, _REACH + x, (column - load(sums, row, x)) + load(sums, row, x - 1))
                if y < 2 * _REACH:
                    store(out, height + y, _REACH + x, column)
    for y in range(len(out)):
        for x in range(0, _REACH, LANES):  # windows are clipped at the left edge
            store(out, y, x, spread(out[y, _REACH]))


@helper
def _extent(centre: int, half: int, length: int) -> float:
    """The side of a window after clipping, or NaN if its centre is outside the plane."""
    return float(min(centre + half, length) - max(centre - half, 0)) if 0 <= centre < length else np.nan


@helper
def _source(y: int, half: int, height: int) -> int:
    """The row of `corners` that the windows centred on row y read."""
    return min(max(y + half - 1, 0), height - 1) + (height if y <= half else 0)


@helper
def _slot(y: int, half: int) -> int:
    """The row of `means` for the windows centred on row y. Each scale has a ring of 2 · half rows."""
    return 2 * half + (y & (2 * half - 1))


@helper
def _means(corners: np.ndarray, height: int, widths: np.ndarray, scale: int, y: int, x: int) -> Any:
    half = 1 << scale
    if not 0 <= y < height:
        return spread(np.nan)
    corner, rows = load(corners, _source(y, half, height), _REACH + x - half), _extent(y, half, height)
    if rows == 2 * half and half <= x <= corners.shape[1] - _REACH - half - LANES:
        return corner * (1 / (4 * half * half))  # exact, and much cheaper than a division
    return corner / (load(widths, scale, x) * rows)


@kernel("i8[::1](f8[:, :], i8, f8[:, :])")
def _compare_windows(corners: np.ndarray, height: int, means: np.ndarray) -> np.ndarray:
    """Windows outside the plane have a mean of NaN, which loses every comparison."""
    width = corners.shape[1] - _REACH
    widths, winners = np.empty((SCALES, width + LANES)), np.zeros((1, width + LANES32), np.int32)
    for scale in range(SCALES):
        half = 1 << scale
        for x in range(width + LANES):
            widths[scale, x] = _extent(x, half, width)
        for y in range(-half, half):
            for x in range(0, half + LANES, LANES):
                store(means, _slot(y, half), max(_REACH - LANES - x, 0), spread(np.nan))
                store(means, _slot(y, half), _REACH + width + x, spread(np.nan))
            for x in range(0, width, LANES):
                store(means, _slot(y, half), _REACH + x, _means(corners, height, widths, scale, y, x))
    counts = np.zeros(SCALES + 1, np.int64)
    for y in range(height):
        for x in range(0, width, LANES):
            best = winner = spread(0.0)
            for scale in range(SCALES):
                half = 1 << scale
                here, above = _slot(y, half), _slot(y - half, half)
                below = _means(corners, height, widths, scale, y + half, x)
                down = abs(below - load(means, above, _REACH + x))
                across = abs(load(means, here, _REACH + x + half) - load(means, here, _REACH + x - half))
                store(means, above, _REACH + x, below)
                stronger = max(across, max(down, best))
                best, winner = stronger, where(stronger > best, scale + 1, winner)
            store(winners, 0, x, convert(winner, np.int32))
        for scale in range(1, SCALES + 1):
            for x in range(0, width, LANES32):
                counts[scale] += count((load(winners, 0, x) == scale) & first(width - x, load(winners, 0, x)))
    counts[0] = height * width
    for scale in range(1, SCALES + 1):
        counts[0] -= counts[scale]
    return counts
