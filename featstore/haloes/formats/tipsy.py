"""Tipsy snapshots of PKDGRAV, Gasoline and ChaNGa, with the parameter file that gives their units."""

import itertools
import math
import re
import struct
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from featstore.errors import FeatstoreError
from featstore.haloes.formats.raw import Header, Particles, positive, total
from featstore.haloes.formats.records import Column
from featstore.haloes.units import MPC_IN_CM, MSUN_IN_G

HEADER = "d5i"  # time, particles, dimensions, and the particles of each species
HEADER_SIZES = (32, 28)  # with and without padding
OTHER_FIELDS = {"gas": 5, "dark": 2, "stars": 4}  # after mass, position and velocity; in the file's order
GRAVITY = 6.6743e-8  # in cgs
OVERHANG = 0.01  # of the box: how far particles may drift out of it


def tipsy_order(start: bytes) -> str | None:
    """The byte order in which a file starts with a Tipsy header, if there is one."""
    for order in "><" if len(start) >= min(HEADER_SIZES) else "":
        _, count, dimensions, *counts = struct.unpack_from(order + HEADER, start)
        if dimensions == 3 and min(counts) >= 0 and 0 < count == sum(counts):
            return order
    return None


def read_tipsy(path: Path, species: Collection[str]) -> tuple[Header, Particles]:
    """Read a snapshot in single or double precision."""
    with path.open("rb") as file:
        start = file.read(max(HEADER_SIZES))
    order = tipsy_order(start) or ">"
    time, _, _, *counts = struct.unpack_from(order + HEADER, start)
    tables = _tables(path, order, counts)
    header = _header(path, time)
    header.total_mass = sum(total(replace(table, field="mass")) for table in tables.values())
    if header.box == 1 and header.omega_m is None and 0.05 < header.total_mass < 1.05:
        header.omega_m = header.total_mass  # the convention: a unit box at a critical density of 1
    particles = Particles(sum(len(tables[name]) for name in species))
    for name in species:
        particles.add(replace(tables[name], field="position"), replace(tables[name], field="mass"))
    _fit_box(header, particles.arrays()[0])
    return header, particles


def _fit_box(header: Header, positions: np.ndarray) -> None:
    """Tipsy's box lies about the origin with a side of 1, but a file converted from another code may not."""
    low, high = positions.min(initial=0), positions.max(initial=0)
    if header.box and header.scale_free and high - low > 2 * header.box:
        header.box, header.plain = None, True
    elif header.box:
        header.centred = bool(low < -OVERHANG * header.box or high < (0.5 + OVERHANG) * header.box)


def _tables(path: Path, order: str, counts: list[int]) -> dict[str, Column]:
    """The particles of each species. Only the file's size tells which fields are doubles."""
    widths = [("f4", "f4", "f4"), ("f4", "f8", "f4"), ("f4", "f8", "f8"), ("f8", "f8", "f8")]
    for offset, (scalar, position, velocity) in itertools.product(HEADER_SIZES, widths):
        tables = {}
        for (name, others), count in zip(OTHER_FIELDS.items(), counts, strict=True):
            fields = [("mass", scalar), ("position", position, 3), ("velocity", velocity, 3)]
            dtype = np.dtype([*fields, ("others", scalar, others)]).newbyteorder(order)  # type: ignore[arg-type]
            tables[name] = Column(path, offset, dtype, count)
            offset += count * dtype.itemsize
        if offset == path.stat().st_size:
            return tables
    raise ValueError(f"its size does not fit the {sum(counts)} particles of its Tipsy header")


def _header(path: Path, time: float) -> Header:
    source, parameters = _parameters(path)
    header = Header([path, *source], omega_m=positive(parameters.get("domega0")))
    if parameters.get("bperiodic", 1):
        header.box = positive(parameters.get("dperiod", parameters.get("dxperiod", 1.0)))
    if parameters.get("bcomove", 1) and time > 0:
        header.redshift = 1 / time - 1
    kpc, msun = positive(parameters.get("dkpcunit")), positive(parameters.get("dmsolunit"))
    if not (kpc and msun):
        header.scale_free = True
        return header
    per_second = math.sqrt(GRAVITY * msun * MSUN_IN_G / (kpc / 1000 * MPC_IN_CM) ** 3)  # since G = 1
    header.hubble = positive(round(parameters.get("dhubble0", 0) * per_second * MPC_IN_CM / 1e7, 4))
    header.length_unit, header.mass_unit, header.without_h = kpc / 1000, msun, True
    return header


def _parameters(path: Path) -> tuple[list[Path], dict[str, float]]:
    """The run's parameter file, if one lies beside the snapshot, and its numbers by lower-case name."""
    files = sorted(file for file in path.parent.glob("*.param") if not file.name.startswith("."))
    files = [file for file in files if path.name.startswith(f"{file.stem}.")] or files
    if len(files) > 1:
        raise FeatstoreError(
            f"Several parameter files lie beside {path}: name the right one {path.name.split('.')[0]}.param."
        )
    text = files[0].read_text(errors="replace") if files else ""
    pairs = re.findall(
        r"^[ \t]*(\w+)[ \t]*=[ \t]*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", text, re.MULTILINE
    )
    return files, {name.lower(): float(value) for name, value in pairs}
