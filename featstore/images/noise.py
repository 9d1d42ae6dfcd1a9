"""Noise and blur, on floating-point maps."""

import hashlib
import math

import numpy as np

from featstore.errors import FeatstoreError

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
MAX_COUNTS = 1e18  # numpy draws Poisson counts as 64-bit integers


def generator(seed: int | None, draw: str, kind: str) -> np.random.Generator:
    """The random stream of one kind of noise in the picture named `draw`, the same on every machine."""
    name = f"{seed or 0}\n{kind}\n{draw}".encode(errors="surrogateescape")
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name).digest()))


def white_noise(pixels: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Add Gaussian noise whose standard deviation in each pixel is that pixel's value over `snr`.

    Pixels that turn negative are set to 0, unless the map had negative values of its own.

    References
    ----------
    .. [1] Merten, Llorens & Winther 2017, arXiv:1704.05072.
    """
    noisy = rng.standard_normal(pixels.shape)
    noisy /= snr
    noisy += 1
    noisy *= pixels
    return noisy if pixels.min() < 0 else np.maximum(noisy, 0, out=noisy)


def shot_noise(pixels: np.ndarray, particle: float, rng: np.random.Generator) -> np.ndarray:
    """Sample the map with particles that each add `particle`: the variance is `particle` × the value."""
    if pixels.min() < 0:
        raise FeatstoreError("Shot noise needs pixels that are masses or counts, but some are negative.")
    if pixels.max() > MAX_COUNTS * particle:
        raise FeatstoreError(f"--shot-noise {particle:g} is too small for pixels of up to {pixels.max():g}.")
    return rng.poisson(pixels / particle) * float(particle)


def smooth(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Convolve with a Gaussian of `sigma` pixels. Edges are mirrored, which keeps the sum."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(pixels, sigma, output=np.float64, mode="reflect")
