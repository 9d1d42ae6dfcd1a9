"""Linear theory and measured power spectra, to check the simulator by."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from featstore.simulation import cosmology, stepping
from featstore.simulation.gravity import MODELS, Model
from featstore.simulation.initial import linear_density
from featstore.simulation.mesh import to_modes
from featstore.simulation.particles import density_contrast
from featstore.simulation.presets import Preset

BIN_WIDTH = 0.2  # a power spectrum's bin runs from 0.8 k to 1.2 k
FAINT_SIGMA_8 = 0.01  # so low that hardly anything is screened or non-linear


def linear_boost(model: str, k: ArrayLike) -> np.ndarray:
    """A model's linear growth by z = 0 over that of ΛCDM, at wavenumbers `k` in h/Mpc."""
    k_squared = np.square(np.atleast_1d(k), dtype=float)

    def slopes(a: float, values: np.ndarray) -> np.ndarray:
        growth, momentum = values.reshape(2, -1)
        force, rate = MODELS[model].fifth_force(a), cosmology.expansion_rate(a)
        gravity = 1.5 * cosmology.OMEGA_M * (1 + force.strength(k_squared) if force else 1)
        return np.concatenate([momentum / (a**3 * rate), gravity * growth / (a**2 * rate)])

    a = cosmology.A_START
    start = np.repeat([cosmology.growth(a), cosmology.growth_momentum(a)], len(k_squared))
    return solve_ivp(slopes, (a, 1), start, rtol=1e-8, atol=1e-12).y[: len(k_squared), -1]


def linear_sigma_8(model: str) -> float:
    """The linear density's standard deviation in spheres of 8 Mpc/h at z = 0."""
    k = np.geomspace(1e-4, 100, 2000)
    x = 8 * k
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    power = cosmology.linear_power(k) * linear_boost(model, k) ** 2
    variance = np.trapezoid(k**3 * power * window**2, np.log(k)) / (2 * np.pi**2)
    return float(variance**0.5 * MODELS[model].sigma_8 / cosmology.SIGMA_8)


def simulated_boost(model: str, preset: Preset, seed: int = 0) -> float:
    """How much the box's longest waves grow in a run of faint perturbations, over linear ΛCDM."""
    faint = Model(MODELS[model].fifth_force, FAINT_SIGMA_8)
    state = stepping.start(preset, faint, seed)
    while state.step < preset.steps:
        stepping.advance(state, preset, faint)
    grown = to_modes(density_contrast(state.positions, preset.box, preset.nodes), overwrite=True)
    drawn = linear_density(preset.box, preset.particles, seed, FAINT_SIGMA_8)
    return _longest_waves(grown) / _longest_waves(drawn)


def _longest_waves(modes: np.ndarray) -> float:
    return float(np.linalg.norm([modes[1, 0, 0], modes[0, 1, 0], modes[0, 0, 1]])) / len(modes) ** 3


def power_spectrum(positions: np.ndarray, box: float, nodes: int, k: ArrayLike) -> np.ndarray:
    """The power of a snapshot's n³ particles, in (Mpc/h)³, in bins about each `k`.

    The cloud-in-cell window is divided out. Shot noise is not subtracted.
    """
    side = round(len(positions) ** (1 / 3))
    modes = to_modes(density_contrast(positions.reshape(side, side, side, 3), box, nodes), overwrite=True)
    index = np.fft.fftfreq(nodes, 1 / nodes)
    y, z = np.ix_(index, abs(index[: nodes // 2 + 1]))
    window = np.sinc(y / nodes) * np.sinc(z / nodes)
    copies = np.where(z % (nodes // 2), 2, 1) * np.ones_like(y)  # most modes stand for their conjugates too
    shells = 3 * (nodes // 2) ** 2 + 1
    total, count = np.zeros(shells), np.zeros(shells)
    for x, plane in zip(index, modes, strict=True):
        shell = np.rint(x**2 + y**2 + z**2).astype(int).ravel()
        power = abs(plane) ** 2 / (window * np.sinc(x / nodes)) ** 4
        total += np.bincount(shell, (copies * power).ravel(), shells)
        count += np.bincount(shell, copies.ravel(), shells)
    in_bin = abs(2 * np.pi / box * np.sqrt(np.arange(shells)) / np.reshape(k, (-1, 1)) - 1) <= BIN_WIDTH
    return (in_bin @ total) / (in_bin @ count) * box**3 / nodes**6
