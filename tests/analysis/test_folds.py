"""Whatever belongs together stays on one side of a fold."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featstore import FeatstoreError
from featstore.analysis.splits import assign_folds


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.integers(1, 30), min_size=2, max_size=5),
    folds=st.integers(2, 7),
    seed=st.integers(0, 99),
)
def test_independent_images_are_spread_evenly(sizes, folds, seed):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    fold = assign_folds(np.arange(len(classes)), classes, folds, seed)
    for name in range(len(sizes)):
        assert np.ptp(np.bincount(fold[classes == name], minlength=folds)) <= 1


def test_counterparts_share_a_fold(halo_store):
    result = halo_store.classify(by="model", where="smoothing = 0 and split = 'train'")
    folds = result.predictions.join(halo_store.sql("from haloes"), ["model", "halo"]).group_by("counterpart")
    assert folds.agg(pl.col("fold").n_unique())["fold"].to_list() == [1] * 12
    assert (result.folds, result.rate.n_groups, result.notes) == (5, 12, [])


def test_unknown_counterparts_are_mentioned(store, halo_vectors):
    matrix, keys = halo_vectors()
    store.add_features(matrix, keys.drop("counterpart"))
    result = store.classify(by="model")
    assert "Counterparts are unknown for 36 of 36" in result.notes[0]
    assert result.held_out.n_groups == 12


def test_a_users_column_joins_groups_into_chains(store, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 12, "b": 12})
    matrix[2], matrix[4] = matrix[1], matrix[3]
    store.add_features(matrix, keys.with_columns(patient=pl.col("n") // 2))
    groups = store.classify(group="patient").predictions["group"].to_list()
    assert groups[:8] == [0, 0, 0, 0, 0, 0, 1, 1]


def test_tiles_and_rotations_count_as_one_image_and_only_whole_duplicates_are_linked(store):
    images = np.random.default_rng(0).integers(0, 256, (8, 12, 12), np.uint8)
    images[:, :6, :6] = 0
    images[1] = np.rot90(images[0])
    store.add(list(images), {"label": list("aaaabbbb"), "source": list("stuvwxyz")}, tiles="2x2", rotations=4)
    result = store.classify()
    assert (len(result.selection.rows), result.n_test) == (128, 8)
    assert result.predictions["group"].to_list() == [0, 0, 1, 2, 3, 4, 5, 6]


def test_too_few_images_to_cross_validate(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 1, "b": 1}))
    with pytest.raises(FeatstoreError, match="give --train and --test"):
        store.classify()


def test_a_class_of_one_image_is_never_predicted_from_itself(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 1, "b": 8, "c": 8}, signal=1))
    result = store.classify()
    assert result.predictions["similarity"][0]["a"] == 0
    assert "missing from training" in result.notes[0]


def test_equal_images_share_a_group_once_noise_is_added(store):
    images = np.random.default_rng(0).integers(0, 256, (6, 12, 12), np.uint8)
    images[1] = images[0]
    store.add(list(images), {"label": list("aaabbb"), "source": list("uvwxyz")}, noise_snr=2)
    assert store.classify().predictions["group"].to_list() == [0, 0, 1, 2, 3, 4]


def test_a_split_or_folds_that_go_unused_are_mentioned(halo_store, store, labelled_vectors):
    result = halo_store.classify(by="model", where="smoothing = 0 and noise_snr = 2")
    assert "cross-validated, since their split is only test" in result.notes[0]
    store.add_features(*labelled_vectors({"a": 4, "b": 4}))
    assert "--folds changes nothing" in store.classify(test="n % 4 = 0", folds=3).notes[0]
