"""One training set, with the costly summaries that several learners and settings share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from featstore.classifiers.scorers import Scorer, squared_distances

COMPONENTS = 512  # principal components given to the linear learners and the network
EXACT_RANK = 2000  # past this, a randomised decomposition finds them sooner
KERNEL_ROWS = 6000  # kernel learners cost the square of their rows or more, so they see at most this many


@dataclass(frozen=True)
class Kernel:
    """A Gaussian kernel on a subsample of the training rows."""

    rows: np.ndarray
    relevance: np.ndarray
    support: np.ndarray
    gamma: float
    gram: np.ndarray

    def scorer(self, weights: np.ndarray, bias: np.ndarray) -> Scorer:
        """The expansion with these dual weights, one row of them per row of the subsample."""
        used = weights.any(axis=1)
        arrays = {
            "relevance": self.relevance,
            "support": self.support[used],
            "gamma": np.array(self.gamma, np.float32),
        }
        return Scorer("kernel", arrays | {"weights": weights[used].astype(np.float32), "bias": bias})


@dataclass
class Training:
    """Scaled features and what is to be learnt from them.

    Attributes
    ----------
    scaled : ndarray of float32, shape (n_rows, n_features)
    targets : ndarray, shape (n_rows, n_outputs)
        One indicator column per class, or the one column of a regression.
    draft : bool
        This is an inner fold, for which a smaller forest will do.
    """

    scaled: np.ndarray
    targets: np.ndarray
    seed: int
    draft: bool = False
    _kernels: dict[float, Kernel] = field(default_factory=dict)

    @cached_property
    def classes(self) -> np.ndarray:
        return self.targets.argmax(axis=1)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.scaled.mean(axis=0)

    @cached_property
    def axes(self) -> np.ndarray:
        """The leading principal axes, as columns, scaled so that the total variance is 1."""
        centred = self.scaled - self.centre
        total = np.einsum("ij,ij->i", centred, centred).mean()
        if total <= 0:
            return np.zeros((centred.shape[1], 1), np.float32)
        if min(centred.shape) > EXACT_RANK:
            return randomized_svd(centred, COMPONENTS, n_iter=2, random_state=self.seed)[2].T / np.sqrt(total)
        wide = len(centred) < centred.shape[1]
        squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        kept = min(COMPONENTS, int((squares > 1e-6 * squares[-1]).sum()))
        squares, vectors = squares[-kept:], vectors[:, -kept:]
        return (centred.T @ vectors / np.sqrt(squares) if wide else vectors) / np.sqrt(total)

    @cached_property
    def components(self) -> np.ndarray:
        return (self.scaled @ self.axes - self.centre @ self.axes).astype(np.float64)

    def on_features(self, weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An affine map of the components, rewritten as one of the scaled features."""
        weights = (self.axes @ weights).astype(np.float32)
        return weights, bias - self.centre @ weights

    @cached_property
    def correlation(self) -> np.ndarray:
        """Per feature, the root of its summed squared correlations with the target columns."""
        targets = self.targets - self.targets.mean(axis=0)
        targets /= np.maximum(np.linalg.norm(targets, axis=0), 1e-30)
        centred = self.scaled - self.centre
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred))
        return np.linalg.norm(targets.T.astype(np.float32) @ centred, axis=0) / np.maximum(spread, 1e-3)

    def kernel(self, focus: float) -> Kernel:
        """The kernel whose features are weighted by their correlation to the power `focus`.

        Its width is the mean squared distance between the rows.
        """
        if focus not in self._kernels:
            rows = self._subsample()
            relevance = self.correlation**focus
            support = (self.scaled[rows] * relevance).astype(np.float16)  # the bulk of a saved model
            points = support.astype(np.float32)
            gram = squared_distances(points, points)
            gamma = 1 / max(float(gram.mean()), 1e-6)
            gram *= -gamma
            self._kernels[focus] = Kernel(rows, relevance, support, gamma, np.exp(gram, out=gram))
        return self._kernels[focus]

    def _subsample(self) -> np.ndarray:
        """At most KERNEL_ROWS rows, evenly spaced through the classes and with one of each at least."""
        shuffled = np.random.default_rng(self.seed).permutation(len(self.scaled))
        ordered = shuffled[np.argsort(self.classes[shuffled], kind="stable")]
        spaced = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), KERNEL_ROWS)).round().astype(int)]
        return np.union1d(spaced, np.unique(self.classes, return_index=True)[1])
