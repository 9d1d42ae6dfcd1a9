import numpy as np
import pytest
from scipy.special import softmax

from featstore.classifiers import evidence
from featstore.classifiers.evidence import Haloes
from featstore.classifiers.regressor import Regressor


def views(rng, classes, n_views, signal=0.3):
    """An overconfident, biased classifier's log scores for correlated views of haloes."""
    halo = np.repeat(np.arange(len(classes)), n_views)
    means = signal * np.eye(3)[classes] + rng.normal(size=(len(classes), 3)) * 0.6
    scores = means[halo] + rng.normal(size=(len(halo), 3))
    return Haloes.of(evidence.log_scores(softmax(2 * scores + [1, 0, 0], axis=1)), halo)


@pytest.mark.parametrize(("n_haloes", "n_views"), [(1, 8), (10, 1), (10, 8), (300, 8)])
def test_the_posterior_is_right_at_least_as_often_as_it_claims(n_haloes, n_views, monkeypatch):
    monkeypatch.setattr(evidence, "CROSS_VALIDATION", 1)  # these scores are independent
    rng, classes, outcomes = np.random.default_rng(0), np.arange(90) % 3, []
    for truth in np.arange(450) % 3:
        unknown = views(rng, np.full(n_haloes, truth), n_views)
        found, p_values = evidence.posterior(views(rng, classes, 8), classes, unknown)
        outcomes.append((found.max(), found.argmax() == truth, p_values[truth] < 0.05))
    claimed, achieved, rejected = np.mean(outcomes, axis=0)
    assert -0.07 < achieved - claimed < 0.15  # with far more haloes than in training, it errs towards doubt
    assert rejected < 0.09


@pytest.mark.parametrize("signal", [0.3, 1.0])
def test_the_posterior_from_cross_validated_scores_is_not_overconfident(signal):
    rng, fold, outcomes = np.random.default_rng(0), np.arange(260) // 2 % 5, []
    known = np.arange(260) < 60
    for truth in np.arange(300) % 2:
        classes = np.where(known, np.arange(260) % 2, truth)
        matrix, scores = (
            rng.normal(size=(260, 20)) + signal * np.eye(20)[0] * classes[:, None],
            np.zeros((260, 2)),
        )
        for held in fold == np.arange(5)[:, None]:
            zero, one = (matrix[known & ~held & (classes == each)].mean(axis=0) for each in (0, 1))
            scores[held, 1] = (matrix[held] - (zero + one) / 2) @ (one - zero)
        sides = [Haloes.of(scores[side], np.arange(side.sum())) for side in (known, ~known)]
        found, _ = evidence.posterior(sides[0], classes[known], sides[1])
        outcomes.append((found.max(), found.argmax() == truth))
    claimed, achieved = np.mean(outcomes, axis=0)
    assert achieved > claimed - 0.06
    assert (claimed > 0.7) == (signal == 1)


def test_haloes_between_the_models_fit_none():
    rng, classes = np.random.default_rng(0), np.arange(300) % 3
    _, p_values = evidence.posterior(views(rng, classes, 8, 1), classes, views(rng, np.zeros(50, int), 8, 0))
    assert p_values.max() < 0.001


def test_repeating_a_view_adds_no_evidence():
    rng, classes = np.random.default_rng(0), np.arange(90) % 3
    known, scores = views(rng, classes, 1), views(rng, np.zeros(5, int), 1).means
    once = evidence.posterior(known, classes, Haloes.of(scores, np.arange(5)))
    often = evidence.posterior(known, classes, Haloes.of(np.tile(scores, (20, 1)), np.arange(100) % 5))
    np.testing.assert_allclose(once, often)


def test_haloes_needed_agrees_with_drawing_that_many():
    rng, first = np.random.default_rng(0), np.arange(20_000) % 2 == 0
    ratios = 7 + 3 * (rng.gamma(4, 0.5, 20_000) + 0.5 * first)
    distance, low, high = evidence.separation(ratios, first, np.arange(20_000) // 10, 0)
    assert low < 0.5 < high
    needed = evidence.haloes_needed(distance, 0.95)
    above = [
        (rng.choice(ratios[side], (5000, needed)).mean(axis=1) > ratios.mean()).mean()
        for side in (first, ~first)
    ]
    assert (above[0] + 1 - above[1]) / 2 == pytest.approx(0.95, abs=0.01)
    assert evidence.success_rate(distance, needed - 1) < 0.95 <= evidence.success_rate(distance, needed)
    assert evidence.haloes_needed(-0.1, 0.95) is None


def test_cross_validation_seldom_finds_a_gap_between_equal_models():
    rng, first, fold, found = np.random.default_rng(0), np.arange(60) % 2 == 0, np.arange(60) // 12, []
    for seed in range(200):
        matrix, ratios = rng.normal(size=(60, 40)), np.empty(60)
        for held in fold == np.arange(5)[:, None]:
            ratios[held] = matrix[held] @ (matrix[~held & first].mean(0) - matrix[~held & ~first].mean(0))
        _, low, high = evidence.separation(ratios, first, np.arange(60), seed)
        found.append(low > 0 or high < 0)
    assert np.mean(found) < 0.08


def test_a_shared_value_undoes_shrinkage_and_its_interval_covers():
    rng, values, covered = np.random.default_rng(0), np.tile([0.7, 0.8, 0.9], 40), []

    def estimates(truth):
        return Haloes.of(
            0.8 + 0.4 * (truth[:, None] - 0.8) + rng.normal(0, 0.05, (len(truth), 1)), np.arange(len(truth))
        )

    for _ in range(500):
        _, low, high = evidence.shared_value(
            estimates(values), values, 120, estimates(np.full(50, 0.88)), 0.9
        )
        covered.append(low < 0.88 < high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)
    assert evidence.shared_value(estimates(values[::-1]), values, 120, estimates(values), 0.9) is None


def test_regression_intervals_cover_new_groups_although_views_give_a_group_away():
    rng, coverage = np.random.default_rng(0), []

    def haloes(count, n_views):
        groups, centres = np.repeat(np.arange(count), n_views), rng.normal(size=(count, 15))
        values = centres[:, 0] + 0.5 * rng.normal(size=count)
        return centres[groups] + 0.1 * rng.normal(size=(len(groups), 15)), values[groups], groups

    for seed in range(8):
        regressor = Regressor.fit(*haloes(80, 3), 0.9, seed)
        matrix, values, _ = haloes(500, 1)
        estimate, low, high = regressor.intervals(matrix).T
        coverage.append(np.mean((low < values) & (values < high)))
        assert np.std(estimate - values) < 0.65
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.04)
