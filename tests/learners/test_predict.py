import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import featstore
from featstore.analysis import predict as predicting
from featstore.analysis.novelty import Neighbourhood
from featstore.analysis.predict import predict
from featstore.analysis.similar import similar
from featstore.features import extraction

WIDTHS = {"fine": 1.0, "coarse": 1.6}


def texture(rng, width, shape=(24, 24)):
    field = gaussian_filter(rng.normal(size=shape), (width, width, 0)[: len(shape)])
    return (128 + 30 * field / field.std()).clip(0, 255).astype(np.uint8)


def write_set(folder, count, seed, shape=(24, 24)):
    rng = np.random.default_rng(seed)
    for label, width in WIDTHS.items():
        (folder / label).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(texture(rng, width, shape)).save(folder / label / f"{number}.png")
    return folder


def by_class(rows):
    return rows.sort("source")["similarity"].struct.unnest().to_numpy()


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("new"), 4, seed=1)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    store = featstore.open(folder / "store", create=True)
    store.ingest(write_set(folder / "train", 30, seed=0), jobs=1)
    store.classify(top=20, save="textures")
    return store


@pytest.mark.parametrize(
    ("method", "options", "choice"),
    [
        ("wnd", {"tiles": 2, "rotations": 4, "smoothing": 0.7, "scale": "asinh"}, {"top": 30}),
        ("auto", {"rotations": 4, "range": "50,200", "region": "2,2,20,16"}, {}),
        ("lda", {"channel": "all", "tiles": "2x1"}, {"feature_set": "short", "top": 200}),
    ],
)
def test_predict_repeats_what_classify_says_of_the_same_files(tmp_path, method, options, choice):
    store = featstore.open(tmp_path / "store", create=True)
    train, test = (write_set(tmp_path / name, n, n, (24, 24, 3)) for name, n in (("train", 5), ("test", 2)))
    store.ingest(train, set={"split": "train"}, jobs=1, **options)
    store.ingest(test, set={"split": "test"}, jobs=1, **options)
    result = store.classify(method=method, save="m", **choice)
    np.testing.assert_allclose(
        by_class(predict(store, "m", test, jobs=1)), by_class(result.predictions), atol=1e-4
    )


def test_only_the_kept_features_are_computed(store, new, monkeypatch):
    asked, extract = [], extraction.extract
    monkeypatch.setattr(
        extraction, "extract", lambda image, features: asked.append(features) or extract(image, features)
    )
    predict(store, "textures", new / "fine" / "0.png")
    assert [len(features) for features in asked] == [20]


def test_training_noise_is_not_added_to_new_images(tmp_path, new):
    store = featstore.open(tmp_path / "store", create=True)
    store.ingest(new, noise_snr="inf,5", jobs=1)
    store.classify(pool="noise_snr", save="m")
    rows = predict(store, "m", new, nearest=1)
    assert rows["nearest"].explode().struct["source"].to_list() == rows["source"].to_list()
    assert rows["nearest"].explode().struct["distance"].max() < 0.01


def test_noisy_images_are_flagged_and_ordinary_ones_are_not(store):
    rng = np.random.default_rng(5)
    clean = [texture(rng, width) for width in list(WIDTHS.values()) * 20]
    noisy = [(image + rng.normal(0, 30, image.shape)).clip(0, 255).astype(np.uint8) for image in clean[:10]]
    ordinary, spoilt = (predict(store, "textures", images, jobs=1) for images in (clean, noisy))
    assert (ordinary["predicted"] == pl.Series(list(WIDTHS) * 20)).mean() > 0.9
    assert ordinary["outlier"].mean() <= 0.1
    assert set(spoilt["predicted"]) == {"fine"}  # half of them wrongly
    assert spoilt["outlier"].all()


def test_false_alarms_stay_rare_for_new_groups_with_heavy_tails():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(400), 3)
    matrix = np.exp(rng.normal(size=(400, 30))[groups] + 0.05 * rng.normal(size=(1200, 30)))
    near = Neighbourhood.fit(matrix, np.arange(1200), groups, 0)
    found = near.nearest(np.exp(rng.normal(size=(4000, 30))), np.arange(4000), 1)
    assert 0.001 < (found.novelty > 1).mean() < 0.04


