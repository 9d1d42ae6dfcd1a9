"""The halo finder: friends-of-friends groups, their centres, and spherical-overdensity masses."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from featstore.errors import FeatstoreError, UsageError
from featstore.haloes.columns import TICKS, Columns, sort_into_columns, within
from featstore.haloes.friends import friends_of_friends
from featstore.haloes.hosts import are_hosts
from featstore.haloes.matching import Members
from featstore.jit import helper, kernel

CRITICAL_DENSITY = 2.77536627e11  # today, in Msun/h per (Mpc/h)³
LINKING_FRACTION = 0.2  # of the mean distance between particles
MIN_GROUP = 100  # particles in a friends-of-friends group
MIN_HALO = 20  # particles within the virial radius
SHRINK = 0.9  # of the radius, at each round of the search for the centre
CORE_PARTICLES, CORE_FRACTION = 30, 0.02  # that search keeps at least so much of a group
SEARCH_RADII = 2  # how far to look for the virial radius, in units of the one the group's mass would have
MAX_PARTICLES = 2**31 - 1


class _Halo(NamedTuple):
    mass: float
    centre: np.ndarray  # in ticks
    members: np.ndarray


def find_haloes(
    positions: ArrayLike, box: float, masses: ArrayLike, omega_m: float, redshift: float, **options: Any
) -> pl.DataFrame:
    """Find the host haloes of a periodic box.

    It needs about 24 bytes for each particle, beside the input.

    Parameters
    ----------
    positions : array_like, shape (n, 3)
        Comoving Mpc/h. Those outside [0, box) are wrapped.
    box : float
        Comoving Mpc/h.
    masses : float or array_like of shape (n,)
        Msun/h.
    omega_m, redshift : float
        They set the virial overdensity, for a flat universe.

    Other Parameters
    ----------------
    min_particles : int, optional
        Of a friends-of-friends group. Default: 100.
    linking_length : float, optional
        Comoving Mpc/h. Default: 0.2 times the spacing of particles of the median mass at the box's mean
        density, which for equal masses is 0.2 box / n^(1/3).

    Returns
    -------
    polars.DataFrame
        `halo` (the rank by mass, from 0), the virial `mass` and `radius`, and the centre `x`, `y`, `z`.
    """
    return find_members(positions, box, masses, omega_m, redshift, **options)[0]


def find_members(
    positions: ArrayLike,
    box: float,
    masses: ArrayLike,
    omega_m: float,
    redshift: float,
    *,
    min_particles: int = MIN_GROUP,
    linking_length: float | None = None,
) -> tuple[pl.DataFrame, Members]:
    """As `find_haloes`, and also the rows of `positions` within each halo's virial radius."""
    positions = np.asarray(positions)
    weights = _checked_masses(positions, box, np.asarray(masses))
    if linking_length is None:
        linking_length = _linking_length(weights, box)
    if not (linking_length > 0 and min_particles >= 1 and omega_m > 0 and redshift > -1):
        raise UsageError("The linking length, the group size, omega_m and 1 + redshift must be positive.")
    tick = box / TICKS
    density = virial_density(omega_m, redshift)

    columns = sort_into_columns(positions, box, linking_length)
    groups = friends_of_friends(columns, linking_length / tick, min_particles)
    found = (_halo_of(groups[i], columns, weights, density * tick**3) for i in range(len(groups)))
    haloes = sorted(filter(None, found), key=lambda halo: (-halo.mass, *halo.centre))
    del columns, groups

    mass = np.array([halo.mass for halo in haloes])
    radius = _radius(mass, density)
    centres = np.array([halo.centre for halo in haloes]).reshape(-1, 3) * tick
    hosts = np.flatnonzero(are_hosts(centres, radius, box))
    x, y, z = centres[hosts].T
    table = {
        "halo": np.arange(len(hosts)),
        "mass": mass[hosts],
        "radius": radius[hosts],
        "x": x,
        "y": y,
        "z": z,
    }
    return pl.DataFrame(table), Members.of([haloes[i].members for i in hosts])


def virial_density(omega_m: float, redshift: float) -> float:
    """The mean comoving density within a virial radius, in Msun/h per (Mpc/h)³ (Bryan & Norman 1998)."""
    critical = omega_m + (1 - omega_m) / (1 + redshift) ** 3
    x = omega_m / critical - 1
    return (18 * np.pi**2 + 82 * x - 39 * x**2) * critical * CRITICAL_DENSITY


