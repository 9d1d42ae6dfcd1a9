"""Pixel Intensity Statistics, Multiscale Histograms and the Gini Coefficient."""

import math

import numpy as np

from featstore.features.distribution import gini, median
from featstore.features.histograms import coarse_histograms
from featstore.features.plane import Plane

_BINS = np.array([3, 5, 7, 9], np.int64)


def intensity_statistics(plane: Plane, out: np.ndarray) -> None:
    """The mean, median, standard deviation, minimum and maximum."""
    out[:] = plane.mean, median(plane), math.sqrt(plane.variance), plane.low, plane.high


def multiscale_histograms(plane: Plane, out: np.ndarray) -> None:
    """Histograms of 3, 5, 7 and 9 bins, relative to the fullest bin of all."""
    coarse_histograms(plane.values, plane.low, plane.high, _BINS, out)
    out /= out.max()


def gini_coefficient(plane: Plane, out: np.ndarray) -> None:
    """How unequal the positive values are (Abraham et al. 2003)."""
    out[0] = gini(plane)
