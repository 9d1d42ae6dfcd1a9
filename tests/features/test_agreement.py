"""The features equal those of WND-CHARM itself."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile

import featstore
from featstore.features.catalogue import GROUPS, MAXIMAL_CORRELATION, SHORT_SET, feature_info

GOLDEN = Path(__file__).with_name("golden")


def expected_in(folder):
    with (folder / "expected.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    columns = np.array([row[1:] for row in rows], float).T
    return [row[0] for row in rows], dict(zip(header[1:], columns, strict=True))


NAMES, EXPECTED = expected_in(GOLDEN)


def disagreements(path, expected):
    allowed = np.empty(len(expected))
    for group in GROUPS:
        size = np.abs(expected[group.indices])
        allowed[group.indices] = (
            1e-3 if group.algorithm == "Gabor Textures" else 1e-5
        ) * size + 1e-10 * size.max()
    allowed[MAXIMAL_CORRELATION] = 0.02
    error = np.abs(featstore.extract(tifffile.imread(path)) - expected)
    return [NAMES[index] for index in np.flatnonzero(~(error <= allowed))]


@pytest.mark.parametrize("image", EXPECTED)
def test_every_value_agrees(image):
    assert disagreements(GOLDEN / f"{image}.tif", EXPECTED[image]) == []


def test_micrographs_agree(shared):
    folder = shared / "golden/features/public"
    for image, expected in expected_in(folder)[1].items():
        wrong = disagreements(folder / f"{image}.tif", expected)
        # The last bit of a plane's range decides whether its maximum is grey level 254 or 255.
        assert all(name.startswith("Haralick") for name in wrong)
        assert len(wrong) <= 28


def test_names_are_those_of_wndchrm():
    assert featstore.FEATURE_NAMES == NAMES
    assert len(GROUPS) == 124


def test_short_set_order():
    assert len(set(SHORT_SET)) == len(SHORT_SET) == 1059
    assert [SHORT_SET[i] for i in (0, 64, 128, 176, 416, 512, 519, 831, 867, 987)] == [
        *(103, 135, 239, 1079, 0, 96, 287, 345, 625, 447)
    ]


def test_every_feature_has_its_own_description():
    info = feature_info()
    assert len(set(info["description"])) == 2919
    described = dict(zip(info["name"], info["description"], strict=True))
    assert described["Pixel Intensity Statistics (Edge ()) [1]"].startswith(
        "Median value, measured on the edge"
    )
    assert "Euler" in described["Otsu Object Features () [33]"]
    assert "maximal correlation" in info["description"][MAXIMAL_CORRELATION[5]]
