import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featstore.errors import FeatstoreError, UsageError
from featstore.images.inputs import find_inputs

PATTERN = "{model}/z{redshift}/h{halo}_{los}.tif"


@pytest.fixture
def touch(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return make


def listed(tmp_path, text, **options):
    (tmp_path / "list.csv").write_text(text)
    return find_inputs(manifest=tmp_path / "list.csv", **options)


def labels(inputs):
    return {each.path.name: each.keys["label"] for each in inputs}


def test_folders_are_searched_in_depth_and_name_the_labels(tmp_path, touch):
    touch("top.png", "a/it's [1] é.TIF", 'a/deep/"b".fits.gz', "b/c.JPEG")
    inputs, failures = find_inputs([tmp_path, tmp_path / "b"])
    assert labels(inputs) == {
        "top.png": tmp_path.name,
        "it's [1] é.TIF": "a",
        '"b".fits.gz': "deep",
        "c.JPEG": "b",
    }
    assert len(inputs) == 4 and not failures


def test_only_clutter_is_passed_over_in_silence(tmp_path, touch, capsys):
    touch("a/x.tif", "a/.DS_Store", "a/._x.tif", "a/Thumbs.db", "__MACOSX/a/x.tif")
    assert len(find_inputs(tmp_path)[0]) == 1 and not capsys.readouterr().err
    touch("a/notes.txt", "a/scan.czi")
    (tmp_path / "a/gone.tif").symlink_to("nowhere")
    inputs, failures = find_inputs(tmp_path)
    assert list(labels(inputs)) == ["scan.czi", "x.tif"]  # reading it gives the reason
    assert [source for source, _ in failures] == [str(tmp_path / "a/gone.tif")]
    assert "notes.txt" in capsys.readouterr().err


def test_a_link_takes_its_label_from_where_it_lies_and_loops_end(tmp_path, touch):
    touch("pool/blob", "classes/a/y.tif")
    (tmp_path / "classes/a/x.tif").symlink_to(tmp_path / "pool/blob")
    (tmp_path / "classes/a/loop").symlink_to(tmp_path / "classes")
    assert labels(find_inputs(tmp_path / "classes")[0]) == {"blob": "a", "y.tif": "a"}


def test_missing_sources_and_empty_folders(tmp_path):
    with pytest.raises(FeatstoreError, match="no file or folder"):
        find_inputs(tmp_path / "nothing")
    with pytest.raises(FeatstoreError, match="no image files"):
        find_inputs(tmp_path)
    with pytest.raises(UsageError, match="either"):
        find_inputs(tmp_path, manifest="list.csv")


def test_a_pattern_gives_keys_and_reports_what_it_does_not_match(tmp_path, touch):
    touch("run/f5/z0.5/h12_3.TIF", "run/f5/preview.tif")
    (found,), ((source, reason),) = find_inputs(tmp_path, pattern=PATTERN, set={"Split": "train"})
    assert found.keys == {
        "label": "z0.5",
        "model": "f5",
        "redshift": "0.5",
        "halo": "12",
        "los": "3",
        "split": "train",
    }
    assert source.endswith("preview.tif") and "--pattern" in reason


@pytest.mark.parametrize(
    "pattern", ["{a", "plain.tif", "{a:zz}.tif", "{a}/{a:d}", "{a[b]}.tif", "{a.b}/{1x}"]
)
def test_wrong_patterns(tmp_path, touch, pattern):
    touch("x.tif")
    with pytest.raises(UsageError, match="--pattern"):
        find_inputs(tmp_path, pattern=pattern)


def test_two_files_that_claim_one_line_of_sight_are_both_named(tmp_path, touch):
    touch("f5/z0/h1_0.tif", "f5/z0.0/h01_0.tif")
    with pytest.raises(FeatstoreError, match=r"h1_0\.tif and .*h01_0\.tif claim the same keys"):
        find_inputs(tmp_path, pattern=PATTERN)
    with pytest.raises(FeatstoreError, match=r"line 2 .*line 3 .*same keys"):
        listed(tmp_path, "path,halo,los\nf5/z0/h1_0.tif,1,0\nf5/z0.0/h01_0.tif,1.0,0\n")
    assert (
        len(listed(tmp_path, "path,halo,los,band\nf5/z0/h1_0.tif,1,0,r\nf5/z0.0/h01_0.tif,1,0,g\n")[0]) == 2
    )


def test_one_file_listed_twice(tmp_path, touch):
    touch("a.tif")
    assert len(listed(tmp_path, "path,label\na.tif,x\n./a.tif,x\n")[0]) == 1
    with pytest.raises(FeatstoreError, match=r"line 2 .*line 3 .*different keys"):
        listed(tmp_path, "path,label\na.tif,x\n./a.tif,y\n")


def test_manifest_paths_are_relative_to_it_and_may_come_from_windows(tmp_path, touch):
    touch("img/a.tif", "img/b.tif", "img/c.tif")
    rows = [
        "Path;Label;Dose",
        "img/a.tif;x;0,5",
        r"img\b.tif;;1",
        r"C:\Users\me\img\c.tif;y;2",
        "img/d.tif;y;3",
    ]
    inputs, ((source, reason),) = listed(tmp_path, "\r\n".join(rows))
    assert labels(inputs) == {"a.tif": "x", "b.tif": None, "c.tif": "y"}
    assert inputs[0].keys["dose"] == "0.5"
    assert source.endswith("d.tif") and "line 5" in reason


def test_wndchrm_lists_of_file_names(tmp_path, touch, monkeypatch):
    touch("beside.tif", "work/a, b.tif", "work/c.tif")
    monkeypatch.chdir(tmp_path / "work")
    inputs, _ = listed(tmp_path, "# a comment\n\na, b.tif\t\tcontrol 1\tmore\nc.tif\nbeside.tif\t2h\n")
    assert labels(inputs) == {"a, b.tif": "control 1", "c.tif": None, "beside.tif": "2h"}
    with pytest.raises(FeatstoreError, match="line 1, has options"):
        listed(tmp_path, "one\tcontrol\tc.tif\t{long=True}\n")


@pytest.mark.parametrize(
    "masks, option",
    [
        (["masks/a/x.png", "masks/b/x.png"], "masks"),
        (["masks/a/x_mask.tif", "masks/b/x_mask.tif"], "masks"),
        (["images/a/x_mask.png", "images/b/x_mask.png"], "{stem}_mask.png"),
        (["images/a/x_mask.png", "images/b/x_mask.png"], "images"),
    ],
)
def test_masks_are_found_and_are_not_inputs(tmp_path, touch, monkeypatch, masks, option):
    touch("images/a/x.tif", "images/b/x.tif", "images/b/bare.tif", *masks)
    monkeypatch.chdir(tmp_path)
    inputs, ((source, reason),) = find_inputs(".", mask=option)
    assert [(each.path, each.mask) for each in inputs] == [
        (tmp_path / f"images/{label}/x.tif", tmp_path / mask) for label, mask in zip("ab", masks, strict=True)
    ]
    assert source.endswith("bare.tif") and "no mask" in reason


def test_a_manifest_may_name_the_masks(tmp_path, touch):
    touch("a.tif", "m.png")
    assert listed(tmp_path, "path,mask\na.tif,m.png\n")[0][0].mask == tmp_path / "m.png"
    assert listed(tmp_path, "path,mask\na.tif,yes\n")[0][0].keys["mask"] == "yes"


def test_a_name_that_is_not_utf8_is_a_failure(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.tif")).touch()
    _, ((source, reason),) = find_inputs(tmp_path)
    assert source.endswith(r"caf\xe9.tif") and "rename" in reason


PIECES = ["path", "halo", "los", "mask", "a.tif", "C:\\", "~", "1", "1,5", "nan", *',;\t\n\r"#{ \0é']


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["", "path,halo,los\n", "a.tif\t"]), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_manifest_gives_inputs_or_a_clear_error(tmp_path_factory, start, pieces):
    folder = tmp_path_factory.getbasetemp()
    (folder / "a.tif").touch()
    try:
        inputs, failures = listed(folder, start + "".join(pieces))
    except FeatstoreError as error:
        assert "list.csv" in str(error)
    else:
        assert inputs or failures
