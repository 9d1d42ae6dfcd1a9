"""The one interface to every classification method."""

from typing import Protocol

import numpy as np

from featstore.classifiers.wnd import NeighbourModel
from featstore.errors import UsageError

NEIGHBOUR_METHODS = ("wnd", "wnn")
METHODS = (*NEIGHBOUR_METHODS, "lda", "logistic", "svm", "forest", "boosting", "mlp", "gp", "auto")


class Model(Protocol):
    """A trained classifier."""

    @property
    def features(self) -> np.ndarray:
        """The columns of the training matrix that it reads."""

    def similarities(self, matrix: np.ndarray) -> np.ndarray:
        """Shape (n_rows, n_classes), with rows that sum to 1. `matrix` holds just the columns `features`."""

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays: all that `restore` needs."""


def check_method(method: str) -> str:
    """The method's name in lower case, or an error that lists the methods."""
    if method.lower() not in METHODS:
        raise UsageError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    return method.lower()


def fit(
    method: str,
    matrix: np.ndarray,
    classes: np.ndarray,
    *,
    groups: np.ndarray,
    top: int | None = None,
    seed: int = 0,
) -> Model:
    """Train a classifier.

    Parameters
    ----------
    method : str
        One of `METHODS`.
    matrix : ndarray, shape (n_rows, n_features)
    classes : ndarray of int
        Each row's class; every number from 0 to the largest occurs.
    groups : ndarray of int
        Rows of one group stay on one side of any inner fold.
    top : int, optional
        Keep this many features, by Fisher score. Default: 15 % for WND and WNN, all for the others.
    seed : int
    """
    method = check_method(method)
    if method in NEIGHBOUR_METHODS:
        return NeighbourModel.fit(method, matrix, classes, top)
    from featstore.classifiers import learners

    return learners.fit(method, matrix, classes, groups=groups, top=top, seed=seed)


def restore(method: str, state: dict[str, np.ndarray]) -> Model:
    """The model whose `state()` this is."""
    if method in NEIGHBOUR_METHODS:
        return NeighbourModel(method, **state)
    from featstore.classifiers import learners

    return learners.restore(method, state)
