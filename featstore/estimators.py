"""featstore's features, Fisher selection and WND as scikit-learn estimators.

They run the same kernels as the SQL macros and `classify`.

Examples
--------
>>> from sklearn.pipeline import make_pipeline
>>> pipeline = make_pipeline(CharmTransformer(), WNDClassifier(top=73))
"""

from collections.abc import Sequence
from functools import partial
from math import isqrt
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from featstore import workers
from featstore.classifiers.fisher import DEFAULT_FRACTION, kept, weigh
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.wnd import NeighbourModel
from featstore.errors import UsageError
from featstore.features.catalogue import FEATURE_NAMES
from featstore.features.extraction import MIN_SIDE, ensure_compiled, extract

FLOATS = (np.float64, np.float32)


class CharmTransformer(TransformerMixin, BaseEstimator):
    """Turn images into their 2919 WND-CHARM features. It learns nothing from `fit`.

    `X` is a sequence of grey or RGB arrays of any sizes, a stack of them, or a matrix with one flattened
    image per row. Pixel values are taken as they are.

    Parameters
    ----------
    features : sequence of int, optional
        Compute only these features.
    shape : (int, int), optional
        The height and width of a flattened image. Default: a square, or else one row of pixels.
        A side under 3 pixels is padded with its edge.
    n_jobs : int, optional
        Worker processes; -1 for the usable cores. Default: this process alone.
    """

    def __init__(
        self,
        features: Sequence[int] | None = None,
        shape: tuple[int, int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.shape = shape
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the images."""
        self._images(X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A float64 row of features for each image."""
        images = self._images(X, reset=False)
        ensure_compiled()
        matrix = np.empty((len(images), len(self.get_feature_names_out())))
        jobs = None if (self.n_jobs or 1) < 0 else self.n_jobs or 1
        for (row, _), vector in workers.run(partial(_extract, self.features), enumerate(images), jobs):
            matrix[row] = vector
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The features' names, as WND-CHARM writes them."""
        names = np.array(FEATURE_NAMES, dtype=object)
        return names if self.features is None else names[list(self.features)]

    def _images(self, X: Any, reset: bool) -> Sequence[np.ndarray] | np.ndarray:
        if isinstance(X, list | tuple | np.ndarray) and len(X) and np.ndim(X[0]) > 1:
            return X
        rows = validate_data(self, X, reset=reset)
        side = isqrt(rows.shape[1])
        height, width = self.shape or ((side, side) if side**2 == rows.shape[1] else (1, rows.shape[1]))
        if height * width != rows.shape[1]:
            raise UsageError(
                f"Rows of {rows.shape[1]} pixels are not {height}×{width} images; correct `shape`."
            )
        padding = [(0, 0), (0, max(MIN_SIDE - height, 0)), (0, max(MIN_SIDE - width, 0))]
        return np.pad(rows.reshape(len(rows), height, width), padding, mode="edge")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = True
        return tags


class _Supervised(BaseEstimator):
    """What the selector and the classifier share: checked input, and the number of features to keep."""

    top: int | None
    fraction: float
    classes_: np.ndarray

    def _training(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, int]:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top >= 1):
            raise UsageError(f"top must be a whole number from 1, or None, not {self.top!r}.")
        if not (isinstance(self.fraction, Real) and 0 < self.fraction <= 1):
            raise UsageError(f"fraction must be above 0 and at most 1, not {self.fraction!r}.")
        X, y = validate_data(self, X, y, dtype=FLOATS, ensure_all_finite=False)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        return X, classes, self.top or kept(self.fraction, X.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags


class FisherSelector(SelectorMixin, _Supervised):
    """Keep the features of highest Fisher score, in their original order.

    Parameters
    ----------
    top : int, optional
        How many to keep. Ties go to the lower index.
    fraction : float
        The share to keep where `top` is not given.

    Attributes
    ----------
    scores_ : ndarray, shape (n_features,)
    ranking_ : ndarray of int
        The kept columns, best first.
    """

    def __init__(self, top: int | None = None, fraction: float = DEFAULT_FRACTION) -> None:
        self.top = top
        self.fraction = fraction

    def fit(self, X: Any, y: Any) -> Self:
        """Score every column."""
        matrix, classes, top = self._training(X, y)
        weighting = weigh(stream_moments([(matrix, classes)]))
        self.scores_, self.ranking_ = weighting.weights, weighting.best(top).features
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.scores_)), self.ranking_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class WNDClassifier(ClassifierMixin, _Supervised):
    """WND-CHARM's classifier: normalisation, Fisher weights and weighted neighbour distances.

    Parameters
    ----------
    top : int, optional
        How many features to keep.
    fraction : float
        The share to keep where `top` is not given. After a `FisherSelector`, set it to 1.
    method : {"wnd", "wnn"}

    Notes
    -----
    As in WND-CHARM, a training row at distance zero is left out of the comparison. `score` on the
    training rows is therefore close to a leave-one-out figure.
    """

    def __init__(
        self, top: int | None = None, fraction: float = DEFAULT_FRACTION, method: str = "wnd"
    ) -> None:
        self.top = top
        self.fraction = fraction
        self.method = method

    def fit(self, X: Any, y: Any) -> Self:
        """Weigh the features and keep the training rows."""
        if self.method not in NEIGHBOUR_METHODS:
            raise UsageError(f"method must be 'wnd' or 'wnn', not {self.method!r}.")
        self.model_ = NeighbourModel.fit(self.method, *self._training(X, y))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's similarity to each of `classes_`. These sum to 1, but are not calibrated."""
        check_is_fitted(self)
        matrix = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite=False)
        return self.model_.similarities(matrix[:, self.model_.features])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most similar class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # 15 % of scikit-learn's two-column test data is one column
        return tags


def _extract(features: Sequence[int] | None, task: tuple[int, np.ndarray]) -> np.ndarray:
    return extract(task[1], features)
