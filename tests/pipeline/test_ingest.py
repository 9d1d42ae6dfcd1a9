import os
import shutil

import numpy as np
import pytest
import tifffile

import featstore
from featstore.features import extraction
from featstore.images import plane, reading
from featstore.pipeline import rows

NAMES = ["a/1.tif", "a/2.tif", "b/1.tif"]


@pytest.fixture
def images(tmp_path, write_images):
    return write_images(tmp_path / "images", NAMES)


@pytest.fixture
def extractions(monkeypatch):
    """The images whose features are computed, when each is computed afresh."""
    seen, extract = [], extraction.extract
    monkeypatch.setattr(rows, "RECENT_VECTORS", 0)
    monkeypatch.setattr(rows, "_recent", type(rows._recent)())
    monkeypatch.setattr(extraction, "extract", lambda image: seen.append(image) or extract(image))
    return seen


def assert_true_to_files(store):
    for id, source, features in store.sql(
        "select id, source, features from features where recipe = '{}'"
    ).rows():
        pixels = tifffile.imread(source)
        np.testing.assert_array_equal(store.image(id), pixels)
        np.testing.assert_array_equal(features, featstore.extract(pixels).astype(np.float32))


def test_workers_store_each_file_under_its_folders_name(store, images):
    assert store.ingest(images, jobs=2).rows.added == 3
    stored = store.sql(
        "select label, height, bit_depth, noise_snr, smoothing, halo from images order by source"
    )
    assert stored.rows() == [(label, 24, 8, np.inf, 0, None) for label in "aab"]
    assert_true_to_files(store)


def test_a_rerun_does_only_what_is_missing(store, images, extractions):
    store.ingest(images, jobs=1)
    version = store.info().version
    assert store.ingest(images, jobs=1).rows.unchanged == 3
    assert store.info().version == version
    assert store.ingest(images, smoothing=[0, 1], jobs=1).rows.added == 3
    assert store.ingest(images, rotations=4, jobs=1).rows.added == 9
    assert len(extractions) == 15
    assert (
        store.sql("select count(distinct rotation) from images where smoothing = 0 group by source")[
            :, 0
        ].to_list()
        == [4] * 3
    )


