"""Tamura Textures: coarseness, contrast and directionality (Tamura et al. 1978), as WND-CHARM has them."""

import math

import numpy as np

from featstore.features.coarseness import count_scales
from featstore.features.elementary import arctan2
from featstore.features.histograms import bin_scale, fine_histogram
from featstore.features.plane import Plane
from featstore.features.simd import (
    LANES,
    append,
    first,
    fma,
    largest,
    load,
    smallest,
    spread,
    store,
    total,
    where,
)
from featstore.features.workspace import scratch
from featstore.jit import kernel

_ANGLE_BINS = 125
_WEAKEST_GRADIENT = 1e-4
_ANGLE_OFFSET = math.pi / 2 + 0.001


def tamura_textures(plane: Plane, out: np.ndarray) -> None:
    """Three bins of coarseness, then contrast, directionality and total coarseness."""
    if plane.low == plane.high or plane.high == 0:
        out[0] = 1
        return
    height, width = plane.values.shape
    scaled = scratch("product", height, width)
    _scale(plane.values, plane.low, plane.high, scaled)
    _coarseness(count_scales(scaled), height, width, out)
    out[3] = _contrast(plane)
    out[4] = _directionality(scaled)


def _contrast(plane: Plane) -> float:
    variance = plane.variance / plane.high / plane.high
    if variance < 2.0**-104 or plane.fourth_powers == 0:
        return 0.0
    return variance / (plane.values.size * plane.fourth_powers / plane.squares / plane.squares) ** 0.25


def _directionality(scaled: np.ndarray) -> float:
    angles = scratch("angles", 1, scaled.size)
    length, energy, low, high = _angles(scaled, angles)
    if length == 0:
        return 0.0
    flat = scaled.size - length  # these pixels count with an angle of 0
    counts = fine_histogram(angles[:, :length], 0.0 if flat else low, high, _ANGLE_BINS)
    counts[0] += flat
    return abs(math.log(_spread_about_peak(counts) / energy + 1e-7))


@kernel("void(f8[:, :], f8, f8, f8[:, :])")
def _scale(values: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            value = (load(values, y, x) - low) / high
            store(out, y, x, where(first(width - x, value), value, 0.0))


@kernel("void(i8[::1], i8, i8, f8[::1])")
def _coarseness(counts: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    """Fill in the histogram of the pixels' scales, and their sum over WND-CHARM's idea of the inner area."""
    lowest, highest, summed = len(counts), 0, 0
    for scale in range(len(counts)):
        if counts[scale]:
            lowest, highest, summed = min(lowest, scale), scale, summed + scale * counts[scale]
    for scale in range(lowest, highest + 1):
        out[min(int((scale - lowest) * bin_scale(3, lowest, highest)), 2)] += counts[scale]
    fullest = max(out[0], out[1], out[2])
    out[0], out[1], out[2] = out[0] / fullest, out[1] / fullest, out[2] / fullest
    border = 31 if height == 32 or width == 32 else 32
    out[5] = summed / ((height - border) * (width - border) % 2**32)


@kernel("Tuple((i8, f8, f8, f8))(f8[:, :], f8[:, :])")
def _angles(scaled: np.ndarray, out: np.ndarray) -> tuple[int, float, float, float]:
    """List the directions of the gradients that count; return their number, energy and extremes."""
    height, width = scaled.shape
    gradients = np.zeros((2, width + LANES))
    energy, lows, highs = spread(0.0), spread(np.inf), spread(0.0)
    listed = 0
    for y in range(height):
        length = 0
        for x in range(0, width, LANES):
            # WND-CHARM's two masks are garbled Sobel masks.
            nw, north, ne = load(scaled, y - 1, x - 1), load(scaled, y - 1, x), load(scaled, y - 1, x + 1)
            west, east = load(scaled, y, x - 1), load(scaled, y, x + 1)
            sw, south, se = load(scaled, y + 1, x - 1), load(scaled, y + 1, x), load(scaled, y + 1, x + 1)
            u = fma((north - south) + (east - west), 2, (ne - nw) - (sw + se))
            strong = (u >= _WEAKEST_GRADIENT) & first(width - x, u)
            append(gradients, 1, length, nw - sw, strong)
            length = append(gradients, 0, length, u, strong)
        for i in range(0, length, LANES):
            u, v = load(gradients, 0, i), load(gradients, 1, i)
            angle = where(first(length - i, u), arctan2(v, u) + _ANGLE_OFFSET, np.nan)
            energy += max(u * u + v * v + angle * angle, 0.0)
            lows, highs = min(angle, lows), max(angle, highs)
            store(out, 0, listed + i, angle)
        listed += length
    return listed, total(energy), smallest(lows), largest(highs)


@kernel("f8(i8[::1])")
def _spread_about_peak(counts: np.ndarray) -> float:
    peak = moment = 0
    for i in range(len(counts)):
        if counts[i] > counts[peak]:
            peak = i
    for i in range(len(counts)):
        moment += counts[i] * (i + 1 - peak) * (i + 1 - peak)
    return moment
