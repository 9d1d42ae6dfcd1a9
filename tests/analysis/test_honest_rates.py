"""Known answers: what has no signal scores at chance, and intervals cover what they should."""

import numpy as np
import pytest
from scipy import stats

from featstore.analysis.intervals import rate


@pytest.mark.parametrize(("right", "n"), [(37, 50), (0, 10), (10, 10), (1, 3), (488, 800)])
def test_independent_images_get_wilsons_interval(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert rate(np.arange(n) < right, np.arange(n)).interval == pytest.approx(tuple(expected))


def test_more_views_of_the_same_haloes_narrow_nothing():
    correct = np.arange(30) < 20
    once, often = rate(correct, np.arange(30)), rate(np.repeat(correct, 20), np.repeat(np.arange(30), 20))
    assert often.low <= once.low + 0.005 and often.high >= once.high - 0.005


def test_intervals_cover_the_truth_when_a_haloes_images_are_alike():
    rng = np.random.default_rng(0)
    haloes = np.repeat(np.arange(25), 20)
    trials = [rng.random(500) < rng.beta(0.6, 0.4, 25)[haloes] for _ in range(600)]

    def coverage(groups):
        return np.mean([(found := rate(correct, groups)).low <= 0.6 <= found.high for correct in trials])

    assert 0.93 < coverage(haloes) < 0.98
    assert coverage(np.arange(500)) < 0.6


def test_copies_of_one_model_are_told_apart_only_by_recognising_the_halo(store, halo_vectors):
    store.add_features(*halo_vectors(models=("lcdm", "copy"), haloes=60))
    result = store.classify(by="model", shuffles=2)
    assert result.accuracy > 0.9 and result.shuffled_accuracy > 0.9
    assert result.held_out.low < result.chance == 0.5 < result.held_out.high


def test_a_real_signal_survives_holding_out_and_shuffled_labels_do_not(store, halo_vectors):
    matrix, keys = halo_vectors(haloes=40, signal=0.5)
    rng = np.random.default_rng(1)
    random_labels = rng.permuted(np.tile(list("xyz"), (40, 1)), axis=1)
    model = np.unique(keys["model"].to_numpy(), return_inverse=True)[1]
    store.add_features(matrix, keys.with_columns(label=random_labels[keys["counterpart"].to_numpy(), model]))
    assert store.classify(by="model").held_out_accuracy > 0.9
    shuffled = store.classify(by="label").held_out
    assert shuffled.low < 1 / 3 < shuffled.high


def test_the_held_out_rate_equals_separate_runs_without_each_folds_haloes(halo_store):
    options = {"by": "model", "where": "smoothing = 0 and isinf(noise_snr)", "top": 100}
    folds = halo_store.classify(**options | {"where": "smoothing = 0 and split = 'train'"}).predictions
    right = 0
    for _, fold in folds.group_by("fold"):
        held = "(model, halo) in (" + ", ".join(map(str, fold["model", "halo"].unique().rows())) + ")"
        one = halo_store.classify(
            **options, train=f"split = 'train' and not {held}", test=f"split = 'test' and {held}"
        )
        assert one.held_out is None
        right += one.predictions["correct"].sum()
    assert halo_store.classify(**options).held_out_accuracy == right / 36


def test_features_are_not_chosen_on_test_rows(store, labelled_vectors):
    """Choosing 20 of 2919 random features on all rows would score over 90 %."""
    store.add_features(*labelled_vectors({"a": 30, "b": 30}, signal=0))
    assert store.classify(top=20).rate.low < 0.5
