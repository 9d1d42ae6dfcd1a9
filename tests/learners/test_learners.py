import io
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import ndtri, softmax
from scipy.stats import rankdata
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.svm import SVC

from featstore.classifiers import fitters, methods, training
from featstore.classifiers.calibration import expected_calibration_error
from featstore.classifiers.normal_scores import LIMIT, fit_knots, normal_scores
from featstore.classifiers.scorers import VOTE_FLOOR
from featstore.classifiers.training import Training
from featstore.classifiers.tuning import inner_folds

LEARNERS = [method for method in methods.METHODS if method not in methods.NEIGHBOUR_METHODS]


def blobs(n, n_classes=3, n_features=12, shift=1.5, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.arange(n) % n_classes
    matrix = rng.normal(size=(n, n_features))
    matrix[np.arange(n), classes] += shift
    return matrix.astype(np.float32), classes


def probabilities(method, matrix, classes, new, **options):
    model = methods.fit(method, matrix, classes, **{"groups": np.arange(len(classes))} | options)
    return model.similarities(new[:, model.features])


def test_normal_scores_follow_the_ranks_of_a_heavy_tail():
    values = np.exp(np.random.default_rng(0).normal(size=(5000, 3)))
    expected = ndtri((rankdata(values, axis=0) - 0.5) / len(values)).clip(-LIMIT, LIMIT)
    np.testing.assert_allclose(normal_scores(values, fit_knots(values)), expected, atol=0.1)


def test_normal_scores_of_ties_gaps_and_extremes():
    values = np.c_[np.r_[np.zeros(50), np.ones(50)], np.full(100, np.nan), np.linspace(-3e38, 3e38, 100)]
    new = np.array([[0, 1, -np.inf], [1, np.nan, np.inf], [np.nan, 0, np.nan]])
    scores = normal_scores(new, fit_knots(values))
    assert scores[0, 0] < 0 < scores[1, 0]
    np.testing.assert_array_equal(scores[:2, 2], [-LIMIT, LIMIT])
    np.testing.assert_array_equal(scores[2], 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("lda", "LinearDiscriminantAnalysis"),
        ("logistic", "LogisticRegression"),
        ("mlp", "MLPClassifier"),
        ("forest", "ExtraTreesClassifier"),
        ("boosting", "GradientBoostingClassifier"),
    ],
)
def test_arrays_predict_what_scikit_learn_does(name, estimator, n_classes, monkeypatch):
    made, kind = [], getattr(fitters, estimator)
    monkeypatch.setattr(fitters, estimator, lambda *a, **k: made.append(kind(*a, **k)) or made[-1])
    (matrix, classes), (new, _) = blobs(90, n_classes), blobs(50, n_classes, seed=1)
    data = Training(matrix, np.eye(n_classes)[classes], 0)
    scores = fitters.LEARNERS[name].fit(data, *fitters.LEARNERS[name].settings[0])(new)
    if name in ("lda", "logistic", "mlp"):
        new = (new - data.centre) @ data.axes * (np.sqrt(data.axes.shape[1]) if name == "mlp" else 1)
    found = np.exp(scores) - VOTE_FLOOR if name == "forest" else softmax(scores, axis=1)
    np.testing.assert_allclose(found, made[0].predict_proba(new), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_kernel_arrays_predict_what_scikit_learns_own_kernels_do(n_classes):
    (matrix, classes), (new, _) = blobs(90, n_classes), blobs(50, n_classes, seed=1)
    data = Training(matrix, np.eye(n_classes)[classes], 0)
    kernel = data.kernel(1.0)
    points, queries = matrix * kernel.relevance, new * kernel.relevance

    machine = SVC(C=5, gamma=kernel.gamma).fit(points, classes == 1)
    found = fitters.svm(data, 1.0, 5.0)(new)[:, 1] * (2 if n_classes == 2 else 1)
    np.testing.assert_allclose(found, machine.decision_function(queries), atol=0.01)

    process = GaussianProcessRegressor(RBF((2 * kernel.gamma) ** -0.5), alpha=0.1, optimizer=None)
    expected = process.fit(points, data.targets - 1 / n_classes).predict(queries) + 1 / n_classes
    np.testing.assert_allclose(fitters.gp(data, 1.0, 0.1)(new), expected, atol=1e-3)


@pytest.mark.parametrize("method", LEARNERS)
def test_learners_come_near_the_best_possible_rate_despite_tails_and_gaps(method):
    (matrix, classes), (new, truth) = blobs(300), blobs(1500, seed=1)
    best = (new[:, :3].argmax(axis=1) == truth).mean()
    matrix, new = np.exp(5 * matrix), np.exp(5 * new)
    matrix[::7, 5], matrix[::9, 6], matrix[:, 7], new[::3, 8] = np.nan, np.inf, 1, np.nan
    model = methods.fit(method, matrix, classes, groups=np.arange(300))
    found = model.similarities(new[:, model.features])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (found.argmax(axis=1) == truth).mean() > best - 0.06
    assert expected_calibration_error(found, truth) < 0.08
    assert 7 not in model.features

    stored = io.BytesIO()
    np.savez(stored, allow_pickle=False, **model.state())
    restored = methods.restore(method, dict(np.load(io.BytesIO(stored.getvalue()))))
    np.testing.assert_array_equal(restored.similarities(new[:, model.features]), found)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", LEARNERS)
@pytest.mark.parametrize("classes", [[0, 1], [0, 0, 0, 0, 1, 2], [0, 0]])
def test_tiny_classes_give_modest_probabilities(method, classes):
    matrix = blobs(len(classes))[0]
    found = probabilities(method, matrix, np.array(classes), blobs(20, seed=1)[0])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found.shape[1] == max(classes) + 1
    assert found.max() < 0.9 or max(classes) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", LEARNERS)
def test_constant_features_give_the_class_shares(method):
    found = probabilities(method, np.ones((40, 3)), np.repeat([0, 1], [30, 10]), np.ones((1, 3)))
    np.testing.assert_allclose(found, [[0.75, 0.25]], atol=0.1)


def test_recognising_a_group_earns_no_confidence():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 8)
    matrix = rng.normal(size=(40, 30))[groups] + 0.1 * rng.normal(size=(320, 30))
    new = rng.normal(size=(200, 30))
    assert probabilities("auto", matrix, groups % 2, new, groups=groups).max(axis=1).mean() < 0.62
    assert probabilities("auto", matrix, groups % 2, new).max(axis=1).mean() > 0.7


