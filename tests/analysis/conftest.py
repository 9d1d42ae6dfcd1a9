from itertools import product

import numpy as np
import polars as pl
import pytest

import featstore
from featstore.features.catalogue import N_FEATURES


@pytest.fixture(scope="session")
def halo_vectors():
    """Synthetic features and keys under the paper's protocol: the last view of each halo is its test image.

    A vector is noise, plus a part shared by a halo's counterparts, a part of its own, and its model's
    `signal`. Counterparts have different halo numbers in different models.
    """

    def make(models=("a", "b", "c"), haloes=12, views=4, signal=0.0, noise_snr=(np.inf,), seed=0):
        rng = np.random.default_rng(seed)
        sights = [(los, "train", np.inf) for los in range(views)] + [(0, "test", snr) for snr in noise_snr]
        rows = [(m, c, *sight) for m, c, sight in product(range(len(models)), range(haloes), sights)]
        keys = pl.DataFrame(rows, ["m", "counterpart", "los", "split", "noise_snr"], orient="row")
        m, c = keys["m"].to_numpy(), keys["counterpart"].to_numpy()
        matrix = rng.normal(size=(len(keys), N_FEATURES)) * (1 + 5 / keys["noise_snr"].to_numpy())[:, None]
        matrix += (
            rng.normal(size=(haloes, N_FEATURES))[c]
            + rng.normal(size=(len(models), haloes, N_FEATURES))[m, c]
        )
        matrix += signal * rng.normal(size=(len(models), N_FEATURES))[m]
        keys = keys.with_columns(model=pl.Series(models).gather(m), halo=(c + m) % haloes, redshift=0.0)
        return matrix.astype(np.float32), keys.drop("m")

    return make


@pytest.fixture(scope="session")
def labelled_vectors():
    """Synthetic features and keys of independent images, in classes of the given sizes."""

    def make(sizes, signal=0.3, seed=0):
        rng = np.random.default_rng(seed)
        labels = [label for label, size in sizes.items() for _ in range(size)]
        means = {label: signal * rng.normal(size=N_FEATURES) for label in sizes}
        matrix = np.array([means[label] + rng.normal(size=N_FEATURES) for label in labels], np.float32)
        sources = [f"/data/{label}/{number:03}.tif" for number, label in enumerate(labels)]
        return matrix, pl.DataFrame({"label": labels, "source": sources, "n": range(len(labels))})

    return make


@pytest.fixture(scope="session")
def halo_store(tmp_path_factory, halo_vectors):
    """Three weakly different models, at two smoothings and with test images at two noise levels."""
    store = featstore.open(tmp_path_factory.mktemp("haloes") / "store", create=True)
    for smoothing in (0, 1):
        matrix, keys = halo_vectors(signal=0.25, noise_snr=(np.inf, 2.0), seed=smoothing)
        store.add_features(matrix, keys.with_columns(smoothing=float(smoothing)))
    return store
