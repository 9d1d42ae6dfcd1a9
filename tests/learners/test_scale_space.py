import numpy as np
import polars as pl
import pytest

import featstore
from featstore.analysis.saved import load
from featstore.analysis.sweep import sweep
from featstore.classifiers.scale_space import N_DESCRIPTORS, describe
from featstore.images.geometry import rotate


@pytest.mark.parametrize("shape", [(37, 50), (128, 128)])
def test_turning_or_mirroring_changes_nothing(shape):
    image = np.random.default_rng(0).integers(256, size=shape)
    for rotation in range(8):
        np.testing.assert_allclose(describe(rotate(image, rotation)), describe(image), atol=1e-3)


def test_a_paraboloid_has_its_known_curvatures():
    y, x = np.indices((64, 64)) - 31.5
    middle = describe(3 * x**2 - y**2)[:264].reshape(4, 6, 11)[1]  # the finest octave's largest disc
    np.testing.assert_allclose(middle[2:, 4], [12, -4, 8, 4], atol=0.01)  # the eigenvalues are doubled


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "image", [np.zeros((3, 3)), 1e300 * np.eye(9), np.tile(np.int8([-128, 127]), (3, 400))]
)
def test_awkward_images_give_finite_values(image):
    assert np.isfinite(describe(image)).sum() == N_DESCRIPTORS


def test_auto_reads_the_pixels_only_where_it_may_and_can(tmp_path):
    rng, store = np.random.default_rng(0), featstore.open(tmp_path / "store", create=True)
    keys = pl.DataFrame({"label": ["a", "b"] * 4, "split": ["train"] * 6 + ["test"] * 2})
    store.add(list(rng.integers(256, size=(8, 16, 16), dtype=np.uint8)), keys, jobs=1)

    def described(**options):
        store.classify(method="auto", save="m", **options)
        return load(store, "m").features.max() >= 2919

    assert described()
    assert len(sweep(store, methods=["auto"], fractions=[0.1, 1]).points) == 2
    assert not described(pixels=False)
    assert not described(top=100)
    store.add_features(rng.random((2, 2919)), keys.head(2))
    assert not described()
