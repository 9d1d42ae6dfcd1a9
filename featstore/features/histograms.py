"""WND-CHARM's histogram rule, and Otsu's threshold on it.

The bins divide the range of the values equally, and v falls in bin ⌊(v - low) · (bins / (high - low))⌋ or
the last. Integers often lie on an edge, so every kernel evaluates exactly this expression. There are three,
because a short list, a plane with few bins and a plane with many are each counted fastest in another way.
"""

import numpy as np

from featstore.features.plane import copies
from featstore.features.simd import (
    LANES,
    LANES32,
    append,
    convert,
    count,
    first,
    largest,
    load,
    load_wide,
    positions,
    smallest,
    spread,
    store,
    where,
    width_of,
)
from featstore.jit import kernel, leaf

OTSU_BINS = 1024
_PARTS = 4  # of a histogram, so that equal neighbours do not wait for each other's increment


@leaf
def bin_scale(bins: int, low: float, high: float) -> float:
    """Bins per unit of value; 0 for equal values, which all fall in the first bin."""
    return bins / (high - low) if high > low else 0.0


@leaf
def divide_by_largest(counts: np.ndarray) -> None:
    """Make a histogram relative to its fullest bin."""
    fullest = 0.0
    for i in range(len(counts)):
        fullest = max(fullest, counts[i])
    for i in range(len(counts)):
        counts[i] /= fullest


@kernel("void(f8[::1], f8[::1])")
def tally(values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the histogram of a short list. NaN falls in the last bin."""
    low, high = np.inf, -np.inf
    for value in values:
        low, high = value if value < low else low, value if value > high else high
    bins = len(out)
    scale = bin_scale(bins, low, high)
    counts = np.zeros(bins, np.int64)
    for value in values:
        place = (value - low) * scale
        counts[np.uintp(int(place) if place < bins else bins - 1)] += 1
    for i in range(bins):
        out[i] = counts[i]


@kernel("void(f8[:, :], b1, f8, f8, i8[::1], f8[::1])")
def coarse_histograms(
    values: np.ndarray, mirrored: bool, low: float, high: float, sizes: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` a plane's histograms of a few bins each, by counting the values beyond each edge."""
    height, width = values.shape
    row = np.zeros((1, width + 2 * LANES))
    for y in range(height // 2 + 1 if mirrored else height):
        weight = copies(y, height, mirrored)
        lows, highs = spread(np.inf), spread(0.0)
        for x in range(0, width, LANES):
            excess = load(values, y, x) - low
            excess = where(first(width - x, excess), excess, np.nan)
            lows, highs = min(excess, lows), max(excess, highs)
            store(row, 0, x, excess)
        start = 0
        for bins in sizes:
            scale = bin_scale(bins, low, high)
            # Most rows of a transform lie within one bin, and need no further look.
            lowest, highest = (
                int(min(bins - 1.0, smallest(lows) * scale)),
                int(min(bins - 1.0, largest(highs) * scale)),
            )
            out[start + lowest] += weight * width
            for edge in range(lowest + 1, highest + 1):
                beyond = 0
                for x in range(0, width, 2 * LANES):
                    beyond += count(load_wide(row, 0, x) * scale >= edge)
                out[start + edge - 1] -= weight * beyond
                out[start + edge] += weight * beyond
            start += bins


@kernel(["i8[::1](f8[:, :], f8, f8, i8)", "i8[::1](f4[:, :], f8, f8, i8)"])
def fine_histogram(values: np.ndarray, low: float, high: float, bins: int) -> np.ndarray:
    """A plane's histogram of many bins. The first bin, often the whole background, is what remains."""
    height, width = values.shape
    scale = bin_scale(bins, low, high)
    partial = np.zeros(bins * _PARTS, np.int32)
    row = np.empty((1, width + LANES32), np.int32)
    for y in range(height):
        length = 0
        for x in range(0, width, width_of(load(values, 0, 0))):
            place = min((load(values, y, x) - low) * scale, bins - 1)
            index = convert(max(place, 0), np.int32)
            index = index * _PARTS + (positions(index) & (_PARTS - 1))
            length = append(row, 0, length, index, (place >= 1) & first(width - x, place))
        for i in range(length):
            partial[np.uint32(row[0, i])] += 1
    counts = np.empty(bins, np.int64)
    remaining = values.size
    for i in range(1, bins):
        counts[i] = 0
        for part in range(_PARTS):
            counts[i] += partial[i * _PARTS + part]
        remaining -= counts[i]
    counts[0] = remaining
    return counts


@kernel("f8(i8[::1], i8)")
def _otsu_fraction(counts: np.ndarray, size: int) -> float:
    mean = 0.0
    for i in range(OTSU_BINS):
        mean += i * (counts[i] / size)
    weight = moment = best = 0.0
    chosen = 0
    for i in range(OTSU_BINS - 1):
        share = counts[i] / size
        weight += share
        moment += i * share
        gap = mean * weight - moment
        between = gap * gap / (weight * (1 - weight))
        if weight != 0 and weight != 1 and between > best:
            best, chosen = between, i
    return chosen / (OTSU_BINS - 1)


def otsu_threshold(values: np.ndarray, low: float, high: float) -> float:
    """The level that best splits a plane in two (Otsu 1979). As in WND-CHARM, it is not a bin's edge."""
    return _otsu_fraction(fine_histogram(values, low, high, OTSU_BINS), values.size) * (high - low) + low


@kernel(["i8(f8[:, :], f8)", "i8(f4[:, :], f8)"])
def count_above(values: np.ndarray, threshold: float) -> int:
    """How many values exceed a threshold that is not negative."""
    above = 0
    for y in range(values.shape[0]):
        for x in range(0, values.shape[1], width_of(load(values, 0, 0))):
            above += count(load(values, y, x) > threshold)
    return above
