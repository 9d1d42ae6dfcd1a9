"""Halo catalogues of any format, converted once to comoving Mpc/h and Msun/h."""

import os
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.haloes import units
from featstore.haloes.finder import virial_density
from featstore.haloes.formats.detection import ABACUS, first_file
from featstore.haloes.formats.gadget import is_gadget
from featstore.haloes.formats.listings import Listing, is_listing, read_listing
from featstore.haloes.formats.plain import read_plain
from featstore.haloes.formats.raw import reading
from featstore.haloes.formats.subfind import read_subfind
from featstore.haloes.hosts import are_hosts, wrapped
from featstore.haloes.snapshots import Snapshot

COLUMNS = ["halo", "mass", "radius", "x", "y", "z", "counterpart"]
WHOLE_NUMBERS = ("halo", "parent", "counterpart")
ROCKSTAR_MAGIC = 0xFADEDACEC0C0D0D0.to_bytes(8, "little")
SAME_EPOCH = 0.005  # relative, in the scale factor; closer than any two outputs of a run
SAME_BOX = 0.002
EDGE = 0.01  # of the box: how far rounding or drift may put a centre outside it
KPC_RADII = (100, 10_000)  # a radius over the virial radius of its mass, if it is in kpc/h
OVERDENSITY_RADII = 30  # the same ratio in Mpc/h is below this, by any definition


@dataclass(frozen=True)
class CatalogueOptions:
    """The units of a catalogue's positions and masses, in place of those that its format implies."""

    length_unit: str | float | None = None
    mass_unit: str | float | None = None


def read_catalogue(source: str | os.PathLike[str] | pl.DataFrame) -> Listing:
    """Read a catalogue, with numbers in the file's own units. `hosts_of` fits it to a snapshot."""
    if isinstance(source, pl.DataFrame):
        listing = read_plain(source)
    else:
        with reading(Path(source), "catalogue"):
            listing = _read_file(first_file(Path(source), "catalogue"))
    name = _name(listing)
    listing.table = pl.DataFrame([_numbers(column, listing.table, name) for column in listing.table])
    if "scale" in listing.table:
        listing.table = listing.table.with_columns(redshift=1 / pl.col("scale") - 1).drop("scale")
    if listing.table.is_empty():
        raise FeatstoreError(f"{name} lists no haloes.")
    return listing


def hosts_of(listing: Listing, snapshot: Snapshot, options: CatalogueOptions | None = None) -> pl.DataFrame:
    """The host haloes of a catalogue, heaviest first, once its box, redshift and units fit the snapshot's.

    Returns
    -------
    polars.DataFrame
        `halo` (the catalogue's ID, or else the rank by mass), `mass`, `radius`, `x`, `y`, `z` and
        `counterpart`, null where the catalogue does not give them.
    """
    name, options = _name(listing), options or CatalogueOptions()
    length = _length_unit(listing, snapshot, options)
    table = _at_redshift(listing, snapshot.redshift)
    table = _converted(table, listing, snapshot, length, options)
    table = _placed(table, snapshot, name)
    table = table.sort("mass", descending=True, nulls_last=True, maintain_order=True)
    table = table.filter(_hosts(table, snapshot.box))
    if table.is_empty():
        raise FeatstoreError(f"{name} lists only subhaloes: a host's parent must be -1 or empty.")
    if "halo" not in table:
        table = table.with_columns(halo=pl.int_range(pl.len()))
    if len(repeated := table.filter(pl.col("halo").is_duplicated())):
        raise FeatstoreError(f"{name} lists halo {repeated['halo'][0]} more than once; give each its own ID.")
    if "counterpart" not in table:
        table = table.with_columns(counterpart=pl.lit(None, pl.Int64))
    return table.select(COLUMNS)


def catalogue_redshift(listing: Listing) -> float | None:
    """The redshift that a catalogue gives, if it gives just one."""
    if "redshift" in listing.table and listing.table["redshift"].n_unique() == 1:
        return listing.table["redshift"][0]
    return listing.redshift


