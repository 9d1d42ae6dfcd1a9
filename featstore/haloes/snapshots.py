"""A snapshot of any format, converted once to comoving Mpc/h and Msun/h."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from featstore.errors import FeatstoreError, UsageError
from featstore.haloes import units
from featstore.haloes.finder import CRITICAL_DENSITY
from featstore.haloes.formats.detection import from_arrays, read_particles
from featstore.haloes.formats.raw import SPECIES, Header, blocks, total

DEFAULT_OMEGA_M = 0.3
REDSHIFT_DIGITS = 3  # so that the same output of two runs, at z = 0.999989 and 1.00002, is one key
# The box's density over the header's, with the right unit. Dark matter alone gives 0.8, while units
# without h give 0.5, and Msun/h with kpc/h, taken for 1e10 Msun/h with Mpc/h, give 8 or more.
FITTING_DENSITY = (0.6, 3.0)
THINNED_DENSITY = (1e-3, 0.3)  # the same for a subsample or a part of the box; the other unit is 1e9 away
PLAUSIBLE_HUBBLE = (0.4, 1.05)
PLAUSIBLE_OMEGA_M = (0.15, 1.05)
LARGEST_BOX = 10_000.0  # Mpc/h; a larger number is far more likely to be kpc/h
FILLED_BOX = (0.02, 1.5)  # the span of a whole box's particles, over its side
HEAVIEST, FARTHEST = 1e30, 1e9  # Msun/h and Mpc/h, far below where float32 overflows
ASK_UNIT = "pass --length-unit kpc/h or --length-unit Mpc/h"


@dataclass(frozen=True)
class SnapshotOptions:
    """Which particles to read, and values that replace the header's.

    Attributes
    ----------
    particles
        Some of "dark", "gas" and "stars".
    box
        Comoving Mpc/h.
    length_unit, mass_unit
        Those of the file, such as "kpc/h" and "1e10Msun/h", or as numbers of Mpc/h and Msun/h.
    particle_mass
        Msun/h, for every particle.
    """

    particles: tuple[str, ...] = ("dark",)
    box: float | None = None
    redshift: float | None = None
    omega_m: float | None = None
    hubble: float | None = None
    length_unit: str | float | None = None
    mass_unit: str | float | None = None
    particle_mass: float | None = None

    def __post_init__(self) -> None:
        if not self.particles or len(set(self.particles) & set(SPECIES)) != len(self.particles):
            raise UsageError(
                f"--particles takes some of {', '.join(SPECIES)}, not {','.join(self.particles)}."
            )
        for name, low in (("box", 0), ("omega_m", 0), ("hubble", 0), ("particle_mass", 0), ("redshift", -1)):
            if (value := getattr(self, name)) is not None and not low < value < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be a number above {low}, not {value}.")
        if self.hubble and self.hubble > 10:
            raise UsageError(f"--hubble takes h, such as 0.7, not {self.hubble:g}.")


@dataclass(frozen=True)
class Snapshot:
    """Particles in comoving Mpc/h and Msun/h, within [0, box) unless `box` is None, for no periodic box."""

    positions: NDArray[np.float32]
    masses: float | NDArray[np.float32]
    ids: NDArray[np.uint32] | None
    box: float | None
    span: float  # from the lowest coordinate to the highest, before they were wrapped
    redshift: float | None
    omega_m: float
    hubble: float | None
    centred: bool  # the file's origin was the middle of the box, and has been moved to a corner
    files: list[Path]
    notes: list[str]  # what had to be assumed

    @property
    def total_mass(self) -> float:
        return self.masses * len(self.positions) if isinstance(self.masses, float) else total(self.masses)

    def masses_of(self, rows: NDArray) -> float | NDArray[np.float32]:
        return self.masses if isinstance(self.masses, float) else self.masses[rows]


@np.errstate(over="ignore", invalid="ignore")  # values that overflow are refused by name
def read_snapshot(
    source: str | os.PathLike[str] | ArrayLike,
    options: SnapshotOptions | None = None,
    masses: ArrayLike | None = None,
) -> Snapshot:
    """Read a snapshot, or take an (n, 3) array of positions and perhaps their `masses` as one.

    Raises
    ------
    FeatstoreError
        If the units cannot be told for certain, with the option that settles them.
    """
    options = options or SnapshotOptions()
    if isinstance(source, str | os.PathLike):
        if masses is not None:
            raise UsageError("masses go with an array of positions; for a file, use particle_mass.")
        name = str(source)
        header, particles = read_particles(Path(source), options.particles)
    else:
        name = "The array"
        header, particles = from_arrays(source, masses, [])
    positions, weights, ids = particles.arrays()
    span = _checked_span(name, positions, weights, options)
    mass = weights * len(positions) if isinstance(weights, float) else total(weights)
    header = replace(
        header,
        omega_m=options.omega_m or header.omega_m,
        hubble=options.hubble or header.hubble,
        total_mass=header.total_mass or mass,
    )
    if not header.periodic:
        header = replace(header, scale_free=True) if options.box else replace(header, box=None)
    if header.without_h and not header.scale_free:
        header = _with_h(name, header)

    length = _length_unit(name, header, options, span)
    box = options.box or (float(f"{header.box * length:.7g}") if header.box else None)
    if box:
        _check_box(name, box, span * length, options, whole=not (mass or options.particle_mass))
    if options.particle_mass:
        weights, header.total_mass, unit = (
            float(options.particle_mass),
            options.particle_mass * len(positions),
            1.0,
        )
    else:
        if not mass:
            weights, header.total_mass, header.scale_free = 1.0, len(positions), True
        unit = _mass_unit(name, header, options if mass else replace(options, mass_unit=None), box)
        weights *= unit
    if not (0 < np.max(weights) <= HEAVIEST and span * length < FARTHEST):
        raise FeatstoreError(
            f"{name} has masses or positions beyond any universe: it is damaged, or its units are wrong."
        )
    omega_m = _omega_m(header, header.total_mass * unit, box)
    centred = header.centred and box is not None
    _place(positions, length, box, centred)
    redshift = redshift_key(header.redshift if options.redshift is None else options.redshift, name)
    return Snapshot(
        positions,
        weights,
        ids,
        box,
        span * length,
        redshift,
        omega_m,
        header.hubble,
        centred,
        header.files,
        header.notes,
    )


def redshift_key(redshift: float | None, name: str) -> float | None:
    """A redshift as the store keeps it."""
    if redshift is not None and not -1 < round(redshift, REDSHIFT_DIGITS) < math.inf:
        raise FeatstoreError(f"{name} gives a redshift of {redshift}: pass --redshift.")
    return None if redshift is None else round(redshift, REDSHIFT_DIGITS) + 0.0


def _checked_span(name: str, positions: NDArray, masses: float | NDArray, options: SnapshotOptions) -> float:
    """The distance from the lowest coordinate to the highest."""
    if not len(positions):
        raise FeatstoreError(f"{name} has no {' or '.join(options.particles)} particles; see --particles.")
    span = float(positions.max()) - float(positions.min())
    if not math.isfinite(span):
        raise FeatstoreError(f"{name} has positions that are NaN or infinite.")
    if not options.particle_mass and not 0 <= np.min(masses) <= np.max(masses) < math.inf:
        raise FeatstoreError(f"{name} has masses that are negative, NaN or infinite; see --particle-mass.")
    return span


def _with_h(name: str, header: Header) -> Header:
    """Turn units of Mpc and Msun into Mpc/h and Msun/h. Where h is not given, the mean density tells it."""
    length, mass, h = header.length_unit, header.mass_unit, header.hubble
    if not h and length and mass and header.box and header.omega_m:
        implied = round(math.sqrt(_omega(header.total_mass * mass, header.box * length) / header.omega_m), 3)
        h = implied if PLAUSIBLE_HUBBLE[0] < implied < PLAUSIBLE_HUBBLE[1] else None
    if not header.hubble:
        taken = f"its mean density says {h:g}" if h else "taking 1"
        header.notes.append(f"{name} gives no h; {taken} (see --hubble).")
    h = h or 1.0
    return replace(header, hubble=h, length_unit=length and length * h, mass_unit=mass and mass * h)


def _length_unit(name: str, header: Header, options: SnapshotOptions, span: float) -> float:
    """The file's unit of length, in Mpc/h."""
    if options.length_unit is not None:
        return units.length_unit(options.length_unit, header.hubble)
    if header.plain:
        if options.box and options.box > 2 and math.isclose(span, 1, rel_tol=0.01):
            raise FeatstoreError(
                f"{name} has positions that span 1. If they are fractions of the box, pass --length-unit "
                f"{options.box:g}; if not, --length-unit Mpc/h."
            )
        return 1.0
    if header.scale_free:
        if not (options.box and header.box):
            raise FeatstoreError(
                f"{name} has no parameter file with its units: pass --box, in comoving Mpc/h."
            )
        return options.box / header.box
    fitting = _unit_by_density(header, options)
    if header.length_unit:
        if fitting and not 0.1 < units.LENGTHS[fitting] / header.length_unit < 10:
            raise FeatstoreError(
                f"{name} gives its length unit as {header.length_unit:g} Mpc/h, but its mean density says "
                f"{fitting}: {ASK_UNIT}."
            )
        return header.length_unit
    if fitting:
        header.notes.append(f"{name} names no length unit; its mean density says {fitting}.")
        return units.LENGTHS[fitting]
    side, tolerance = (header.box, 1e-4) if header.box else (span, 0.1)
    for unit in units.LENGTHS.values():
        if options.box and math.isclose(side * unit, options.box, rel_tol=tolerance):
            return unit
    if header.omega_m and (fitting := _unit_by_density(header, options, THINNED_DENSITY)):
        header.notes.append(
            f"{name} names no length unit; taking {fitting}, in which it has a small part of the mean "
            "density, as a subsample would (see --length-unit and --particle-mass)."
        )
        return units.LENGTHS[fitting]
    box = f"its box of {header.box:g}" if header.box else "it, having no box"
    raise FeatstoreError(
        f"{name} names no length unit, and the mean density of {box} does not tell: {ASK_UNIT}."
    )


