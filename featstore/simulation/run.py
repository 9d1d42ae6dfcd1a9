"""One model's run, from its initial conditions or its checkpoint to the last output that is missing."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from featstore.errors import FeatstoreError
from featstore.files import atomic_path
from featstore.haloes.finder import CRITICAL_DENSITY, find_members
from featstore.simulation import layout, stepping
from featstore.simulation.catalogues import save_haloes
from featstore.simulation.cosmology import OMEGA_M
from featstore.simulation.gadget import write_snapshot
from featstore.simulation.gravity import MODELS
from featstore.simulation.layout import Output
from featstore.simulation.presets import Preset

CHECKPOINT_SECONDS = 30.0  # at least, between checkpoints
CHECKPOINT_SHARE = 0.03  # of the time, at most, goes into writing them


@dataclass(frozen=True)
class Run:
    """A model to be run in a folder. The files there say how much of it is left to do."""

    folder: Path
    preset: Preset
    seed: int
    model: str
    snapshots: frozenset[float]  # the redshifts whose particles are saved
    haloes: frozenset[float]  # those whose haloes are found

    @property
    def checkpoint(self) -> Path:
        return self.folder / self.model / layout.CHECKPOINT

    @property
    def step_file(self) -> Path:
        return self.folder / self.model / layout.STEP

    def missing(self) -> list[Output]:
        """The outputs that are still to be made, earliest first."""
        outputs = [Output.at(self.folder, self.model, z) for z in sorted(self.haloes, reverse=True)]
        return [output for output in outputs if self.lacks_snapshot(output) or not output.members.exists()]

    def lacks_snapshot(self, output: Output) -> bool:
        """Whether an output's particles are wanted and not yet saved."""
        return output.redshift in self.snapshots and not output.snapshot.exists()

    def steps(self) -> range:
        """The steps that are still to be taken. A checkpoint beyond a missing output is of no use."""
        due = [stepping.steps_to(output.redshift, self.preset.steps) for output in self.missing()]
        if not due:
            return range(0)
        if not self.checkpoint.exists():
            return range(due[-1])
        step = int(layout.read_arrays(self.checkpoint, "step")[0])
        return range(step if step <= due[0] else 0, due[-1])


def complete(run: Run) -> None:
    """Make the missing outputs of a run."""
    if layout.settings(run.folder) != layout.Settings.of(run.preset, run.seed):
        raise FeatstoreError(f"A worker cannot see {run.folder}; give a folder that all the machines share.")
    missing = run.missing()
    if not missing:
        return
    run.checkpoint.parent.mkdir(exist_ok=True)
    model = MODELS[run.model]
    state = _restore(run.checkpoint) if run.steps().start else stepping.start(run.preset, model, run.seed)
    next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
    for output in missing:
        while state.step < stepping.steps_to(output.redshift, run.preset.steps):
            stepping.advance(state, run.preset, model)
            run.step_file.write_text(str(state.step))
            if (now := time.monotonic()) >= next_checkpoint:
                _save(run.checkpoint, state)
                spent = time.monotonic() - now
                next_checkpoint = now + max(CHECKPOINT_SECONDS, spent / CHECKPOINT_SHARE)
        _write(run, output, stepping.positions_at(output.redshift, state, run.preset))
    run.checkpoint.unlink(missing_ok=True)


def _write(run: Run, output: Output, positions: np.ndarray) -> None:
    box = run.preset.box
    mass = OMEGA_M * CRITICAL_DENSITY * box**3 / len(positions)
    output.members.parent.mkdir(exist_ok=True)
    if run.lacks_snapshot(output):
        write_snapshot(output.snapshot, positions, box, mass, output.redshift)
    if not output.members.exists():
        save_haloes(output, *find_members(positions, box, mass, OMEGA_M, output.redshift))


def _save(path: Path, state: stepping.State) -> None:
    with atomic_path(path) as partial:
        np.savez(partial, positions=state.positions, momenta=state.momenta, step=state.step)


def _restore(path: Path) -> stepping.State:
    positions, momenta, step = layout.read_arrays(path, "positions", "momenta", "step")
    return stepping.State(positions, momenta, int(step))
