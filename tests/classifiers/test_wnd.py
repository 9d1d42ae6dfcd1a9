"""The kernels against their definitions, written out row by row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featstore.classifiers import methods, wnd
from featstore.classifiers.distances import Rows
from featstore.classifiers.fisher import fisher_scores, kept, weigh
from featstore.classifiers.moments import stream_moments
from featstore.classifiers.normalisation import normalise


def plain_normalised(train, rows):
    usable = np.ma.masked_invalid(train)
    low, high = usable.min(axis=0).filled(0), usable.max(axis=0).filled(0)
    with np.errstate(all="ignore"):
        return np.where(high > low, np.nan_to_num(np.clip(100 * (rows - low) / (high - low), 0, 100)), 0)


def plain_fisher(train, classes):
    values = plain_normalised(train, train)
    parts = [values[classes == name] for name in np.unique(classes)]
    between = sum((part.mean(axis=0) - values.mean(axis=0)) ** 2 for part in parts) / (len(parts) - 1)
    within = sum(part.var(axis=0, ddof=1) for part in parts if len(part) > 2) / len(parts)
    return between / np.maximum(within, 1e-6)


def plain_scores(method, weighting, train, classes, test):
    x, t = (plain_normalised(train, rows)[:, weighting.features] for rows in (test, train))
    weights = weighting.weights ** (2 if method == "wnd" else 1)
    scores = np.zeros((len(test), classes.max() + 1))
    for row, name in np.ndindex(scores.shape):
        distances = (weights * (x[row] - t[classes == name]) ** 2).sum(axis=1)
        if len(distances := distances[distances >= 2.0**-52]):
            scores[row, name] = np.mean(distances**-5) if method == "wnd" else distances.min() ** -0.5
    return scores


def sample(seed, n_rows=40, n_features=12):
    """Three unequal classes, with columns of very different sizes and offsets."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.arange(n_rows) % 4 % 3)
    matrix = rng.normal(size=(n_rows, n_features)) + classes[:, None] * rng.random(n_features)
    return (matrix + 100 * rng.random(n_features)) * 10.0 ** rng.integers(-8, 8, n_features), classes


def ranking(matrix, classes):
    return weigh(stream_moments([(matrix, classes)])).best()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), block=st.integers(1, 300))
def test_streamed_fisher_scores_follow_the_definition(seed, block):
    matrix, classes = sample(seed, 300)
    rng = np.random.default_rng(seed)
    for odd in (np.nan, np.inf, -np.inf):
        matrix[rng.integers(300, size=20), rng.integers(6, size=20)] = odd
    matrix[:, 6], matrix[:, 7], matrix[classes == 1, 8] = 0.1, np.nan, np.nan
    blocks = [(matrix[i : i + block], classes[i : i + block]) for i in range(0, 300, block)]
    np.testing.assert_allclose(
        weigh(stream_moments(blocks)).weights, plain_fisher(matrix, classes), rtol=1e-8
    )


def test_a_feature_without_spread_in_the_classes_is_capped_at_the_best_other():
    matrix, classes = sample(0)
    best = plain_fisher(matrix, classes).max()
    assert fisher_scores(np.c_[matrix, classes], classes)[-1] == pytest.approx(best)


def test_nothing_is_capped_when_no_feature_has_spread():
    assert fisher_scores(np.array([[0.0], [1.0]]), np.array([0, 1]))[0] == pytest.approx(5000 / 1e-6)


def test_equal_scores_rank_by_index_in_any_order_of_rows():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1], 20)
    column = rng.poisson(3 + classes).astype(float)
    matrix = np.stack(
        [np.r_[rng.permutation(column[:20]), rng.permutation(column[20:])] for _ in range(30)], 1
    )
    assert ranking(matrix, classes).best(7).features.tolist() == list(range(7))


@pytest.mark.parametrize(("fraction", "count"), [(0.15, 438), (0.025, 73), (1, 2919), (1e-9, 1)])
def test_a_fraction_rounds_to_the_nearest_count(fraction, count):
    assert kept(fraction, 2919) == count


def test_normalisation_clips_and_zeroes_constant_features():
    values = np.array([[-np.inf, 5], [np.inf, 6], [np.nan, 4], [2, 5]])
    found = normalise(values, np.array([1.0, 5]), np.array([5.0, 5]))
    assert found.tolist() == [[0, 0], [100, 0], [0, 0], [25, 0]]


@pytest.mark.parametrize("method", ["wnd", "wnn"])
@pytest.mark.parametrize("seed", range(4))
def test_scores_follow_the_definition_at_every_step(method, seed, monkeypatch):
    for name, size in {"TRAIN_BLOCK": 7, "TEST_BLOCK": 3, "TEST_BATCH": 8}.items():
        monkeypatch.setattr(wnd, name, size)
    matrix, classes = sample(seed, 60)
    train, classes, test = matrix[:40], classes[:40], matrix[40:]
    test[0], test[1], test[2, :3] = train[5], train[6] * (1 + 1e-8), (np.nan, np.inf, -np.inf)
    weighting, tops = ranking(train, classes), [1, 5, 12]
    found = wnd.class_scores(method, weighting, Rows.of(train), classes, Rows.of(test), tops)
    for scores, top in zip(found, tops, strict=True):
        np.testing.assert_allclose(
            scores, plain_scores(method, weighting.best(top), train, classes, test), rtol=1e-6
        )


@pytest.mark.parametrize("method", ["wnd", "wnn"])
def test_quick_scores_pick_the_same_class_even_in_close_calls(method):
    rng = np.random.default_rng(0)
    half = np.exp(rng.normal(size=(150, 3)) @ rng.normal(size=(3, 400)) / 2).astype(np.float32)
    # The two classes differ by about one rounding step, so float32 alone would be tossing coins.
    twin = half * (1 + 2e-7 * rng.normal(size=half.shape)).astype(np.float32)
    train, classes = np.r_[half[:100], twin[:100], 2 * half[:100]], np.repeat([0, 1, 2], 100)
    test = np.r_[half[90:], 2.1 * half[100:]]
    arguments = (method, ranking(train, classes), Rows.of(train), classes, Rows.of(test), [2, 40, 400])
    exact, quick = wnd.class_scores(*arguments), wnd.quick_scores(*arguments)
    assert len(np.unique(exact.argmax(axis=-1))) == 3
    np.testing.assert_array_equal(quick.argmax(axis=-1), exact.argmax(axis=-1))
    assert np.median(np.abs(quick / exact - 1)) < 1e-4


def test_features_that_tell_nothing_give_equal_similarities():
    model = methods.fit("wnd", np.ones((6, 4)), np.arange(6) % 2, groups=np.arange(6))
    assert model.similarities(np.ones((1, 1))).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("method", ["wnd", "wnn"])
def test_a_restored_model_gives_the_same_similarities(method):
    matrix, classes = sample(0, 60)
    model = methods.fit(method, matrix[:40], classes[:40], groups=np.arange(40), top=5)
    scores = plain_scores(
        method, ranking(matrix[:40], classes[:40]).best(5), matrix[:40], classes[:40], matrix[40:]
    )
    found = methods.restore(method, model.state()).similarities(matrix[40:, model.features])
    np.testing.assert_allclose(found, scores / scores.sum(axis=1, keepdims=True), rtol=1e-8)
