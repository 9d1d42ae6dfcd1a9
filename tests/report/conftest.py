import math
from itertools import product

import numpy as np
import polars as pl
import pytest
import tifffile

import featstore

MODELS = ["<b>x</b>", '$\\alpha$ & "β"', "_暗黒物質 <script>alert(1)</script> and a very long name indeed"]


def blob(width, rng):
    y, x = np.mgrid[-12:12, -12:12]
    return rng.poisson(20 + 3000 * np.exp(-(x**2 + y**2) / (2 * width**2))).astype(np.uint16)


@pytest.fixture(scope="session")
def models():
    return MODELS


@pytest.fixture(scope="session")
def study_report(tmp_path_factory):
    """The report of a study of models with awkward names."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    keys = pl.DataFrame(
        {"model": model, "halo": halo, "los": los, "noise_snr": snr, "mass": 1e14 / (1 + halo)}
        for model, halo, (los, snr) in product(
            MODELS, range(4), [(0, math.inf), (1, math.inf), (2, math.inf), (2, 5.0)]
        )
    )
    store = featstore.open(folder / "store", create=True)
    store.add([blob(2 + MODELS.index(model), rng) for model in keys["model"]], keys)
    store.study(folder / "study", fractions=[0.1], mass_bins=2)
    return folder / "study" / "index.html"


@pytest.fixture(scope="session")
def tiff_store(tmp_path_factory):
    """16-bit TIFF files in three classes, cut into tiles. The file `stray.tif` is in the wrong one."""
    folder, rng = tmp_path_factory.mktemp("tiffs"), np.random.default_rng(1)
    for label, width in (("narrow", 2), ("<i>middling", 4), ("wide", 8)):
        (folder / "images" / label).mkdir(parents=True)
        for number in range(6):
            tifffile.imwrite(folder / "images" / label / f"{number}.tif", blob(width, rng))
    tifffile.imwrite(folder / "images" / "wide" / "stray.tif", blob(2, rng))
    store = featstore.open(folder / "store", create=True)
    store.ingest(folder / "images", tiles="2x2", jobs=1)
    return store


@pytest.fixture(scope="session")
def single_report(tiff_store, cli):
    path = tiff_store.path.parent / "report.html"
    cli("classify", tiff_store.path, "--report", path)
    return path