def test_features_that_stop_varying_together_are_flagged_though_each_is_ordinary():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 60)) + 0.1 * rng.normal(size=(400, 60))
    near = Neighbourhood.fit(matrix[:300], np.arange(300), np.arange(300), 0)
    matrix[300:, :6] = rng.permutation(matrix[300:, :6])
    assert (near.nearest(matrix[300:], np.arange(100), 1).novelty > 1).mean() > 0.7


def test_one_unlabelled_file(store, new, cli):
    (row,) = json.loads(
        cli("predict", store.path, "textures", new / "coarse/0.png", "--format", "json").stdout
    )
    assert (row["source"], row["predicted"], row["outlier"]) == (str(new / "coarse/0.png"), "coarse", False)
    assert sum(row["similarity"].values()) == pytest.approx(1)
    assert [each["label"] for each in row["nearest"]] == ["coarse"] * 3


def test_workers_name_an_unreadable_file_and_predict_the_rest(store, new, tmp_path, cli):
    (tmp_path / "broken.png").write_bytes(b"no picture")
    result = cli("predict", store.path, "textures", tmp_path, new, "--jobs", 2, "--format", "csv", status=1)
    assert "broken.png" in result.stderr
    assert [row["source"] for row in csv.DictReader(io.StringIO(result.stdout))] == sorted(
        map(str, new.glob("*/*"))
    )


@pytest.mark.parametrize(("name", "read"), [("rows.json", pl.read_json), ("rows.csv", pl.read_csv)])
def test_batches_join_into_one_file(store, new, tmp_path, monkeypatch, name, read):
    from featstore.cli.predict import predict as command

    monkeypatch.setattr(predicting, "BATCH_ROWS", 3)
    command(store.path, "textures", [new], output=tmp_path / name)
    assert read(tmp_path / name)["predicted"].to_list() == ["coarse"] * 4 + ["fine"] * 4


def test_unscaled_floats_are_refused_until_a_range_is_given(store):
    image, failures = texture(np.random.default_rng(0), 1.6) / 255, []
    with pytest.raises(featstore.FeatstoreError, match="No image"):
        predict(store, "textures", image, on_failure=lambda _, reason: failures.append(reason))
    assert "--range" in failures[0]
    assert predict(store, "textures", image, range=(0, 1))["predicted"].item() == "coarse"


def test_a_missing_classifier_lists_the_saved_ones(store, new):
    with pytest.raises(featstore.FeatstoreError, match="choose from textures"):
        predict(store, "other", new)


def test_a_pickle_in_the_store_is_refused(store, new, tmp_path):
    arrays = io.BytesIO()
    np.savez(arrays, **{"model/features": np.array([{}], object)})
    other = featstore.open(tmp_path / "store", create=True)
    row = store.sql("select name, description from classifiers")
    other.put("classifiers", row.with_columns(arrays=pl.lit(arrays.getvalue())))
    with pytest.raises(featstore.FeatstoreError, match=r"damaged.*pickle"):
        predict(other, "textures", new)


def test_similar_finds_a_turned_copy_once(tmp_path, new, cli):
    store = featstore.open(tmp_path / "store", create=True)
    store.ingest(new, rotations=4, smoothing=0.5, jobs=1)
    Image.open(new / "fine/2.png").rotate(90).save(tmp_path / "turned.png")
    found = similar(store, tmp_path / "turned.png", top=20)
    assert found["source"].n_unique() == len(found) == 8
    assert found["source"][0] == str(new / "fine/2.png")
    assert found["distance"][0] < 0.2 * found["distance"][1]
    assert found["distance"].is_sorted()

    line = ["similar", store.path, "--where", "label = 'coarse'", "--format", "json", "--", found["id"][0]]
    assert [row["label"] for row in json.loads(cli(*line).stdout)] == ["coarse"] * 4
