import math
from itertools import product

import numpy as np
import polars as pl
import pytest

import featstore

MODELS = ("lcdm", "f5", "symmB", "dgp56", "dgp12", "lcdm85")


def halo_keys(models, haloes=8, views=4, redshifts=(0.0,), noise=(math.inf,), smoothings=(0.0,)):
    """Keys as `project` makes them: the last view is the test image, and only it has noise."""
    return pl.DataFrame(
        {
            "model": model,
            "redshift": redshift,
            "halo": halo,
            "los": los,
            "split": "test" if los == views - 1 else "train",
            "noise_snr": snr,
            "smoothing": smoothing,
            "mass": 1e15 / (1 + halo),
            "counterpart": halo,
        }
        for model, redshift, halo, los, snr, smoothing in product(
            models, redshifts, range(haloes), range(views), noise, smoothings
        )
        if los == views - 1 or math.isinf(snr)
    )


def noise_like(keys, seed=0):
    return np.random.default_rng(seed).normal(size=(len(keys), 2919))


def codes(keys, *columns):
    return keys.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy().astype(int)


@pytest.fixture(scope="session")
def make_keys():
    return halo_keys


@pytest.fixture(scope="session")
def make_store(tmp_path_factory):
    """A store of random vectors. Feature 1234 gains `signal` for each step from model to model, and all the
    views of one halo of one model share a random vector of size `fingerprint`."""

    def make(keys, signal=0.5, fingerprint=0.0):
        matrix = noise_like(keys) + fingerprint * noise_like(keys, 1)[codes(keys, "model", "halo")]
        matrix[:, 1234] += signal * codes(keys, "model")
        store = featstore.open(tmp_path_factory.mktemp("study") / "haloes.store", create=True)
        store.add_features(matrix, keys)
        return store

    return make


@pytest.fixture(scope="session")
def whole(make_store, tmp_path_factory):
    """A store with images for every analysis, its tables and its folder."""
    keys = pl.concat(
        [halo_keys(MODELS, noise=(math.inf, 5.0), smoothings=(0.0, 2.0)), halo_keys(MODELS, redshifts=(0.1,))]
    )
    store = make_store(keys, signal=1.5)
    folder = tmp_path_factory.mktemp("whole") / "it's [a] stúdy"
    return store, store.study(folder, fractions=[0.01], mass_bins=2), folder
