"""Pixel Intensity Statistics, Multiscale Histograms and the Gini Coefficient."""

import math

import numpy as np

from featstore.features.distribution import median_and_gini
from featstore.features.histograms import coarse_histograms, divide_by_largest
from featstore.features.plane import GROUP, Plane
from featstore.jit import kernel

_BINS = 3, 5, 7, 9


def intensity_statistics_and_gini(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """The mean, median, deviation, minimum and maximum; then the Gini coefficient (Abraham et al. 2003)."""
    median, gini = median_and_gini(plane, free)
    out[0], out[1], out[2] = plane.mean, median, math.sqrt(plane.variance)
    out[3], out[4], out[5] = plane.low, plane.high, gini


@kernel(GROUP)
def multiscale_histograms(plane: Plane, free: np.ndarray, out: np.ndarray) -> None:
    """Histograms of 3, 5, 7 and 9 bins, relative to the fullest bin of all."""
    coarse_histograms(plane.values, plane.mirrored, plane.low, plane.high, np.array(_BINS), out)
    divide_by_largest(out)
