"""The potential that moves the particles: Poisson's equation, with a fifth force's screened source."""

import numpy as np

from featstore.jit import kernel
from featstore.simulation.cosmology import HUBBLE_LENGTH, OMEGA_M
from featstore.simulation.gravity import FifthForce
from featstore.simulation.mesh import (
    add_convolved,
    convolve,
    shell_table,
    shell_wavenumbers_squared,
    to_mesh,
    to_modes,
)

ONE, TWO = np.float32(1), np.float32(2)  # plain literals would make the arithmetic float64


def solve_potential(delta: np.ndarray, box: float, a: float, force: FifthForce | None) -> np.ndarray:
    """The mesh of φ, where dp/dt = -∇φ / a. Overwrites the density contrast `delta`.

    It takes two transforms and one mesh without a fifth force, three and two with Vainshtein screening,
    and four and three with screening by the potential.
    """
    k_squared = shell_wavenumbers_squared(len(delta), box)
    green = -1.5 * OMEGA_M / k_squared
    modes = to_modes(delta, overwrite=force is None)
    if force is None:
        convolve(modes, shell_table(green), modes)
        return to_mesh(modes)

    if force.critical_potential is None:
        _screen_by_density(delta.reshape(-1), np.float32(force.vainshtein))
    else:
        newtonian = np.empty_like(modes)
        convolve(modes, shell_table(green / (a * HUBBLE_LENGTH**2 * force.critical_potential)), newtonian)
        _screen_by_potential(delta.reshape(-1), to_mesh(newtonian).reshape(-1))
    screened = to_modes(delta, overwrite=True)
    fifth, linear = green * force.strength(k_squared), force.linear_share(k_squared)
    add_convolved(modes, shell_table(green + fifth * linear), screened, shell_table(fifth * (1 - linear)))
    return to_mesh(modes)


@kernel
def _screen_by_density(delta: np.ndarray, vainshtein: float) -> None:
    for node in range(len(delta)):
        delta[node] *= TWO / (ONE + np.sqrt(ONE + vainshtein * (ONE + delta[node])))


@kernel
def _screen_by_potential(delta: np.ndarray, depth: np.ndarray) -> None:
    """`depth` is the Newtonian potential over the critical one."""
    for node in range(len(delta)):
        delta[node] /= max(ONE, abs(depth[node]))
