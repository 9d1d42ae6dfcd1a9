"""WND-CHARM's normalisation: each feature runs from 0 to 100 over the training rows."""

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)
FULL_SCALE = 100.0


def gains(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The factor that stretches each feature's range to `FULL_SCALE`; 0 for a constant feature."""
    span = np.subtract(high, low, dtype=np.float64)
    return np.divide(FULL_SCALE, span, out=np.zeros_like(span), where=span >= EPSILON)


def normalise(matrix: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Map each column from [low, high] to [0, 100]. Values outside are clipped, and NaN becomes 0.

    Parameters
    ----------
    matrix : ndarray, shape (n_rows, n_features)
    low, high : ndarray, shape (n_features,)
        The finite extremes of the training rows.

    Examples
    --------
    >>> normalise(np.array([[1.5], [9.0], [np.nan]]), np.array([1.0]), np.array([3.0])).ravel()
    array([ 25., 100.,   0.])
    """
    return np.subtract(clipped(matrix, low, high), low, dtype=np.float64) * gains(low, high)


def clipped(matrix: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Values brought within [low, high], with `low` for NaN."""
    values = np.fmax(matrix, low)
    return np.minimum(values, high, out=values)
