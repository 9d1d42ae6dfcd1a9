import numpy as np
import polars as pl
import pytest

NAMES = {
    "feature_catalogue", "pairwise", "fiducial", "sweep", "wnd_vs_wnn", "mass_bins", "by_redshift",
    "redshift_classes", "best", "noise_bias", "sigma8", "model_swaps", "prototypes", "top_features",
    "family_stats", "all_models",
}  # fmt: skip
WITHOUT_RATES = {"feature_catalogue", "prototypes", "top_features", "family_stats"}
FOUR = "model in ('lcdm', 'f5', 'symmB', 'dgp56')"
CLEAN = "redshift = 0 and smoothing = 0 and isinf(noise_snr)"


def three_rates(row):
    return [
        row[f"{prefix}{name}"]
        for prefix in ("", "held_out_", "shuffled_")
        for name in ("accuracy", "low", "high")
    ]


def classified(store, **options):
    result = store.classify(**{"by": "model", "fraction": 1.0, "shuffles": 1, "record": False} | options)
    return result, pytest.approx([*result.rate[:3], *result.held_out[:3], *result.shuffled[:3]])


def test_every_analysis_is_returned_and_written(whole):
    _, tables, folder = whole
    assert tables.keys() == NAMES == {path.stem for path in folder.glob("*.csv")}
    for name, table in tables.items():
        assert pl.read_csv((folder / f"{name}.csv").read_bytes()).shape == table.shape
    assert tables["feature_catalogue"].select(pl.len(), pl.sum("n")).row(0) == (124, 2919)
    figures = list(folder.glob("*.pdf"))
    assert {"summary", "fiducial", "sweep", "noise_bias", "dendrogram"} <= {path.stem for path in figures}
    assert all(path.read_bytes().startswith(b"%PDF") for path in figures)


@pytest.mark.parametrize("name", sorted(NAMES - WITHOUT_RATES))
def test_every_rate_has_its_interval_its_controls_and_a_saved_run(whole, name):
    store, tables, _ = whole
    saved = dict(store.sql("select run, accuracy from runs").rows())
    for row in tables[name].iter_rows(named=True):
        for accuracy, low, high in np.reshape(three_rates(row), (3, 3)):
            assert 0 <= low <= accuracy <= high <= 1 and low < high
        assert row["chance"] in (1 / 2, 1 / 4, 1 / 5)
        assert saved[row["run"]] == row["accuracy"]


def test_runs_equal_those_of_classify(whole):
    store, tables, _ = whole
    noisy = {"train": "split = 'train'", "test": "split = 'test' and noise_snr = 5"}
    for name, keys, options in [
        ("fiducial", {"method": "wnd"}, {"where": f"{FOUR} and {CLEAN}"}),
        (
            "pairwise",
            {"model_a": "f5", "model_b": "dgp12"},
            {"where": f"model in ('f5', 'dgp12') and {CLEAN}"},
        ),
        ("mass_bins", {"mass_bin": 1}, {"where": f"{FOUR} and {CLEAN} and halo < 4"}),
        ("by_redshift", {"redshift": 0.1}, {"where": f"{FOUR} and redshift = 0.1"}),
        ("all_models", {"analysis": "fiducial"}, {"where": f"model != 'lcdm85' and {CLEAN}"}),
        ("sigma8", {"noise_snr": 5}, {"where": "model like 'lcdm%' and smoothing = 2", **noisy}),
        (
            "redshift_classes",
            {"reference": "lcdm"},
            {"by": "redshift", "where": "model = 'lcdm' and smoothing = 0 and isinf(noise_snr)"},
        ),
        (
            "wnd_vs_wnn",
            {"method": "wnn", "noise_snr": 5, "smoothing": 2, "fraction": 0.01},
            {"where": f"{FOUR} and smoothing = 2", "method": "wnn", "fraction": 0.01, **noisy},
        ),
        (
            "model_swaps",
            {"swap": "dgp12 for dgp56", "noise_snr": 5, "smoothing": 2},
            {"where": "model in ('lcdm', 'f5', 'symmB', 'dgp12') and smoothing = 2", **noisy},
        ),
    ]:
        assert (
            three_rates(tables[name].filter(**keys).row(0, named=True)) == classified(store, **options)[1]
        ), name


def test_noise_bias_counts_the_mistakes(whole):
    store, tables, _ = whole
    result, _ = classified(store, where=f"{FOUR} and {CLEAN}")
    wrong = result.confusion_matrix * (1 - np.eye(4, dtype=int))
    table = tables["noise_bias"].filter(smoothing=0, noise_snr=np.inf).sort("label")
    assert table["label"].to_list() == result.classes
    assert table["wrong_share"].to_list() == pytest.approx(wrong.sum(axis=0) / wrong.sum())
    assert table["mistaken"].to_list() == wrong.max(axis=1).tolist()
    assert table["class_accuracy"].to_list() == pytest.approx(result.confusion_matrix.diagonal() / 8)


def test_prototypes_are_the_surest_and_the_most_even(whole):
    store, tables, _ = whole
    result, _ = classified(store, where=f"{FOUR} and {CLEAN}")
    own = result.predictions.filter(label="f5")
    similarity = own["similarity"].struct.unnest()
    for kind, score in (
        ("prototype", -similarity["f5"].to_numpy()),
        ("ambiguous", similarity.to_numpy().var(axis=1)),
    ):
        found = tables["prototypes"].filter(kind=kind, label="f5")["id"].to_list()
        assert found == own["id"].gather(np.argsort(score)[:5]).to_list()


def test_the_best_point_is_chosen_both_ways(whole):
    _, tables, _ = whole
    sweep = tables["sweep"]
    honest, papers = tables["best"].unique("chosen", maintain_order=True).to_dicts()
    assert "paper" in papers["chosen"] and papers["accuracy"] == sweep["accuracy"].max()
    point = sweep.filter(**{name: honest[name] for name in ("noise_snr", "smoothing", "fraction")})
    assert point.select("validation_accuracy", "chosen").row(0) == (sweep["validation_accuracy"].max(), True)
    assert sweep["chosen"].sum() == sweep["best_on_test"].sum() == 1


def test_a_planted_feature_tops_the_rankings(whole):
    store, tables, _ = whole
    assert tables["top_features"]["feature"][0] == 1234
    group = store.sql("select feature_group from feature_info where feature = 1234").item()
    assert tables["family_stats"].sort("max")["feature_group"][-1] == group


def test_recognising_haloes_beats_chance_only_by_the_papers_protocol(make_store, make_keys):
    store = make_store(make_keys(["a", "b"], haloes=40), signal=0, fingerprint=2)
    run = store.study(fractions=[1], mass_bins=2)["fiducial"].row(0, named=True)
    assert run["accuracy"] > 0.95 and run["shuffled_accuracy"] > 0.95
    assert run["held_out_low"] < 0.5 < run["held_out_high"]
