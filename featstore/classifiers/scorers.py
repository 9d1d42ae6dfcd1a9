"""Fitted learners as plain arrays, and the numpy that evaluates them.

scikit-learn fits; only this module predicts. A saved model therefore holds no code and does not depend
on the version of scikit-learn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

VOTE_FLOOR = 0.02  # added to a forest's vote shares before the logarithm: no vote is not impossibility


@dataclass(frozen=True)
class Scorer:
    """A function from scaled features to one uncalibrated score per class (or per regression target)."""

    kind: str
    arrays: Arrays

    def __call__(self, scaled: np.ndarray) -> np.ndarray:
        return EVALUATORS[self.kind](scaled, **self.arrays).astype(np.float64)


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances between the rows of two matrices, by one matrix product."""
    distances = left @ right.T
    distances *= -2
    distances += np.einsum("ij,ij->i", left, left)[:, None]
    distances += np.einsum("ij,ij->i", right, right)
    return np.maximum(distances, 0, out=distances)


def tree_arrays(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Arrays:
    """scikit-learn's `Tree` objects as one table of nodes; `values` holds each node's contribution."""
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = [
        np.stack([tree.children_left, tree.children_right], axis=1) + root
        for tree, root in zip(trees, roots, strict=True)
    ]
    return {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),  # negative at a leaf
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate(values).astype(np.float32),
    }


def _linear(scaled: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return scaled @ weights + bias


def _network(
    scaled: np.ndarray, hidden_weights: np.ndarray, hidden_bias: np.ndarray, **output: np.ndarray
) -> np.ndarray:
    return _linear(np.maximum(_linear(scaled, hidden_weights, hidden_bias), 0), **output)


def _kernel(
    scaled: np.ndarray, relevance: np.ndarray, support: np.ndarray, gamma: np.ndarray, **output: np.ndarray
) -> np.ndarray:
    distances = squared_distances(scaled * relevance, support.astype(np.float32))
    return _linear(np.exp(-gamma * distances), **output)


def _trees(
    scaled: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    """The sum of the leaves that each row reaches. All rows descend all trees together."""
    nodes = np.tile(roots, len(scaled))
    active = np.flatnonzero(feature[nodes] >= 0)
    while len(active):
        at = nodes[active]
        right = scaled[active // len(roots), feature[at]] > threshold[at]
        nodes[active] = children[at, right.astype(np.intp)]
        active = active[feature[nodes[active]] >= 0]
    return value[nodes.reshape(len(scaled), len(roots))].sum(axis=1)


def _votes(scaled: np.ndarray, **forest: np.ndarray) -> np.ndarray:
    return np.log(_trees(scaled, **forest) + VOTE_FLOOR)


EVALUATORS: dict[str, Callable[..., np.ndarray]] = {
    "linear": _linear,
    "network": _network,
    "kernel": _kernel,
    "trees": _trees,
    "votes": _votes,
}
