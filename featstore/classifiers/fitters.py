"""The learners: each fits a scikit-learn estimator and keeps only its arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from featstore.classifiers.scorers import Scorer, tree_arrays
from featstore.classifiers.threads import threaded
from featstore.classifiers.training import Training

TREES, DRAFT_TREES = 300, 80
TREE_ROWS = 3000  # rows that one tree sees, which bounds its time and its size
THREADED_ROWS = 500  # smaller trees grow faster than threads hand them out
BOOSTING_ROUNDS = 120
HIDDEN_UNITS = 128
NETWORK_STEPS = 1500  # minibatches of BATCH_ROWS, whatever the size of the training set
BATCH_ROWS = 200


@dataclass(frozen=True)
class Learner:
    """A fitting function, and the settings that inner folds choose from. The first is the default."""

    fit: Callable[..., Scorer]
    settings: tuple[tuple[float, ...], ...] = ((),)


def lda(data: Training, shrinkage: float) -> Scorer:
    """Linear discriminant analysis, with the covariance shrunk towards a multiple of the identity."""
    estimator = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
    # scikit-learn wants more rows than classes; repeating every row changes no mean or covariance.
    copies = 2 if len(data.classes) == data.targets.shape[1] else 1
    estimator.fit(np.tile(data.components, (copies, 1)), np.tile(data.classes, copies))
    return _linear(data, estimator.coef_.T, estimator.intercept_)


def logistic(data: Training, cost: float) -> Scorer:
    """Multinomial logistic regression with a ridge penalty."""
    estimator = LogisticRegression(C=cost, max_iter=300).fit(data.components, data.classes)
    return _linear(data, estimator.coef_.T, estimator.intercept_)


def mlp(data: Training, decay: float) -> Scorer:
    """A network with one hidden layer of rectified units."""
    gain = np.float32(
        np.sqrt(data.components.shape[1])
    )  # to the unit variance that the initial weights assume
    epochs = np.clip(NETWORK_STEPS * BATCH_ROWS // len(data.classes), 5, 200)
    estimator = MLPClassifier((HIDDEN_UNITS,), alpha=decay, max_iter=epochs, random_state=data.seed)
    estimator.fit(data.components.astype(np.float32) * gain, data.classes)
    hidden_weights, hidden_bias = data.on_features(estimator.coefs_[0] * gain, estimator.intercepts_[0])
    output = {"weights": _per_class(estimator.coefs_[1]), "bias": _per_class(estimator.intercepts_[1])}
    return Scorer("network", {"hidden_weights": hidden_weights, "hidden_bias": hidden_bias} | output)


def svm(data: Training, focus: float, cost: float) -> Scorer:
    """Support vector machines with a Gaussian kernel, each class against the rest."""
    kernel = data.kernel(focus)
    gram, targets = kernel.gram.astype(np.float64), data.targets[kernel.rows]
    if targets.shape[1] == 2:
        targets = targets[:, 1:]
    weights, bias = np.zeros(targets.shape), np.zeros(targets.shape[1])
    machines = threaded(lambda target: SVC(C=cost, kernel="precomputed").fit(gram, target), list(targets.T))
    for column, estimator in enumerate(machines):
        weights[estimator.support_, column] = estimator.dual_coef_[0]
        bias[column] = estimator.intercept_[0]
    return kernel.scorer(_per_class(weights), _per_class(bias))


def gp(data: Training, focus: float, noise: float) -> Scorer:
    """The posterior mean of a Gaussian process on the targets, which is kernel ridge regression.

    On class indicators this is least-squares classification (Rasmussen & Williams 2006, section 6.5).
    """
    kernel = data.kernel(focus)
    mean = data.targets.mean(axis=0)
    targets = (data.targets[kernel.rows] - mean).astype(np.float32)
    estimator = KernelRidge(alpha=noise, kernel="precomputed").fit(kernel.gram.copy(), targets)
    return kernel.scorer(estimator.dual_coef_, mean)


def forest(data: Training) -> Scorer:
    """Extremely randomised trees (Geurts et al. 2006)."""
    large = len(data.classes) > TREE_ROWS
    estimator = ExtraTreesClassifier(
        DRAFT_TREES if data.draft else TREES,
        bootstrap=large,
        max_samples=TREE_ROWS if large else None,
        n_jobs=-1 if len(data.classes) > THREADED_ROWS else None,
        random_state=data.seed,
    ).fit(np.asfortranarray(data.scaled), data.classes)
    trees = [member.tree_ for member in estimator.estimators_]
    return Scorer("votes", tree_arrays(trees, [tree.value[:, 0] / len(trees) for tree in trees]))


def boosting(data: Training) -> Scorer:
    """Stochastic gradient boosting of shallow trees (Friedman 2002)."""
    estimator = GradientBoostingClassifier(
        n_estimators=BOOSTING_ROUNDS,
        max_depth=4,
        max_features="sqrt",
        subsample=min(0.5, TREE_ROWS / 2 / len(data.classes)),
        init="zero",
        random_state=data.seed,
    ).fit(data.scaled, data.classes)
    steps = estimator.learning_rate * _per_class(np.eye(estimator.estimators_.shape[1]))
    trees = [member.tree_ for member in estimator.estimators_.flat]
    values = [tree.value[:, 0] * steps[index % len(steps)] for index, tree in enumerate(trees)]
    return Scorer("trees", tree_arrays(trees, values))


def _linear(data: Training, weights: np.ndarray, bias: np.ndarray) -> Scorer:
    weights, bias = data.on_features(_per_class(weights), _per_class(bias))
    return Scorer("linear", {"weights": weights, "bias": bias})


def _per_class(values: np.ndarray) -> np.ndarray:
    """For two classes scikit-learn keeps one score, their difference; share it out between them."""
    return np.concatenate([-values, values], axis=-1) / 2 if values.shape[-1] == 1 else values


LEARNERS = {
    "lda": Learner(lda, ((0.5,), (0.9,), (0.1,), (0.01,))),
    "logistic": Learner(logistic, ((30.0,), (3.0,), (300.0,))),
    "svm": Learner(svm, tuple(product((1.0, 0.0), (5.0, 1.0)))),
    "forest": Learner(forest),
    "boosting": Learner(boosting),
    "mlp": Learner(mlp, ((1.0,), (10.0,))),
    "gp": Learner(gp, tuple(product((1.0, 0.0), (0.1, 1.0, 0.01)))),
}
