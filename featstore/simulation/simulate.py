"""Running a set of models from one seed into a folder."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from featstore import workers
from featstore.errors import FeatstoreError, UsageError
from featstore.files import PARTIAL, claim_folder
from featstore.progress import progress, say
from featstore.simulation import layout, resources
from featstore.simulation.catalogues import REDSHIFT_DECIMALS, REFERENCE, Catalogues, reference_redshifts
from featstore.simulation.cluster import complete_on_worker
from featstore.simulation.cosmology import A_START
from featstore.simulation.layout import Output
from featstore.simulation.presets import ALL_MODELS, PRESETS, Preset
from featstore.simulation.run import Run, complete

POLL_SECONDS = 0.2


def simulate(
    folder: str | Path,
    preset: str | Preset | None = None,
    *,
    models: str | Iterable[str] | None = None,
    redshifts: str | float | Iterable[float] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
) -> list[Output]:
    """Simulate gravity models from the same initial conditions, and save snapshots and halo catalogues.

    Whatever the folder already holds is kept, and an interrupted run goes on from its checkpoint.

    Parameters
    ----------
    folder : path
        New, empty, or from an earlier call with the same preset and seed.
    preset : {"demo", "small", "paper"} or Preset, optional
        Default: the folder's, or "demo" for a new one.
    models : list of str, optional
        Of lcdm, f5, f6, symmA, symmB, dgp05, dgp12, dgp56 and lcdm85. Default: the preset's.
    redshifts : list of float, optional
        From 0 to 19, rounded to three decimals. Default: the preset's.
    seed : int, optional
        Default: the folder's, or 0 for a new one.
    jobs : int, optional
        The most runs at a time. Default: the usable cores. Fewer are started if memory is short.
    scheduler : str or distributed.Client, optional
        Run on the workers of this Dask scheduler, which must all see `folder`.

    Returns
    -------
    list of Output
        The `model`, `redshift`, `snapshot` and `catalogue` of each output that was asked for.
    """
    folder = Path(folder).resolve()
    earlier = layout.settings(folder)
    preset = _chosen_preset(preset, earlier)
    seed = _chosen_seed(seed, earlier)
    models = _chosen_models(preset.models if models is None else models)
    redshifts = _chosen_redshifts(preset.redshifts if redshifts is None else redshifts)
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}.")
    settings = layout.Settings.of(preset, seed)
    if earlier:  # other settings are the first thing to hear of, before memory and disk
        layout.fix_settings(folder, settings)

    outputs = [Output.at(folder, model, z) for model in models for z in redshifts]
    runs = [run for run in _plan(folder, preset, seed, models, redshifts) if run.missing()]
    jobs = _runs_at_a_time(runs, jobs, scheduler) if runs else 1
    with _exclusive(claim_folder(folder, "simulation")):
        layout.fix_settings(folder, settings)
        catalogues = Catalogues(folder)
        catalogues.write_ready(outputs)
        if not runs:
            return outputs
        _announce(runs)
        with _progress(runs):
            for run, _ in workers.run(complete_on_worker if scheduler else complete, runs, jobs, scheduler):
                catalogues.write_ready(outputs)
                say(f"Finished {run.model}.")
    return outputs


def _chosen_preset(preset: str | Preset | None, earlier: layout.Settings | None) -> Preset:
    if isinstance(preset, Preset):
        return preset
    name = (earlier.preset if earlier else "demo") if preset is None else preset.strip().lower()
    if name not in PRESETS:
        raise UsageError(f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
    return PRESETS[name]


def _chosen_seed(seed: int | None, earlier: layout.Settings | None) -> int:
    if seed is None:
        return earlier.seed if earlier else 0
    if not isinstance(seed, Integral) or seed < 0:
        raise UsageError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def _chosen_models(names: str | Iterable[str]) -> list[str]:
    known = {model.lower(): model for model in ALL_MODELS}
    names = [str(name).strip() for name in _items(names)]
    for name in names or [""]:
        if name.lower() not in known:
            raise UsageError(f"There is no model {name!r}; choose from {', '.join(ALL_MODELS)}.")
    return list(dict.fromkeys(known[name.lower()] for name in names))


def _chosen_redshifts(values: str | float | Iterable[float]) -> list[float]:
    highest = 1 / A_START - 1
    with suppress(TypeError, ValueError):
        redshifts = [float(z) for z in _items(values)]
        if redshifts and all(0 <= z <= highest for z in redshifts):
            return sorted({abs(round(z, REDSHIFT_DECIMALS)) for z in redshifts})
    raise UsageError(
        f"Redshifts must be numbers from 0 to {highest:g}, where the runs start, not {values!r}."
    )


def _items(values: Any) -> list:
    """The items of a list, of comma-separated text, or of a single value."""
    if isinstance(values, str):
        return values.split(",")
    return list(values) if isinstance(values, Iterable) else [values]


def _plan(folder: Path, preset: Preset, seed: int, models: list[str], redshifts: list[float]) -> list[Run]:
    """The reference run comes first, wanted or not, since every catalogue needs its haloes."""
    saved = frozenset(redshifts)
    matched = frozenset(z for redshift in redshifts for z in reference_redshifts(redshift))
    reference = Run(folder, preset, seed, REFERENCE, saved if REFERENCE in models else frozenset(), matched)
    return [
        reference,
        *(Run(folder, preset, seed, model, saved, saved) for model in models if model != REFERENCE),
    ]


def _runs_at_a_time(runs: list[Run], jobs: int | None, scheduler: Any) -> int:
    """How many runs may go on at once. Refuses those that the memory or the disk cannot hold."""
    fitting = len(runs)
    if not scheduler:
        wanted = min(len(runs), jobs or workers.usable_cores())
        fitting = resources.processes_that_fit(runs[0].preset, [run.model for run in runs], wanted)
        if fitting < wanted:
            say(f"The memory holds {fitting} of these runs at a time, not {wanted}.")
    new_checkpoints = max(0, fitting - sum(run.checkpoint.exists() for run in runs))
    resources.check_disk(runs[0].folder, _disk_needed(runs, new_checkpoints))
    return fitting


def _disk_needed(runs: list[Run], checkpoints: int = 0) -> float:
    lacking = [run.lacks_snapshot(output) for run in runs for output in run.missing()]
    return resources.disk_needed(runs[0].preset, sum(lacking), len(lacking), checkpoints)


def _announce(runs: list[Run]) -> None:
    preset, models = runs[0].preset, [run.model for run in runs]
    memory = max(resources.memory_needed(preset, model) for model in models)
    say(
        f"Simulating {', '.join(models)} with {preset.particles}³ particles in {preset.box:g} Mpc/h, seed "
        f"{runs[0].seed}: up to {memory / resources.GB:.1f} GB of memory for each run, and "
        f"{_disk_needed(runs) / resources.GB:.2f} GB of disk in all."
    )
    for run in runs:
        if not run.snapshots:
            say(f"{run.model} is run only to number the counterparts; its particles are not saved.")
        if run.steps().start:
            say(f"{run.model} goes on from its checkpoint at step {run.steps().start} of {preset.steps}.")


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder against other `simulate` commands, and clear away what killed processes were writing."""
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FeatstoreError(
            f"Another simulate command is at work in {folder}; let it finish first."
        ) from None
    try:
        _remove_partial_files(folder)
        yield
        _remove_partial_files(folder)
    finally:
        lock.release()


def _remove_partial_files(folder: Path) -> None:
    for model in ALL_MODELS:
        for path in (folder / model).rglob(f"{PARTIAL}*"):
            path.unlink(missing_ok=True)


@contextmanager
def _progress(runs: list[Run]) -> Iterator[None]:
    """Count the steps of the runs from their files, since they may be on other machines."""
    steps = {run: run.steps() for run in runs}
    done = {run: steps[run].start for run in runs}
    finished = threading.Event()

    def watch() -> None:
        with progress("Simulating", sum(map(len, steps.values())), "steps") as advance:
            while not finished.wait(POLL_SECONDS):
                for run in runs:
                    with suppress(OSError, ValueError):  # not started, or caught in the middle of writing
                        if (step := int(run.step_file.read_text())) > done[run]:
                            advance(step - done[run])
                            done[run] = step

    def remove_step_files() -> None:
        for run in runs:
            run.step_file.unlink(missing_ok=True)

    remove_step_files()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        remove_step_files()
