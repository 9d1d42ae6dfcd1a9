import json

import numpy as np
import polars as pl
import pytest

import featstore
from featstore import FeatstoreError
from featstore.analysis.sweep import sweep


def test_each_point_equals_the_single_run(halo_store):
    found = sweep(halo_store, by="model", fractions=[0.01, 1], methods="wnd,wnn", held_out=True, shuffles=1)
    assert len(found.points) == 16
    for point in found.points.to_dicts():
        keys = {name: point[name] for name in ("noise_snr", "smoothing", "method", "fraction")}
        single = halo_store.classify(
            by="model",
            where=f"smoothing = {point['smoothing']}",
            test=f"split = 'test' and noise_snr = '{point['noise_snr']}'",
            method=point["method"],
            fraction=point["fraction"],
            shuffles=1,
            record=False,
        )
        assert (point["accuracy"], point["low"], point["high"]) == single.rate[:3]
        assert (point["held_out_accuracy"], point["shuffled_accuracy"]) == (
            single.held_out_accuracy,
            single.shuffled_accuracy,
        )
        assert found.confusion.filter(**keys)["count"].to_list() == single.confusion["count"].to_list()


def test_without_a_split_each_point_equals_the_cross_validation(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 20, "b": 15}, signal=0.12))
    points = sweep(store, tops=[3, 300], methods=["wnd", "lda"], seed=2).points
    for top, method, accuracy in points["top", "method", "accuracy"].rows():
        assert store.classify(top=top, method=method, seed=2).accuracy == accuracy
    assert len(points) == 4


def test_the_chosen_point_owes_nothing_to_the_test_images(tmp_path, halo_vectors):
    matrix, keys = halo_vectors(signal=0.25)
    found = []
    for name in ("real", "scrambled"):
        store = featstore.open(tmp_path / name, create=True)
        store.add_features(matrix, keys)
        found.append(sweep(store, by="model"))
        tested = np.flatnonzero(keys["split"] == "test")
        matrix[tested] = matrix[np.random.default_rng(0).permutation(tested)]
    real, scrambled = found
    assert not real.points["accuracy"].equals(scrambled.points["accuracy"])
    assert real.points["top", "validation_accuracy", "chosen"].equals(
        scrambled.points["top", "validation_accuracy", "chosen"]
    )
    assert real.chosen["validation_accuracy"] == real.points["validation_accuracy"].max()
    assert real.chosen_rate.accuracy == real.chosen["accuracy"]
    assert real.best_on_test["accuracy"] == real.points["accuracy"].max()


def test_noisy_versions_are_tested_but_not_trained_on(store, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 15, "b": 15}, signal=0)
    for snr in (np.inf, 50.0):
        store.add_features(matrix + 1 / snr, keys.with_columns(noise_snr=snr))
    found = sweep(store, tops=50)
    assert found.points["noise_snr", "n_train", "n_test"].rows() == [(np.inf, 30, 30), (50, 30, 30)]
    assert (found.points["low"] < 0.5).all()


def test_missing_values_are_named(halo_store):
    found = sweep(halo_store, by="model", smoothing=[0, 7], noise_snr="inf,3", tops=10)
    assert len(found.points) == 1
    assert "noise_snr 3" in found.notes[0] and "Smoothing 7 is skipped" in found.notes[1]
    with pytest.raises(FeatstoreError, match="choose from 0, 1"):
        sweep(halo_store, by="model", smoothing=7)


def test_the_command_names_both_best_points_and_saves_every_run(cli, halo_store):
    arguments = ["sweep", halo_store.path, "--by", "model", "--fractions", "0.05,0.5"]
    text = cli(*arguments).stdout
    assert "Chosen without the test set" in text and "the paper's way" in text
    points = pl.DataFrame(json.loads(cli(*arguments, "--format", "json").stdout), strict=False)
    saved = points.join(halo_store.sql("from runs"), "run")
    assert len(saved) == 8 and saved["accuracy"].equals(saved["accuracy_right"])
    (chosen,) = points.filter("chosen").to_dicts()
    query = "select avg((label = predicted)::int) from predictions where run = ?"
    assert halo_store.sql(query, [chosen["run"]]).item() == pytest.approx(chosen["accuracy"])
