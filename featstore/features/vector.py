"""Runs the transforms and groups that make up the feature vector. Importing it loads every kernel."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from featstore.features.catalogue import GROUPS, N_FEATURES, Group, transforms_of
from featstore.features.chebyshev import chebyshev, chebyshev_coefficients
from featstore.features.chebyshev_fourier import chebyshev_fourier_coefficients
from featstore.features.comb import comb_moments
from featstore.features.edges import edge_features
from featstore.features.fractal import fractal_features
from featstore.features.gabor import gabor_textures
from featstore.features.haralick import haralick_textures
from featstore.features.objects import bright_objects, dark_objects
from featstore.features.plane import Plane
from featstore.features.radon import radon_coefficients
from featstore.features.statistics import gini_coefficient, intensity_statistics, multiscale_histograms
from featstore.features.tamura import tamura_textures
from featstore.features.transforms import edge, fourier, wavelet
from featstore.features.workspace import scratch
from featstore.features.zernike import zernike_coefficients

_TRANSFORMS = {"fourier": fourier, "wavelet": wavelet, "chebyshev": chebyshev, "edge": edge}

# Each fills its part of the vector, which it receives as zeros.
_ALGORITHMS: dict[str, Callable[[Plane, np.ndarray], None]] = {
    "Edge Features": edge_features,
    "Otsu Object Features": bright_objects,
    "Inverse-Otsu Object Features": dark_objects,
    "Gabor Textures": gabor_textures,
    "Chebyshev-Fourier Coefficients": chebyshev_fourier_coefficients,
    "Chebyshev Coefficients": chebyshev_coefficients,
    "Zernike Coefficients": zernike_coefficients,
    "Comb Moments": comb_moments,
    "Haralick Textures": haralick_textures,
    "Multiscale Histograms": multiscale_histograms,
    "Tamura Textures": tamura_textures,
    "Radon Coefficients": radon_coefficients,
    "Fractal Features": fractal_features,
    "Pixel Intensity Statistics": intensity_statistics,
    "Gini Coefficient": gini_coefficient,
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


def compute(image: np.ndarray, peak: float, groups: Iterable[Group]) -> np.ndarray:
    """The vector of a finite image whose largest magnitude is `peak`. Other groups than these are 0."""
    values = _load(image)
    exponent = math.frexp(peak)[1]
    extreme = abs(exponent) > _SAFE_EXPONENT
    if extreme:
        np.ldexp(values, -exponent, out=values)  # exact, so no feature changes but by its unit
    wanted: dict[tuple[str, ...], list[Group]] = {}
    for group in groups:
        wanted.setdefault(transforms_of(group.plane), []).append(group)
    vector = np.zeros(N_FEATURES)
    with np.errstate(all="ignore"):
        _visit(values, (), wanted, vector)
        vector[~np.isfinite(vector)] = 0  # undefined, such as a ratio on a flat plane
        return np.nan_to_num(np.ldexp(vector, exponent * _DEGREES)) if extreme else vector


def transform(image: np.ndarray, plane: str) -> np.ndarray:
    """One of the planes of an image."""
    values = _load(image)
    for depth, name in enumerate(transforms_of(plane)):
        values = _TRANSFORMS[name](values, f"plane {depth}")
    return values.copy()


def _load(image: np.ndarray) -> np.ndarray:
    values = scratch("image", *image.shape)
    values[:] = image
    return values


def _visit(values: np.ndarray, path: tuple[str, ...], wanted: dict, vector: np.ndarray) -> None:
    """Measure the plane that the transforms in `path` made, then those made from it: depth first, so that
    only three planes exist at a time and each is measured while it is in the CPU's cache."""
    if path in wanted:
        plane = Plane(values)
        for group in wanted[path]:
            _ALGORITHMS[group.algorithm](plane, vector[group.offset : group.offset + group.size])
    depth = len(path)
    for name in dict.fromkeys(other[depth] for other in wanted if other[:depth] == path and other != path):
        _visit(_TRANSFORMS[name](values, f"plane {depth}"), (*path, name), wanted, vector)