def _unit_by_density(
    header: Header, options: SnapshotOptions, shares: tuple[float, float] = FITTING_DENSITY
) -> str | None:
    """The unit of length in which the box has between these `shares` of its universe's mean density."""
    if not header.box:
        return None
    mass = header.total_mass * (_stated_mass_unit(header, options) or units.GADGET_MASS)
    low, high = np.multiply(shares, header.omega_m) if header.omega_m else PLAUSIBLE_OMEGA_M
    fitting = (name for name, unit in units.LENGTHS.items() if low < _omega(mass, header.box * unit) < high)
    return next(fitting, None)


def _stated_mass_unit(header: Header, options: SnapshotOptions) -> float | None:
    return (
        header.mass_unit if options.mass_unit is None else units.mass_unit(options.mass_unit, header.hubble)
    )


def _mass_unit(name: str, header: Header, options: SnapshotOptions, box: float | None) -> float:
    """The file's unit of mass, in Msun/h."""
    if header.scale_free and options.mass_unit is None:
        if not box:
            raise FeatstoreError(
                f"{name} gives no box and no particle mass: pass --box (comoving Mpc/h) if the particles "
                "fill a periodic box, or else --particle-mass (Msun/h)."
            )
        if not header.omega_m:
            header.omega_m = DEFAULT_OMEGA_M
            header.notes.append(
                f"{name} gives no Ωm; taking {DEFAULT_OMEGA_M} for its masses (see --omega-m)."
            )
        return header.omega_m / _omega(header.total_mass, box)
    if stated := _stated_mass_unit(header, options):
        return stated
    unit = 1.0 if header.plain else units.GADGET_MASS
    if box and not 1e-7 < (omega := _omega(header.total_mass * unit, box)) < 1e7:
        raise FeatstoreError(
            f"{name} names no mass unit, and {unit:g} Msun/h would make Ωm {omega:.2g}: check the "
            "units, with --length-unit and --mass-unit (such as Msun/h or 1e10Msun/h)."
        )
    return unit


