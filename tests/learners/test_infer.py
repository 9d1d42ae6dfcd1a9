import json

import numpy as np
import polars as pl
import pytest

import featstore
from featstore.analysis.infer import infer
from featstore.analysis.regression import regress

MODELS = {"lcdm": 0.80, "twin": 0.80, "strong": 0.90}  # σ8, the only thing that the features reveal
F5 = "split = 'test' and model = 'strong'"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = [
        (model, sigma8, halo, los, "test" if los == 2 else "train")
        for model, sigma8 in MODELS.items()
        for halo in range(50)
        for los in range(3)
    ]
    keys = pl.DataFrame(rows, ["model", "sigma8", "halo", "los", "split"], orient="row")
    matrix = np.zeros((len(keys), 2919))
    matrix[:, :20] = np.repeat(rng.normal(size=(150, 20)), 3, axis=0) + 0.3 * rng.normal(size=(450, 20))
    matrix[:, 0] += 20 * keys["sigma8"].to_numpy()
    masses = 10 ** (14 + 0.3 * np.repeat(matrix[::3, 1] + 0.2 * rng.normal(size=150), 3))
    store = featstore.open(tmp_path_factory.mktemp("infer") / "store", create=True)
    store.add_features(matrix, keys.with_columns(redshift=0.0, mass=masses, counterpart="halo"))
    return store


def test_the_posterior_finds_the_model_and_leaves_twins_undecided(store):
    result = infer(store, test=F5, haloes=12, method="lda")
    assert (result.n_haloes, result.n_images, result.n_train) == (12, 12, 38)
    assert dict(result.posterior["class", "probability"].rows())["strong"] > 0.95

    pairs = {(row["first"], row["second"]): row for row in result.pairs.to_dicts()}
    assert pairs["lcdm", "strong"]["low"] <= 4 and pairs["lcdm", "strong"]["high"] < 20  # 3 at best
    assert pairs["lcdm", "twin"]["high"] is None
    assert result.curve.filter(first="lcdm", second="strong")["success"].is_sorted()


def test_a_model_that_training_lacks_is_named(store):
    result = infer(store, train="model != 'strong'", test=F5, haloes=25, method="lda")
    assert any("'strong', is not among" in note for note in result.notes)


def test_unknown_haloes_are_never_trained_on(store):
    with pytest.raises(featstore.FeatstoreError, match="--haloes N"):
        infer(store, test=F5)


def test_a_halo_mass_is_estimated_with_the_stated_coverage(store):
    result = regress(store, "Mass", level=0.9)
    rows = result.predictions
    assert result.log and result.r_squared > 0.6 and len(rows) == 300
    assert result.coverage == rows["value"].is_between(rows["low"], rows["high"]).mean()
    assert result.coverage == pytest.approx(0.9, abs=0.06)


def test_many_haloes_constrain_their_shared_parameter(store):
    result = regress(store, "sigma8", test=F5, haloes=15)
    low, high = result.shared_interval
    assert 0.83 < low < 0.9 < high
    assert result.predictions["unknown"].sum() == 15


def test_the_command(store, cli):
    found = json.loads(
        cli("infer", store.path, "--method", "lda", "--test", F5, "--haloes", 5, "--format", "json").stdout
    )
    assert sum(row["probability"] for row in found["posterior"]) == pytest.approx(1)
    assert "haloes_needed" in cli("infer", store.path, "--method", "lda").stdout
    assert (
        "share one sigma8"
        in cli("infer", store.path, "--regress", "sigma8", "--test", F5, "--haloes", 9).stdout
    )


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (infer, {"level": 95}, "--level"),
        (infer, {"haloes": 3}, "--test"),
        (infer, {"test": F5, "haloes": 51}, "only 50"),
        (regress, {"column": "model"}, "not a number"),
        (regress, {"column": "radius"}, "No halo has a radius"),
        (regress, {"column": "los", "log": True}, "--log"),
        (regress, {"column": "sigma8", "method": "svm"}, "--method"),
    ],
)
def test_wrong_options_are_explained(store, call, options, message):
    with pytest.raises(featstore.FeatstoreError, match=message):
        call(store, **options)
