import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import featstore
from featstore import FeatstoreError, UsageError
from featstore.pipeline import halo_runs
from featstore.pipeline.project import project

SMALL = {"pixels": 32, "train_los": 2, "jobs": 1}
IMAGES = (
    "select id, halo, split, los, noise_snr, smoothing, direction, roll, pixel_hash from images order by id"
)


@pytest.fixture
def store(tmp_path):
    return featstore.open(tmp_path / "store", create=True)


@pytest.fixture
def run(tmp_path, universe, write_hdf5):
    """Write a universe as a snapshot and a catalogue, whose haloes are numbered from 10."""

    def write(name="lcdm", seed=0, shift=0.0, redshift=0.0, unit=1):
        world = universe(seed, shift)
        snapshot, catalogue = tmp_path / f"{name}.hdf5", tmp_path / f"{name}.csv"
        write_hdf5(snapshot, world.positions * unit, world.mass / 1e10, world.box * unit, Redshift=redshift)
        table = pl.DataFrame(world.centres + shift, ["x", "y", "z"], orient="row")
        table.with_columns(id=10 + pl.int_range(4), mass=world.masses).write_csv(catalogue)
        return {"source": snapshot, "catalogue": catalogue, "model": name}

    return write


def test_the_grid_has_noise_on_test_images_only_and_smoothing_on_both(store, run):
    project(store, **run(), haloes=3, noise_snr="inf,2", smoothing=[0, 1], **SMALL)
    counts = store.sql("select split, noise_snr, smoothing, count(*) from images group by all").rows()
    expected = [("train", np.inf, sigma, 6) for sigma in (0, 1)]
    assert sorted(counts) == sorted(expected + [("test", snr, s, 3) for snr in (2, np.inf) for s in (0, 1)])
    keys = (
        "select distinct simulation, model, label, redshift, cube, seed, height, bit_depth, scale from images"
    )
    assert store.sql(keys).rows() == [("box50", "lcdm", "lcdm", 0, 10, 0, 32, 8, "minmax")]
    assert store.sql("select count(distinct direction) from images").item() == 3 * 3
    assert store.sql("select halo, x from haloes order by mass desc").rows() == [(10, 12), (11, 0), (12, 33)]


def test_a_stored_line_of_sight_reproduces_the_image_and_its_features(store, run, universe):
    project(store, **run(), haloes=2, **SMALL)
    world = universe()
    query = "select id, direction, roll, [x, y, z], features from features join haloes using (halo)"
    for id, direction, roll, centre, features in store.sql(query).rows():
        positions = world.positions.astype("f4")
        image = featstore.project(positions, centre, direction, cube=10, pixels=32, box=50, roll=roll)
        np.testing.assert_allclose(store.image(id), 255 * image / image.max(), atol=0.501)
        np.testing.assert_allclose(features, featstore.extract(store.image(id)), rtol=1e-6)


def test_order_workers_and_resuming_change_nothing(store, run, tmp_path):
    grid = run() | {"pixels": 32, "noise_snr": "2,5"}
    project(store, **grid, haloes=3, train_los=3, smoothing="0,1", jobs=2)
    other = featstore.open(tmp_path / "other", create=True)
    project(other, **grid | {"noise_snr": 5}, haloes=1, train_los=1, smoothing=1, jobs=1)
    tally = project(other, **grid, haloes=3, train_los=3, smoothing="1,0", jobs=1)
    assert (tally.added, tally.unchanged) == (28, 2)
    assert store.sql(IMAGES).equals(other.sql(IMAGES))
    assert project(store, **grid, haloes=1, train_los=1, seed=1, jobs=1).added == 3


