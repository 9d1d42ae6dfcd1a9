import csv
import tracemalloc

import duckdb
import numpy as np
import polars as pl
import pytest

from featstore import FEATURE_NAMES, FeatstoreError, UsageError
from featstore.exchange import batches, tabular
from featstore.exchange.exporting import export


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    monkeypatch.setattr(batches, "SLAB_ROWS", 4)
    monkeypatch.setattr(tabular, "LONG_IMAGES", 1)


def read(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path, glob=False)
    floats = dict.fromkeys([*FEATURE_NAMES, "value"], pl.Float32)
    header = pl.read_csv(path, n_rows=0, glob=False).columns
    return pl.read_csv(path, schema_overrides={n: floats[n] for n in header if n in floats}, glob=False)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_wide_tables_hold_every_value_exactly(store, vectors, keys, tmp_path, ending, small_batches):
    path = tmp_path / f"it's [1].{ending}"
    assert export(store, path) == 6
    table = read(path).sort("source")
    assert table.columns == store.sql("select * from images").columns + FEATURE_NAMES
    assert table["source", "name", "dose"].equals(keys["source", "name", "dose"])
    np.testing.assert_array_equal(table[FEATURE_NAMES].to_numpy(), vectors)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_long_tables(store, vectors, tmp_path, ending, small_batches):
    export(store, path := tmp_path / f"long.{ending}", long=True, where="dose < 1.2")
    table = read(path).sort("source", "feature")
    assert table["name"].to_list() == 3 * FEATURE_NAMES and "model" not in table.columns
    assert table["user_name"].unique(maintain_order=True).to_list() == list("uvw")
    np.testing.assert_array_equal(table["value"].to_numpy().reshape(3, -1), vectors[:3])


def test_a_formula_stays_text_in_csv_and_is_untouched_in_parquet(store, tmp_path):
    export(store, tmp_path / "a.csv")
    export(store, tmp_path / "a.parquet")
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["'=1+1", "10h", "4h", 'é, "b"', "", "4h"]
    assert read(tmp_path / "a.parquet")["label"][0] == "=1+1"


def test_the_duckdb_file_stands_alone(store, vectors, tmp_path, small_batches):
    export(store, tmp_path / "it's.duckdb")
    moved = (tmp_path / "it's.duckdb").rename(tmp_path / "features.duckdb")
    assert list(tmp_path.iterdir()) == [moved]
    with duckdb.connect(moved, read_only=True, config={"enable_external_access": False}) as plain:
        for query in (
            "select * from images order by id",
            "select * from features where dose > 0 order by id",
            "select id, feature, name, value from feature_values where feature = 301 order by id",
            "select * from feature_info",
        ):
            assert plain.sql(query).pl().rows() == store.sql(query).rows()


@pytest.mark.parametrize("ending", ["parquet", "csv", "duckdb", "fit"])
def test_only_an_earlier_export_is_replaced(store, tmp_path, ending):
    (path := tmp_path / f"a.{ending}").write_text("a year's work")
    with pytest.raises(FeatstoreError, match="--overwrite"):
        export(store, path)
    assert path.read_text() == "a year's work" and list(tmp_path.iterdir()) == [path]
    export(store, path, overwrite=True)
    assert export(store, path) == 6


def test_a_duckdb_export_with_the_users_own_table_is_kept(store, tmp_path):
    export(store, tmp_path / "a.duckdb")
    with duckdb.connect(tmp_path / "a.duckdb") as plain:
        plain.execute("create table notes as select 1")
    with pytest.raises(FeatstoreError, match="--overwrite"):
        export(store, tmp_path / "a.duckdb")


def test_a_folder_is_replaced_only_if_an_export_wrote_all_of_it(store, tmp_path):
    export(store, folder := tmp_path / "sigs", format="sig")
    export(store, folder, format="sig", where="label = '10h'")
    assert [path.name for path in folder.rglob("*.sig")] == ["1-l.sig"]
    (folder / "10h" / "notes.txt").touch()
    for taken in (folder, folder / "10h"):
        with pytest.raises(FeatstoreError, match="new or empty folder"):
            export(store, taken, format="sig")
    assert (folder / "10h" / "notes.txt").exists()


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.duckdb"])
def test_an_interrupted_export_leaves_the_earlier_one(store, tmp_path, monkeypatch, name):
    export(store, tmp_path / name)
    before, whole = (tmp_path / name).read_bytes(), batches.Selection.batches

    def interrupted(rows):
        yield from whole(rows)
        raise KeyboardInterrupt

    monkeypatch.setattr(batches.Selection, "batches", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(store, tmp_path / name, where="dose = 0")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_an_export_does_not_wait_for_a_writer(store, tmp_path, cli):
    with store.folder.locked():
        cli("export", store.path, tmp_path / "a.parquet", timeout=120)
    assert len(read(tmp_path / "a.parquet")) == 6


def test_a_wide_export_holds_one_batch_at_a_time(empty, tmp_path, monkeypatch):
    matrix = np.repeat(np.arange(4000, dtype=np.float32)[:, None], 2919, axis=1)
    empty.add_features(matrix)
    monkeypatch.setattr(batches, "BATCH_ROWS", 800)
    tracemalloc.start()  # sees numpy's arrays
    try:
        export(empty, tmp_path / "a.parquet")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < matrix.nbytes
    assert sorted(read(tmp_path / "a.parquet")[FEATURE_NAMES[-1]]) == list(range(4000))


def test_nothing_is_written_into_a_store(store, tmp_path):
    (tmp_path / "link").symlink_to(store.path)
    for path in (store.path / "a.csv", tmp_path / "link" / "images" / "a.parquet"):
        with pytest.raises(UsageError, match="inside a store"):
            export(store, path, overwrite=True)
    with pytest.raises(UsageError, match="inside a store"):
        export(store, store.path, images=True)


@pytest.mark.parametrize(
    "name, options, cause",
    [
        ("a.xlsx", {}, "ends in"),
        ("a.fit", {"long": True}, "--long"),
        ("a.csv", {"smoothing": 1}, "--images"),
        ("a.csv", {"where": "dose > 9"}, "No image passes"),
        ("a.csv", {"where": "does > 9"}, "does"),
        ("a.sig", {}, "one row"),
        ("a.fit", {"by": "nothing"}, "no column"),
        ("a", {"images": True}, "no pixels"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(store, tmp_path, name, options, cause):
    with pytest.raises(FeatstoreError, match=cause):
        export(store, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_prefixed_column_takes_no_other_columns_name(empty, vectors, tmp_path):
    empty.add_features(vectors[:1], {"name": ["cell"], "user_name": ["lab"]})
    export(empty, tmp_path / "a.parquet", long=True)
    assert pl.read_parquet(tmp_path / "a.parquet")["user_user_name", "user_name"].row(0) == ("cell", "lab")
