"""Success rates with intervals that count a halo, not each of its images, as one observation."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Z = NormalDist().inv_cdf(0.975)
T_FEW = {1: 12.7062, 2: 4.3027, 3: 3.1824}  # Student's 97.5 % points, where the series below is poor


class Rate(NamedTuple):
    """The share of `n` images that were classified rightly, with its 95 % interval."""

    accuracy: float
    low: float
    high: float
    n: int
    n_groups: int

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def rate(correct: np.ndarray, groups: np.ndarray) -> Rate:
    """The success rate, with Wilson's interval at the effective sample size of the groups.

    If every image is its own group, this is the plain Wilson interval. It is never narrower than that.

    Parameters
    ----------
    correct : ndarray of bool, shape (n_images,)
    groups : ndarray, shape (n_images,)
        Equal for images that are not independent.

    References
    ----------
    .. [1] Korn & Graubard 1998, Survey Methodology 24, 193.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n, n_groups, p = len(correct), len(sizes), float(np.mean(correct))
    if n_groups == 1:
        size = 1.0
    else:
        if 0 < p < 1:
            residuals = np.bincount(members, weights=correct - p)
            variance = n_groups / (n_groups - 1) * (residuals**2).sum() / n**2
            design_effect = max(variance / (p * (1 - p) / (n - 1)), 1)
        else:  # nothing shows how alike a group's images are, so take them to be the same
            design_effect = (sizes**2).sum() / n
        size = n / design_effect * (_student(n - 1) / _student(n_groups - 1)) ** 2
    centre = (p + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * sqrt(p * (1 - p) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return Rate(p, float(np.clip(centre - half, 0, p)), float(np.clip(centre + half, p, 1)), n, n_groups)


def _student(degrees: int) -> float:
    """Student's 97.5 % point to 0.1 %, without the wait for scipy (Abramowitz & Stegun 26.7.5)."""
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    return T_FEW.get(degrees, sum(term / degrees**power for power, term in enumerate(terms)))
