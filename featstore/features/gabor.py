"""Gabor Textures: the area that responds to each of seven frequencies (Grigorescu et al. 2002)."""

import numpy as np

from featstore.features.histograms import count_above, otsu_threshold
from featstore.features.plane import Plane
from featstore.features.simd import (
    LANES32,
    first,
    fma,
    largest,
    load_wide,
    smallest,
    spread_wide,
    sqrt,
    store,
    where,
)
from featstore.features.workspace import singles
from featstore.jit import kernel

_REACH = 19  # the kernel runs from -19 to 18
_NEGLIGIBLE = 1e-6  # taps below this change no count
_COARSE_FREQUENCY, _COARSE_LEVEL = 0.1, 0.4


def _taps(frequency: float) -> tuple[np.ndarray, ...]:
    """One half of each factor of the separable kernel: along x, and the cosine and sine along y."""
    sigma = 0.56 * 2 * np.pi / frequency
    distance = np.arange(_REACH + 1)
    along_x, along_y = np.exp(-(distance**2) / (8 * sigma**2)), np.exp(-(distance**2) / (2 * sigma**2))
    wave = (along_y * np.exp(1j * frequency * distance))[along_y >= _NEGLIGIBLE]
    return tuple(taps.astype(np.float32) for taps in (along_x[along_x >= _NEGLIGIBLE], wave.real, wave.imag))


_COARSE, *_FINE = map(_taps, (_COARSE_FREQUENCY, *range(1, 8)))


def gabor_textures(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The area above Otsu's threshold at each frequency, relative to the area of the coarse response."""
    height, width = plane.values.shape
    image, free = singles(free, height, width)
    response, free = singles(free, height, width)
    blurred, free = singles(free, height + 2 * _REACH, width)
    image[:] = plane.values
    blurred[:_REACH] = blurred[-_REACH:] = 0
    _, high = _respond(image, *_COARSE, blurred, response)
    coarse_area = count_above(response, _COARSE_LEVEL * high)
    if coarse_area == 0:
        return
    for index, taps in enumerate(_FINE):
        low, high = _respond(image, *taps, blurred, response)
        out[index] = count_above(response, otsu_threshold(response, low, high)) / coarse_area


@kernel("UniTuple(f8, 2)(f4[:, :], f4[::1], f4[::1], f4[::1], f4[:, :], f4[:, :])")
def _respond(
    image: np.ndarray,
    bell: np.ndarray,
    cosine: np.ndarray,
    sine: np.ndarray,
    blurred: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float]:
    """Fill `out` with the magnitude of the response, and return its extremes."""
    height, width = image.shape
    for y in range(height):
        for x in range(0, width, 2 * LANES32):
            value = load_wide(image, y, x)
            for d in range(1, min(len(bell), _REACH)):
                value = fma(load_wide(image, y, x - d) + load_wide(image, y, x + d), bell[d], value)
            if len(bell) > _REACH:
                value = fma(load_wide(image, y, x + _REACH), bell[_REACH], value)
            store(blurred, _REACH + y, x, value)
    lows, highs = spread_wide(np.float32(np.inf)), spread_wide(np.float32(0))
    for y in range(_REACH, _REACH + height):
        for x in range(0, width, 2 * LANES32):
            real, imaginary = load_wide(blurred, y, x), spread_wide(np.float32(0))
            for d in range(1, min(len(cosine), _REACH)):
                above, below = load_wide(blurred, y - d, x), load_wide(blurred, y + d, x)
                real, imaginary = fma(below + above, cosine[d], real), fma(below - above, sine[d], imaginary)
            if len(cosine) > _REACH:
                below = load_wide(blurred, y + _REACH, x)
                real, imaginary = fma(below, cosine[_REACH], real), fma(below, sine[_REACH], imaginary)
            inside = first(width - x, real)
            magnitude = where(inside, sqrt(fma(real, real, imaginary * imaginary)), 0)
            lows, highs = min(where(inside, magnitude, np.inf), lows), max(magnitude, highs)
            store(out, y - _REACH, x, magnitude)
    return smallest(lows), largest(highs)
