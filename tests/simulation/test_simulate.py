import os
import shutil
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from filelock import FileLock

from featstore.errors import FeatstoreError, UsageError
from featstore.haloes.finder import find_haloes
from featstore.haloes.matching import match_centres
from featstore.simulation import layout, resources, run, stepping
from featstore.simulation.cluster import Memory
from featstore.simulation.presets import PRESETS, Preset
from featstore.simulation.simulate import simulate

TINY = Preset("tiny", 25.0, 32, 12, ("lcdm", "f5", "dgp05"), (0.0, 1.0))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "it's [1] é"
    simulate(folder, TINY, jobs=1)
    return folder


def assert_same_as(whole, outputs):
    assert outputs
    for output in outputs:
        expected = layout.Output.at(whole, output.model, output.redshift)
        assert output.snapshot.read_bytes() == expected.snapshot.read_bytes()
        assert output.catalogue.read_text() == expected.catalogue.read_text()


def count_steps(monkeypatch, fail_at=None):
    taken, advance = [], stepping.advance

    def counted(state, *arguments):
        if len(taken) == fail_at:
            raise KeyboardInterrupt
        taken.append(state.step)
        advance(state, *arguments)

    monkeypatch.setattr(stepping, "advance", counted)
    return taken


def test_a_folder_lists_its_outputs_and_settings(whole, tmp_path):
    assert [(output.model, output.redshift) for output in layout.runs(whole)] == [
        (model, z) for model in TINY.models for z in (0, 1)
    ]
    assert layout.settings(whole).simulation == "tiny-seed0"
    assert layout.settings(tmp_path) is None
    assert layout.settings(layout.runs(whole)[0].snapshot) is None


def test_pynbody_reads_a_snapshot_that_fits_its_catalogue(whole):
    import pynbody

    output = layout.Output.at(whole, "f5", 1)
    with warnings.catch_warnings(action="ignore"):  # it announces that masses in the header go as 1/h
        snapshot = pynbody.load(output.snapshot)
        positions = np.array(snapshot.dm["pos"].in_units("Mpc a h^-1"))
        masses = np.array(snapshot.dm["mass"].in_units("Msol h^-1"), dtype=float)
        assert np.array_equal(snapshot["iord"], np.arange(32**3))
    assert snapshot.properties["z"] == pytest.approx(1)
    assert snapshot.properties["boxsize"].in_units("Mpc a h^-1") == pytest.approx(25)
    assert masses.sum() / 25**3 == pytest.approx(0.267 * 2.77536627e11, rel=1e-3)
    catalogue = pl.read_csv(output.catalogue, glob=False).drop("counterpart")
    assert len(catalogue) > 2
    np.testing.assert_allclose(find_haloes(positions, 25, masses, 0.267, 1), catalogue, rtol=1e-3)


def test_counterparts_are_the_same_objects(whole):
    tables = {
        (output.model, output.redshift): pl.read_csv(output.catalogue, glob=False)
        for output in layout.runs(whole)
    }
    today = tables["lcdm", 0]
    assert today["counterpart"].equals(today["halo"])
    for (_, z), table in tables.items():
        centres, reference = table[:4, 3:6].to_numpy(), tables["lcdm", z]
        twins = match_centres(centres, reference[:, 3:6].to_numpy(), 25)
        assert (twins >= 0).sum() >= 2
        assert table[:4].filter(twins >= 0)["counterpart"].equals(reference["counterpart"][twins[twins >= 0]])
    assert today[0, "counterpart"] in tables["f5", 1]["counterpart"]


def test_outputs_do_not_depend_on_what_else_is_asked_for(whole, tmp_path):
    assert_same_as(whole, simulate(tmp_path, TINY, models="F5", redshifts=1, jobs=1))
    assert [output.model for output in layout.runs(tmp_path)] == ["f5"]
    first = layout.runs(tmp_path)[0].snapshot.stat().st_mtime_ns
    outputs = simulate(tmp_path, TINY, models=["dgp05", "f5", "lcdm"], redshifts=[0, 0.3, 1], jobs=1)
    assert_same_as(whole, [output for output in outputs if output.redshift != 0.3])
    assert layout.Output.at(tmp_path, "f5", 1).snapshot.stat().st_mtime_ns == first
    assert len(layout.runs(tmp_path)) == 9


def test_the_earliest_redshift_has_a_catalogue_without_haloes(tmp_path):
    (output,) = simulate(tmp_path, TINY, models=["f5"], redshifts=[19], jobs=1)
    assert output.catalogue.read_text() == "halo,mass,radius,x,y,z,counterpart\n"


def test_local_workers_give_the_same_files(whole, tmp_path):
    assert_same_as(whole, simulate(tmp_path, TINY, jobs=2))


def test_dask_workers_give_the_same_files_though_one_is_killed(whole, tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as background,
    ):
        processes = client.run(os.getpid)
        outputs = background.submit(simulate, tmp_path, TINY, scheduler=cluster.scheduler_address)
        while not any(tmp_path.glob(f"*/{layout.STEP}")) and not outputs.done():
            time.sleep(0.005)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        os.kill(processes[busy], signal.SIGKILL)
        assert_same_as(whole, outputs.result())


