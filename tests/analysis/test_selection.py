"""Which rows and features a classification uses."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import featstore
from featstore import FeatstoreError, UsageError
from featstore.features.catalogue import SHORT_SET


def suggested(store, **options):
    """The options that a refusal proposes, and those under which it would allow the mix."""
    with pytest.raises(FeatstoreError, match="mixes") as error:
        store.classify(**options)
    words = shlex.split(re.search("choose one with (.*), or say", str(error.value))[1])
    chosen = {name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2], strict=True)}
    return options | chosen, options | {"pool": str(error.value).split()[-1]}


@pytest.mark.parametrize("where", [None, "model = 'a' or model = 'b'", "smoothing = 1 -- a remark"])
def test_a_refusal_to_pool_gives_options_that_work(halo_store, where):
    chosen, pooled = suggested(halo_store, by="model", where=where)
    n_classes = 2 if where and "model" in where else 3
    result = halo_store.classify(**chosen)
    assert (result.n_train, result.n_test) == (48 * n_classes, 12 * n_classes)
    assert halo_store.classify(**pooled).n_test > result.n_test


@pytest.mark.parametrize(
    "other", [{"tiles": "2x2"}, {"downsample": 50}, {"smoothing": 1}, {"noise_snr": 5}, {"scale": "log"}]
)
def test_other_recipes_of_the_same_images_are_not_pooled(store, other):
    images = list(np.random.default_rng(0).integers(0, 256, (6, 16, 16), np.uint8))
    for options in ({}, other):
        store.add(images, {"label": list("aaabbb"), "source": list("uvwxyz")}, **options)
    chosen, pooled = suggested(store)
    assert len(store.classify(**chosen).selection.rows) == 6
    result = store.classify(**pooled)
    assert (result.n_test, result.rate.n_groups) == (12, 6)


def test_the_class_column_may_mix(halo_store):
    result = halo_store.classify(by="Smoothing", where="isinf(noise_snr)")
    assert result.classes == ["0.0", "1.0"]


def test_one_given_side_leaves_the_rest_to_the_other(store, labelled_vectors, halo_store):
    store.add_features(*labelled_vectors({"a": 10, "b": 10}))
    result = store.classify(test="n % 5 = 0")
    assert (result.n_train, result.n_test, result.folds) == (16, 4, None)
    result = halo_store.classify(by="model", where="smoothing = 0", test="noise_snr = 2")
    assert (result.n_train, result.n_test) == (144, 36)


def test_balance_trains_on_the_first_images_of_each_class(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 12, "b": 6}))
    balanced = store.classify(test="n in (11, 17)", balance=True)
    by_hand = store.classify(test="n in (11, 17)", train="n < 5 or n between 12 and 16")
    assert balanced.n_train == 10
    np.testing.assert_allclose(balanced.similarities["similarity"], by_hand.similarities["similarity"])


def test_the_short_set_and_families_limit_the_features(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 5, "b": 5}))
    short = store.classify(feature_set="short")
    assert (sorted(short.features["feature"]), short.n_features) == (sorted(SHORT_SET), 159)
    expected = store.sql("select feature from feature_info where family = 'textures' or name like 'Zernike%'")
    assert set(store.classify(families="Textures, zernike").features["feature"]) == set(expected["feature"])


def test_channels_are_classified_together(store, labelled_vectors):
    """The class is told by the third channel alone."""
    for channel in range(3):
        matrix, keys = labelled_vectors({"a": 10, "b": 10}, signal=channel // 2, seed=channel)
        store.add_features(matrix, keys.with_columns(channel=channel))
    result = store.classify(top=50)
    assert (result.n_test, result.n_candidates, result.accuracy) == (20, 3 * 2919, 1)
    assert set(result.features.filter(pl.col("weight") > 0)["channel"]) == {2}
    chosen, pooled = suggested(store, where="not (channel = 1 and n = 0)")
    assert store.classify(**chosen).n_candidates == store.classify(**pooled).n_candidates == 2919


def test_results_depend_on_neither_folder_nor_order_of_ingestion(tmp_path, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 15, "b": 11, "c": 7}, signal=0.1)
    order = np.random.default_rng(0).permutation(len(keys))
    moved = keys.with_columns(pl.col("source").str.replace("/data", "/another/place"))
    found = []
    for name, rows in {"one": (matrix, keys), "two": (matrix[order], moved[order])}.items():
        store = featstore.open(tmp_path / name, create=True)
        store.add_features(*rows)
        found.append(store.classify(seed=3).predictions.drop("id", "source"))
    assert found[0].equals(found[1])
    assert not store.classify(seed=4).predictions["fold"].equals(found[1]["fold"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "colour"}, FeatstoreError, "no column 'colour'"),
        ({"by": "label"}, FeatstoreError, "no value of `label`.*--by model"),
        ({"where": "model = 'a'"}, FeatstoreError, "only one value of `model`"),
        ({"where": "halo > 99"}, FeatstoreError, "No image passes --where"),
        ({"where": "model = a"}, FeatstoreError, "single quotes"),
        ({"test": "halo > 99"}, FeatstoreError, "No selected image passes --test"),
        ({"train": "true"}, FeatstoreError, "give --test too"),
        ({"where": "smoothing = 0 and isinf(noise_snr)", "folds": 13}, FeatstoreError, "only 12 independent"),
        ({"top": 5, "fraction": 0.1}, UsageError, "not both"),
        ({"top": 0}, UsageError, "at least 1"),
        ({"fraction": 15}, UsageError, "at most 1"),
        ({"fraction": float("nan")}, UsageError, "at most 1"),
        ({"method": "knn"}, UsageError, "choose from wnd"),
        ({"families": "colour"}, UsageError, "no family"),
        ({"tpo": 5}, UsageError, "no option 'tpo'"),
    ],
)
def test_mistakes_get_a_sentence(halo_store, options, error, message):
    with pytest.raises(error, match=message):
        halo_store.classify(**{"by": "model"} | options)


def test_a_column_of_names_is_refused_as_classes(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 1001}))
    with pytest.raises(FeatstoreError, match="1,001 classes"):
        store.classify(by="source")
