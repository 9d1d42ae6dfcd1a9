"""Any image gives finite values that depend on its pixels alone, or a clear error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import featstore
from featstore import UsageError, extract
from featstore.features import workspace
from featstore.features.catalogue import GROUPS
from featstore.features.extraction import plane

IMAGE = np.random.default_rng(0).integers(0, 120, (37, 52))
MEAN = featstore.FEATURE_NAMES.index("Pixel Intensity Statistics () [0]")


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "<i4", "u8", "f2", ">f4", "f8", "g"])
def test_the_type_of_the_pixels_does_not_matter(dtype):
    assert np.array_equal(extract(IMAGE.astype(dtype)), extract(IMAGE))


def test_layout_does_not_matter_and_the_input_is_kept():
    image = IMAGE.astype(float)
    image.flags.writeable = False
    strided = np.repeat(image[::-1], 2, axis=1)[::-1, ::2]
    for variant in image, np.asfortranarray(image), strided, image.tolist():
        assert np.array_equal(extract(variant), extract(IMAGE))
        assert np.array_equal(variant, IMAGE)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((64, 64)),
        np.full((64, 64), 7),
        np.full((3, 3), -1.5),
        np.pad([[1]], 32) + 100,
        np.pad([[1]], 8),
        IMAGE[:16, :16] > 60,
        IMAGE[:31, :32],
        np.indices((32, 32)).sum(axis=0) % 2,
        np.where(IMAGE > 60, 1e-300, -1.0),
        (IMAGE - 60) * 2.9e306,
        IMAGE * 5e-324,
        np.random.default_rng(0).random((3, 40000)),
    ],
)
def test_degenerate_images_are_finite(image):
    vector = extract(image)
    assert vector.shape == (2919,)
    assert np.isfinite(vector).all()
    assert vector[MEAN + 3 : MEAN + 5].tolist() == [image.min(), image.max()]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=40),
        elements=st.floats(-1e308, 1e308),
    )
)
def test_any_finite_image_is_finite(image):
    assert np.isfinite(extract(image)).all()


@pytest.mark.parametrize("exponent", [-400, -30, 20, 400])
def test_faint_and_bright_images_keep_their_texture(exponent):
    original, scaled = extract(IMAGE), extract(np.ldexp(IMAGE, exponent))
    for group in GROUPS:
        ratio = 2.0**exponent if group.algorithm in ("Fractal Features", "Pixel Intensity Statistics") else 1
        if group.algorithm == "Edge Features":
            ratio = 2.0 ** (exponent * np.array([0] * 25 + [1, 1, 2]))
        np.testing.assert_allclose(scaled[group.indices], original[group.indices] * ratio, rtol=1e-9)


def test_each_group_alone_equals_the_full_vector():
    full = extract(IMAGE)
    for group in GROUPS:
        assert np.array_equal(extract(IMAGE, features=group.indices), full[group.indices]), group.name
    assert np.array_equal(extract(IMAGE, features=[2918, 3, 3, 301]), full[[2918, 3, 3, 301]])
    assert extract(IMAGE, features=[]).shape == (0,)


@pytest.mark.parametrize("shape", [(3, 3), (5, 18), (31, 47), (64, 64), (129, 95), (310, 301)])
def test_nothing_depends_on_what_working_memory_held(shape):
    image = np.random.default_rng(1).poisson(2, shape)
    expected = extract(image)
    for byte in 0, 0x41, 0xFF:
        workspace.working_memory()[: 16 << 20] = byte
        assert np.array_equal(extract(image), expected)


def test_images_that_outgrow_the_working_memory(monkeypatch):
    expected = extract(IMAGE)
    monkeypatch.setattr(workspace, "WORKING_BYTES", 50_000)
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(extract, IMAGE).result(), expected)


def test_threads_do_not_disturb_each_other():
    images = [np.random.default_rng(seed).random((40 + seed % 3, 60)) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(extract, images)), [extract(image) for image in images])


def test_tables_stay_within_their_budget(monkeypatch):
    monkeypatch.setattr(workspace, "TABLE_BYTES", 300_000)
    for side in range(60, 90):
        extract(np.eye(side, 71))
    assert 0 < sum(size for _, size in workspace._tables.values()) <= 300_000


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((2, 9)), "3×3"),
        (np.zeros((9, 9, 3)), "one grey plane"),
        (np.zeros(9), "one grey plane"),
        (np.where(np.eye(4), np.nan, 0), "NaN"),
        (np.where(np.eye(4), -np.inf, 0), "infinity"),
        (np.eye(4) * 1j, "real numbers"),
        ("cell.tif", "real numbers"),
        ([[1, 2, 3], [1]], "rectangular"),
        (np.ma.masked_equal(np.eye(4), 1), "masked"),
        (np.broadcast_to(0, (10**5, 10**5)), "tile or downsample"),
    ],
)
def test_bad_images_are_refused(image, message):
    with pytest.raises(UsageError, match=message):
        extract(image)


@pytest.mark.parametrize("features", [[2919], [-1], [1.5], ["Gini"], 3, [[1, 2]], [True, False], [[1], 2]])
def test_bad_indices_are_refused(features):
    with pytest.raises(UsageError, match="0 to 2918"):
        extract(IMAGE, features=features)


def test_unknown_plane():
    with pytest.raises(UsageError, match="fourier_of_edge"):
        plane(IMAGE, "laplace")
