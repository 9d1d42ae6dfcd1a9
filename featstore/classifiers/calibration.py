"""Turning the scores of one or more learners into probabilities that mean what they say."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

BIAS_PRECISION = 4.0  # of the Gaussian prior on each class's offset: offsets of about 0.5 are plausible
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Calibration:
    """softmax(Σ weight · score + bias), with one non-negative weight per learner.

    The share `doubt` is spread evenly over the classes, so that a few rows never yield certainty.
    """

    weights: np.ndarray
    bias: np.ndarray
    doubt: np.ndarray

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From scores of shape (n_learners, n_rows, n_classes) to shape (n_rows, n_classes)."""
        return (1 - self.doubt) * np.exp(self.log_softmax(scores)) + self.doubt / len(self.bias)

    def log_softmax(self, scores: np.ndarray) -> np.ndarray:
        return log_softmax(np.tensordot(self.weights, scores, 1) + self.bias, axis=1)


def calibrate(
    scores: np.ndarray, classes: np.ndarray, shares: np.ndarray, expected: np.ndarray, precision: float
) -> tuple[Calibration, float]:
    """Fit a calibration to scores of held-out rows, and return it with its penalised log loss.

    Parameters
    ----------
    scores : ndarray, shape (n_learners, n_rows, n_classes)
    classes : ndarray of int, shape (n_rows,)
    shares : ndarray, shape (n_rows,)
        How much each row counts: the rows of one class in one group add up to 1.
    expected : ndarray, shape (n_learners,)
        The weights to fall back on where the rows say little.
    precision : float
        Of the Gaussian prior on each weight's ratio to its expected value.

    Notes
    -----
    Targets are pulled towards uniform by one row's worth, after Platt (1999), so that rows without
    an error do not drive the weights to infinity.
    """
    n_learners, _, n_classes = scores.shape
    doubt = 1 / (shares.sum() + 1)
    targets = (1 - doubt) * np.eye(n_classes)[classes] + doubt / n_classes
    prior = np.r_[np.ones(n_learners), np.zeros(n_classes)]
    precisions = np.r_[np.full(n_learners, precision), np.full(n_classes, BIAS_PRECISION)]

    def unpack(parameters: np.ndarray) -> Calibration:
        return Calibration(parameters[:n_learners] * expected, parameters[n_learners:], np.array(doubt))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = unpack(parameters).log_softmax(scores)
        errors = shares[:, None] * (np.exp(logs) - targets)
        pull = precisions * (parameters - prior)
        gradient = np.r_[np.tensordot(scores, errors, 2) * expected, errors.sum(axis=0)] + pull
        return pull @ (parameters - prior) / 2 - shares @ (targets * logs).sum(axis=1), gradient

    bounds = [(0, None)] * n_learners + [(None, None)] * n_classes
    found = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    return unpack(found.x), float(found.fun)


def expected_calibration_error(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence (Guo et al. 2017).

    Examples
    --------
    >>> expected_calibration_error(np.array([[0.75, 0.25], [0.75, 0.25]]), np.array([0, 1]))
    0.25
    """
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, confidence - (probabilities.argmax(axis=1) == classes))
    return float(np.abs(gaps).sum() / len(classes))