def test_a_dask_cluster_gives_the_local_result(store, run, tmp_path):
    distributed = pytest.importorskip("distributed")
    other = featstore.open(tmp_path / "other", create=True)
    project(store, **run(), noise_snr=2, **SMALL)
    with distributed.Client(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as client:
        project(other, **run(), noise_snr=2, scheduler=client, **SMALL)
    assert store.sql(IMAGES).equals(other.sql(IMAGES))


@pytest.mark.parametrize("found", [False, True])
def test_a_rerun_with_nothing_missing_reads_no_snapshot(store, run, monkeypatch, found):
    options = run() | SMALL | ({"catalogue": None} if found else {})
    assert project(store, **options).added == 12
    os.utime(options["source"], (0, 0))
    assert project(store, **options).added == 0  # read again, and recognised
    monkeypatch.delattr(halo_runs, "read_snapshot")
    tally = project(store, **options)
    assert (tally.added, tally.unchanged) == (0, 12)


def test_other_contents_under_the_same_keys_are_refused(store, run, cli):
    options = run() | SMALL
    project(store, **options, haloes=2)
    before = store.sql(IMAGES), store.sql("from haloes")
    for other in ({"catalogue": None}, {"catalogue": None, "centre": (12, 30, 41)}):
        with pytest.raises(FeatstoreError, match="another catalogue"):
            project(store, **options | other)
    run(seed=1)
    with pytest.raises(FeatstoreError, match="another snapshot") as refusal:
        project(store, **options, haloes=2)
    assert before[0].equals(store.sql(IMAGES)) and before[1].equals(store.sql("from haloes"))

    cli("remove", store.path, "--where", str(refusal.value).split('"')[1], "--yes")
    assert project(store, **options, haloes=1).added == 3
    assert store.sql("select halo from haloes").rows() == [(10,)]
    assert project(store, **options, haloes=1, simulation="second").added == 3


def test_of_two_snapshots_that_race_for_the_same_keys_one_is_refused(store, run):
    rivals = [run(name, seed) | SMALL | {"model": "lcdm"} for seed, name in enumerate("ab")]
    with ThreadPoolExecutor() as threads:
        results = [threads.submit(project, featstore.open(store.path), **each) for each in rivals]
    assert sorted(type(result.exception()).__name__ for result in results) == ["FeatstoreError", "NoneType"]
    assert store.sql("select count(*), count(distinct source) from images").row(0) == (12, 1)


def test_one_catalogue_fits_a_snapshot_in_either_unit(store, run):
    project(store, **run("mpc"), haloes=1, **SMALL)
    project(store, **run("kpc", unit=1000), haloes=1, **SMALL)
    assert store.sql("select count(*), count(distinct pixel_hash) from images").row(0) == (6, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length_unit": "kpc/h"}, "units"),
        ({"length_unit": 30}, "does not fit"),
        ({"catalogue_length_unit": 0.7}, "does not fit"),
        ({"length_unit": 30, "trust_catalogue": True}, "no particle within 5 Mpc/h"),
        ({"cube": 60}, "too small for a cube"),
        ({"shape_noise": 30}, "--lens-redshift"),
    ],
)
def test_what_does_not_fit_gives_a_message_and_stores_nothing(store, run, options, message):
    with pytest.raises(FeatstoreError, match=message):
        project(store, **run(), **options, **SMALL)
    assert store.sql("select id from images union all select halo from haloes").is_empty()


@pytest.mark.parametrize(
    "options",
    [
        {"model": None},
        {"haloes": 0},
        {"train_los": 0, "test_los": 0},
        {"direction": (0, 0, 1)},
        {"particles": "dm"},
        {"centre": (1, 2, 3)},
    ],
)
def test_wrong_usage(store, run, options):
    with pytest.raises(UsageError):
        project(store, **run() | SMALL | options)


def test_counterparts_do_not_depend_on_the_order_of_commands(run, tmp_path):
    runs = [run("lcdm"), run("f5", shift=2.0), run("early", shift=4.0, redshift=1.0)]
    pl.read_csv(runs[1]["catalogue"]).with_columns(id=23 - pl.col("id")).write_csv(runs[1]["catalogue"])
    tables = []
    for number, order in enumerate(list(itertools.permutations(runs))[::2]):
        store = featstore.open(tmp_path / str(number), create=True)
        for each in order:
            project(store, **each, pixels=32, train_los=0, jobs=1)
        tables.append(store.sql("from haloes order by all"))
    assert all(table.equals(tables[0]) for table in tables)
    families = tables[0].group_by("counterpart").agg(pl.len(), pl.col("mass").n_unique())
    assert families.select("len", "mass").rows() == [(3, 1)] * 4


def test_a_catalogues_own_counterparts_are_kept_and_lent_to_other_runs(store, run):
    given = run("lcdm")
    pl.read_csv(given["catalogue"]).with_columns(counterpart=10 * pl.col("id")).write_csv(given["catalogue"])
    project(store, **run("f5", shift=0.2) | {"catalogue": None}, haloes=3, **SMALL)
    project(store, **given, haloes=2, **SMALL)
    found = store.sql("select counterpart from haloes order by model, halo")["counterpart"]
    assert found.gather([0, 1, 3, 4]).to_list() == [100, 110, 100, 110]
    assert found[2] > 110


