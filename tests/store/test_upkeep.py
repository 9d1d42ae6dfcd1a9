import json

import numpy as np
import polars as pl
import pytest

from featstore import FeatstoreError

NAMES = ["a/1.tif", "a/2.tif", "b/3.tif"]


@pytest.fixture
def images(tmp_path, write_images, store):
    """Three images, of which those in a/ and in b/ lie in different files of the store."""
    folder = write_images(tmp_path / "images", NAMES)
    for label in "ab":
        store.ingest(folder / label, jobs=1)
    return folder


def file_of(store, name):
    with store.snapshot() as snapshot:
        files = snapshot.table("images").files
    return next(
        file
        for file in files
        if any(source.endswith(name) for source in pl.read_parquet(file.path)["source"])
    )


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def contents(store):
    return store.sql("select * from features order by source")


@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_damage_is_named_and_repaired(store, images, cli, harm):
    before = contents(store)
    harm(file_of(store, "3.tif").path)
    found = json.loads(cli("verify", store.path, "--format", "json", status=1).stdout)
    assert [row["source"] for row in found] == [str(images / "b/3.tif")]
    with pytest.raises(FeatstoreError, match="verify"):
        store.compact()
    cli("verify", store.path, "--repair")
    assert store.ingest(images, jobs=1).rows.added == 1
    assert contents(store).equals(before)
    assert store.verify().is_empty()


def test_a_copy_of_keys_is_not_needed_and_is_rewritten(store, images):
    before = store.sql("from images order by id")
    file_of(store, "1.tif").keys_path.unlink()
    assert store.sql("from images order by id").equals(before)
    file_of(store, "3.tif").keys_path.write_bytes(b"junk")
    assert len(store.verify(repair=True)) == 1
    assert store.verify().is_empty()
    assert store.sql("from images order by id").equals(before)


def test_a_lost_log_is_not_taken_for_an_empty_store(store, images):
    (store.path / "images/_delta_log").rename(store.path / "log")
    with pytest.raises(FeatstoreError, match=r"log .* is missing"):
        store.ingest(images, jobs=1)


def test_compact_frees_replaced_files(store, images):
    before = contents(store)
    store.compact(retention_hours=0)
    assert len(list((store.path / "images").rglob("*-*-*.parquet"))) == 2  # one file and its keys
    assert contents(store).equals(before)


def test_remove_says_what_and_asks(store, images, cli):
    declined = cli("remove", store.path, "--where", "label = 'a'", input="n\n", status=1)
    assert "2 of 3 images" in declined.stderr and "1.tif" in declined.stderr
    cli("remove", store.path, "--where", "label = 'a'", input="", status=1)
    assert len(contents(store)) == 3
    cli("remove", store.path, "--where", "source like '%1.tif'", input="y\n")
    assert [source[-5:] for source in contents(store)["source"]] == ["2.tif", "3.tif"]


def test_removing_a_run_removes_its_haloes(store):
    store.add_features(np.ones((2, 2919)), {"model": ["f5", "f6"], "halo": 0, "mass": 1.0})
    assert store.remove("model = 'f5'") == 1
    assert store.sql("select model from haloes").item() == "f6"


def test_annotations_survive_a_rerun_and_a_changed_file(store, images, write_images):
    features = contents(store)["features"]
    assert store.annotate(where="label = 'a'", set={"label": "treated", "plate": "007"}) == 2
    assert contents(store)["features"].equals(features)
    write_images(images, NAMES[:1], seed=5)
    assert store.ingest(images, jobs=1).rows.replaced == 1
    assert contents(store).select("label", "plate").rows() == [("treated", "007")] * 2 + [("b", None)]


def test_annotate_from_a_saved_table(store, images, cli):
    (images / "doses.csv").write_text("Path;Dose\na\\1.tif;0,5\n\nb/3.tif;2\n", encoding="utf-8-sig")
    cli("annotate", store.path, images / "doses.csv")
    assert contents(store)["dose"].to_list() == [0.5, None, 2.0]
    store.annotate(pl.DataFrame({"dose": [2.0], "split": ["Test"]}), on=["dose"])
    assert contents(store)["split"].to_list() == [None, None, "test"]


def test_renaming_a_model_keeps_its_haloes(store):
    store.add_features(np.ones((1, 2919)), {"model": "F5", "halo": 0, "mass": [3.0]})
    store.annotate(set={"model": "f5"})
    assert store.sql("select haloes.mass from images join haloes using (model, halo)").item() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": {"height": 3}}, "cannot be set"),
        ({"set": {"halo": "x"}}, "whole number"),
        ({"set": {"a": 1}, "where": "false"}, "No image is selected"),
        ({"table": pl.DataFrame({"label": ["a", "c"], "x": [1, 2]}), "on": ["label"]}, "Row 1 .* no image"),
        ({"table": pl.DataFrame({"label": ["a", "a"], "x": [1, 2]}), "on": ["label"]}, "different values"),
    ],
)
def test_a_bad_annotation_changes_nothing(store, images, options, message):
    before = contents(store)
    with pytest.raises(FeatstoreError, match=message):
        store.annotate(**options)
    assert contents(store).equals(before)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_edited_export_relabels_and_adds_no_other_column(store, images, tmp_path, ending):
    path, before = tmp_path / f"all.{ending}", store.sql("from images order by id")
    store.export(path)
    table = (
        pl.read_csv(path, infer_schema=False) if ending == "csv" else pl.read_parquet(path).drop("direction")
    )
    getattr(table.with_columns(label=pl.lit("c")), f"write_{ending}")(path)
    store.annotate(path)
    assert store.sql("from images order by id").equals(before.with_columns(label=pl.lit("c")))
    store.annotate(before.select("id", width=pl.lit(1.5)))
    assert store.sql("select distinct width, user_width from images").rows() == [(24, 1.5)]


def test_a_row_without_a_key_matches_no_image(store, images):
    with pytest.raises(FeatstoreError, match=r"Row 0 .* no halo"):
        store.annotate(pl.DataFrame({"halo": [None], "label": ["c"]}), on="halo")


def test_a_boolean_column_stays_boolean(store, images):
    store.annotate(set={"sharp": True})
    store.annotate(set={"sharp": "False"}, where="label = 'b'")
    assert contents(store)["sharp"].to_list() == [True, True, False]


def test_a_manifests_own_ids_are_values_to_set(store, images):
    (images / "list.csv").write_text("id,path\n7,a/2.tif\n")
    store.annotate(images / "list.csv")
    assert contents(store)["user_id"].to_list() == [None, 7, None]
