"""Splits of a selection into training and test rows: as given, or by seeded, grouped folds."""

from typing import NamedTuple

import numpy as np
import polars as pl

from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings
from featstore.errors import FeatstoreError

DEFAULT_FOLDS = 5


class Split(NamedTuple):
    """Positions in a selection's rows."""

    train: np.ndarray
    test: np.ndarray


def given_split(selection: Selection) -> Split:
    """The two sides as selected. Under cross-validation, each is every row."""
    return Split(np.flatnonzero(selection["train"]), np.flatnonzero(selection["test"]))


def splits_of(selection: Selection, settings: Settings) -> list[Split]:
    """The given split, or the folds of a cross-validation."""
    whole = given_split(selection)
    return folded(selection, whole, settings.folds, settings.seed) if selection.cross_validated else [whole]


def folded(selection: Selection, split: Split, folds: int | None = None, seed: int = 0) -> list[Split]:
    """Cut `split` into folds, so that each test row is tested once, without its group in training."""
    training = selection.rows.select("image", "group", "class")[split.train].unique(
        "image", maintain_order=True
    )
    groups, strata = training["group"].to_numpy(), training["class"].to_numpy()
    n_groups = len(np.unique(groups))
    if folds and folds > n_groups:
        raise FeatstoreError(f"The training images form only {n_groups} independent groups; lower --folds.")
    folds = folds or min(DEFAULT_FOLDS, n_groups)
    fold_of_group = (
        np.arange(selection["group"].max() + 1) % folds
    )  # stays so for groups that are only tested
    fold_of_group[groups] = assign_folds(groups, strata, folds, seed)
    fold = fold_of_group[selection["group"]]
    splits = [
        Split(split.train[fold[split.train] != f], split.test[fold[split.test] == f]) for f in range(folds)
    ]
    if any(len(np.unique(selection["class"][part.train])) < 2 for part in splits):
        raise FeatstoreError(
            f"The training images form only {n_groups} independent group{'s' * (n_groups > 1)}, too few "
            "to hold one out and keep two classes; add images, or give --train and --test."
        )
    return [part for part in splits if len(part.test)]


def assign_folds(groups: np.ndarray, strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold for each item: equal within a group, and with each stratum spread as evenly as that allows.

    Groups are taken largest first and otherwise in random order. Each goes to the fold that holds least of
    its strata. The result depends on the order of the items, not on the numbers in `groups`.
    """
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    _, strata = np.unique(strata, return_inverse=True)
    counts = np.zeros((len(first), strata.max() + 1), np.int64)
    np.add.at(counts, (members, strata), 1)
    order = np.random.default_rng(seed).permutation(np.argsort(first))
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    shares = counts / counts.sum(axis=0) ** 2
    held = np.zeros((folds, counts.shape[1]))
    fold_of = np.empty(len(first), np.int64)
    for group in order:
        fold_of[group] = fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold] += counts[group]
    return fold_of[members]


def balanced(selection: Selection, split: Split) -> Split:
    """Train on the first n images of each class, n being the size of the smallest, as wndchrm does."""
    rows = selection.rows.select("class", "image", "imported_row")[split.train]
    images = rows.sort("imported_row", "image", nulls_last=True).unique(
        "image", keep="first", maintain_order=True
    )
    first = images.filter(pl.int_range(pl.len()).over("class") < pl.len().over("class").min())
    return split._replace(train=split.train[np.isin(rows["image"].to_numpy(), first["image"].to_numpy())])


def shuffled_classes(selection: Selection, rng: np.random.Generator) -> np.ndarray:
    """Each row's class after a random permutation of the classes within each group.

    A halo keeps one label on both sides, but the label no longer says anything about its physics.
    """
    classes, groups = selection["class"], selection["group"]
    permutations = rng.permuted(np.tile(np.arange(len(selection.classes)), (groups.max() + 1, 1)), axis=1)
    return np.where(classes >= 0, permutations[groups, classes], -1)