def test_arrays_with_a_centre_and_a_direction(store, universe):
    world = universe()
    masses = np.linspace(1, 2, len(world.positions)) * world.mass
    options = {"centre": (0, 0, 0), "direction": (0, 3, 0), "box": 50, "pixels": 32, "masses": masses}
    project(store, world.positions, model="mine", scale="none", jobs=1, **options)
    ((id, direction),) = store.sql("select id, direction from images").rows()
    assert direction == [0, 1, 0]
    np.testing.assert_allclose(
        store.image(id), featstore.project(world.positions, **options) * (10 / 32) ** 2, rtol=1e-6
    )


def test_particles_that_would_fill_one_pixel_are_refused(store, universe):
    with pytest.raises(FeatstoreError, match="a dot in a cube"):
        project(store, universe().positions / 1000, model="a", box=50, particle_mass=1e9, centre=(0, 0, 0))


def test_realistic_noise_reaches_training_images_unless_they_are_kept_clean(store, run):
    options = run(redshift=0.5) | SMALL | {"haloes": 1, "shape_noise": 30, "shot_noise": 1e12, "beam": 2}
    noisy = "select split, count(*) from images where recipe like '%shape_noise%' group by all order by all"
    project(store, **options, clean_training=True)
    assert store.sql(noisy).rows() == [("test", 1)]
    project(store, **options, train_noise_snr="inf,3", rotations=4)
    assert store.sql(noisy).rows() == [("test", 4), ("train", 16)]
    assert store.sql("select count(distinct pixel_hash), count(distinct origin) from images").row(0) == (
        22,
        3,
    )


def test_mass_bins_have_equal_counts_in_each_run(store, run):
    for name in ("lcdm", "f5"):
        project(store, **run(name), **SMALL)
    bins = store.sql("select halo, mass_bin, count(*) from mass_bins(2) group by all order by all").rows()
    assert bins == [(10, 1, 2), (11, 1, 2), (12, 2, 2), (13, 2, 2)]


def test_a_simulate_folder_gives_defaults_and_options_choose_in_it(store, run, tmp_path, cli):
    from featstore.simulation import layout

    folder = tmp_path / "runs"
    for model, redshift in itertools.product(("lcdm", "symmB"), (0.0, 0.5)):
        files, output = run(redshift=redshift), layout.Output.at(folder, model, redshift)
        output.snapshot.parent.mkdir(parents=True)
        files["source"].rename(output.snapshot)
        files["catalogue"].rename(output.catalogue)
    (folder / layout.SETTINGS).write_text(
        '{"simulation": "toy", "preset": "demo", "seed": 0, "box": 50, "particles": 27, "steps": 1,'
        '"haloes": 2, "cube": 8, "pixels": 24}'
    )
    cli("project", store.path, folder, "--model", "symmb", "--redshift", "0.5", "--train-los", 1, "--jobs", 1)
    summary = (
        "select simulation, model, redshift, cube, width, count(*) from images group by all order by all"
    )
    assert store.sql(summary).rows() == [("toy", "symmB", 0.5, 8, 24, 4)]
    assert project(store, folder, train_los=1, jobs=1).added == 12
    with pytest.raises(FeatstoreError, match="no model f5, only lcdm, symmB"):
        project(store, folder, model="f5")


def test_independent_runs_are_matched_and_classified_on_held_out_haloes(store, shared):
    for model in ("f5", "lcdm"):
        project(store, shared / f"real/pysco/{model}_z0.hdf5", model=model, haloes=30, **SMALL)
    twins = store.sql("""
        select a.x, a.y, a.z, b.x, b.y, b.z from haloes a join haloes b using (counterpart)
        where a.model = 'lcdm' and b.model = 'f5'""").to_numpy()
    assert len(twins) >= 24
    for pair in ([59.05, 20.70, 50.74, 59.04, 20.82, 50.69], [55.99, 42.79, 0.77, 55.80, 40.93, 63.79]):
        assert np.abs(twins - pair).max(axis=1).min() < 0.1
    assert store.classify(by="model").held_out_accuracy is not None


def test_a_coarse_snapshot_gives_its_small_haloes(store):
    rng = np.random.default_rng(0)
    positions = np.concatenate([rng.normal(20, 0.2, (60, 3)), rng.uniform(0, 50, (2000, 3))])
    project(store, positions, model="coarse", box=50, **SMALL)
    assert store.sql("select x, y, z from haloes").rows() == [pytest.approx((20, 20, 20), abs=0.2)]
