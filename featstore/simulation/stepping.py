"""Time steps, with the factors of FastPM (Feng et al. 2016), which make linear ΛCDM growth exact."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featstore.simulation.cosmology import A_START, OMEGA_M, growth, growth_momentum
from featstore.simulation.gravity import Model
from featstore.simulation.initial import initial_conditions, wrap
from featstore.simulation.particles import density_contrast, kick_and_drift
from featstore.simulation.potential import solve_potential
from featstore.simulation.presets import Preset

STAGES = (A_START, 1 / 2, 2 / 3, 1.0)  # steps end on z = 1, 0.5 and 0, whichever of them are saved


@dataclass
class State:
    """The particles after `step` steps. Their momenta are those of the middle of the last one."""

    positions: np.ndarray
    momenta: np.ndarray
    step: int = 0


def scale_factors(steps: int) -> list[float]:
    """Where the steps begin and end: evenly within each stage, which has its share of them."""
    counts = [max(1, round(steps * (end - start) / (1 - A_START))) for start, end in pairwise(STAGES)]
    counts[-1] = steps - sum(counts[:-1])
    stages = zip(pairwise(STAGES), counts, strict=True)
    return [A_START] + [float(a) for ends, count in stages for a in np.linspace(*ends, count + 1)[1:]]


def steps_to(redshift: float, steps: int) -> int:
    """How many of a run's `steps` it takes to reach or pass a redshift."""
    return max(1, int(np.searchsorted(scale_factors(steps), 1 / (1 + redshift) - 1e-12)))


def start(preset: Preset, model: Model, seed: int) -> State:
    """The particles before the first step."""
    return State(*initial_conditions(preset.box, preset.particles, seed, model.sigma_8))


def advance(state: State, preset: Preset, model: Model) -> None:
    """Take the next step."""
    times = scale_factors(preset.steps)
    a, end = times[state.step], times[state.step + 1]
    before, after = _momentum_after(state.step, times), _momentum_after(state.step + 1, times)
    kick = (after - before) / (1.5 * OMEGA_M * growth(a))
    drift = (growth(end) - growth(a)) / after

    delta = density_contrast(state.positions, preset.box, preset.nodes)
    potential = solve_potential(delta, preset.box, a, model.fifth_force(a))
    kick_and_drift(state.positions, state.momenta, potential, preset.box, kick, drift)
    state.step += 1


def positions_at(redshift: float, state: State, preset: Preset) -> np.ndarray:
    """The positions, of shape (n³, 3), at a redshift within the last step.

    They are drifted back from its end, so which redshifts are saved has no effect on the run.
    """
    times = scale_factors(preset.steps)
    a, end = 1 / (1 + redshift), times[state.step]
    if math.isclose(a, end):
        return state.positions.reshape(-1, 3)
    positions = (growth(a) - growth(end)) / _momentum_after(state.step, times) * state.momenta
    positions += state.positions
    return wrap(positions, preset.box).reshape(-1, 3)


def _momentum_after(step: int, times: list[float]) -> float:
    return growth_momentum((times[step - 1] + times[step]) / 2 if step else times[0])
