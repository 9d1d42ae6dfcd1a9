"""The particles of a RAMSES output folder (Teyssier 2002), with or without family bytes."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from featstore.errors import FeatstoreError
from featstore.haloes.formats.raw import Header, Particles, existing, positive
from featstore.haloes.formats.records import Record, read_records
from featstore.haloes.units import MPC_IN_CM, MSUN_IN_G

HEADER_RECORDS = 8
COUNT_RECORD, STAR_COUNT_RECORD = 2, 4
FAMILIES = {"dark": 1, "stars": 2}
POSITIONS = ("position_x", "position_y", "position_z")
FIRST_FIELDS = (*POSITIONS, "velocity_x", "velocity_y", "velocity_z", "mass", "identity", "levelp")


def find_info(path: Path) -> Path | None:
    """The info file of the output that a folder or file belongs to, if it is RAMSES's."""
    if path.is_dir():
        found = sorted(path.glob("info_[0-9][0-9][0-9][0-9][0-9].txt"))
        return found[0] if len(found) == 1 else None
    match = re.fullmatch(r"(?:info|part|amr|header)_(\d{5})\.(?:txt|out\d+)", path.name)
    return path.with_name(f"info_{match[1]}.txt") if match else None


def read_ramses(info: Path, species: Collection[str]) -> tuple[Header, Particles]:
    """Read an output, given its info file."""
    if "gas" in species:
        raise FeatstoreError(
            "RAMSES keeps its gas on a mesh, which is not supported: use --particles dark,stars."
        )
    header = _header(info)
    files = [read_records(file, (4,)) for file in header.files[1:]]
    counts = [_count(records) for records in files]
    descriptor = info.with_name("part_file_descriptor.txt")
    text = descriptor.read_text(errors="replace") if descriptor.is_file() else ""
    names = re.findall(r"^\s*\d+\s*,\s*(\w+)", text, re.MULTILINE)
    particles = Particles(sum(counts))
    for records, count in zip(files, counts, strict=True):
        if not count:
            continue
        fields = _fields(records, names, count)
        masses, ids = fields["mass"].column("f", count)[:], fields["identity"].column("i", count)[:]
        keep = np.isin(_families(fields, masses, ids), [FAMILIES[name] for name in species])
        positions = np.column_stack([fields[axis].column("f", count)[:][keep] for axis in POSITIONS])
        particles.add(positions, masses[keep], ids[keep])
    return header, particles


def _header(info: Path) -> Header:
    pairs = re.findall(r"^(\w+) *= *([-+.\dEeDd]+)\s*$", info.read_text(errors="replace"), re.MULTILINE)
    values = {name: float(value.lower().replace("d", "e")) for name, value in pairs}
    for name in ("ncpu", "boxlen", "aexp", "H0", "unit_l", "unit_d"):
        if not positive(values.get(name)):
            raise ValueError(f"{info.name} gives no {name}")
    if values.get("ndim", 3) != 3:
        raise FeatstoreError(f"{info} is of a run in {values['ndim']:g} dimensions; only 3 are supported.")
    cpus, stem = int(values["ncpu"]), info.stem.replace("info", "part")
    parts = existing((info.with_name(f"{stem}.out{cpu:05d}") for cpu in range(1, cpus + 1)), cpus)
    header = Header([info, *parts])
    length, grams = values["unit_l"], values["unit_d"] * values["unit_l"] ** 3
    if values["H0"] == 1:  # what RAMSES writes when it has no cosmology
        header.redshift, header.length_unit, header.mass_unit = 0.0, length / MPC_IN_CM, grams / MSUN_IN_G
        header.box, header.periodic = values["boxlen"], False
        header.without_h = True
        header.notes.append("This RAMSES run is not cosmological, so its box is not taken as periodic.")
        return header
    a, h = values["aexp"], values["H0"] / 100
    # Older versions take 3.08e24 cm for a Mpc, which would move a halo by 0.2 % of the box. The unit
    # of time, a²/H0, shows which value this one took.
    megaparsec = values.get("unit_t", 0) * h * 1e7 / a**2
    if abs(megaparsec / MPC_IN_CM - 1) > 0.01:
        megaparsec = MPC_IN_CM
    header.box, header.redshift, header.hubble = values["boxlen"], 1 / a - 1, h
    header.omega_m = positive(values.get("omega_m"))
    header.length_unit = length / a * h / megaparsec
    header.mass_unit = grams * (MPC_IN_CM / megaparsec) ** 3 * h / MSUN_IN_G
    return header


def _count(records: list[Record]) -> int:
    if len(records) < HEADER_RECORDS:
        raise ValueError(f"{records[0].path.name} ends within its header")
    count = int(records[COUNT_RECORD].column("u", 1)[:][0])
    if count > records[0].path.stat().st_size:
        raise ValueError(f"{records[0].path.name} is too short for its {count} particles")
    return count


def _fields(records: list[Record], names: list[str], count: int) -> dict[str, Record]:
    """A file's records by name. Without a descriptor, the one after the level is told by its size."""
    body = records[HEADER_RECORDS:]
    fields = dict(zip(names or FIRST_FIELDS, body, strict=False))
    if missing := [name for name in (*POSITIONS, "mass", "identity") if name not in fields]:
        raise ValueError(f"{records[0].path.name} has no {missing[0]}")
    if names and "family" in names and "family" not in fields:
        raise ValueError(f"{records[0].path.name} ends before its families")
    if not names and len(body) > len(FIRST_FIELDS):
        extra = body[len(FIRST_FIELDS)]
        if extra.size == count:
            fields["family"] = extra
        # A run without stars may write the potential here, which unlike a time of birth is never 0.
        elif records[STAR_COUNT_RECORD].read("u1").any() or not extra.column("f", count)[:].all():
            fields["birth_time"] = extra
    return fields


def _families(fields: dict[str, Record], masses: NDArray, ids: NDArray) -> NDArray:
    """Each particle's family. In older files, tracers have no mass and sink clouds a negative ID."""
    if "family" in fields:
        return fields["family"].column("i", len(ids))[:]
    born = fields["birth_time"].column("f", len(ids))[:] != 0 if "birth_time" in fields else False
    return np.where((masses > 0) & (ids >= 0), np.where(born, FAMILIES["stars"], FAMILIES["dark"]), 0)
