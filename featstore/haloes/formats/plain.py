"""Catalogues as plain tables: CSV, spaced text, Parquet or a frame, with the column names that people use."""

import re
from pathlib import Path

import polars as pl

from featstore.errors import FeatstoreError
from featstore.haloes.formats.listings import Listing, column_names, read_columns
from featstore.haloes.units import GADGET_MASS, LENGTHS
from featstore.tables import SEPARATORS, read_table

# Compared without spaces, underscores and units. The first of several that is there is taken.
ALIASES = {
    "halo": ["halo", "haloid", "id"],
    "mass": ["mass", "halomass", "mvir", "halomvir", "m200c", "m200", "m200m", "m200b", "m500c", "m500", "m"],
    "radius": [
        "radius",
        "haloradius",
        "rvir",
        "halorvir",
        "r200c",
        "r200",
        "r200m",
        "r200b",
        "r500c",
        "r500",
    ],
    **{
        axis: [axis, f"halo{axis}", f"{axis}c", f"pos{axis}", f"{axis}pos", f"position{axis}"]
        for axis in "xyz"
    },
    "parent": [
        "parent",
        "parentid",
        "pid",
        "halopid",
        "upid",
        "haloupid",
        "hosthalo",
        "hostid",
        "halohostid",
    ],
    "counterpart": ["counterpart"],
    "redshift": ["redshift"],
}
UNITS = {name.lower(): value for name, value in LENGTHS.items()} | {"msun/h": 1.0, "1e10msun/h": GADGET_MASS}
WITH_UNIT = re.compile(r"([^(\[]*)(?:[(\[](.*)[)\]])?\s*")  # such as "Rvir [kpc/h]"


def read_plain(source: Path | pl.DataFrame) -> Listing:
    """Read a table with at least the columns x, y and z. A unit may follow a name, in brackets."""
    if isinstance(source, Path):
        files, table, name = [source], _read(source), str(source)
    else:
        files, table, name = [], source.with_row_index("_line", 1), "The catalogue"
    headings = {
        re.sub(r"[\s_]", "", match[1].lower()): (column, (match[2] or "").lower().replace(" ", ""))
        for column in table.columns
        if (match := WITH_UNIT.fullmatch(column))
    }
    found = {
        ours: next(headings[alias] for alias in aliases if alias in headings)
        for ours, aliases in ALIASES.items()
        if set(aliases) & set(headings)
    }
    if missing := [axis for axis in "xyz" if axis not in found]:
        columns = ", ".join(repr(column[:40]) for column in table.drop("_line").columns[:12])
        raise FeatstoreError(f"{name} needs a column named {missing[0]!r}; its header has {columns}.")
    listing = Listing(
        files, table.select("_line", **{ours: table[column] for ours, (column, _) in found.items()})
    )
    stated = {ours: unit for ours, (_, unit) in found.items() if unit and not unit.isdecimal()}
    if len({stated.get(axis) for axis in "xyz"}) > 1:
        raise FeatstoreError(f"{name} gives x, y and z different units.")
    for ours, attribute in (("x", "length_unit"), ("radius", "radius_unit"), ("mass", "mass_unit")):
        if ours in stated and stated[ours] not in UNITS:
            raise FeatstoreError(
                f"{name} has the column {found[ours][0]!r}: write its unit as Mpc/h, kpc/h, Msun/h or "
                "1e10Msun/h, or leave it out and pass --catalogue-length-unit or --catalogue-mass-unit."
            )
        setattr(listing, attribute, UNITS.get(stated.get(ours, "")))
    return listing


def _read(path: Path) -> pl.DataFrame:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(1 << 16)
    names = column_names(header)
    if {"x", "y", "z"} <= set(names) and not set(header) & set(SEPARATORS):  # as numpy.savetxt writes
        table = read_columns(path, {name: at for at, name in enumerate(names)}, len(names))
        return table.filter(pl.col("_line") > 1)
    # Names that must be there find the header below any title; other spellings rely on the table's shape.
    try:
        return read_table(path, required=("x", "y", "z"))
    except FeatstoreError as error:
        if "needs a column" not in str(error):
            raise
        return read_table(path)
