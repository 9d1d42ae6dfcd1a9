"""Following a recipe: from a picture as it was read to the pixels whose features are computed."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images import geometry, noise, scaling
from featstore.images.lensing import shape_noise_deviation
from featstore.images.plane import MIN_SIDE, Plane, check_pixel_count
from featstore.images.recipe import Recipe


class Prepared(NamedTuple):
    """A row's pixels, with the least and greatest value of the picture before the recipe."""

    pixels: np.ndarray
    bit_depth: int  # 8 after scaling, else that of the source; 32 or 64 for floating-point data
    pixel_min: float
    pixel_max: float


def prepare(plane: Plane, recipe: Recipe, draw: str) -> Prepared:
    """Apply a recipe to a picture.

    The steps are: region, shot noise, beam, shape noise, white noise, smoothing, downsampling, scaling,
    normalisation, rotation, tile. Only scaling rounds. Consecutive calls for one plane reuse the steps
    that their recipes share.

    Parameters
    ----------
    plane : Plane
    recipe : Recipe
    draw : str
        Names the picture. Noise derives from this, the recipe's seed and the noise level, so all
        smoothings, rotations and tiles share it.
    """
    if recipe.refuse_floats and plane.bit_depth is None:
        raise FeatstoreError(
            "The pixels are floating-point, so say how to scale them: --range LOW,HIGH keeps images "
            "comparable in brightness, --scale minmax, log or asinh stretches each on its own, and "
            "--scale none takes them as they are."
        )
    whole = _whole(plane, replace(recipe, tiles=None, tile=None, rotation=None), draw)
    pixels = geometry.rotate(whole.pixels, recipe.rotation) if recipe.rotation else whole.pixels
    if recipe.tiles:
        pixels = geometry.tile(pixels, recipe.tiles, recipe.tile or 0)
    _check_size(pixels, "Each tile" if recipe.tiles else "The image")
    check_pixel_count(pixels.size)
    return whole._replace(pixels=np.ascontiguousarray(pixels))


@lru_cache(maxsize=1)
def _whole(plane: Plane, recipe: Recipe, draw: str) -> Prepared:
    _check_size(plane.pixels, "The image")
    pixels, low, high = _observed(plane, replace(recipe, smoothing=0.0), draw)
    depth = plane.bit_depth
    if recipe.smoothing:
        pixels = noise.smooth(pixels, recipe.smoothing)
    if recipe.downsample:
        pixels = geometry.downsample(pixels, recipe.downsample)
        _check_size(pixels, "The downsampled image")
    if recipe.scale != "none":
        pixels, depth = scaling.stretch(pixels, recipe.scale, recipe.range), 8
    if recipe.normalise:
        pixels = scaling.normalise(pixels, recipe.normalise, depth)
    return Prepared(pixels, depth or 8 * plane.pixels.itemsize, low, high)


@lru_cache(maxsize=1)
def _observed(plane: Plane, recipe: Recipe, draw: str) -> tuple[np.ndarray, float, float]:
    """The picture with its noise, and its extremes without."""
    pixels = scaling.fill_gaps(geometry.crop(plane.pixels, recipe.region) if recipe.region else plane.pixels)
    low, high = float(pixels.min()), float(pixels.max())
    if not math.isfinite(high - low):
        raise FeatstoreError("The image has no finite pixels, or a range too wide to compute with.")
    if recipe.shot_noise:
        pixels = noise.shot_noise(pixels, recipe.shot_noise, noise.generator(recipe.seed, draw, "shot"))
    if recipe.beam:
        pixels = noise.smooth(pixels, recipe.beam / noise.FWHM_PER_SIGMA)
    if recipe.shape_noise:
        deviation = shape_noise_deviation(plane, recipe.shape_noise)
        pixels = pixels + noise.generator(recipe.seed, draw, "shape").normal(0, deviation, pixels.shape)
    if recipe.noise_snr != math.inf:
        rng = noise.generator(recipe.seed, draw, f"white {float(recipe.noise_snr)}")
        pixels = noise.white_noise(pixels, recipe.noise_snr, rng)
    return pixels, low, high


def _check_size(pixels: np.ndarray, subject: str) -> None:
    if min(pixels.shape) < MIN_SIDE:
        height, width = pixels.shape
        raise FeatstoreError(f"{subject} is {height}×{width} pixels; features need {MIN_SIDE}×{MIN_SIDE}.")
