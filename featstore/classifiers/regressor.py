"""Regression of a number on the features, with a conformal interval."""

from dataclasses import dataclass

import numpy as np

from featstore.classifiers.fitters import LEARNERS
from featstore.classifiers.learners import PREDICTION_ROWS, informative_features
from featstore.classifiers.normal_scores import normal_scores
from featstore.classifiers.scorers import Scorer
from featstore.classifiers.training import Training
from featstore.classifiers.tuning import held_out_scores, inner_folds, unit_shares


@dataclass(frozen=True)
class Regressor:
    """A Gaussian-process mean, and the half-width of the interval about it."""

    features: np.ndarray
    knots: np.ndarray
    scorer: Scorer
    spread: float  # of the training values, which were divided by it
    half_width: float

    @classmethod
    def fit(
        cls, matrix: np.ndarray, values: np.ndarray, groups: np.ndarray, level: float, seed: int
    ) -> "Regressor":
        """Choose the kernel on inner folds of at least two groups, whose residuals also set the interval.

        The half-width is the conformal quantile of the absolute residuals (Lei et al. 2018). Rows that
        share a group and a value, such as the views of one halo, count as one.
        """
        features, knots = informative_features(matrix)
        spread = float(values.std()) or 1.0
        data = Training(normal_scores(matrix[:, features], knots), values[:, None] / spread, seed % 2**32)
        folds = list(inner_folds(np.zeros(len(values), int), groups, seed))
        rows = np.concatenate([np.flatnonzero(held) for held in folds])
        errors = np.abs(held_out_scores(["gp"], data, folds)["gp"][:, :, 0] * spread - values[rows])
        shares = unit_shares(groups[rows], values[rows])
        best = int(np.argmin(errors**2 @ shares))
        share = min(1.0, level * (1 + 1 / shares.sum()))
        half_width = float(np.quantile(errors[best], share, weights=shares, method="inverted_cdf"))
        return cls(
            features, knots, LEARNERS["gp"].fit(data, *LEARNERS["gp"].settings[best]), spread, half_width
        )

    def intervals(self, matrix: np.ndarray) -> np.ndarray:
        """Per row of a matrix with all columns: the estimate, and the low and high end of its interval."""
        blocks = np.array_split(matrix, len(matrix) // PREDICTION_ROWS + 1)
        scores = [self.scorer(normal_scores(block[:, self.features], self.knots)) for block in blocks]
        return np.concatenate(scores) * self.spread + np.array([0, -1, 1]) * self.half_width
