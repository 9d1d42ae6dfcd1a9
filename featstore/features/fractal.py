"""Fractal Features: the mean absolute difference between pixels at 20 separations (Wu et al. 1992)."""

from typing import Any

import numpy as np

from featstore.features.plane import GROUP, Plane
from featstore.features.simd import (
    LANES,
    LANES32,
    convert,
    first,
    fma,
    load,
    positions,
    spread,
    store,
    total,
    where,
)
from featstore.features.workspace import singles
from featstore.jit import kernel, leaf

_LAGS = 20
_BAND = 48  # rows summed in float32 at a time: few enough for precision and for the first-level cache


@leaf
def _weights(x: int, starts: int, mirrored: bool) -> Any:
    """How often the pairs that start in column x and the next ones count; 0 from column `starts` on.

    In a mirrored plane, the left half of the pairs stands for the right half too, as in `plane.copies`.
    """
    one = spread(np.float32(1))
    column = positions(one) + x
    if mirrored:
        return where((column == 0) | (2 * column == starts), one, where(2 * column < starts, 2 * one, 0))
    return where(column < starts, one, 0)


@leaf
def _add_differences(sums: tuple, values: np.ndarray, y: int, x: int, lag: int, mirrored: bool) -> tuple:
    """Add the differences to the right and below, where the other pixel is inside the plane."""
    height, width = values.shape
    centre = load(values, y, x)
    across = abs(load(values, y, min(x + lag, width)) - centre)
    down = abs(load(values, y + lag if y + lag < height else y, x) - centre)
    return fma(across, _weights(x, width - lag, mirrored), sums[0]), fma(
        down, _weights(x, width, mirrored), sums[1]
    )


@leaf
def _top_row_correction(values: np.ndarray, lag: int) -> float:
    """The vertical pairs that start in the top row have no mirror images, so each should count once."""
    width, sums = values.shape[1], spread(np.float32(0))
    for x in range(0, width, LANES32):
        sums = fma(abs(load(values, lag, x) - load(values, 0, x)), 1 - _weights(x, width, True), sums)
    return total(sums)


@kernel(GROUP)
def fractal_features(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The separations are evenly spaced below a fifth of the shorter side; a small plane has fewer."""
    values, typical, mirrored = plane.values, plane.typical, plane.mirrored
    height, width = values.shape
    centred, free = singles(free, height, width)
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x) - typical  # so that float32 keeps the detail on a bright background
            store(centred, y, x, convert(where(first(width - x, value), value, 0.0), np.float32))
    limit = min(height, width) // 5
    spacing = max(1, limit // _LAGS)
    lags = min(_LAGS, (limit + spacing - 2) // spacing)
    for top in range(0, height, _BAND):
        for x in range(0, width // 2 + 1 if mirrored else width, LANES32):
            for index in range(0, lags, 4):
                lag = 1 + index * spacing
                a = b = c = d = (spread(np.float32(0)), spread(np.float32(0)))
                for y in range(top, min(top + _BAND, height)):
                    a = _add_differences(a, centred, y, x, lag, mirrored)
                    b = _add_differences(b, centred, y, x, lag + spacing, mirrored)
                    c = _add_differences(c, centred, y, x, lag + 2 * spacing, mirrored)
                    d = _add_differences(d, centred, y, x, lag + 3 * spacing, mirrored)
                sums = a[0] + a[1], b[0] + b[1], c[0] + c[1], d[0] + d[1]
                for i in range(min(4, lags - index)):
                    out[index + i] += total(sums[i])
    for index in range(lags):
        lag = 1 + index * spacing
        if mirrored:
            out[index] += _top_row_correction(centred, lag)
        out[index] /= width * (width - lag) + height * (height - lag)
