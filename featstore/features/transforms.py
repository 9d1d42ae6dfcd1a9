"""The wavelet and edge transforms. Like the other two, each returns a plane and the memory left."""

import numpy as np

from featstore.features.simd import LANES, load, load_alternate, positions, spread, store, where
from featstore.features.workspace import doubles
from featstore.jit import kernel

# The decomposition filters of Daubechies' Symlet 5.
_LOW_PASS = np.array(
    [
        0.027333068345077982,
        0.029519490925774643,
        -0.039134249302383094,
        0.1993975339773936,
        0.7234076904024206,
        0.6339789634582119,
        0.01660210576452232,
        -0.17532808990845047,
        -0.021101834024758855,
        0.019538882735286728,
    ]
)
_HIGH_PASS = _LOW_PASS[::-1] * np.tile([-1, 1], 5)
_TAPS = len(_LOW_PASS)


def wavelet(values: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One level of the Symlet-5 transform, with the approximation at the bottom right."""
    height, width = values.shape
    out, free = doubles(free, (height + _TAPS - 1) // 2 * 2, (width + _TAPS - 1) // 2 * 2)
    _decompose(values, free, out)
    return out, free


def edge(values: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest difference between each pixel and its four neighbours."""
    out, free = doubles(free, *values.shape)
    _largest_steps(values, out)
    return out, free


@kernel("void(f8[:, :], u1[::1], f8[:, :])")
def _decompose(values: np.ndarray, free: np.ndarray, out: np.ndarray) -> None:
    # The taps are added one by one, in order: the rounding error that a flat region leaves decides
    # whether the Gini coefficient counts it.
    height, width = values.shape
    rows, columns = out.shape[0] // 2, out.shape[1] // 2
    bands, free = doubles(free, 2, 2 * columns + 2 * LANES)
    for x in range(width, bands.shape[1]):
        bands[0, x] = bands[1, x] = 0.0
    for y in range(rows):
        for x in range(0, width, LANES):
            low = high = spread(0.0)
            for j in range(_TAPS):
                value = load(values, min(max(2 * y + 1 - j, -1), height), x)
                low += _LOW_PASS[j] * value
                high += _HIGH_PASS[j] * value
            store(bands, 0, x, high)
            store(bands, 1, x, low)
        # The top half takes the high pass along x, and the left half the high pass along y.
        for half in range(2):
            for x in range(0, columns, LANES):
                low = high = spread(0.0)
                for j in range(_TAPS):
                    value = load_alternate(bands, half, 2 * x + 1 - j)
                    low += _LOW_PASS[j] * value
                    high += _HIGH_PASS[j] * value
                store(out, y, half * columns + x, high)
                store(out, rows + y, half * columns + x, low)


@kernel("void(f8[:, :], f8[:, :])")
def _largest_steps(values: np.ndarray, out: np.ndarray) -> None:
    height, width = values.shape
    for y in range(height):
        for x in range(0, width, LANES):
            centre = load(values, y, x)
            column = positions(centre) + x
            step = max(abs(centre - load(values, y, x - 1)), abs(centre - load(values, y, x + 1)))
            step = where((column > 0) & (column < width - 1), step, 0.0)
            if 0 < y < height - 1:
                step = max(
                    step, max(abs(centre - load(values, y - 1, x)), abs(centre - load(values, y + 1, x)))
                )
            store(out, y, x, step)
