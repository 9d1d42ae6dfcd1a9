"""Edge Features: statistics of the magnitude and direction of the Prewitt gradient."""

import numpy as np

from featstore.features.distribution import median
from featstore.features.elementary import arctan2
from featstore.features.histograms import coarse_histograms, count_above
from featstore.features.plane import Plane, summarise
from featstore.features.simd import LANES, count, first, load, spread, sqrt, store, where
from featstore.features.workspace import doubles
from featstore.jit import kernel

_BINS = np.array([8], np.int64)
_HALF_TURN = 3.1415926  # WND-CHARM's π. The difference can move every diagonal gradient to another bin.


def edge_features(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The area of edges, then 16 values about directions and 11 about magnitudes."""
    magnitudes, free = doubles(free, *plane.values.shape)
    directions, free = doubles(free, *plane.values.shape)
    _prewitt(plane.values, magnitudes, directions)
    magnitude, direction = summarise(magnitudes), summarise(directions)
    for part, counts, summary in (direction, out[5:13], out[14:17]), (magnitude, out[17:25], out[25:28]):
        coarse_histograms(part.values, part.mirrored, part.low, part.high, _BINS, counts)
        summary[:] = part.mean, median(part, free), part.variance
    one_way, other_way = out[5:9], out[9:13]
    out[0] = count_above(magnitude.values, magnitude.mean)
    out[1:5] = np.abs(one_way - other_way) / np.maximum(one_way + other_way, 1)
    out[13] = (out[5] + out[6]) / plane.values.size


@kernel("void(f8[:, :], f8[:, :], f8[:, :])")
def _prewitt(values: np.ndarray, magnitude: np.ndarray, direction: np.ndarray) -> None:
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            nw, north, ne = load(values, y - 1, x - 1), load(values, y - 1, x), load(values, y - 1, x + 1)
            west, east = load(values, y, x - 1), load(values, y, x + 1)
            sw, south, se = load(values, y + 1, x - 1), load(values, y + 1, x), load(values, y + 1, x + 1)
            inside = first(width - x, nw)
            # This order decides whether a flat region of a float image has a gradient of exactly 0.
            gx = where(inside, nw + west + sw - ne - east - se, 0.0)
            gy = where(inside, nw + north + ne - sw - south - se, 0.0)
            angle = where(gx < 0, spread(_HALF_TURN), 0.0)
            if count(gy != 0):
                angle = where(gy != 0, arctan2(gy, gx), angle)
            store(magnitude, y, x, sqrt(gx * gx + gy * gy))
            store(direction, y, x, angle)
