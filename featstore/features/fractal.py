"""Fractal Features: the mean absolute difference between pixels at 20 separations (Wu et al. 1992)."""

import numpy as np

from featstore.features.plane import Plane
from featstore.features.simd import LANES, LANES32, convert, first, load, spread, store, total, where
from featstore.features.workspace import scratch
from featstore.jit import kernel

_LAGS = 20
_BAND = 64  # rows summed in float32 at a time: few enough for precision and for the first-level cache


def fractal_features(plane: Plane, out: np.ndarray) -> None:
    """The separations are evenly spaced below a fifth of the shorter side; a small plane has fewer."""
    _differences(plane.values, plane.typical, scratch("centred", *plane.values.shape, np.float32), out)


@kernel("void(f8[:, :], f8, f4[:, :], f8[::1])")
def _differences(values: np.ndarray, typical: float, centred: np.ndarray, out: np.ndarray) -> None:
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x) - typical  # so that float32 keeps the detail on a bright background
            store(centred, y, x, convert(where(first(width - x, value), value, 0.0), np.float32))
    limit = min(height, width) // 5
    spacing = max(1, limit // _LAGS)
    lags = min(_LAGS, (limit + spacing - 2) // spacing)
    for top in range(0, height, _BAND):
        bottom = min(top + _BAND, height)
        for x in range(0, width, LANES32):
            for index in range(lags):
                lag = 1 + index * spacing
                across = down = spread(np.float32(0))
                partner = min(x + lag, width)
                split = max(min(bottom, height - lag), top)
                for y in range(top, split):
                    centre = load(centred, y, x)
                    across += abs(load(centred, y, partner) - centre)
                    down += abs(load(centred, y + lag, x) - centre)
                for y in range(split, bottom):
                    across += abs(load(centred, y, partner) - load(centred, y, x))
                out[index] += total(where(first(width - partner, across), across, 0) + down)
    for index in range(lags):
        lag = 1 + index * spacing
        out[index] /= width * (width - lag) + height * (height - lag)
