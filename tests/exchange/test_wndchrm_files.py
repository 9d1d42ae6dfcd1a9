import json

import numpy as np
import polars as pl
import pytest

from featstore import FEATURE_NAMES, FeatstoreError
from featstore.classifiers.weights_file import read_weights, write_weights
from featstore.exchange import for_wndchrm
from featstore.exchange.exporting import export
from featstore.exchange.importing import import_features
from featstore.exchange.sig_names import recipe_in_name, sig_ending
from featstore.exchange.wndchrm import read_vectors
from featstore.images.recipe import Recipe


def fit_text(rows, labels=("a", "b"), version="4.2"):
    """`rows` are (the value of every feature, class, path)."""
    head = [f"{len(labels)}\t{version}", "2919", str(len(rows)), *FEATURE_NAMES, "", *labels]
    return "".join(f"{line}\n" for line in head + [f"{f'{v} ' * 2919}{c}\n{path}" for v, c, path in rows])


def sig_text(value, path="cell.tif"):
    return f"0\t4.2\n{path}\n" + "".join(f"{value}\t{name}\n" for name in FEATURE_NAMES)


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def rows(store, columns):
    return store.sql(f"select {columns} from features order by all").rows()


FIT = fit_text([(1.5, 1, "x.tif"), (2.5, 2, "y.tif")])


def test_a_fit_export_keeps_wndchrms_rules(store, vectors, tmp_path):
    export(store, tmp_path / "a.fit")
    lines = (tmp_path / "a.fit").read_bytes().decode().split("\n")
    assert lines[:3] == ["4\t4.2", "2919", "6"] and lines[3:2922] == FEATURE_NAMES
    assert lines[2922:2927] == ["", "10h", "4h", "=1+1", 'é, "b"']
    values, paths = lines[2927:-1:2], lines[2928::2]
    assert paths == [f"cells/{n}.tif" for n in range(6)] and lines[-1] == ""
    assert values[0].startswith("nan inf -inf 31251 ") and max(map(len, values)) < 50_000
    table = np.array([line.split(" ") for line in values], np.float32)
    np.testing.assert_array_equal(table, np.column_stack([vectors, [3, 1, 2, 4, 0, 2]]))


@pytest.mark.parametrize("name, options", [("a.fit", {}), ("sigs", {"format": "sig"})])
def test_round_trip(store, empty, vectors, tmp_path, name, options):
    export(store, tmp_path / name, **options)
    assert import_features(empty, tmp_path / name).rows.added == 6
    back = empty.sql("select * from features order by source")
    np.testing.assert_array_equal(np.array(back["features"].to_list(), np.float32), vectors)
    assert back["label"][:3].to_list() == ["=1+1", "10h", "4h"]


@pytest.mark.parametrize("extractor", ["featstore", "wndchrm"])
@pytest.mark.parametrize("name", ["a.fit", "a.sig"])
def test_a_round_trip_remembers_who_computed_the_vectors(empty, tmp_path, name, extractor):
    empty.add_features(np.full((1, 2919), 0.5), extractor=extractor)
    export(empty, tmp_path / name)
    empty.remove("true")
    import_features(empty, tmp_path / name)
    assert rows(empty, "extractor, list_distinct(features)") == [(extractor, [0.5])]


def test_one_image_in_two_classes_is_two_rows(empty, tmp_path):
    import_features(empty, saved(tmp_path / "a.fit", fit_text([(1, 1, "x.tif"), (1, 2, "x.tif")])))
    assert rows(empty, "label") == [("a",), ("b",)]


