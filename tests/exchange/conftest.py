import numpy as np
import polars as pl
import pytest

import featstore

LABELS = ["=1+1", "10h", "4h", 'é, "b"', None, "4h"]


@pytest.fixture(scope="session")
def vectors():
    """Six float32 vectors over many orders of magnitude, with values that are not finite."""
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(6, 2919)) * 10.0 ** rng.integers(-12, 12, (6, 2919))).astype(np.float32)
    matrix[0, :4] = [np.nan, np.inf, -np.inf, 31251]
    return matrix


@pytest.fixture(scope="session")
def keys():
    sources = [f"cells/{n}.tif" for n in range(6)]
    return pl.DataFrame(
        {"source": sources, "label": LABELS, "name": list("uvwxyz"), "dose": np.arange(6) / 2}
    )


@pytest.fixture(scope="session")
def store(tmp_path_factory, vectors, keys):
    store = featstore.open(tmp_path_factory.mktemp("stores") / "s[1].store", create=True)
    store.add_features(vectors, keys)
    return store


@pytest.fixture
def empty(tmp_path):
    return featstore.open(tmp_path / "new.store", create=True)
