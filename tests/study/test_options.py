import json
import math

import polars as pl
import pytest

import featstore
from featstore.analysis.study_plan import Options, Plan
from featstore.errors import FeatstoreError, UsageError

QUICK = {"fractions": [1], "mass_bins": 2}


def plan(store, **options):
    with store.snapshot() as snap:
        return Plan(snap, Options.of(options))


def test_the_defaults_are_the_papers(whole):
    found = plan(whole[0])
    assert found.fiducial[:6] == (("lcdm", "f5", "symmB", "dgp56"), 0, 0, math.inf, 1, "wnd")
    assert found.models == ("lcdm", "f5", "symmB", "dgp12", "dgp56")


def test_options_choose_the_fiducial_run(whole):
    store = whole[0]
    options = {"smoothing": 2, "noise_snr": 5, "fraction": 0.1, "method": "wnn"}
    found = plan(store, models="F5, symmb", swaps="f5:lcdm", sigma8="dgp12", **options)
    assert found.fiducial[:6] == (("f5", "symmB"), 0, 2, 5, 0.1, "wnn")
    assert (found.reference, found.sigma8, found.swaps) == ("f5", "dgp12", [("f5", "lcdm")])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": "lcdm,f7"}, FeatstoreError, "'f7'; choose from lcdm, f5"),
        ({"models": "lcdm"}, UsageError, "at least two"),
        ({"redshift": 3}, FeatstoreError, "lacks training or test images for --redshift 3"),
        ({"swaps": "f5"}, UsageError, "OLD:NEW"),
        ({"fractions": "0.1,2"}, UsageError, "at most 1"),
        ({"method": "magic"}, UsageError, "wnd"),
        ({"colour": "red"}, UsageError, "no option 'colour'"),
        ({"where": "halo < 0"}, FeatstoreError, "No selected image"),
    ],
)
def test_a_wrong_option_is_named_and_leaves_no_folder(whole, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        whole[0].study(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_unlike_images_are_not_pooled(make_store, make_keys):
    keys = make_keys(["a", "b"], haloes=4)
    store = make_store(pl.concat(keys.with_columns(cube=side) for side in (5.0, 10.0)))
    with pytest.raises(FeatstoreError, match='choose one with --where "cube = 5"'):
        store.study()
    assert store.study(where="cube = 5", **QUICK)["fiducial"]["n_test"][0] == 8


def test_a_cell_of_the_grid_that_one_model_lacks_is_left_out(make_store, make_keys):
    keys = make_keys(["a", "b", "c"], haloes=4, noise=(math.inf, 5.0), smoothings=(0.0, 1.0, 2.0))
    lacking = (pl.col("model") == "c") & (
        (pl.col("smoothing") == 2) | (pl.col("noise_snr") + pl.col("smoothing") == 6)
    )
    sweep = make_store(keys.filter(~lacking)).study(**QUICK)["sweep"]
    assert set(sweep["smoothing", "noise_snr", "n_test"].rows()) == {
        (0, math.inf, 12),
        (0, 5, 12),
        (1, math.inf, 12),
    }


def test_one_model_is_studied_by_redshift(make_store, make_keys):
    tables = make_store(make_keys(["mine"], haloes=4, redshifts=(0.0, 1.0))).study()
    assert tables.keys() == {"redshift_classes", "feature_catalogue"}


def test_a_learner_and_a_store_that_cannot_be_written(make_store, make_keys):
    store = make_store(make_keys(["a", "b"], haloes=6), signal=20)
    tables = featstore.open(store.path, read_only=True).study(
        method="lda", fraction=0.001, folds=2, mass_bins=2
    )
    assert store.sql("select * from runs").is_empty()
    alone = store.classify(by="model", method="lda", fraction=0.001, folds=2)
    found = tables["fiducial"].select("method", "accuracy", "held_out_accuracy").row(0)
    assert found == ("lda", alone.accuracy, alone.held_out_accuracy)


def test_the_command_skips_with_advice_and_replaces_only_its_own_files(make_store, make_keys, cli, tmp_path):
    store = make_store(make_keys(["=a", "b"], haloes=4, redshifts=(0.0, 1.0)).drop("mass"))
    folder = tmp_path / "out"
    store.study(folder, **QUICK)
    assert (folder / "by_redshift.pdf").exists()
    (folder / "notes.pdf").write_text("mine")

    run = cli("study", store.path, folder, "--where", "redshift = 1", "--fractions", 1, "--format", "json")
    assert [row["rate"] for row in json.loads(run.stdout)] == ["protocol", "held-out", "shuffled"]
    skipped = {
        line.split()[1].rstrip("."): line for line in run.stderr.splitlines() if line.startswith("Skipped")
    }
    assert skipped.keys() == {
        "mass_bins",
        "by_redshift",
        "redshift_classes",
        "noise_bias",
        "sigma8",
        "model_swaps",
    }
    assert all("featstore project" in line for line in skipped.values())
    assert "--noise-snr inf,20,10,5,2,1" in skipped["noise_bias"]
    assert not [path for name in skipped for path in folder.glob(f"{name}*")]
    assert (folder / "notes.pdf").read_text() == "mine"
    assert ",=a" not in (folder / "fiducial.csv").read_text()


def test_another_folder_is_refused(whole, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(FeatstoreError, match="already holds files"):
        whole[0].study(tmp_path)
    with pytest.raises(FeatstoreError, match="inside a store"):
        whole[0].study(whole[0].path / "report")
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]
