import numpy as np
import polars as pl
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import featstore
from featstore.estimators import CharmTransformer, FisherSelector, WNDClassifier


def textures(count):
    rng = np.random.default_rng(0)
    images = [
        gaussian_filter(rng.normal(size=(16 + n % 3, 16)), 0.5 + n % 2) * 40 + 128 for n in range(count)
    ]
    return images, np.array(["fine", "coarse"] * (count // 2))


@pytest.mark.parametrize(
    "estimator",
    [CharmTransformer(), FisherSelector(), WNDClassifier(), WNDClassifier(method="wnn")],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_images_may_be_listed_stacked_or_flattened():
    stack = np.random.default_rng(0).integers(256, size=(3, 8, 12))
    expected = [featstore.extract(image)[[301, 3]] for image in stack]
    for images in (list(stack), stack, stack.reshape(3, -1)):
        transformer = CharmTransformer(features=[301, 3], shape=(8, 12))
        np.testing.assert_array_equal(transformer.fit_transform(images), expected)
    assert list(transformer.get_feature_names_out()) == [featstore.FEATURE_NAMES[i] for i in (301, 3)]
    with pytest.raises(ValueError, match="shape"):
        CharmTransformer(shape=(8, 8)).fit(stack.reshape(3, -1))


def test_a_grid_search_over_a_pipeline_of_images():
    pipeline = make_pipeline(CharmTransformer(), FisherSelector(), WNDClassifier(fraction=1))
    search = GridSearchCV(pipeline, {"fisherselector__top": [10, 100]}, cv=2, error_score="raise")
    assert search.fit(*textures(12)).best_score_ == 1


def test_the_estimators_agree_with_the_sql_macros(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(30, 2919)).astype(np.float32)
    keys = pl.DataFrame({"label": list("abc") * 10, "los": range(30)})
    store = featstore.open(tmp_path / "store", create=True)
    store.add_features(matrix, keys)
    sides = """with train as (select id, label from images where los < 21),
                    test as (select id, label from images where los >= 21) """
    ranking = store.sql(sides + "select feature from top_features('train', 40) order by rank")
    similarities = store.sql(
        sides
        + "select similarity from wnd_similarity('train', 'test', 40) join images using (id) "
        + "order by los, class"
    )
    training = matrix[:21], keys["label"][:21]
    np.testing.assert_array_equal(FisherSelector(top=40).fit(*training).ranking_, ranking["feature"])
    found = WNDClassifier(top=40).fit(*training).predict_proba(matrix[21:])
    np.testing.assert_allclose(found.ravel(), similarities["similarity"], rtol=1e-9)