def _read_file(path: Path) -> Listing:
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if h5py.is_hdf5(path):
        return read_subfind(path)
    if start.startswith(ROCKSTAR_MAGIC):
        raise FeatstoreError(
            f"{path} is in Rockstar's binary format, which is not supported: "
            "pass its out_*.list or .ascii file."
        )
    if start.startswith(b"#ASDF"):
        raise FeatstoreError(f"{path} {ABACUS} a CSV table with the columns x, y, z, mass and radius.")
    if len(start) >= 4 and is_gadget(start):
        raise FeatstoreError(
            f"{path} is in Gadget's binary format, in which Subfind catalogues are not supported: pass an "
            "HDF5 one, or a CSV table with the columns x, y, z, mass and radius."
        )
    return read_listing(path) if is_listing(start.decode("utf-8-sig", "replace")) else read_plain(path)


def _name(listing: Listing) -> str:
    return f"The catalogue {listing.files[0]}" if listing.files else "The catalogue"


def _numbers(column: pl.Series, table: pl.DataFrame, name: str) -> pl.Series:
    """A column as numbers. Only parents and counterparts may be empty."""
    if column.dtype.is_nested():
        raise FeatstoreError(f"{name} must have one number in each cell of `{column.name}`.")
    if column.name in WHOLE_NUMBERS:
        text, real = column.cast(pl.String), column.cast(pl.Float64, strict=False)
        # AHF's IDs may fill all 64 bits. They keep their bits, as negative numbers.
        values = text.cast(pl.Int64, strict=False).fill_null(
            text.cast(pl.UInt64, strict=False).reinterpret(signed=True)
        )
        exact = real.set(~((real == real.round()) & (real.abs() < 2**53)).fill_null(False), None)
        values = values.fill_null(exact.cast(pl.Int64))  # such as 3.0 or 3e+00
        wrong = values.is_null() & (column.is_not_null() | (column.name == "halo"))
    else:
        values = column.cast(pl.Float64, strict=False)
        wrong = ~values.is_finite().fill_null(False)
        if column.name in ("mass", "radius"):
            wrong |= values < 0
    if wrong.any():
        row = wrong.arg_true()[0]
        place = f"line {table['_line'][row]}" if "_line" in table else f"halo {row}"
        kind = "a whole number" if column.name in WHOLE_NUMBERS else "a number"
        kind += " from 0" if column.name in ("mass", "radius") else ""
        value = "empty" if column[row] is None else repr(column[row])
        raise FeatstoreError(f"{name}, {place}: `{column.name}` must be {kind}, not {value}.")
    return values


def _at_redshift(listing: Listing, redshift: float | None) -> pl.DataFrame:
    """The haloes of the snapshot's epoch. A merger tree lists those of every epoch."""
    table = listing.table
    if "redshift" not in table and listing.redshift is None:
        return table
    given = table["redshift"].to_numpy() if "redshift" in table else np.full(len(table), listing.redshift)
    if redshift is None:
        raise FeatstoreError(f"{_name(listing)} has haloes of several redshifts: choose one with --redshift.")
    gaps = np.abs((1 + given) / (1 + redshift) - 1)
    if gaps.min() > SAME_EPOCH:
        raise FeatstoreError(
            f"{_name(listing)} is of redshift {round(given[gaps.argmin()], 3) + 0.0:g}, but the snapshot "
            f"is of redshift {redshift:g}: pass the catalogue of this snapshot, or correct the snapshot's "
            "with --redshift."
        )
    return table.filter(gaps == gaps.min())


def _length_unit(listing: Listing, snapshot: Snapshot, options: CatalogueOptions) -> float:
    """The unit of the positions, in which the catalogue's box must be the snapshot's."""
    length = listing.length_unit
    if length is None and listing.box and snapshot.box:  # the same box, so its size gives the unit
        sizes = (
            unit for unit in units.LENGTHS.values() if abs(listing.box * unit / snapshot.box - 1) < SAME_BOX
        )
        length = next(sizes, None)
    if options.length_unit is not None:
        length = units.length_unit(options.length_unit, snapshot.hubble)
    length = length or 1.0
    if listing.box and snapshot.box and not abs(listing.box * length / snapshot.box - 1) < SAME_BOX:
        raise FeatstoreError(
            f"{_name(listing)} is of a box of {listing.box * length:g} Mpc/h, but the snapshot's box is "
            f"{snapshot.box:g} Mpc/h: pass the catalogue of this snapshot, or check the units "
            "(--length-unit)."
        )
    return length