def _checked_masses(positions: np.ndarray, box: float, masses: np.ndarray) -> np.ndarray:
    """One mass for each particle, without a copy."""
    if positions.ndim != 2 or positions.shape[1] != 3 or not len(positions):
        raise UsageError(f"Positions must have the shape (n, 3), with n at least 1, not {positions.shape}.")
    if len(positions) > MAX_PARTICLES:
        raise FeatstoreError(f"The halo finder takes at most {MAX_PARTICLES:,} particles; give a catalogue.")
    if masses.shape not in ((), (len(positions),)):
        raise UsageError(f"Give one mass, or one for each of the {len(positions):,} particles.")
    if not 0 < box < np.inf:
        raise UsageError(f"The side of the box must be positive, not {box}.")
    if not np.isfinite([positions.min(), positions.max()]).all():
        raise FeatstoreError("Some particle positions are NaN or infinite; remove those particles.")
    if not 0 < masses.min() <= masses.max() < np.inf:
        raise FeatstoreError("Some particle masses are not positive numbers; remove those particles.")
    return np.broadcast_to(masses, len(positions))


def _linking_length(masses: np.ndarray, box: float) -> float:
    """By the median mass, so that a zoom simulation is linked at its fine resolution."""
    typical = np.quantile(masses, 0.5, method="lower")
    return LINKING_FRACTION * box * float(typical / masses.sum(dtype=np.float64)) ** (1 / 3)


def _radius(mass: np.ndarray, density: float) -> np.ndarray:
    return np.cbrt(mass / (4 / 3 * np.pi * density))


def _halo_of(group: np.ndarray, columns: Columns, masses: np.ndarray, density: float) -> _Halo | None:
    """The largest sphere about a group's centre that is as dense as `density`. Lengths are in ticks."""
    points = columns.points.take(group, axis=0)
    weights = masses[columns.rows[group]].astype(np.float64)
    offsets = (points - points[0]).view(np.int32).astype(np.float64)
    centre = (points[0] + np.rint(_shrinking_sphere(offsets, weights)).astype(np.int64)) % TICKS

    reach = min(SEARCH_RADII * float(_radius(weights.sum(), density)), TICKS / 2 - 1)
    near, squares = within(columns, centre, reach)
    order = np.argsort(squares)
    rows, squares = columns.rows[near[order]], squares[order]
    enclosed = np.cumsum(masses[rows], dtype=np.float64)
    dense = np.flatnonzero(enclosed >= 4 / 3 * np.pi * density * squares * np.sqrt(squares))
    if not len(dense) or dense[-1] + 1 < MIN_HALO:
        return None
    return _Halo(enclosed[dense[-1]], centre, rows[: dense[-1] + 1].copy())


@kernel
def _shrinking_sphere(offsets: np.ndarray, masses: np.ndarray) -> tuple[float, float, float]:
    """The centre of mass of a group's core (Power et al. 2003). Overwrites its arguments."""
    count = len(offsets)
    fewest = max(CORE_PARTICLES, CORE_FRACTION * count)
    x, y, z = _centre_of_mass(offsets, masses, count)
    square = 0.0
    for i in range(count):
        square = max(square, (offsets[i, 0] - x) ** 2 + (offsets[i, 1] - y) ** 2 + (offsets[i, 2] - z) ** 2)
    while square >= 1:  # particles at one and the same point would never drop out
        square *= SHRINK**2
        kept = 0
        for i in range(count):
            if (offsets[i, 0] - x) ** 2 + (offsets[i, 1] - y) ** 2 + (offsets[i, 2] - z) ** 2 <= square:
                for axis in range(3):
                    offsets[kept, axis] = offsets[i, axis]
                masses[kept] = masses[i]
                kept += 1
        if kept < fewest:
            break
        count = kept
        x, y, z = _centre_of_mass(offsets, masses, count)
    return x, y, z


@helper
def _centre_of_mass(offsets: np.ndarray, masses: np.ndarray, count: int) -> tuple[float, float, float]:
    x = y = z = total = 0.0
    for i in range(count):
        x += masses[i] * offsets[i, 0]
        y += masses[i] * offsets[i, 1]
        z += masses[i] * offsets[i, 2]
        total += masses[i]
    return x / total, y / total, z / total
