import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from featstore import FeatstoreError
from featstore.classifiers.fisher import fisher_scores
from featstore.features.catalogue import GROUPS, MAXIMAL_CORRELATION

CLEAN = "smoothing = 0 and isinf(noise_snr)"
SIDES = f"""with train as (select id, model as label from images where {CLEAN} and split = 'train'),
    test as (select id, model as label from images where {CLEAN} and split = 'test')"""


def test_fisher_scores_agree_with_numpy_and_a_planted_feature_wins(store, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 20, "b": 10, None: 3}, signal=0)
    matrix[:20, 1234] += 5
    store.add_features(matrix, keys)
    scores = store.sql("select * from fisher_scores('images')")
    np.testing.assert_allclose(scores["score"], fisher_scores(matrix[:30], np.arange(30) // 20), rtol=1e-9)
    assert store.sql("select feature, rank from top_features('images', 1)").rows() == [(1234, 1)]


def test_top_features_are_exactly_k_with_ties_to_the_lower_index(store, labelled_vectors):
    matrix, keys = labelled_vectors({"a": 5, "b": 5})
    store.add_features(np.repeat(matrix[:, :1], matrix.shape[1], axis=1), keys)
    assert store.sql("select feature from top_features('images', 3)")["feature"].to_list() == [0, 1, 2]


def test_family_stats_summarise_each_group(halo_store):
    scores = halo_store.sql(f"{SIDES} select score from fisher_scores('train')")["score"].to_numpy()
    stats = halo_store.sql(f"{SIDES} select * from family_stats('train')")
    assert len(stats) == 124
    for group in GROUPS[::17]:
        own = scores[group.offset : group.offset + group.size]
        expected = (group.family, group.name, len(own), own.mean(), own.min(), own.max(), own.std())
        assert stats.filter(feature_group=group.name).row(0) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["wnd", "wnn"])
def test_similarities_and_confusion_agree_with_classify(halo_store, method):
    result = halo_store.classify(by="model", where=CLEAN, top=73, method=method)
    found = halo_store.sql(f"{SIDES} select * from {method}_similarity('train', 'test', 73)")
    assert_frame_equal(found, result.similarities.drop("predicted").sort("id", "class"), rel_tol=1e-9)
    assert "_similarity(" in result.sql
    assert_frame_equal(halo_store.sql(result.sql), result.confusion)


def test_confusion_on_rows_checked_by_hand(store):
    rows = [
        (1, "a", 0.75, 0.25),
        (2, "a", 0.25, 0.75),
        (3, "a", 0.5, 0.5),
        (4, "b", 0.2, 0.8),
        (5, None, 1.0, 0.0),
    ]
    long = pl.DataFrame(rows, ["id", "label", "a", "b"], orient="row").unpivot(
        index=["id", "label"], variable_name="class", value_name="similarity"
    )
    assert store.sql("select * from confusion('s')", s=long).rows() == [
        ("a", "a", 2, 0.5, 1),
        ("a", "b", 1, 0.5, 1),
        ("b", "a", 0, 0.2, 0.25),
        ("b", "b", 1, 0.8, 1),
    ]


def test_arguments_may_be_sampled_views_with_any_names_and_numeric_labels(halo_store):
    found = halo_store.sql(
        """with test as (select id, halo % 2 as label from images using sample 60 rows),
        train as (select id, null as label from images using sample 7 rows)
        select id, list(class order by class) as classes, sum(similarity) as total
        from wnd_similarity('test', 'train', 50) group by id"""
    )
    assert found["classes"].to_list() == [[0, 1]] * 7
    np.testing.assert_allclose(found["total"], 1)


def test_an_empty_test_table_gives_no_rows(halo_store):
    query = f"{SIDES}, none as (from test limit 0) select * from wnd_similarity('train', 'none', 5)"
    assert halo_store.sql(query).is_empty()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from fisher_scores('images')", "no row with a label"),
        (f"{SIDES} from wnd_similarity('train', 'test', 0)", "at least 1"),
        ("with t as (select 7 as id, 'a' as label) from fisher_scores('t')", "no image with id 7"),
    ],
)
def test_mistakes_are_explained(halo_store, query, message):
    with pytest.raises(FeatstoreError, match=message):
        halo_store.sql(query)


def test_features_that_differ_between_extractors_are_left_out_of_a_mix(store, labelled_vectors, capsys):
    matrix, keys = labelled_vectors({"a": 6, "b": 6})
    store.add_features(matrix[:6], keys[:6], extractor="wndchrm")
    store.add_features(matrix[6:], keys[6:])
    for features in (store.sql("from fisher_scores('images')"), store.classify().features):
        assert set(range(matrix.shape[1])) - set(features["feature"]) == set(MAXIMAL_CORRELATION)
    assert capsys.readouterr().err.count("24 Haralick") == 2


def test_k_may_be_computed_and_a_repeated_test_image_counts_once(halo_store):
    query = f"""{SIDES}, twice as (from test union all from test)
        select sum(similarity) from wnd_similarity('train', 'twice', round(0.025 * 2919)) group by id"""
    np.testing.assert_allclose(halo_store.sql(query).to_series(), np.ones(36))
    assert len(halo_store.sql(f"{SIDES} from top_features('train', 0.025 * 2919)")) == 73
    for call in ("top_features('train', 0.15)", "wnd_similarity('train', 'test', 0.15)"):
        with pytest.raises(FeatstoreError, match=r"^k is \w+ number of features"):
            halo_store.sql(f"{SIDES} from {call}")
