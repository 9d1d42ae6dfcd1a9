"""Runs the transforms and groups that make up the feature vector. Importing it loads every kernel."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from featstore.features.catalogue import GROUPS, N_FEATURES, transforms_of
from featstore.features.chebyshev import chebyshev
from featstore.features.chebyshev_coefficients import chebyshev_coefficients
from featstore.features.chebyshev_fourier import chebyshev_fourier_coefficients
from featstore.features.comb import comb_moments
from featstore.features.edges import edge_features
from featstore.features.fourier import fourier
from featstore.features.fractal import fractal_features
from featstore.features.gabor import gabor_textures
from featstore.features.haralick import haralick_textures
from featstore.features.objects import bright_objects, dark_objects
from featstore.features.plane import Plane, summarise
from featstore.features.radon import radon_coefficients
from featstore.features.statistics import intensity_statistics_and_gini, multiscale_histograms
from featstore.features.tamura import tamura_textures
from featstore.features.transforms import edge, wavelet
from featstore.features.workspace import doubles, working_memory
from featstore.features.zernike import zernike_coefficients

_TRANSFORMS = {"fourier": fourier, "wavelet": wavelet, "chebyshev": chebyshev, "edge": edge}

# In the order in which they run: those that need little memory first, while the plane is in the CPU's cache.
_ALGORITHMS: dict[str, Callable[[Plane, np.ndarray, np.ndarray], None]] = {
    "Multiscale Histograms": multiscale_histograms,
    "Radon Coefficients": radon_coefficients,
    "Comb Moments": comb_moments,
    "Pixel Intensity Statistics": intensity_statistics_and_gini,  # also fills the next group
    "Chebyshev Coefficients": chebyshev_coefficients,
    "Zernike Coefficients": zernike_coefficients,
    "Chebyshev-Fourier Coefficients": chebyshev_fourier_coefficients,
    "Fractal Features": fractal_features,
    "Haralick Textures": haralick_textures,
    "Tamura Textures": tamura_textures,
    "Otsu Object Features": bright_objects,
    "Inverse-Otsu Object Features": dark_objects,
    "Edge Features": edge_features,
    "Gabor Textures": gabor_textures,
}

# Pixels with a binary exponent beyond this could overflow or vanish in the float32 kernels.
_SAFE_EXPONENT = 32


def _degrees() -> np.ndarray:
    """The power of the pixels' unit that each feature carries. Most have none."""
    degrees = np.zeros(N_FEATURES, np.intc)
    for group in GROUPS:
        if group.algorithm in ("Fractal Features", "Pixel Intensity Statistics"):
            degrees[group.indices] = 1
        elif group.algorithm == "Edge Features":
            degrees[group.indices[-3:]] = 1, 1, 2  # the magnitude's mean, median and variance
    return degrees


_DEGREES = _degrees()


class _Step(NamedTuple):
    """What to do with one plane."""

    spectral: bool  # these two as in `Plane`
    mirrored: bool
    groups: list[tuple[Callable, slice]]
    children: dict[Callable, "_Step"]


@lru_cache(maxsize=16)
def _plan(groups: tuple[int, ...]) -> _Step:
    """The tree of the planes that some groups need, from the image."""
    root = _Step(False, False, [], {})
    # The Gini coefficient follows the intensity statistics in the vector, and is computed with them.
    shared = {number - (GROUPS[number].algorithm == "Gini Coefficient") for number in groups}
    for group in sorted(
        (GROUPS[number] for number in shared), key=lambda group: list(_ALGORITHMS).index(group.algorithm)
    ):
        step = root
        for name in transforms_of(group.plane):
            child = _Step(step.spectral or name in ("fourier", "chebyshev"), name == "fourier", [], {})
            step = step.children.setdefault(_TRANSFORMS[name], child)
        function: Any = _ALGORITHMS[group.algorithm]
        size = group.size + (function is intensity_statistics_and_gini)
        if hasattr(function, "signatures"):  # the types are known, so spare numba's search for them
            function = function.get_overload(function.signatures[0])
        step.groups.append((function, slice(group.offset, group.offset + size)))
    return root


def compute(image: np.ndarray, peak: float, groups: tuple[int, ...]) -> np.ndarray:
    """The vector of a finite image whose largest magnitude is `peak`, filled in for the numbered groups."""
    values, free = _load(image)
    exponent = math.frexp(peak)[1]
    extreme = abs(exponent) > _SAFE_EXPONENT
    vector = np.zeros(N_FEATURES)
    with np.errstate(all="ignore"):
        if extreme:
            np.ldexp(values, -exponent, out=values)  # exact, so no feature changes but by its unit
        _visit(_plan(groups), values, free, vector)
        vector[~np.isfinite(vector)] = 0  # undefined, such as a ratio on a flat plane
        return np.nan_to_num(np.ldexp(vector, exponent * _DEGREES)) if extreme else vector


def transform(image: np.ndarray, plane: str) -> np.ndarray:
    """One of the planes of an image."""
    values, free = _load(image)
    for name in transforms_of(plane):
        values, free = _TRANSFORMS[name](values, free)
    return values.copy()


def _load(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, free = doubles(working_memory(), *image.shape)
    values[:] = image
    return values, free


def _visit(step: _Step, values: np.ndarray, free: np.ndarray, vector: np.ndarray) -> None:
    """Depth first, so that only three planes exist at a time and each is measured while in the cache."""
    if step.groups:
        plane = summarise(values, step.spectral, step.mirrored)
        for measure, part in step.groups:
            measure(plane, free, vector[part])
    for make, child in step.children.items():
        made, rest = make(values, free)
        _visit(child, made, rest, vector)
