"""The classifiers' kernels applied to stored rows."""

from collections.abc import Collection

import numpy as np

from featstore.classifiers.distances import Rows
from featstore.classifiers.fisher import Weighting, weigh
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.wnd import class_scores, class_similarities
from featstore.errors import FeatstoreError
from featstore.features.catalogue import MAXIMAL_CORRELATION, N_FEATURES
from featstore.progress import say
from featstore.store.snapshot import Snapshot

MIXED_EXTRACTORS = (
    f"Some vectors come from wndchrm and some from featstore, so the {len(MAXIMAL_CORRELATION)} Haralick "
    "features on which the two differ are left out."
)


def comparable_features(extractors: Collection[str | None]) -> np.ndarray:
    """The features that mean the same in vectors from all of these extractors."""
    mixed = {"wndchrm"} < set(extractors)
    return np.setdiff1d(np.arange(N_FEATURES), MAXIMAL_CORRELATION if mixed else [])


def stored_weighting(snap: Snapshot, ids: np.ndarray, classes: np.ndarray, features: np.ndarray) -> Weighting:
    """The Fisher scores of some features over any number of stored rows, in bounded memory."""
    blocks = ((block, classes[positions]) for positions, block in snap.matrices(ids, features))
    return weigh(stream_moments(blocks))._replace(features=features)


def score_features(snap: Snapshot, ids: list[int] | None, classes: list[int]) -> np.ndarray:
    """The Fisher score of every feature; NaN for one that is left out."""
    train = _training_ids(ids)
    weighting = stored_weighting(snap, train, np.array(classes), _features_of(snap, train))
    scores = np.full(N_FEATURES, np.nan)
    scores[weighting.features] = weighting.weights
    return scores


def compare(
    snap: Snapshot, method: str, ids: list[int] | None, classes: list[int], test: list[int] | None, top: int
) -> np.ndarray:
    """The similarity of each test row to each class, row after row."""
    train = _training_ids(ids)
    if top is None or top < 1:
        raise FeatstoreError("k is the number of features to keep; give at least 1.")
    if not test:
        return np.empty(0)
    both = np.concatenate([train, test])
    best = stored_weighting(snap, train, np.array(classes), _features_of(snap, both)).best(top)
    rows = Rows.of(snap.matrix(both, best.features), _origins(snap, both) if method == "wnn" else None)
    scores = class_scores(
        method,
        best._replace(features=np.arange(len(best.features))),
        rows.part(slice(len(train))),
        np.array(classes),
        rows.part(slice(len(train), None)),
    )
    return class_similarities(scores).ravel()


def _training_ids(ids: list[int] | None) -> np.ndarray:
    if not ids:
        raise FeatstoreError("The training table has no row with a label; check its `where` clause.")
    return np.array(ids)


def _features_of(snap: Snapshot, ids: np.ndarray) -> np.ndarray:
    features = comparable_features(
        snap.stored_keys(["extractor"], "id", ids)["extractor"].unique().to_pylist()
    )
    if len(features) < N_FEATURES:
        say(MIXED_EXTRACTORS)
    return features


def _origins(snap: Snapshot, ids: np.ndarray) -> np.ndarray:
    found = snap.stored_keys(["id", "origin"], "id", ids).sort_by("id").combine_chunks()
    numbers = found["origin"].chunk(0).dictionary_encode().indices.to_numpy()
    return numbers[np.searchsorted(found["id"].to_numpy(), ids)]