def test_tiles_stay_together_and_other_rows_get_other_paths(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(for_wndchrm, "BATCH_ROWS", 3)
    grid = [(name, sigma, tile) for tile in (1, 0) for sigma in (0.0, 2.0) for name in "ab"]
    keys = pl.DataFrame(grid, ["source", "smoothing", "tile"], orient="row")
    empty.add_features(np.repeat(keys["tile"].to_numpy()[:, None], 2919, 1), keys)
    export(empty, tmp_path / "a.fit")
    back = read_vectors(tmp_path / "a.fit")
    assert [row[0] for row in back.rows] == [0, 1] * 4 and back.labels == [None] * 8
    assert back.paths[::2] == back.paths[1::2] and len(set(back.paths)) == 4


def test_labels_that_wndchrm_cannot_hold_and_mixed_extractors_are_refused(empty, vectors, tmp_path):
    empty.add_features(vectors[:1], {"label": ["x" * 50]})
    with pytest.raises(FeatstoreError, match="49 bytes"):
        export(empty, tmp_path / "a.fit")
    import_features(empty, saved(tmp_path / "old.fit", FIT))
    with pytest.raises(FeatstoreError, match=r"Haralick.*extractor"):
        export(empty, tmp_path / "a.fit")


def test_importing_again_adds_nothing_and_a_changed_file_replaces_its_rows(empty, tmp_path):
    import_features(empty, saved(tmp_path / "a.fit", FIT), saved(tmp_path / "copy.fit", FIT))
    assert import_features(empty, tmp_path / "a.fit", set={"split": "train"}).rows.added == 0
    import_features(empty, saved(tmp_path / "a.fit", fit_text([(9, 1, "x.tif")])))
    assert rows(empty, "source, features[1]") == [("x.tif", 9), ("y.tif", 2.5)]
    import_features(empty, saved(tmp_path / "other.fit", fit_text([(7, 1, "x.tif")])))
    assert len(rows(empty, "id")) == 3


def test_equal_tiles_and_rows_without_paths_are_all_kept(empty, tmp_path):
    text = fit_text([(0, 1, "x.tif"), (0, 1, "x.tif"), (3, 2, ""), (3, 2, ""), (4, 0, "")])
    import_features(empty, saved(tmp_path / "a.fit", text))
    assert rows(empty, "imported_row, source, tile, label") == [
        (0, "x.tif", 0, "a"),
        (1, "x.tif", 1, "a"),
        (2, None, None, "b"),
        (3, None, None, "b"),
        (4, None, None, None),
    ]
    assert len(set(rows(empty, "origin"))) == 4


def test_continuous_mode_and_a_single_image(tmp_path):
    continuous = fit_text([(1, 0, "x"), (1, 7.5, "y")], labels=[""])
    assert read_vectors(saved(tmp_path / "a.fit", continuous)).labels == ["0", "7.5"]
    assert read_vectors(saved(tmp_path / "a.fit", fit_text([(1, 0, "x")], labels=[""]))).labels == [None]


def test_sig_files_take_their_label_from_the_folder_and_their_options_from_the_name(empty, tmp_path):
    saved(tmp_path / "ctrl" / "cell-d50-R_1-t3x2_2_0-l.sig", sig_text("-nan").replace("\t", "  "))
    saved(tmp_path / "ctrl" / "cell-d50-R_1-t3x2_2_1-l.sig", "0 4.2\r\ncell.tif\r\n" + "1e-3\r\n" * 2919)
    saved(busy := tmp_path / "ctrl" / "busy-l.sig", "")
    ((source, reason),) = import_features(empty, tmp_path / "ctrl").failures.rows()
    assert source == str(busy) and empty.sql("select reason from failures").item() == reason
    assert rows(empty, "tile, label, tiles, rotation") == [(4, "ctrl", "3x2", 1), (5, "ctrl", "3x2", 1)]
    import_features(empty, saved(busy, sig_text(1, "busy.tif")))
    assert empty.sql("select * from failures").is_empty()


def test_sig_names():
    recipe = Recipe(region=(1, 2, 30, 40), downsample=50, normalise=(99, 9), rotation=2, tiles=(2, 2), tile=2)
    assert sig_ending(recipe) == "-B1_2_30_40-d50-S99_9-R_2-t2_1_0-l.sig"
    assert recipe_in_name("a-b" + sig_ending(recipe)) == recipe
    assert recipe_in_name("plate-d5-x-l.sig") == Recipe()


@pytest.mark.parametrize(
    "text", [FIT.replace("\n", "\r\n"), "\ufeff" + FIT + "\n\n", FIT.replace("\t", " ")[:-1]]
)
def test_fit_files_as_editors_save_them(tmp_path, text):
    found = read_vectors(saved(tmp_path / "a.fit", text))
    assert (found.labels, found.paths, found.rows[1][-1]) == (["a", "b"], ["x.tif", "y.tif"], 2.5)


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.fit", FIT.replace("4.2", "4.1", 1), "short set"),
        ("a.fit", FIT.replace("4.2", "3.2", 1), "outdated"),
        ("a.fit", FIT.replace("\t4.2", "", 1), "outdated"),
        ("a.fit", "SIMPLE  =  T", "FITS image"),
        ("a.fit", FIT[:-3000], "cut short"),
        ("a.fit", FIT.replace("2919\n2\n", "2919\n3\n"), "announces 3 rows"),
        ("a.fit", FIT.replace("2.5 2\n", "2,5 2\n"), "Line 2928 has '2,5'"),
        ("a.fit", FIT.replace("1.5 1\n", "1\n"), "Line 2926 has 2919 numbers"),
        ("a.fit", FIT.replace("2.5 2\n", "2.5 3\n"), "class 3"),
        ("a.fit", FIT.replace("x.tif\n", ""), "Line 2927 should be the path"),
        ("a.fit", FIT.replace("Edge Features () [0]", "Edge Features () [5]"), "Line 4 should be"),
        ("a.sig", sig_text(1)[:-500], "cut short"),
        ("a.sig", sig_text(123456).rsplit("456", 1)[0], "cut short"),
        ("a.sig", "", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_faults_are_named(tmp_path, name, text, cause):
    with pytest.raises(FeatstoreError, match=cause):
        read_vectors(saved(tmp_path / name, text))


@pytest.mark.parametrize("name", ["a.fit", "a.sig", "a.weights"])
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path, name):
    text = {"a.fit": FIT, "a.sig": sig_text(1), "a.weights": sig_text(1).split("\n", 2)[2]}[name]
    pieces = [b"", b"\n", b" ", b"-", b"9" * 30, b"nan", b"1e999", b"\xff", b"\0", b"\r", "²".encode()]
    rng, refused = np.random.default_rng(0), 0
    for _ in range(120):
        data = bytearray(text.encode())
        at = rng.choice([rng.integers(20), rng.integers(len(data)), len(data) - rng.integers(1, 20)])
        data[at : at + rng.integers(4)] = pieces[rng.integers(len(pieces))]
        (tmp_path / name).write_bytes(data)
        try:
            row = (
                read_weights(tmp_path / name)
                if name == "a.weights"
                else read_vectors(tmp_path / name).rows[0]
            )
            assert row.shape == (2919,)
        except FeatstoreError:
            refused += 1
    assert 0 < refused < 120


def test_weight_files(shared, tmp_path):
    original = shared / "golden" / "classifier" / "test_fit-l.weights"
    write_weights(tmp_path / "w", weights := read_weights(original))
    assert weights[0] == 1.982051 and (tmp_path / "w").read_bytes() == original.read_bytes()
    write_weights(tmp_path / "w", weights, short=True)
    assert (
        (tmp_path / "w").read_text().startswith(f"{weights[103]:f} Chebyshev-Fourier Coefficients () [0]\n")
    )
    short = read_weights(tmp_path / "w")
    assert short[103] == weights[103] and short[2918] == 0 < weights[2918]
    with pytest.raises(FeatstoreError, match="not a weight file"):
        write_weights(saved(tmp_path / "thesis.txt", "Chapter 1"), weights)


@pytest.mark.parametrize("method, kept", [("wnd", 439), ("wnn", 147)])
def test_an_imported_data_set_gives_wndchrms_predictions(shared, cli, tmp_path, method, kept):
    golden = shared / "golden" / "classifier"
    cli("import", tmp_path / "s", golden / "test-l.fit")
    options = ["--train", "true", "--test", "true", "--top", kept, "--method", method, "--format", "json"]
    result = json.loads(cli("classify", tmp_path / "s", "--by", "label", *options).stdout)
    found = {each["source"]: each for each in result["predictions"]}
    expected = pl.read_csv(golden / "predictions.csv", infer_schema_length=None)
    expected = expected.filter(train="test-l.fit", method=method, features_kept=kept)
    assert len(found) == len(expected) == 20
    for row in expected.iter_rows(named=True):
        assert found[row["path"]]["predicted"] == row["predicted_class"]
        assert found[row["path"]]["similarity"]["2cell"] == pytest.approx(row["p1"], abs=1e-4)
