"""Changes of shape: regions, downsampling, rotations and tiles."""

import numpy as np

from featstore.errors import FeatstoreError


def crop(pixels: np.ndarray, region: tuple[int, int, int, int]) -> np.ndarray:
    """The rectangle (x, y, width, height), where x counts columns from 0."""
    x, y, width, height = region
    if x + width > pixels.shape[1] or y + height > pixels.shape[0]:
        raise FeatstoreError(
            f"--region {x},{y},{width},{height} reaches outside the image, "
            f"which is {pixels.shape[1]} wide and {pixels.shape[0]} high."
        )
    return pixels[y : y + height, x : x + width]


def downsample(pixels: np.ndarray, percent: float) -> np.ndarray:
    """Shrink by averaging over areas. Partly covered pixels count in proportion; a remainder is dropped."""
    ratio = percent / 100
    return _shrink_rows(_shrink_rows(pixels, ratio).T, ratio).T


def _shrink_rows(pixels: np.ndarray, ratio: float) -> np.ndarray:
    edges = np.arange(int(ratio * len(pixels)) + 1) / ratio
    starts, ends = edges[:-1], np.minimum(edges[1:], len(pixels))
    first = np.minimum(starts.astype(int), len(pixels) - 1)
    # Summing differences from the first row keeps a flat area exactly flat, which the edge features need.
    base = pixels[first].astype(np.float64)
    change = np.zeros_like(base)
    for step in range(1, min(int(1 / ratio) + 2, len(pixels))):
        covered = np.clip(ends - (first + step), 0, 1)
        change += covered[:, None] * (pixels[np.minimum(first + step, len(pixels) - 1)] - base)
    return base + change / (ends - starts)[:, None]


def rotate(pixels: np.ndarray, rotation: int) -> np.ndarray:
    """Turn clockwise by `rotation` quarters; from 4 to 7, mirror left and right first."""
    return np.rot90(pixels[:, ::-1] if rotation >= 4 else pixels, -(rotation % 4))


def tile(pixels: np.ndarray, grid: tuple[int, int], index: int) -> np.ndarray:
    """One tile of a grid of (columns, rows), counted down each column. A remainder is dropped."""
    width, height = pixels.shape[1] // grid[0], pixels.shape[0] // grid[1]
    column, row = divmod(index, grid[1])
    return crop(pixels, (column * width, row * height, width, height))
