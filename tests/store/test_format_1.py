"""A store written by release 0.1.0, which every later release must open whole. Never write it again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import featstore

_rng = np.random.default_rng(0)
IMAGES = [_rng.integers(0, (40, 256)[n % 2], (12, 12), np.uint8) for n in range(6)]
LABELS = ["dim", "bright"] * 3
MEAN = featstore.FEATURE_NAMES.index("Pixel Intensity Statistics () [0]")


@pytest.fixture
def old(tmp_path):
    return featstore.open(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "old"))


def test_everything_is_there(old):
    rows = old.sql("select id, label, well, features from features order by halo")
    assert rows["label", "well"].rows() == [(label, f"00{n}") for n, label in enumerate(LABELS)]
    for image, id, features in zip(IMAGES, rows["id"], rows["features"], strict=True):
        np.testing.assert_array_equal(old.image(id), image)
        assert len(features) == 2919
        assert features[MEAN] == pytest.approx(image.mean())
    assert old.sql("select sum(value) from feature_values").item() == pytest.approx(861217.169478995)
    counts = [
        old.sql(f"select count(*) from {view}").item()
        for view in ("haloes", "runs", "predictions", "failures")
    ]
    assert counts == [7, 1, 12, 1]
    assert old.verify().is_empty()


def test_its_classifier_predicts_and_its_files_are_recognised(old, tmp_path):
    paths = [tmp_path / f"{n}.tif" for n in range(6)]
    for path, image in zip(paths, IMAGES, strict=True):
        tifffile.imwrite(path, image)
    assert old.predict("brightness", *paths, jobs=1)["predicted"].to_list() == LABELS
    assert old.ingest(paths, jobs=1).rows.moved == 6
