"""Fisher scores, and the choice of the best features.

References
----------
.. [1] Orlov et al. 2008, Pattern Recognit. Lett. 29, 1684.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featstore.classifiers.moments import Moments, pool, stream_moments
from featstore.classifiers.normalisation import gains

DEFAULT_FRACTION = 0.15  # WND-CHARM's share of features to keep
VARIANCE_FLOOR = 1e-6  # WND-CHARM's, on the scale of 0 to 100
MIN_ROWS_FOR_VARIANCE = 3  # WND-CHARM takes a smaller class to have none
SCORE_BITS = 40  # rounding to these makes scores that tie in exact arithmetic tie in any order of the rows


class Weighting(NamedTuple):
    """Features (columns of a matrix) with their weights and their finite extremes in the training rows."""

    features: np.ndarray
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def best(self, top: int | None = None) -> "Weighting":
        """The `top` features of highest weight, best first. Ties go to the lower index."""
        order = np.lexsort((self.features, -self.weights))[:top]
        return Weighting(*(field[order] for field in self))


def kept(fraction: float, n_features: int) -> int:
    """The number of features nearest to a fraction of them; at least one."""
    return max(1, int(fraction * n_features + 0.5))


def fisher_scores(matrix: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The Fisher score of each column: the variance between classes over the mean variance within them.

    Parameters
    ----------
    matrix : ndarray, shape (n_rows, n_features)
    classes : ndarray of int, shape (n_rows,)

    Examples
    --------
    >>> fisher_scores(np.array([[0.0], [1], [2], [4], [5], [6]]), np.array([0, 0, 0, 1, 1, 1]))
    array([8.])
    """
    return weigh(stream_moments([(matrix, classes)])).weights


def weigh(classes: Sequence[Moments]) -> Weighting:
    """Every feature, in order, weighted by its Fisher score, from the moments of each class."""
    everything = pool(classes)
    low, high = (np.where(everything.n > 0, extreme, 0) for extreme in (everything.low, everything.high))
    clipped = [_clipped(moments, low, high) for moments in classes]
    n, mean, squares = (np.array([getattr(c, name) for c in clipped]) for name in ("n", "mean", "squares"))

    # Normalisation is linear, so the moments can be normalised in place of the rows.
    gain = gains(low, high)
    between = (((mean - pool(clipped).mean) * gain) ** 2).sum(axis=0) / max(len(classes) - 1, 1)
    variances = np.where(n >= MIN_ROWS_FOR_VARIANCE, squares / np.maximum(n - 1, 1), 0)
    within = variances.mean(axis=0) * gain**2
    scores = between / np.maximum(within, VARIANCE_FLOOR)

    # Uncapped, a feature with no spread within the classes would decide every image alone.
    if cap := scores.max(where=within > VARIANCE_FLOOR, initial=0):
        scores = np.minimum(scores, cap)
    mantissa, exponent = np.frexp(scores)
    scores = np.ldexp(np.round(np.ldexp(mantissa, SCORE_BITS)), exponent - SCORE_BITS)
    return Weighting(np.arange(len(scores)), scores, low, high)


def _clipped(moments: Moments, low: np.ndarray, high: np.ndarray) -> Moments:
    """The moments once the values that are not finite are put at the ends of the range."""
    zero = np.zeros_like(low)
    ends = [(moments.n_below, low), (moments.n_above, high)]
    return pool([moments, *(Moments(n, end, zero, end, end, zero, zero) for n, end in ends)])
