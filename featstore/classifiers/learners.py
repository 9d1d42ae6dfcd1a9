"""The methods beyond WND: scaled features, one or several learners, and a calibration."""

from dataclasses import dataclass

import numpy as np

from featstore.classifiers.calibration import Calibration
from featstore.classifiers.fisher import weigh
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.normal_scores import fit_knots, normal_scores
from featstore.classifiers.scorers import Scorer

BLEND = ("logistic", "lda", "svm", "gp", "forest")  # the learners of `auto`
PREDICTION_ROWS = 1024  # scored at a time, which bounds the kernel and tree work arrays


@dataclass(frozen=True)
class LearnerModel:
    """A trained classifier made of plain arrays."""

    features: np.ndarray
    knots: np.ndarray
    scorers: dict[str, Scorer]
    calibration: Calibration

    def similarities(self, matrix: np.ndarray) -> np.ndarray:
        """The probability of each class. `matrix` holds just the columns `features`."""
        probabilities = np.empty((len(matrix), len(self.calibration.bias)))
        for start in range(0, len(matrix), PREDICTION_ROWS):
            scaled = normal_scores(matrix[start : start + PREDICTION_ROWS], self.knots)
            scores = np.stack([scorer(scaled) for scorer in self.scorers.values()])
            probabilities[start : start + len(scaled)] = self.calibration.probabilities(scores)
        return probabilities

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that restore this model."""
        state = {"features": self.features, "knots": self.knots, **vars(self.calibration)}
        state["learners"] = np.array([(name, scorer.kind) for name, scorer in self.scorers.items()])
        for name, scorer in self.scorers.items():
            state |= {f"{name}.{key}": array for key, array in scorer.arrays.items()}
        return state


def fit(
    method: str,
    matrix: np.ndarray,
    classes: np.ndarray,
    *,
    groups: np.ndarray,
    top: int | None = None,
    seed: int = 0,
) -> LearnerModel:
    """Train one learner, or the blend `auto`. The arguments are those of `methods.fit`.

    Inner folds that keep each group whole choose every learner's settings, weigh the learners against
    each other and calibrate the probabilities. The learners are then fitted to all rows.
    """
    from featstore.classifiers.tuning import tune  # scikit-learn is needed to fit, but not to predict

    features, knots = informative_features(matrix, classes, top)
    scaled = normal_scores(matrix[:, features], knots)
    scorers, calibration = tune(BLEND if method == "auto" else (method,), scaled, classes, groups, seed)
    return LearnerModel(features, knots, scorers, calibration)


def restore(method: str, state: dict[str, np.ndarray]) -> LearnerModel:
    """The model whose `state()` this is."""
    scorers = {
        name: Scorer(kind, {key.split(".")[1]: state[key] for key in state if key.startswith(f"{name}.")})
        for name, kind in state["learners"].tolist()
    }
    calibration = Calibration(state["weights"], state["bias"], state["doubt"])
    return LearnerModel(state["features"], state["knots"], scorers, calibration)


def informative_features(
    matrix: np.ndarray, classes: np.ndarray | None = None, top: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that vary, of the `top` by Fisher score if that is given, and the knots that scale them."""
    features = np.arange(matrix.shape[1])
    if top is not None and classes is not None:
        features = np.sort(weigh(stream_moments([(matrix, classes)])).best(top).features)
        matrix = matrix[:, features]
    knots = fit_knots(matrix)
    varies = knots[-1] > knots[0]
    varies[0] |= not varies.any()
    return features[varies], np.ascontiguousarray(knots[:, varies])
