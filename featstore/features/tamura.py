"""Tamura Textures: coarseness, contrast and directionality (Tamura et al. 1978), as WND-CHARM has them."""

import math

import numpy as np

from featstore.features.coarseness import SCALES, count_scales
from featstore.features.elementary import arctan2
from featstore.features.histograms import bin_scale, divide_by_largest, fine_histogram
from featstore.features.plane import GROUP, Plane
from featstore.features.simd import (
    LANES,
    LANES32,
    append,
    convert,
    count,
    first,
    fma,
    largest,
    load,
    load_wide,
    shifted,
    smallest,
    spread,
    store,
    total,
    where,
)
from featstore.features.workspace import doubles, unpadded
from featstore.jit import helper, kernel, leaf

_ANGLE_BINS = 125
_WEAKEST_GRADIENT = 1e-4
_ANGLE_OFFSET = math.pi / 2 + 0.001


@leaf
def _coarseness(counts: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    """Fill in the histogram of the pixels' scales, and their sum over WND-CHARM's idea of the inner area."""
    lowest, highest, summed = len(counts), 0, 0
    for scale in range(len(counts)):
        if counts[scale]:
            lowest, highest, summed = min(lowest, scale), scale, summed + scale * counts[scale]
    for scale in range(lowest, highest + 1):
        out[min(int((scale - lowest) * bin_scale(3, lowest, highest)), 2)] += counts[scale]
    divide_by_largest(out[:3])
    border = 31 if height == 32 or width == 32 else 32
    out[5] = summed / ((height - border) * (width - border) % 2**32)


@leaf
def _mask_columns(scaled: np.ndarray, y: int, x: int) -> tuple:
    """What a column adds to u as the left, half of the middle, and the right one of a garbled Sobel mask.

    The other mask, for v, is the middle value of the column on the left.
    """
    above, centre, below = load_wide(scaled, y - 1, x), load_wide(scaled, y, x), load_wide(scaled, y + 1, x)
    return fma(centre, -2, -above) - below, above - below, fma(centre, 2, above - below)


@helper
def _angles(scaled: np.ndarray, out: np.ndarray) -> tuple[int, float, float, float]:
    """List the directions of the gradients that count; return their number, energy and extremes.

    Only the choice of gradients needs float64. The rest, in float32, is good to about 1e-7.
    """
    height, width = scaled.shape
    gradients = np.zeros((2, width + LANES32), np.float32)
    energy, lows, highs = 0.0, spread(np.float32(np.inf)), spread(np.float32(0))
    listed = 0
    for y in range(height):
        length = 0
        before, here = _mask_columns(scaled, y, -LANES32), _mask_columns(scaled, y, 0)
        for x in range(0, width, LANES32):
            after = _mask_columns(scaled, y, x + LANES32)
            left, right = shifted(before[0], here[0], after[0])[0], shifted(before[2], here[2], after[2])[1]
            u = fma(here[1], 2, left) + right
            strong = (u >= _WEAKEST_GRADIENT) & first(width - x, u)
            if count(strong):
                v = shifted(before[1], here[1], after[1])[0]
                append(gradients, 1, length, convert(v, np.float32), strong)
                length = append(gradients, 0, length, convert(u, np.float32), strong)
            before, here = here, after
        squares = spread(np.float32(0))
        for i in range(0, length, LANES32):
            u, v = load(gradients, 0, i), load(gradients, 1, i)
            inside = first(length - i, u)
            angle = where(inside, arctan2(v, u) + _ANGLE_OFFSET, np.nan)
            squares += where(inside, fma(u, u, v * v), 0) + max(angle * angle, 0)
            lows, highs = min(angle, lows), max(angle, highs)
            store(out, 0, listed + i, angle)
        energy += total(squares)
        listed += length
    return listed, energy, smallest(lows), largest(highs)


@leaf
def _spread_about_peak(counts: np.ndarray) -> float:
    peak = moment = 0
    for i in range(len(counts)):
        if counts[i] > counts[peak]:
            peak = i
    for i in range(len(counts)):
        moment += counts[i] * (i + 1 - peak) * (i + 1 - peak)
    return moment


@helper
def _directionality(scaled: np.ndarray, free: np.ndarray) -> float:
    angles, free = unpadded(free, 1, scaled.size + LANES32, np.float32)
    length, energy, low, high = _angles(scaled, angles)
    if length == 0:
        return 0.0
    flat = scaled.size - length  # these pixels count with an angle of 0
    counts = fine_histogram(angles[:, :length], 0.0 if flat else low, high, _ANGLE_BINS)
    counts[0] += flat
    return abs(math.log(_spread_about_peak(counts) / energy + 1e-7))


@leaf
def _scale(plane: Plane, out: np.ndarray) -> None:
    """WND-CHARM divides by the maximum, not by the range. The last bit matters only in flat regions."""
    height, width = out.shape
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(plane.values, y, x) - plane.low
            value = value * (1 / plane.high) if plane.spectral else value / plane.high
            value = where(first(width - x, value), value, 0.0)
            store(out, y, x, value)


@kernel(GROUP)
def tamura_textures(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """Three bins of coarseness, then contrast, directionality and total coarseness."""
    if plane.low == plane.high or plane.high == 0:
        out[0] = 1
        return
    height, width = plane.values.shape
    scaled, free = doubles(free, height, width)
    _scale(plane, scaled)
    variance = plane.variance / plane.high / plane.high
    out[3] = variance / plane.kurtosis**0.25 if variance >= 2.0**-104 else 0.0
    out[4] = _directionality(scaled, free)
    counts = np.zeros(SCALES + 1, np.int64)
    count_scales(scaled, plane.spectral, free, counts)
    _coarseness(counts, height, width, out)