def _omega_m(header: Header, mass: float, box: float | None) -> float:
    if header.omega_m:
        return header.omega_m
    implied = _omega(mass, box) if box else 0
    return implied if PLAUSIBLE_OMEGA_M[0] < implied < PLAUSIBLE_OMEGA_M[1] else DEFAULT_OMEGA_M


def _omega(mass: float, box: float) -> float:
    return mass / box / box / box / CRITICAL_DENSITY


def _check_box(name: str, box: float, span: float, options: SnapshotOptions, whole: bool) -> None:
    """`whole` says that the particles must fill the box, since their mass will be worked out from it."""
    if box > LARGEST_BOX and options.length_unit is None:
        raise FeatstoreError(
            f"{name} would have a box of {box:g} Mpc/h. If its units are kpc/h, pass --length-unit kpc/h "
            f"--box {box / 1000:g}; if not, --length-unit Mpc/h."
        )
    if span > FILLED_BOX[1] * box or (whole and span < FILLED_BOX[0] * box):
        part = "; for a part of a box, pass --particle-mass" if span < box else ""
        raise FeatstoreError(
            f"{name} has positions that span {span:g} Mpc/h in a box of {box:g} Mpc/h: check the units, "
            f"with --box (always in Mpc/h) and --length-unit{part}."
        )


def _place(positions: NDArray[np.float32], unit: float, box: float | None, centred: bool) -> None:
    """Convert positions in place, and wrap them into the box."""
    for block in blocks(len(positions)):
        values = positions[block]
        if unit != 1 or centred:
            values[:] = values * np.float64(unit) + (box / 2 if box and centred else 0)
        if box and (values.min() < 0 or values.max() >= box):
            values -= box * np.floor(values / box)
            values[(values >= box) | (values < 0)] = 0  # rounding, within a hair of the edge