def _converted(
    table: pl.DataFrame, listing: Listing, snapshot: Snapshot, length: float, options: CatalogueOptions
) -> pl.DataFrame:
    """Positions, masses and radii in our units. A missing radius is the virial radius of the mass."""
    name, mass_unit = _name(listing), listing.mass_unit or 1.0
    if options.mass_unit is not None:
        mass_unit = units.mass_unit(options.mass_unit, snapshot.hubble)
    table = table.with_columns(pl.col("x", "y", "z") * length)
    if "mass" not in table:
        listing.notes.append(f"{name} has no column `mass`, so its haloes are taken in its order.")
        radius = (
            pl.col("radius") * (listing.radius_unit or length)
            if "radius" in table
            else pl.lit(None, pl.Float64)
        )
        return table.with_columns(mass=pl.lit(None, pl.Float64), radius=radius)

    mass = table["mass"].to_numpy() * mass_unit
    if mass.max() < np.min(snapshot.masses):
        raise FeatstoreError(
            f"{name} has no halo as heavy as one particle ({np.min(snapshot.masses):.3g} Msun/h): check the "
            "units of its masses, and pass --catalogue-mass-unit, such as 1e10Msun/h."
        )
    radius = np.cbrt(mass / (4 / 3 * np.pi * virial_density(snapshot.omega_m, snapshot.redshift or 0.0)))
    if "radius" in table:
        given = table["radius"].to_numpy()
        radius = given * (
            listing.radius_unit or _radius_unit(given[mass.argmax()] / radius.max(), length, listing)
        )
    return table.with_columns(mass=mass, radius=radius)


def _radius_unit(ratio: float, length: float, listing: Listing) -> float:
    """The unit of the radii. Tables made from Rockstar's have them in kpc/h beside positions in Mpc/h."""
    if length == 1 and KPC_RADII[0] < ratio < KPC_RADII[1]:
        listing.notes.append(f"{_name(listing)} has its radii in kpc/h, to judge by its masses.")
        return units.LENGTHS["kpc/h"]
    if ratio * length > OVERDENSITY_RADII:
        raise FeatstoreError(
            f"{_name(listing)} has radii {ratio * length:.0f} times too large for its masses: check their "
            "units, with --catalogue-length-unit and --catalogue-mass-unit."
        )
    return length


def _placed(table: pl.DataFrame, snapshot: Snapshot, name: str) -> pl.DataFrame:
    """Centres wrapped into the box, whose origin may have been a corner or its middle."""
    if not (box := snapshot.box):
        return table
    centres = table.select("x", "y", "z").to_numpy()
    low, high = centres.min(), centres.max()
    if low < -(0.5 + EDGE) * box or high > (1 + EDGE) * box:
        raise FeatstoreError(
            f"{name} has haloes from {low:g} to {high:g} Mpc/h, outside the snapshot's box of {box:g} Mpc/h: "
            "if their units are kpc/h, pass --catalogue-length-unit kpc/h."
        )
    if snapshot.centred and low < -EDGE * box:
        centres = centres + box / 2
    return table.with_columns(**dict(zip("xyz", wrapped(centres, box).T, strict=True)))


def _hosts(table: pl.DataFrame, box: float | None) -> np.ndarray:
    """Which haloes, sorted by falling mass, are no subhaloes."""
    if "parent" in table:
        parent = table["parent"]
        # Hosts have -1, but in some AHF catalogues 0.
        nobody = -1 if parent.has_nulls() or (parent == -1).any() else 0
        itself = parent == table["halo"] if "halo" in table else False
        return ((parent == nobody) | itself).fill_null(True).to_numpy()
    if table["radius"].has_nulls():
        return np.ones(len(table), bool)
    centres, radii = table.select("x", "y", "z").to_numpy(), table["radius"].to_numpy()
    return are_hosts(centres, radii, box or 2 * (np.ptp(centres) + radii.max()) + 1, any_heavier=True)
