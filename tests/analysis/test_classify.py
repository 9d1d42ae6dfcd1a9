"""What `classify`, `fisher` and `families` give, print and save."""

import io
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featstore
from featstore.classifiers import methods
from featstore.classifiers.weights_file import write_weights

CLEAN = "smoothing = 0 and isinf(noise_snr)"


def test_json_is_complete_and_consistent(cli, halo_store):
    found = json.loads(
        cli("classify", halo_store.path, "--by", "model", "--where", CLEAN, "--format", "json").stdout
    )
    assert (found["n_train"], found["n_test"], found["classes"]) == (144, 36, ["a", "b", "c"])
    counts = np.zeros((3, 3), int)
    for image in found["predictions"]:
        assert {"id", "source"} <= image.keys()
        assert image["predicted"] == max(image["similarity"], key=image["similarity"].get)
        assert sum(image["similarity"].values()) == pytest.approx(1)
        counts["abc".index(image["label"]), "abc".index(image["predicted"])] += 1
    assert found["confusion"] == counts.tolist()
    assert found["interval"][0] < found["accuracy"] == counts.trace() / 36 <= found["interval"][1]
    assert [row["accuracy"] for row in found["per_class"]] == list(counts.diagonal() / 12)
    assert found["held_out_accuracy"] < found["accuracy"]


def test_the_summary_stands_beside_chance_and_mentions_auto(cli, halo_store):
    text = cli("classify", halo_store.path, "--by", "model", "--where", CLEAN, "--shuffles", 1).stdout
    for words in ("438 of 2,919 features", "Held-out haloes", "Shuffled labels", "33.3 %", "--method auto"):
        assert words in text


def test_an_unlabelled_image_gets_a_prediction_and_no_accuracy(cli, store, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 6, "b": 7}, signal=1)
    store.add_features(matrix, keys.with_columns(label=pl.when(pl.col("n") < 12).then("label")))
    arguments = ["classify", store.path, "--test", "label is null"]
    text = cli(*arguments).stdout
    assert "/data/b/012.tif  b" in text and "accuracy" not in text and "nan" not in text.lower()
    found = json.loads(cli(*arguments, "--format", "json").stdout)
    assert (found["accuracy"], found["interval"], found["predictions"][0]["predicted"]) == (None, None, "b")
    assert pl.read_csv(io.StringIO(cli(*arguments, "--format", "csv").stdout))["similarity_b"][0] > 0.5
    assert 'label is null" predicts' in store.classify().notes[0]


def test_labels_may_look_like_anything(store, labelled_vectors, cli):
    labels = ["", "*", "<b>x</b>", "^a.*$", "id", "it's"]
    store.add_features(*labelled_vectors(dict.fromkeys(labels, 4), signal=1))
    result = store.classify()
    assert result.classes == [label for label in labels if label in store.sql("from images")["label"]]
    assert result.accuracy == 1
    for style in ("table", "csv", "json"):
        assert "^a.*$" in cli("classify", store.path, "--format", style).stdout


def test_a_run_is_saved_once_and_can_be_traced(store, labelled_vectors):
    store.add_features(*labelled_vectors({"a": 8, "b": 8}, signal=0.1))
    result = [store.classify(top=40, seed=5) for _ in range(2)][-1]
    (run,) = store.sql("select * exclude created from runs").to_dicts()
    assert (run["run"], run["seed"], run["accuracy"]) == (result.run, 5, result.accuracy)
    assert (run["store_version"], run["featstore_version"]) == (result.store_version, featstore.__version__)
    assert store.classify(**json.loads(run["settings"])).predictions.equals(result.predictions)
    assert_frame_equal(store.sql(result.sql), result.confusion)


def test_a_read_only_store_still_classifies(store, labelled_vectors, capsys):
    store.add_features(*labelled_vectors({"a": 8, "b": 8}, signal=1))
    assert featstore.open(store.path, read_only=True).classify().accuracy == 1
    assert "not saved" in capsys.readouterr().err
    assert store.sql("from runs").is_empty()


def test_weights_replace_add_to_or_subtract_from_the_kept_scores(cli, store, labelled_vectors, tmp_path):
    matrix, keys = labelled_vectors({"a": 10, "b": 10}, signal=0)
    matrix[:10, 7] += 20
    store.add_features(matrix, keys)
    weights = np.zeros(matrix.shape[1])
    weights[[7, 9]] = 1e4, 2

    def used(mode):
        features = store.classify(top=2, weights=weights, weights_mode=mode).features
        return dict(features.filter(pl.col("weight") > 0)["feature", "weight"].rows())

    (_, first), (runner_up, second) = store.classify().features["feature", "score"].head(2).rows()
    assert used("replace") == {7: 1e4, 9: 2}
    assert used("add") == {7: 1e4 + first, 9: 2, runner_up: second}
    assert used("subtract") == {runner_up: second}
    write_weights(tmp_path / "w.txt", weights)
    assert "2 of 2,919 features" in cli("classify", store.path, "--weights", tmp_path / "w.txt").stdout


def test_learners_are_given_the_mean_over_rotations(store, labelled_vectors, monkeypatch):
    turns = [labelled_vectors({"a": 10, "b": 10}, seed=rotation) for rotation in range(4)]
    for rotation, (matrix, keys) in enumerate(turns):
        store.add_features(matrix, keys.with_columns(rotation=rotation))
    given, fit = [], methods.fit
    monkeypatch.setattr(
        methods, "fit", lambda *args, **options: given.append(args[1]) or fit(*args, **options)
    )
    result = store.classify(method="lda", test="n % 10 > 7")
    means = np.mean([matrix for matrix, _ in turns], axis=0)
    np.testing.assert_allclose(given[0], means[np.arange(20) % 10 <= 7], atol=1e-6)
    assert (result.n_train, result.n_test, result.accuracy) == (16, 4, 1)


def test_numeric_classes_are_in_numeric_order_and_interpolated(store, labelled_vectors):
    matrix, keys = labelled_vectors({2: 5, 10: 5, 30: 5}, signal=1)
    store.add_features(matrix, keys.rename({"label": "hours"}))
    result = store.classify(by="hours")
    assert result.classes == ["2", "10", "30"]
    expected = result.predictions["similarity"].struct.unnest().to_numpy() @ [2, 10, 30]
    np.testing.assert_allclose(result.predictions["interpolated"], expected)
    assert result.interpolation["correlation"] > 0.99


def test_rankings_use_the_training_rows(cli, halo_store):
    train = "with train as (select id, model as label from images where smoothing = 0 and split = 'train')"
    options = [halo_store.path, "--by", "model", "--where", "smoothing = 0", "--top", 5, "--format", "json"]
    for command, macro in {"fisher": "top_features('train', 5)", "families": "family_stats('train')"}.items():
        found = pl.DataFrame(json.loads(cli(command, *options).stdout))
        expected = halo_store.sql(f"{train} from {macro} limit 5")
        assert_frame_equal(found, expected, check_column_order=False, check_dtypes=False)
