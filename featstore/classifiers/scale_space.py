"""Statistics of an image's local shape at five scales, which `auto` adds to the WND-CHARM features.

WND-CHARM measures mostly at the scale of a pixel or of the whole frame. These statistics cover the scales
between, and tell the middle of the frame, where a cut-out has its subject, from the rest. They do not change
when the image is turned by quarters or mirrored.

References
----------
.. [1] Koenderink & van Doorn 1987, Biol. Cybern. 55, 367 (the local jet).
.. [2] Burt & Adelson 1983, IEEE Trans. Commun. 31, 532 (the pyramid).
"""

from functools import lru_cache

import numpy as np

OCTAVES = 5  # smoothings of about 1, 2, 4, 8 and 16 pixels
RADII = (1 / 4, 1 / 8, 1 / 16)  # of the central discs, as shares of the side; the whole frame comes first
QUANTILES = np.array([0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1])  # the mean and the deviation follow
OVER_CONTRAST = [0, 1, 7, 8, 9, 10]  # the statistics also given relative to the gradient's deviation...
OVER_FINER = [0, 8, 10]  # ...and relative to themselves one octave finer
N_MAPS = 6
SORTED_PIXELS = 2500  # the quantiles of a large zone come from a sample of about this many, or more
N_DESCRIPTORS = (len(RADII) + 1) * (
    OCTAVES * N_MAPS * (len(QUANTILES) + 2)
    + OCTAVES * (N_MAPS - 1) * len(OVER_CONTRAST)
    + (OCTAVES - 1) * N_MAPS * len(OVER_FINER)
)


def describe(pixels: np.ndarray) -> np.ndarray:
    """The N_DESCRIPTORS float32 statistics of a grey image."""
    low, span = float(pixels.min()), float(pixels.max()) - float(pixels.min())
    level = _blur(((pixels - low) / (span or 1)).astype(np.float32))
    octaves = [_pooled(level)]
    while len(octaves) < OCTAVES:
        level = _halved(_halved(_blur(_blur(_blur(level)))).T).T.copy()
        octaves.append(_pooled(level))
    pooled = np.array(octaves, np.float64)  # (octave, zone, map, statistic)
    parts = (
        pooled * min(span, float(np.finfo(np.float32).max) / 16),
        _relative(pooled[:, :, 1:, OVER_CONTRAST], pooled[:, :, 1:2, -1:]),
        _relative(pooled[1:, :, :, OVER_FINER], pooled[:-1, :, :, OVER_FINER]),
    )
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def _blur(level: np.ndarray) -> np.ndarray:
    """The binomial filter (1, 4, 6, 4, 1) / 16 along both axes, whose σ is one pixel."""
    p = np.pad(level, 2, "edge")
    p = (p[:-4] + p[4:]) + 4 * (p[1:-3] + p[3:-1]) + 6 * p[2:-2]
    return ((p[:, :-4] + p[:, 4:]) + 4 * (p[:, 1:-3] + p[:, 3:-1]) + 6 * p[:, 2:-2]) / 256


def _halved(level: np.ndarray) -> np.ndarray:
    """Half as many rows, placed symmetrically about the middle."""
    if len(level) < 4:
        return level
    return level[::2] if len(level) % 2 else (level[::2] + level[1::2]) / 2


def _maps(level: np.ndarray) -> np.ndarray:
    """Brightness, gradient, and the Hessian's two eigenvalues, difference and trace; a flat row for each."""
    p = np.pad(level, 1, "edge")
    left, right, up, down = p[1:-1, :-2], p[1:-1, 2:], p[:-2, 1:-1], p[2:, 1:-1]
    across, along = left + right, up + down
    twist = ((p[2:, 2:] + p[:-2, :-2]) - (p[2:, :-2] + p[:-2, 2:])) / 2
    trace = across + along - 4 * level
    gap = np.sqrt((across - along) ** 2 + twist**2)
    gradient = np.sqrt((right - left) ** 2 + (down - up) ** 2)
    return np.stack([level, gradient, trace + gap, trace - gap, gap, trace]).reshape(N_MAPS, -1)


def _pooled(level: np.ndarray) -> list[np.ndarray]:
    maps, pooled = _maps(level), []
    for zone, sample in _zones(*level.shape):
        values = maps if zone is None else maps.take(zone, axis=1)
        ordered = np.sort(maps.take(sample, axis=1))
        quantiles = ordered[:, np.rint(QUANTILES * (len(sample) - 1)).astype(int)]
        quantiles[:, 0], quantiles[:, -1] = values.min(axis=1), values.max(axis=1)
        pooled.append(np.column_stack([quantiles, values.mean(axis=1), values.std(axis=1)]))
    return pooled


@lru_cache(maxsize=2 * OCTAVES)
def _zones(height: int, width: int) -> list[tuple[np.ndarray | None, np.ndarray]]:
    """The frame and the discs: flat indices (None for all), and those of them on a symmetric lattice."""
    rows, columns = (np.abs(np.arange(side) - (side - 1) / 2) for side in (height, width))
    squares = (rows[:, None] / height) ** 2 + (columns / width) ** 2
    zones: list[tuple[np.ndarray | None, np.ndarray]] = []
    for radius in (1, *RADII):
        inside = squares <= max(radius**2, squares.min())
        stride = max(1, int(np.sqrt(inside.sum() / SORTED_PIXELS)))
        lattice = (rows[:, None] % stride < 1) & (columns % stride < 1)
        zones.append((None if radius == 1 else np.flatnonzero(inside), np.flatnonzero(inside & lattice)))
    return zones


def _relative(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """A ratio, mapped into −1 to 1 so that a reference of 0 does no harm."""
    return values / (np.abs(values) + np.abs(reference) + np.finfo(np.float32).eps)