def test_a_changed_file_replaces_all_its_rows(store, images, write_images, tmp_path):
    store.ingest(images, smoothing=[0, 2], jobs=1)
    stamp = (images / NAMES[0]).stat()
    write_images(images, NAMES[:1], seed=9)
    os.utime(images / NAMES[0], ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert store.ingest(images, jobs=1).rows.replaced == 2
    fresh = featstore.open(tmp_path / "fresh", create=True)
    fresh.ingest(images, smoothing=[0, 2], jobs=1)
    assert store.sql("from features order by id").equals(fresh.sql("from features order by id"))


def test_pages_that_a_file_has_lost_leave_the_store(store, tmp_path):
    stack = np.random.default_rng(0).integers(0, 256, (5, 16, 16), np.uint8)
    for pages in (5, 2):
        tifffile.imwrite(tmp_path / "stack.tif", stack[:pages], photometric="minisblack")
        store.ingest(tmp_path / "stack.tif", page="all", jobs=1)
        assert sorted(store.sql("select page from images")["page"]) == list(range(pages))
    store.remove("page = 1")
    assert store.ingest(tmp_path / "stack.tif", page="all", jobs=1).rows.added == 1


def test_a_moved_file_takes_its_rows_along(store, images, extractions):
    store.ingest(images, noise_snr=[np.inf, 5], jobs=1)
    store.annotate(set={"plate": 4})
    ids = set(store.sql("select id from images")["id"])
    (images / "a/2.tif").rename(images / "b/2.tif")
    tally = store.ingest(images, jobs=1).rows
    assert (tally.moved, tally.added, len(extractions)) == (2, 0, 6)
    moved = store.sql("select label, plate from images where source = ?", [str(images / "b/2.tif")])
    assert moved.rows() == [("b", 4)] * 2
    assert set(store.sql("select id from images")["id"]) == ids


def test_a_new_file_where_a_moved_one_was(store, images, write_images):
    store.ingest(images, jobs=1)
    (images / "a/2.tif").rename(images / "b/2.tif")
    store.ingest(images, jobs=1)
    write_images(images, ["a/2.tif"], seed=3)
    store.ingest(images, jobs=1)
    assert store.sql("select count(*), count(distinct id) from images").row(0) == (4, 4)
    assert_true_to_files(store)


def test_a_copy_is_another_row_with_reused_features(store, images, extractions):
    store.ingest(images, jobs=1)
    shutil.copy(images / "a/2.tif", images / "b/copy.tif")
    assert store.ingest(images, jobs=1).rows.added == 1
    assert len(extractions) == 3
    assert_true_to_files(store)


def test_two_files_that_swap_contents(store, images, monkeypatch):
    monkeypatch.setattr("featstore.store.writer.FIRST_COMMIT_SECONDS", 0)
    store.ingest(images, jobs=1)
    first, second = images / "a/1.tif", images / "a/2.tif"
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert store.ingest(images, jobs=1).rows.replaced == 2
    assert_true_to_files(store)


def test_new_keys_need_no_extraction(store, images, extractions):
    store.ingest(images, jobs=1)
    assert (
        store.ingest(images, pattern="{model}/{halo}.tif", set={"redshift": 0.5}, jobs=1).rows.relabelled == 3
    )
    assert store.sql("select model, halo, redshift from images order by all").rows() == [
        ("a", 1, 0.5), ("a", 2, 0.5), ("b", 1, 0.5),
    ]  # fmt: skip
    assert len(extractions) == 3


def test_a_manifest_keeps_its_columns_and_fills_haloes(store, images):
    (images / "list.csv").write_text(
        "path,model,halo,mass,counterpart,well,width\na/1.tif,f5,1,2e14,9,007,3\nb/1.tif,lcdm,4,1e14,9,12,4\n"
    )
    store.ingest(manifest=images / "list.csv", jobs=1)
    assert store.sql("select well, width, user_width from images order by halo").rows() == [
        ("007", 24, 3),
        ("12", 24, 4),
    ]
    assert store.sql("select model, mass, counterpart from haloes order by halo").rows() == [
        ("f5", 2e14, 9),
        ("lcdm", 1e14, 9),
    ]


def test_ingesting_by_folder_keeps_what_a_manifest_gave(store, images):
    (images / "list.csv").write_text("path,label,split,well\na/1.tif,treated,test,007\n")
    store.ingest(manifest=images / "list.csv", jobs=1)
    store.ingest(images / "a/1.tif", rotations=4, jobs=1)
    assert store.sql("select label, split, well from images").rows() == [("treated", "test", "007")] * 4
    store.ingest(images / "a/1.tif", rotations=4, set={"label": "a"}, jobs=1)
    assert store.sql("select distinct label from images").item() == "a"


def test_an_unreadable_file_is_named_and_the_rest_stored(store, images, cli, write_images):
    (images / "a/bad.tif").write_bytes(b"not an image")
    assert "bad.tif" in cli("ingest", store.path, images, status=1).stderr
    assert store.info().images == 3
    assert store.sql("select source from failures").item() == str(images / "a/bad.tif")
    write_images(images, ["a/bad.tif"], seed=1)
    store.ingest(images, jobs=1)
    assert (store.info().images, store.info().failures) == (4, 0)


def test_a_mistake_makes_no_store(tmp_path, images, cli):
    cli("ingest", tmp_path / "new", tmp_path / "typo", status=1)
    cli("ingest", tmp_path / "new", images, "--rotations", 3, status=2)
    assert "whole number" in cli("ingest", tmp_path / "new", images, "--set", "halo=x", status=1).stderr
    assert not (tmp_path / "new").exists()


def test_a_changed_file_need_not_suit_its_earlier_options(store, tmp_path):
    path, rng = tmp_path / "a.tif", np.random.default_rng(0)
    tifffile.imwrite(path, rng.integers(0, 256, (24, 24), np.uint8))
    store.ingest(path, jobs=1)
    store.ingest(path, page=0, region="8,8,16,16", jobs=1)
    tifffile.imwrite(path, rng.integers(0, 256, (2, 12, 12), np.uint8))
    assert store.ingest(path, page="all", jobs=1).failures.is_empty()
    assert store.sql("select page, height from images order by page").rows() == [(0, 12), (1, 12)]


def test_a_file_moved_over_another_leaves_no_row_behind(store, images):
    store.ingest(images, jobs=1)
    (images / "a/1.tif").replace(images / "b/1.tif")
    store.ingest(images, jobs=1)
    assert store.sql("select label from images order by label")["label"].to_list() == ["a", "b"]
    assert_true_to_files(store)


def test_a_moved_mask_doubles_no_object(store, images, tmp_path):
    tifffile.imwrite(tmp_path / "old.tif", np.repeat([1, 2], 12 * 24).reshape(24, 24).astype(np.uint8))
    store.ingest(images / "b", mask=tmp_path / "old.tif", smoothing="0,1", jobs=1)
    before = store.sql("select id, object, smoothing from images order by id")
    (tmp_path / "old.tif").rename(tmp_path / "new.tif")
    assert store.ingest(images / "b", mask=tmp_path / "new.tif", jobs=1).rows.moved == 4
    assert store.sql("select id, object, smoothing from images order by id").equals(before)


def test_new_versions_of_a_picture_take_its_annotations(store, images):
    store.ingest(images / "b", smoothing="0,1", jobs=1)
    store.annotate(set={"label": "c", "split": "test", "dose": 2})
    store.annotate(set={"blurred": "yes"}, where="smoothing = 1")
    store.ingest(images / "b", smoothing=2, jobs=1)
    store.ingest(images / "b", smoothing=3, set={"split": "train"}, jobs=1)
    new = store.sql("select label, split, dose, blurred from images where smoothing > 1 order by smoothing")
    assert new.rows() == [("c", "test", 2, None), ("c", "train", 2, None)]


@pytest.mark.parametrize(
    "name, pattern", [("z0_5.tif", "z{redshift}.tif"), ("h1_2_3.tif", "h{halo}_{los}.tif")]
)
def test_an_underscore_is_no_part_of_a_number(store, tmp_path, write_images, name, pattern):
    with pytest.raises(featstore.FeatstoreError, match=r"must be a.* number, not '\d_\d'"):
        store.ingest(write_images(tmp_path / "maps", [name]), pattern=pattern, jobs=1)


def test_an_image_too_large_to_extract_is_refused_undecoded_unless_it_is_cut(store, tmp_path, monkeypatch):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (8193, 8192)).flush()
    assert store.ingest(tmp_path / "a.npy", region="0,0,8,8", jobs=1).rows.added == 1
    monkeypatch.setattr(reading, "_decode", None)
    assert "size limit" in store.ingest(tmp_path / "a.npy", jobs=1).failures["reason"].item()
    assert (plane.MIN_SIDE, plane.MAX_PIXELS) == (extraction.MIN_SIDE, extraction.MAX_PIXELS)


def test_mistakes_in_python_get_a_sentence(store, images):
    for mistake in (
        lambda: store.ingest([np.ones((8, 8))]),
        lambda: store.ingest(images, set="split=test"),
        lambda: store.image([1, 2]),
        lambda: store.annotate({"label": "a"}),
        lambda: store.add(np.ones((8, 8, 3))),
        lambda: store.add([images / "a/1.tif"]),
        lambda: store.add([np.ma.masked_equal(np.eye(8), 1)]),
        lambda: store.add([np.eye(8)], ["a"]),
        lambda: store.add_features([[1.0] * 2919, [1.0]]),
    ):
        with pytest.raises(featstore.UsageError):
            mistake()
    assert store.info().images == 0
    with pytest.raises(featstore.FeatstoreError, match=r"Image 1: .* 2×2"):
        store.add([np.eye(8), np.eye(2)])
