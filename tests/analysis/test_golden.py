"""Agreement with what wndchrm prints."""

import numpy as np
import polars as pl
import pytest

import featstore
from featstore.analysis.ranking import fisher
from featstore.classifiers.fisher import fisher_scores
from featstore.exchange.importing import import_features
from featstore.features.catalogue import N_FEATURES

STORED = 1e-3  # the store keeps float32, and a few features vary only in their last digits
FLOOR_SCORES = 1e5  # above this, wndchrm's score comes from its variance floor, and ours is capped


@pytest.fixture(scope="module")
def golden(shared):
    return shared / "golden" / "classifier"


@pytest.fixture(scope="module")
def stores(golden, tmp_path_factory):
    """The long-set files imported, and the 12-feature ones padded with zeros."""
    made = {}
    for name in ("test-l", "unbalanced", "synthetic-train", "synthetic-tiles"):
        made[name] = store = featstore.open(tmp_path_factory.mktemp(name) / "store", create=True)
        if name.startswith("synthetic"):
            store.add_features(*padded(golden / f"{name}.fit", "train"))
        else:
            import_features(store, golden / f"{name}.fit")
    made["synthetic-train"].add_features(*padded(golden / "synthetic-test.fit", "test"))
    return made


def padded(path, split):
    lines = path.read_text().splitlines()
    labels, body = lines[15:19], lines[19:]
    rows = np.array([line.split() for line in body[::2]], float)
    keys = pl.DataFrame({"source": body[1::2], "label": [labels[int(n)] or None for n in rows[:, -1]]})
    keys = keys.with_columns(tile=pl.int_range(pl.len()).over("source"), split=pl.lit(split))
    return np.pad(rows[:, :-1], [(0, 0), (0, N_FEATURES - 12)]), keys


@pytest.mark.parametrize(
    "case", ["test-l-balanced", "unbalanced-all", "unbalanced-balanced", "synthetic-train-all"]
)
def test_fisher_scores(golden, stores, case):
    name, rows = case.rsplit("-", 1)
    expected = pl.read_csv(golden / f"fisher-{case}.csv", infer_schema_length=None)["fisher"].to_numpy()
    found = (
        fisher(stores[name], balance=rows == "balanced").sort("feature")["score"].to_numpy()[: len(expected)]
    )
    plain = expected < FLOOR_SCORES
    np.testing.assert_allclose(found[plain], expected[plain], rtol=STORED, atol=1e-5)
    np.testing.assert_allclose(found[~plain], expected[plain].max(), rtol=STORED)


@pytest.mark.parametrize("method", ["wnd", "wnn"])
@pytest.mark.parametrize("name", ["test-l", "synthetic-train", "synthetic-tiles"])
def test_predictions(golden, stores, name, method):
    table = pl.read_csv(golden / "predictions.csv", infer_schema_length=None).filter(
        train=f"{name}.fit", method=method
    )
    sides = {} if name == "synthetic-train" else {"train": "true", "test": "true"}
    assert len(table)
    for (top,), expected in table.group_by("features_kept"):
        result = stores[name].classify(
            top=top, method=method, balance=name == "test-l", held_out=False, **sides
        )
        found = expected.select(source="path").join(result.predictions, "source", maintain_order="left")
        similarities = expected.select("p1", "p2", "p3")[:, : len(result.classes)]
        np.testing.assert_allclose(found["similarity"].struct.unnest(), similarities, atol=1e-5)
        np.testing.assert_allclose(found["interpolated"], expected["interpolated_value"], atol=1e-4)
        np.testing.assert_allclose(found["normalisation_factor"], expected["normalisation_factor"], rtol=1e-3)
        assert found["predicted"].to_list() == expected["predicted_class"].to_list()
        assert result.n_test == len(expected)


def test_a_weight_file_is_written_as_wndchrm_writes_it(golden, stores, cli, tmp_path):
    cli("classify", stores["test-l"].path, "--fraction", 1, "--write-weights", tmp_path / "w.txt")
    ours, theirs = (
        np.loadtxt(path, usecols=0) for path in (tmp_path / "w.txt", golden / "test_fit-l.weights")
    )
    np.testing.assert_allclose(ours, theirs, rtol=STORED, atol=1e-6)


def test_the_kernel_has_every_digit_in_double_precision(golden):
    lines = (golden / "test-l.fit").read_text().splitlines()[-40::2]
    rows = np.array([line.split() for line in lines], float)
    expected = pl.read_csv(golden / "fisher-test-l-balanced.csv", infer_schema_length=None)["fisher"]
    np.testing.assert_allclose(fisher_scores(rows[:, :-1], rows[:, -1].astype(int)), expected, 1e-7, 1e-12)
