"""Changes of brightness: stretches to 8 bits, and WND-CHARM's normalisation."""

import numpy as np

WHITE = 255
# The stretches have fixed shapes, so they ignore the pixels' unit and keep a common --range common.
LOG_CONTRAST = 1000.0  # three decades, as in astropy's LogStretch
ASINH_SOFTENING = 0.01  # linear in the faintest hundredth of the range, where a sky's noise lies


def stretch(pixels: np.ndarray, scale: str, limits: tuple[float, float] | None = None) -> np.ndarray:
    """Map pixels to 8 bits.

    Parameters
    ----------
    pixels : ndarray
        Finite values.
    scale : {"minmax", "log", "asinh"}
    limits : (low, high), optional
        The values that become 0 and 255; by default the least and the greatest. A flat picture becomes 0.

    Examples
    --------
    >>> stretch(np.array([[1.0, 2.0, 6.0]]), "minmax")
    array([[  0,  51, 255]], dtype=uint8)
    """
    low, high = limits or (float(pixels.min()), float(pixels.max()))
    if low == high:
        return np.zeros(pixels.shape, np.uint8)
    level = np.subtract(pixels, low, dtype=np.float64)
    level /= high - low
    if limits:
        np.clip(level, 0, 1, out=level)
    if scale == "log":
        level = np.log1p(LOG_CONTRAST * level) / np.log1p(LOG_CONTRAST)
    elif scale == "asinh":
        level = np.arcsinh(level / ASINH_SOFTENING) / np.arcsinh(1 / ASINH_SOFTENING)
    level *= WHITE
    return np.rint(level, out=level).astype(np.uint8)


def normalise(pixels: np.ndarray, moments: tuple[float, ...], bit_depth: int | None) -> np.ndarray:
    """Move the mean to `moments[0]`, and the deviation to `moments[1]` if given; clip to the depth."""
    values = pixels.astype(np.float64)
    offsets = values - values.mean()
    if len(moments) > 1 and values.min() < values.max():
        offsets *= moments[1] / values.std(ddof=1)
    offsets += moments[0]
    return offsets if bit_depth is None else np.clip(offsets, 0, 2.0**bit_depth - 1)


def fill_gaps(pixels: np.ndarray) -> np.ndarray:
    """Count NaN and −∞ as the least finite value, and +∞ as the greatest. With none, all are NaN."""
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return pixels
    values = pixels[finite]
    low, high = (values.min(), values.max()) if values.size else (np.nan, np.nan)
    return np.nan_to_num(pixels, nan=low, neginf=low, posinf=high)
