import contextlib

import numpy as np
import polars as pl
import pytest

from featstore import FeatstoreError


@pytest.fixture
def filled(store):
    store.add_features(np.ones((2, 2919)), {"label": ["a", "b"]})
    return store


@pytest.mark.parametrize(
    "view", ["images", "features", "feature_values", "haloes", "runs", "predictions", "failures"]
)
def test_views_of_an_empty_store(store, view):
    assert store.sql(f"select * from {view}").is_empty()


def test_no_statement_alters_the_store(filled):
    def contents():
        return {path: path.read_bytes() for path in filled.path.rglob("*") if path.is_file()}

    before = contents()
    target = next((filled.path / "images").glob("*.parquet"))
    for statement in [
        "delete from images",
        "update images set label = 'x'",
        "insert into images (id) values (1)",
        "drop view images",
        "create or replace view images as select 1",
        f"copy (select 1) to '{target}'",
        f"select 1; /* c */ COPY (select 1) TO '{target}'",
        f"explain analyze copy (select 1) to '{target}'",
        f"prepare p as copy (select 1) to '{target}'; execute p",
        f"export database '{filled.path}'",
        f"attach '{filled.path}/x.duckdb'",
        f"set log_query_path = '{target}'",
        f"call enable_logging(storage = 'file', storage_path = '{filled.path}')",
    ]:
        with contextlib.suppress(FeatstoreError):
            filled.sql(statement)
        assert filled.sql("select count(label) from images").item() == 2
    assert contents() == before


def test_a_users_tables_and_frames_join_the_views(filled):
    filled.sql("create table doses as select * from given", given=pl.DataFrame({"label": ["a"], "dose": [5]}))
    assert (
        filled.sql("select dose from images join doses using (label) where label = $l", {"l": "a"}).item()
        == 5
    )


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("select lable from images", 'Candidate bindings: "label"'),
        ('select * from images where label = "a"', "single quotes"),
        ("select * from imgs", "lists the views"),
        ("selec 1", "syntax error"),
        ("delete from images", "featstore remove"),
        (" ; ", "query is empty"),
    ],
)
def test_a_mistake_gets_one_line(filled, query, advice):
    with pytest.raises(FeatstoreError, match=advice) as caught:
        filled.sql(query)
    assert "\n" not in str(caught.value)


def test_types_that_polars_lacks_come_as_text(store):
    query = (
        "select n, to_days(n::int) as age, '101'::bit, union_value(a := 1) from range(3) t(n) order by n desc"
    )
    assert store.sql(query).row(0) == (2, "2 days", "101", "1")