@pytest.mark.parametrize("seed", range(20))
def test_inner_folds_keep_groups_whole_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    groups, classes = rng.integers(12, size=30), rng.choice(4, 30, p=[0.6, 0.3, 0.05, 0.05])
    folds = list(inner_folds(classes, groups, seed))
    assert np.sum(folds, axis=0).max() == 1
    for held in folds:
        assert not set(groups[held]) & set(groups[~held])
        assert set(classes[~held]) == set(classes)


def test_a_seed_repeats_and_top_keeps_the_planted_features():
    matrix, classes = blobs(90)
    first, again, other = (probabilities("forest", matrix, classes, matrix, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert methods.fit("lda", matrix, classes, groups=np.arange(90), top=3).features.tolist() == [0, 1, 2]


def test_randomised_components_span_the_leading_exact_ones(monkeypatch):
    matrix = blobs(200, n_features=40)[0] * np.geomspace(1, 1e-3, 40, dtype=np.float32)
    monkeypatch.setattr(training, "COMPONENTS", 5)
    exact = Training(matrix, np.ones((200, 1)), 0).components
    monkeypatch.setattr(training, "EXACT_RANK", 10)
    quick = Training(matrix, np.ones((200, 1)), 0).components
    np.testing.assert_allclose(quick @ quick.T, exact @ exact.T, atol=1e-2)


def test_a_subsampled_kernel_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(training, "KERNEL_ROWS", 20)
    classes = np.repeat([0, 1, 2], [100, 1, 99])
    rows = Training(blobs(200)[0], np.eye(3)[classes], 0).kernel(0.0).rows
    assert len(rows) <= 23
    assert set(classes[rows]) == {0, 1, 2}


def test_a_saved_model_predicts_without_scikit_learn(tmp_path):
    matrix, classes = blobs(60)
    np.savez(tmp_path / "model.npz", **methods.fit("auto", matrix, classes, groups=np.arange(60)).state())
    code = (
        "import sys, numpy as np; sys.modules['sklearn'] = None; from featstore.classifiers import methods;"
        "print(methods.restore('auto', dict(np.load('model.npz'))).similarities(4 * np.eye(3, 12)).argmax(1))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[0 1 2]\n"
