"""The scale at which each pixel's surroundings vary most, for Tamura's coarseness.

WND-CHARM means to compare the means of neighbouring windows, but reads its summed-area table at the wrong
corners. A window's "mean" is its bottom left pixel (at the top of the plane, that pixel's column down to
it) divided by its area. Where a plane is flat, the table's rounding error decides between the scales, so
every sum and quotient here rounds as it does there.
"""

from typing import Any

import numpy as np

from featstore.features.simd import (
    LANES,
    convert,
    count,
    first,
    fma,
    load,
    load_wide,
    peek,
    positions,
    spread,
    spread_wide,
    store,
    where,
)
from featstore.features.workspace import doubles
from featstore.jit import helper, kernel, leaf

SCALES = 7  # windows of 2, 4, ... 128 pixels a side
_REACH = 1 << (SCALES - 1)  # half the largest window
_WIDE = 2 * LANES


@leaf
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


@helper
def _pass_through_table(scaled: np.ndarray, free: np.ndarray, columns: np.ndarray) -> None:
    """Replace each pixel by what the table returns for it, and read the first column sums likewise."""
    height, width = scaled.shape
    sums, free = doubles(free, 5, width + LANES)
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
                pixel = (column - load(sums, row, x)) + load(sums, row, x - 1)
                store(scaled, y, x, where(first(width - x, pixel), pixel, 0.0))
                if y < len(columns):
                    store(columns, y, x, column)


@leaf
def _sum_columns(scaled: np.ndarray, columns: np.ndarray) -> None:
    for y in range(len(columns)):
        for x in range(0, columns.shape[1], LANES):
            store(columns, y, x, load(columns, y - 1, x) + load(scaled, y, x))


@helper
def _sides(length: int) -> np.ndarray:
    """At [scale, 64 + centre] a window's side after clipping, and seven rows further its reciprocal.

    A window whose centre is outside the plane has NaN, which loses every comparison.
    """
    sides = np.empty((2 * SCALES, length + 2 * _REACH + _WIDE + LANES))
    for scale in range(SCALES):
        for i in range(0, length + 2 * _REACH + _WIDE, LANES):
            centre = positions(spread(0.0)) + (i - _REACH)
            side = min(centre + (1 << scale), length) - max(centre - (1 << scale), 0)
            store(sides, scale, i, side)
            store(sides, SCALES + scale, i, where((centre >= 0) & (centre < length), 1 / side, np.nan))
    return sides


@leaf
def _means(windows: tuple, scale: int, y: int, x: int) -> Any:
    """What WND-CHARM takes for the means of the windows centred on (y, x) and the next pixels."""
    pixels, columns, heights, widths, spectral = windows
    half = 1 << scale
    source, row = columns if y <= half else pixels, min(y + half, len(pixels)) - 1
    corners = load_wide(source, row, max(x - half, -_WIDE))
    if x < half:
        corners = where(first(half - x, corners), peek(source, row, 0), corners)
    inverse = load_wide(widths, SCALES + scale, _REACH + x) * peek(heights, SCALES + scale, _REACH + y)
    means = corners * inverse
    if spectral:
        return means
    # Correct by the remainder: this rounds as a division does, at half its cost (Markstein 1990).
    area = load_wide(widths, scale, _REACH + x) * peek(heights, scale, _REACH + y)
    return fma(fma(-means, area, corners), inverse, means)


@leaf
def _challenge(windows: tuple, scale: int, y: int, x: int, leader: tuple) -> tuple:
    """The strongest variation so far and its scale, after comparing the windows on either side."""
    pixels, half, side, best = windows[0], 1 << scale, 2 << scale, leader[0]
    height, width = pixels.shape
    if side < y <= height - side and side <= x <= width - side - _WIDE + 1:
        # No window is clipped, so all have one area, a power of two.
        across = load_wide(pixels, y + half - 1, x) - load_wide(pixels, y + half - 1, x - side)
        down = load_wide(pixels, y + side - 1, x - half) - load_wide(pixels, y - 1, x - half)
        best = max(max(abs(across), abs(down)) * (1 / (side * side)), best)
    else:
        if half - _WIDE < x < width - half:
            best = max(abs(_means(windows, scale, y, x + half) - _means(windows, scale, y, x - half)), best)
        if half <= y < height - half:
            best = max(abs(_means(windows, scale, y + half, x) - _means(windows, scale, y - half, x)), best)
    return best, where(best > leader[0], scale + 1, leader[1])


@leaf
def _find_winners(windows: tuple, y: int, out: np.ndarray) -> None:
    for x in range(0, windows[0].shape[1], _WIDE):
        # Written out, so that each scale is compiled with its own constants.
        leader = _challenge(windows, np.intp(0), y, x, (spread_wide(0.0), spread(np.float32(0))))
        leader = _challenge(windows, np.intp(1), y, x, leader)
        leader = _challenge(windows, np.intp(2), y, x, leader)
        leader = _challenge(windows, np.intp(3), y, x, leader)
        leader = _challenge(windows, np.intp(4), y, x, leader)
        leader = _challenge(windows, np.intp(5), y, x, leader)
        leader = _challenge(windows, np.intp(6), y, x, leader)
        store(out, 0, x, convert(leader[1], np.int8))


@kernel("void(f8[:, :], b1, u1[::1], i8[::1])")
def count_scales(scaled: np.ndarray, spectral: bool, free: np.ndarray, counts: np.ndarray) -> None:
    """Count the pixels that vary most at each scale from 1 to 7; at 0, those that do not vary at all.

    This overwrites `scaled`. A spectral plane has no flat regions, so it needs no exact rounding.
    """
    height, width = scaled.shape
    columns, free = doubles(free, min(height, 2 * _REACH), width)
    if spectral:
        _sum_columns(scaled, columns)
    else:
        _pass_through_table(scaled, free, columns)
    windows = scaled, columns, _sides(height), _sides(width), spectral
    winners = np.zeros((1, width + 8 * LANES), np.int8)
    counts[0] = scaled.size
    for y in range(height):
        _find_winners(windows, y, winners)
        for scale in range(1, SCALES + 1):
            found = 0
            for x in range(0, width, 8 * LANES):
                found += count(load(winners, 0, x) == scale)
            counts[0] -= found
            counts[scale] += found
