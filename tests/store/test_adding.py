import numpy as np
import polars as pl
import pytest

import featstore
from featstore import FeatstoreError
from featstore.store import layout, writer


def vectors(count, seed=0):
    return np.random.default_rng(seed).random((count, 2919), np.float32)


def stored_matrix(store, order):
    return np.array(
        store.sql(f"select features from features order by {order}")["features"].to_list(), np.float32
    )


def test_every_view_gives_back_the_values(store):
    matrix = vectors(5)
    store.add_features(matrix, {"n": range(5)})
    np.testing.assert_array_equal(stored_matrix(store, "n"), matrix)
    long = store.sql("select name, value from feature_values order by n, feature")
    np.testing.assert_array_equal(long["value"].to_numpy().reshape(5, -1), matrix)
    assert long["name"][:2919].to_list() == list(featstore.FEATURE_NAMES)
    by_name = store.sql(
        "select value from feature_values where name = ? order by n", [featstore.FEATURE_NAMES[777]]
    )
    np.testing.assert_array_equal(by_name["value"], matrix[:, 777])


def test_matrix_follows_the_order_of_ids_and_features(store):
    matrix = vectors(700)
    store.add_features(matrix, {"n": range(700), "smoothing": [0.0, 1.0] * 350})
    rows = store.sql("select id, n from images").sample(300, with_replacement=True, seed=1)
    features = [2918, 3, 3, 1500]
    with store.snapshot() as snapshot:
        np.testing.assert_array_equal(snapshot.matrix(rows["id"]), matrix[rows["n"]])
        np.testing.assert_array_equal(snapshot.matrix(rows["id"], features), matrix[rows["n"]][:, features])
        assert snapshot.matrix([]).shape == (0, 2919)


def test_adding_again_stores_nothing_twice(store):
    matrix = np.repeat(vectors(2), 2, axis=0)
    assert store.add_features(matrix, {"label": list("aabb")}).added == 4
    assert store.add_features(matrix, {"label": list("aabb")}).unchanged == 4
    assert store.add_features(vectors(4, seed=1), {"label": list("aabb")}).added == 4


def test_new_values_for_one_line_of_sight_replace_the_old(store):
    keys = {"model": "f5", "halo": [1, 2], "los": 0}
    store.add_features(vectors(2), keys)
    ids = store.sql("select id from images order by halo")
    assert store.add_features(vectors(2, seed=1), keys).replaced == 2
    np.testing.assert_array_equal(stored_matrix(store, "halo"), vectors(2, seed=1))
    assert store.sql("select id from images order by halo").equals(ids)


def test_ids_that_clash_stay_distinct(store, monkeypatch):
    monkeypatch.setattr(writer, "ID_DIGITS", 1)
    for seed in range(2):
        store.add_features(vectors(20, seed))
    assert store.sql("select count(distinct id) from images").item() == 40


def test_users_columns_keep_their_types_and_text(store):
    keys = {
        "Well": "007",
        "dose": 2,
        "ok": True,
        'a "b"': "it's",
        "name": "x",
        "id": 5,
        "redshift": np.float32([0.1]),
    }
    store.add_features(vectors(1), keys)
    row = store.sql("select * from images").row(0, named=True)
    assert [row[name] for name in ("well", "dose", "ok", 'a "b"', "name", "user_id", "redshift")] == [
        "007", 2, True, "it's", "x", 5, 0.1,
    ]  # fmt: skip
    assert store.sql("select user_name, name from feature_values where feature = 0").row(0) == (
        "x",
        featstore.FEATURE_NAMES[0],
    )


def test_a_users_name_and_user_name_stay_apart(store):
    store.add_features(vectors(1), {"name": ["x"], "user_name": ["y"]})
    assert store.sql("select user_user_name, user_name from features").row(0) == ("x", "y")


def test_a_column_widens_to_hold_later_values(store):
    for seed, (dose, expected) in enumerate([(1, {1}), (0.5, {1.0, 0.5}), ("high", {"1", "0.5", "high"})]):
        store.add_features(vectors(1, seed), {"dose": [dose]})
        assert set(store.sql("select dose from images")["dose"]) == expected


def test_masses_and_counterparts_fill_haloes(store):
    store.add_features(
        vectors(3), {"model": "f5", "halo": [0, 0, 1], "los": [0, 1, 0], "mass": [2e14, 2e14, 1e14]}
    )
    store.annotate(where="halo = 1", set={"counterpart": 7})
    assert store.sql("select halo, mass, counterpart from haloes order by halo").rows() == [
        (0, 2e14, None),
        (1, 1e14, 7),
    ]


def test_images_come_back_with_their_features(store):
    images = [np.random.default_rng(0).integers(0, 4096, (20, 31), np.uint16), np.eye(9) / 3]
    store.add(images, pl.DataFrame({"n": [0, 1]}))
    for image, (id, features) in zip(
        images, store.sql("select id, features from features order by n").rows(), strict=True
    ):
        np.testing.assert_array_equal(store.image(id), image, strict=True)
        np.testing.assert_array_equal(features, featstore.extract(image).astype(np.float32))


def test_huge_features_stay_finite(store):
    store.add_features(np.full((1, 2919), 1e300))
    assert np.isfinite(stored_matrix(store, "id")).all()


def test_small_files_are_merged_without_being_asked(store):
    for seed in range(20):
        store.add_features(vectors(1, seed), {"n": [seed]})
    with store.snapshot() as snapshot:
        assert len(snapshot.table("images").files) < 2 * layout.MERGE_WIDTH
    np.testing.assert_array_equal(
        stored_matrix(store, "n"), np.concatenate([vectors(1, seed) for seed in range(20)])
    )


def test_interleaved_rows_are_filed_apart(store):
    store.add_features(vectors(900), {"smoothing": [0.0, 1.0, 2.0] * 300})
    with store.snapshot() as snapshot:
        files = snapshot.table("images").files
    assert [pl.read_parquet(file.path, columns=["smoothing"]).n_unique() for file in files] == [1, 1, 1]


def test_polars_reads_the_table_without_featstore(store):
    store.add_features(vectors(3), {"label": list("abc")})
    assert sorted(pl.scan_delta(str(store.path / "images")).select("label").collect()["label"]) == list("abc")


@pytest.mark.parametrize(
    ("matrix", "keys", "message"),
    [
        (np.zeros((2, 5)), None, "2919 columns"),
        (vectors(2), {"label": ["a"]}, "2 images but 1 rows"),
        (vectors(2), {"halo": ["1", "x"]}, "Row 1 .* `halo` must be a whole number"),
        (vectors(2), {"halo": [1, 1], "los": [0, 0]}, "Rows 0 and 1 have the same keys"),
        (vectors(2), {"halo": [1, 1], "mass": [1.0, 2.0]}, "two values of `mass`"),
        (vectors(2), {"dose": [1, 2], "Dose": [1, 2]}, "name the same column"),
    ],
)
def test_bad_input_stores_nothing(store, matrix, keys, message):
    with pytest.raises(FeatstoreError, match=message):
        store.add_features(matrix, keys)
    assert store.sql("select count(*) from images").item() == 0


def test_vectors_may_be_a_column_of_lists_or_named_columns_in_any_order(store):
    matrix = vectors(4)
    store.add_features(pl.Series(matrix[:2].tolist()), {"n": np.arange(2)})
    store.add_features(pl.DataFrame(matrix[2:, ::-1], featstore.FEATURE_NAMES[::-1]), {"n": [2, 3]})
    np.testing.assert_array_equal(stored_matrix(store, "n"), matrix)
