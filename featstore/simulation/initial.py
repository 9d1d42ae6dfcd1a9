"""Initial conditions, from second-order Lagrangian perturbation theory (Scoccimarro 1998)."""

from itertools import combinations

import numpy as np

from featstore.simulation import cosmology
from featstore.simulation.mesh import (
    convolve,
    empty_mesh,
    shell_table,
    shell_wavenumbers_squared,
    to_mesh,
    to_modes,
)

LATTICE_OFFSET = 0.25  # of the particle spacing: midway between the nodes of the force mesh


def linear_density(box: float, side: int, seed: int, sigma_8: float) -> np.ndarray:
    """The Fourier modes of a Gaussian density contrast on `side`³ points, grown linearly to today."""
    random = np.random.default_rng(seed)
    noise = empty_mesh(side)
    for plane in noise:
        plane[:, :-2] = random.standard_normal((side, side))
    power = cosmology.linear_power(np.sqrt(shell_wavenumbers_squared(side, box)))
    modes = to_modes(noise, overwrite=True)
    convolve(modes, shell_table(np.sqrt(power * (side / box) ** 3) * sigma_8 / cosmology.SIGMA_8), modes)
    return _without_nyquist(modes)


def initial_conditions(box: float, side: int, seed: int, sigma_8: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions, and the momenta a² dx/dt, of `side`³ particles at the start.

    Returns
    -------
    positions, momenta : ndarray of float32, shape (side, side, side, 3)
        By lattice site. A particle's ID is its flat index, in every model.
    """
    k = _wavevectors(box, side)
    inverse_laplacian = shell_table(1 / shell_wavenumbers_squared(side, box))
    first = linear_density(box, side, seed, sigma_8)
    convolve(first, inverse_laplacian, first)
    second = _second_order_source(first, k)
    convolve(second, inverse_laplacian, second)

    a = cosmology.A_START
    omega = cosmology.matter_fraction(a)
    growth, momentum = cosmology.growth(a), cosmology.growth_momentum(a)
    second_growth = 3 / 7 * growth**2 * omega ** (-1 / 143)  # the fits of Bouchet et al. 1995
    second_momentum = 2 * omega ** (6 / 11) * a**2 * cosmology.expansion_rate(a) * second_growth

    positions, momenta = (np.empty((side, side, side, 3), dtype=np.float32) for _ in range(2))
    lattice = ((np.arange(side) + LATTICE_OFFSET) * box / side).astype(np.float32)
    for axis, sites in enumerate(np.ix_(lattice, lattice, lattice)):
        shift, second_shift = _field(1j * k[axis] * first), _field(1j * k[axis] * second)
        positions[..., axis] = sites + (growth * shift + second_growth * second_shift)
        momenta[..., axis] = momentum * shift + second_momentum * second_shift
    return wrap(positions, box), momenta


def wrap(positions: np.ndarray, box: float) -> np.ndarray:
    """Move positions that are less than a box outside [0, box) into it, in place."""
    for slab in positions:
        slab[slab < 0] += box
        slab[slab >= box] -= box  # second, since the sum above can round to box
    return positions


def _second_order_source(potential: np.ndarray, k: tuple[np.ndarray, ...]) -> np.ndarray:
    """The modes of Σ (T_ii T_jj - T_ij²) over i < j, where T is the tidal tensor."""
    diagonal = [_field(component**2 * potential) for component in k]
    source = empty_mesh(len(potential))
    source.fill(0)
    for i, j in combinations(range(3), 2):
        source[..., :-2] += diagonal[i] * diagonal[j] - _field(k[i] * k[j] * potential) ** 2
    return _without_nyquist(to_modes(source, overwrite=True))


def _wavevectors(box: float, side: int) -> tuple[np.ndarray, ...]:
    k = (2 * np.pi * np.fft.fftfreq(side, box / side)).astype(np.float32)
    return np.ix_(k, k, abs(k[: side // 2 + 1]))


def _field(modes: np.ndarray) -> np.ndarray:
    return to_mesh(modes)[..., :-2]


def _without_nyquist(modes: np.ndarray) -> np.ndarray:
    """At the Nyquist frequency a gradient has no sign."""
    half = len(modes) // 2
    modes[half] = modes[:, half] = modes[:, :, half] = 0
    return modes
