"""From an image to its WND-CHARM features."""

import gc
import hashlib
import math
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from featstore.errors import UsageError
from featstore.features.catalogue import GROUPS, N_FEATURES, PLANES
from featstore.jit import cache_folder
from featstore.progress import say

MIN_SIDE = 3
MAX_PIXELS = 8192 * 8192  # about 4 GB of memory

_KERNELS = "featstore.features.vector"
_GROUP_OF = np.repeat(np.arange(len(GROUPS)), [group.size for group in GROUPS])


def extract(image: ArrayLike, features: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
    """Compute the WND-CHARM features of a greyscale image.

    Parameters
    ----------
    image : array_like, shape (height, width)
        Finite numbers of any type, at least 3 × 3. They are taken as they are, without scaling.
    features : sequence of int, optional
        Indices into `FEATURE_NAMES`. Only the transforms and groups that these need are computed, and
        the values are exactly those of the full vector.

    Returns
    -------
    ndarray of float64, shape (2919,) or (len(features),)
        Always finite: a feature that is undefined for this image is 0.

    Raises
    ------
    UsageError
        If the image or the indices are not as described.

    References
    ----------
    .. [1] Orlov et al. 2008, Pattern Recognit. Lett. 29, 1684.

    Examples
    --------
    >>> extract(np.arange(9).reshape(3, 3), features=[377, 381])  # the mean and the maximum
    array([4., 8.])
    """
    pixels, peak = _checked(image)
    if features is None:
        return _kernels().compute(pixels, peak, tuple(range(len(GROUPS))))
    indices = _checked_indices(features)
    groups = tuple(sorted(set(_GROUP_OF[indices].tolist())))
    return _kernels().compute(pixels, peak, groups)[indices]


def plane(image: ArrayLike, label: str) -> np.ndarray:
    """One of the twelve planes that the features are measured on.

    Parameters
    ----------
    image : array_like, shape (height, width)
    label : str
        One of `catalogue.PLANES`, such as 'fourier_of_edge'.
    """
    if label not in PLANES:
        raise UsageError(f"There is no plane {label!r}; choose one of {', '.join(PLANES)}.")
    return _kernels().transform(_checked(image)[0], label)


def ensure_compiled() -> None:
    """Compile the kernels unless they are on disk. Of several processes one compiles, and the others wait."""
    marker = cache_folder(Path(__file__).with_name("vector.py")) / _platform()
    if marker.exists():
        return
    from filelock import FileLock

    marker.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(marker.with_suffix(".lock")):
        if not marker.exists():
            say(
                "Compiling the feature kernels for this CPU. This happens once and takes about half a minute."
            )
            import_module(_KERNELS)
            marker.touch()


@cache
def _kernels() -> ModuleType:
    ensure_compiled()
    collecting = gc.isenabled()
    gc.disable()  # loading makes many objects and no garbage
    try:
        return import_module(_KERNELS)
    finally:
        if collecting:
            gc.enable()


def _platform() -> str:
    """A name for everything but our source that makes numba compile again."""
    from llvmlite import binding

    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    overrides = [os.environ.get(f"NUMBA_{name}") for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    facts = cpu, overrides, metadata.version("numba"), sys.version_info[:2], __file__
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _checked(image: ArrayLike) -> tuple[np.ndarray, float]:
    """The image as an array, and its largest magnitude."""
    if np.ma.is_masked(image):
        raise UsageError("The image has masked pixels; give them a value first, as with image.filled(0).")
    try:
        pixels = np.asarray(image)
    except ValueError:
        raise UsageError("The rows of the image differ in length; pass a rectangular array.") from None
    if pixels.dtype.kind not in "buif":
        raise UsageError(f"The image must be an array of real numbers, not of {pixels.dtype.name}.")
    if pixels.ndim != 2:
        raise UsageError(f"The image has the shape {pixels.shape}; pass one grey plane, as (height, width).")
    height, width = pixels.shape
    if min(height, width) < MIN_SIDE:
        raise UsageError(
            f"The image has {height}×{width} pixels; the features need {MIN_SIDE}×{MIN_SIDE} or more."
        )
    if pixels.size > MAX_PIXELS:
        raise UsageError(
            f"The image has {height}×{width} pixels, over {MAX_PIXELS:,}; tile or downsample it."
        )
    low, high = float(pixels.min()), float(pixels.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise UsageError("The image holds NaN or infinity; replace these first, as with numpy.nan_to_num.")
    return pixels, max(-low, high)


def _checked_indices(features: Sequence[int] | np.ndarray) -> np.ndarray:
    advice = f"`features` must be a list of whole numbers from 0 to {N_FEATURES - 1}"
    try:
        indices = np.asarray(features)
    except ValueError:
        raise UsageError(f"{advice}.") from None
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "ui"):
        raise UsageError(f"{advice}, which are positions in FEATURE_NAMES.")
    outside = indices[(indices < 0) | (indices >= N_FEATURES)]
    if outside.size:
        raise UsageError(f"{advice}, not {outside[0]}.")
    return indices.astype(np.intp)
