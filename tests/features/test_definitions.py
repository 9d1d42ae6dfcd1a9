"""The fast algorithms equal the plain definitions, at sizes that exercise every border and radix."""

import numpy as np
import pytest
import pywt
from scipy import ndimage

import featstore
from featstore.features.catalogue import GROUPS, PLANES
from featstore.features.extraction import plane

SHAPES = [(3, 3), (4, 7), (9, 16), (17, 33), (31, 8), (47, 49), (64, 65), (130, 77), (12, 409), (401, 10)]


def texture(shape, sigma=1.0):
    field = ndimage.gaussian_filter(np.random.default_rng(shape).normal(size=shape), sigma)
    return np.round(255 * (field - field.min()) / np.ptp(field))


def group(image, algorithm, label="raw"):
    (found,) = (g for g in GROUPS if (g.algorithm, g.plane) == (algorithm, label))
    return featstore.extract(image, features=found.indices)


def chebyshev(image):
    def basis(length):
        nodes = 2 * np.arange(1, length + 1) / length - 1
        rows = np.polynomial.chebyshev.chebvander(nodes, min(image.shape) - 1).T / length
        return np.vstack([rows[:1] / 2, rows[1:]])

    return basis(image.shape[1]) @ image.T @ basis(image.shape[0]).T


@pytest.mark.parametrize("shape", SHAPES)
def test_transforms(shape):
    image = texture(shape)
    smooth, (horizontal, vertical, diagonal) = pywt.dwt2(image, "sym5", mode="zero")
    for label, expected in {
        "fourier": np.abs(np.fft.fft2(image)),
        "chebyshev": chebyshev(image),
        "wavelet": np.block([[diagonal, vertical], [horizontal, smooth]]),
    }.items():
        np.testing.assert_allclose(plane(image, label), expected, rtol=0, atol=2e-13 * np.abs(expected).max())


def test_edge_transform():
    assert plane([[0, 1, 5], [2, 9, 3], [7, 7, 7]], "edge").tolist() == [[0, 4, 0], [5, 8, 4], [0, 0, 0]]


DISTRIBUTIONS = {
    "texture": lambda rng: texture((61, 70)),
    "narrow": lambda rng: 30000 + rng.integers(0, 40, (80, 80)),
    "two clusters": lambda rng: rng.choice([1, 1e6], (50, 90)) + rng.random((50, 90)) * 1e-3,
    "heavy tails": lambda rng: rng.standard_cauchy((99, 99)) ** 3,
    "negative": lambda rng: -100 - rng.random((20, 21)),
    "sparse": lambda rng: rng.poisson(0.05, (128, 100)),
}


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
def test_order_statistics_equal_those_of_a_sort(kind):
    image = DISTRIBUTIONS[kind](np.random.default_rng(1))
    for label in PLANES:
        values = plane(image, label)
        mean, median, deviation, low, high = group(image, "Pixel Intensity Statistics", label)
        assert (median, low, high) == (np.median(values), values.min(), values.max())
        assert (mean, deviation) == pytest.approx((values.mean(), values.std(ddof=1)), rel=1e-9)
        positive = np.sort(values[values > 0])
        n = len(positive)
        gini = positive @ np.arange(1 - n, n, 2) / ((n - 1) * positive.sum()) if n > 1 else 0
        assert group(image, "Gini Coefficient", label)[0] == pytest.approx(gini, rel=3e-6)


@pytest.mark.parametrize("shape", [(10, 10), (26, 41), (64, 65), (130, 77), (215, 207)])
@pytest.mark.parametrize(("label", "background"), [("raw", 1e9), ("fourier", 0), ("fourier", 1e9)])
def test_fractal_features(shape, label, background):
    image, (height, width) = texture(shape) + background, shape
    values = plane(image, label)
    limit = min(shape) // 5
    expected = np.zeros(20)
    for index, lag in enumerate(range(1, limit, max(1, limit // 20))[:20]):
        steps = np.abs(values[lag:] - values[:-lag]).sum() + np.abs(values[:, lag:] - values[:, :-lag]).sum()
        expected[index] = steps / (width * (width - lag) + height * (height - lag))
    np.testing.assert_allclose(group(image, "Fractal Features", label), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES[2:])
def test_objects_are_the_connected_components(shape):
    image = np.random.default_rng(shape).random(shape) < 0.4
    labels, count = ndimage.label(image, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())[1:]
    found = group(image, "Otsu Object Features")
    assert (found[10], found[13], found[17]) == (areas.max(), areas.min(), count)
    assert found[15:17] == pytest.approx(np.argwhere(image).mean(axis=0)[::-1] + 1)


@pytest.mark.parametrize("shape", SHAPES[2:8])
@pytest.mark.parametrize("label", ["raw", "wavelet", "edge"])
def test_maximal_correlation_is_the_second_eigenvalue(shape, label):
    values = plane(texture(shape), label)
    levels = np.pad(((values - values.min()) * (255 / np.ptp(values))).astype(int), 1)
    coefficients = []
    for offset in (0, 1), (1, -1), (1, 0), (1, 1):
        counts = np.zeros((256, 256))
        np.add.at(counts, (levels, np.roll(levels, offset, (0, 1))), 1)
        counts = (counts + counts.T)[1:, 1:]
        used = counts.sum(axis=0) > 0
        roots = np.sqrt(counts.sum(axis=0)[used])
        coefficients.append(
            np.sort(np.abs(np.linalg.eigvalsh(counts[used][:, used] / np.outer(roots, roots))))[-2]
        )
    found = group(texture(shape), "Haralick Textures", label)[16:18]
    assert found == pytest.approx([np.mean(coefficients), np.ptp(coefficients)], abs=0.02)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("label", ["raw", "fourier"])
def test_multiscale_histograms(shape, label):
    values = plane(texture(shape), label).ravel()
    excess = values - values.min()
    places = [np.minimum(excess * (bins / np.ptp(values)), bins - 1) for bins in (3, 5, 7, 9)]
    counts = np.concatenate([np.bincount(place.astype(int)) for place in places])
    assert np.array_equal(group(texture(shape), "Multiscale Histograms", label), counts / counts.max())


@pytest.mark.parametrize("shape", SHAPES[2:])
@pytest.mark.parametrize("label", ["raw", "wavelet", "fourier"])
def test_directionality(shape, label):
    values = plane(texture(shape), label)
    scaled = (values - values.min()) / values.max()
    u = ndimage.correlate(scaled, [[-1, 2, 1], [-2, 0, 2], [-1, -2, -1]], mode="constant")
    v = ndimage.correlate(scaled, [[1, 0, 0], [0, 0, 0], [-1, 0, 0]], mode="constant")
    strong = u >= 1e-4
    angles = np.where(strong, np.arctan2(v, u) + np.pi / 2 + 0.001, 0)
    counts = np.histogram(angles, 125)[0]
    moment = counts @ (np.arange(125) + 1 - counts.argmax()) ** 2
    expected = abs(np.log(moment / (u**2 + v**2 + angles**2)[strong].sum() + 1e-7))
    assert group(texture(shape), "Tamura Textures", label)[4] == pytest.approx(expected, rel=1e-6)
