import json
import shutil

import numpy as np
import pytest

import featstore
from featstore import FeatstoreError

VECTORS = np.random.default_rng(0).random((3, 2919), np.float32)


@pytest.mark.parametrize("name", ["s[1]", 'it\'s a "store"', "é*?{a}#%20", "model=f5"])
def test_awkward_paths(tmp_path, name):
    featstore.open(tmp_path / "s1", create=True).add_features(VECTORS[:1])
    store = featstore.open(tmp_path / name, create=True)
    for vector in VECTORS:
        store.add_features([vector], {"model": ["lcdm"], "halo": [1], "mass": [1.0]})
    store.compact(retention_hours=0)
    assert store.sql("select model, count(features) from features group by all").rows() == [("lcdm", 3)]
    assert store.verify().is_empty()


def test_a_moved_store_opens(store, tmp_path):
    store.add_features(VECTORS)
    moved = featstore.open(shutil.move(store.path, tmp_path / "elsewhere"))
    assert moved.sql("select sum(value) from feature_values").item() == pytest.approx(
        VECTORS.sum(dtype=float)
    )


def test_a_read_only_store_answers_and_is_not_touched(store):
    store.add_features(VECTORS)
    before = {path: path.stat().st_mtime_ns for path in store.path.rglob("*")}
    reader = featstore.open(store.path, read_only=True)
    assert reader.info().images == 3
    with pytest.raises(FeatstoreError, match="read-only"):
        reader.add_features(VECTORS)
    assert {path: path.stat().st_mtime_ns for path in store.path.rglob("*")} == before


def test_a_newer_format_is_refused_by_name(store):
    (store.path / "featstore.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(FeatstoreError, match=r"has format 2 .* upgrade"):
        featstore.open(store.path)


def test_a_missing_store_is_not_made(tmp_path):
    with pytest.raises(FeatstoreError, match="no store at"):
        featstore.open(tmp_path / "typo")
    assert not list(tmp_path.iterdir())


def test_another_folder_is_not_taken_over(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(FeatstoreError, match="holds other files"):
        featstore.open(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_an_open_store_follows_another_process(store, cli):
    for vector in VECTORS:
        store.add_features([vector], {"label": ["a"]})
    store.sql("create view mine as select label, features[1] as first from features")
    cli("annotate", store.path, "--set", "label=b")
    cli("compact", store.path, "--retention-hours", 0)
    assert sorted(store.sql("from mine").rows()) == sorted(("b", value) for value in VECTORS[:, 0])


def test_a_snapshot_outlives_a_compaction(store):
    for vector in VECTORS:
        store.add_features([vector])
    with store.snapshot() as snapshot:
        store.compact()
        store.add_features(VECTORS + 1)
        assert snapshot.matrix(snapshot.select(["id"])["id"]).sum(dtype=float) == pytest.approx(
            VECTORS.sum(dtype=float)
        )