def test_a_workers_threads_share_its_memory():
    memory, running, most = Memory(), [], []

    def hold(needed):
        with memory.reserve(needed, limit=100):
            running.append(needed)
            time.sleep(0.05)
            most.append(sum(running))
            running.remove(needed)

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(hold, [40] * 5))
    assert max(most) <= 100
    with pytest.raises(FeatstoreError, match="start workers with more"):
        hold(101)


def test_a_damaged_checkpoint_is_named(whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "copy")
    layout.Output.at(folder, "f5", 0).snapshot.unlink()
    (folder / "f5" / layout.CHECKPOINT).write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(FeatstoreError, match=r"checkpoint\.npz is damaged"):
        simulate(folder, TINY, jobs=1)


def test_an_interrupted_run_goes_on_from_its_checkpoint(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run, "CHECKPOINT_SHARE", np.inf)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        count_steps(patch, fail_at=12 + 9)
        simulate(tmp_path, TINY, jobs=1)
    assert len(layout.runs(tmp_path)) == 2
    earlier = shutil.copytree(tmp_path, tmp_path.with_name("earlier"))
    (tmp_path / "f5" / ".partial-0-checkpoint.npz").write_text("cut short")

    taken = count_steps(monkeypatch)
    assert_same_as(whole, simulate(tmp_path, TINY, jobs=1))
    assert taken == [9, 10, 11, *range(12)]
    assert sorted(path.name for path in (tmp_path / "f5").iterdir()) == ["z0", "z1"]

    layout.Output.at(earlier, "f5", 1).snapshot.unlink()  # from before the checkpoint
    assert_same_as(whole, simulate(earlier, TINY, models=["f5"], jobs=1))


def test_finished_runs_are_not_repeated(whole, tmp_path, monkeypatch):
    folder = shutil.copytree(whole, tmp_path / "moved")
    layout.Output.at(folder, "f5", 1).catalogue.unlink()
    taken = count_steps(monkeypatch)
    assert_same_as(whole, simulate(folder, TINY, jobs=1))
    assert not taken


def test_another_seed_is_another_universe(whole, tmp_path):
    (output,) = simulate(tmp_path, TINY, models="lcdm", redshifts=0, seed=1, jobs=1)
    assert output.catalogue.read_text() != layout.runs(whole)[0].catalogue.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": TINY, "seed": 1}, "seed 0, not 1"),
        ({"preset": "paper"}, "preset tiny, not paper"),
        ({"preset": replace(TINY, steps=13)}, "steps 12, not 13"),
    ],
)
def test_other_settings_in_the_same_folder_are_refused(whole, options, message):
    with pytest.raises(FeatstoreError, match=message):
        simulate(whole, **options)


def test_a_folder_in_use_is_refused(whole):
    with FileLock(whole / ".lock"), pytest.raises(FeatstoreError, match="Another simulate"):
        simulate(whole, TINY)


def test_someone_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(FeatstoreError, match="new or empty folder"):
        simulate(tmp_path, TINY)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"theme": "dark"}']


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "huge"},
        {"models": ["f4"]},
        {"models": []},
        {"redshifts": [-0.5]},
        {"redshifts": [20]},
        {"redshifts": [np.nan]},
        {"redshifts": "soon"},
        {"seed": -1},
        {"jobs": 0},
    ],
)
def test_wrong_arguments_make_no_folder(tmp_path, options):
    with pytest.raises(UsageError):
        simulate(tmp_path / "runs", **options)
    assert not any(tmp_path.iterdir())


def test_the_command_names_the_models(cli, tmp_path):
    assert "symmB" in cli("simulate", tmp_path, "--models", "lcdm,mond", status=2).stderr


def test_what_does_not_fit_is_refused_up_front(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 8e9)
    with pytest.raises(FeatstoreError, match=r"paper needs 16\.\d GB of memory for one run, and 8.0 GB"):
        simulate(tmp_path / "runs", "paper")
    assert not any(tmp_path.iterdir())
    assert resources.processes_that_fit(PRESETS["small"], ["f5", "f6", "symmA", "symmB"], 8) == 3
    with pytest.raises(FeatstoreError, match="GB of disk"):
        resources.check_disk(tmp_path / "runs", 1e18)


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        (
            "0::/job/step\n",
            {
                "job/memory.max": "5000",
                "job/memory.current": "3000",
                "job/memory.stat": "anon 2000\ninactive_file 1000",
                "job/step/memory.max": "max",
            },
        ),
        (
            "4:memory:/docker/abc\n1:cpu:/\n",
            {
                "memory/memory.limit_in_bytes": "5000",
                "memory/memory.usage_in_bytes": "3000",
                "memory/memory.stat": "total_inactive_file 1000",
            },
        ),
    ],
)
def test_a_control_groups_limit_counts(tmp_path, listing, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": listing}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.available_memory(tmp_path) == 3000
