"""Gadget's binary snapshots: format 1, and format 2, whose blocks have names (Springel 2005)."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from featstore.errors import FeatstoreError
from featstore.haloes.formats.raw import BLOCK, Header, Particles, numbered_files, positive, total
from featstore.haloes.formats.records import Column, Record, byte_order, read_records

LABEL_SIZE, HEADER_SIZE = 8, 256
HEADER = np.dtype(
    [
        ("counts", "u4", 6),
        ("masses", "f8", 6),
        ("time", "f8"),
        ("redshift", "f8"),
        ("flags", "i4", 2),
        ("totals", "u4", 6),
        ("cooling", "i4"),
        ("files", "i4"),
        ("box", "f8"),
        ("omega_m", "f8"),
        ("omega_lambda", "f8"),
        ("hubble", "f8"),
    ]
)
LIGHTEST, WIDEST_RATIO = 1e-25, 1e15  # masses lie within these; integers read as floats do not


def is_gadget(start: bytes) -> bool:
    return byte_order(start, (LABEL_SIZE, HEADER_SIZE)) is not None


def particle_types(species: Collection[str], cosmological: bool) -> set[int]:
    """Gadget's types for some species. 2 and 3 are a zoom's coarse dark matter, or else a disc and bulge."""
    types = {"gas": [0], "dark": [1], "stars": [4]}
    types["dark" if cosmological else "stars"] += [2, 3]
    return {number for name in species for number in types[name]}


def read_gadget(path: Path, species: Collection[str]) -> tuple[Header, Particles]:
    """Read a snapshot, given any one of its files."""
    head, _ = _open(path)
    header = Header(
        numbered_files(path, int(head["files"])),
        box=positive(head["box"]),
        redshift=float(head["redshift"]),
        omega_m=positive(head["omega_m"]),
        hubble=positive(head["hubble"]),
    )
    wanted = particle_types(species, bool(header.box and header.omega_m))
    parts = []
    for file in header.files:
        own, blocks = _open(file)
        if (own["time"], own["box"]) != (head["time"], head["box"]):
            raise FeatstoreError(f"{file} and {path} differ in time or box: they are not of one snapshot.")
        for number, positions, masses, ids in _types(own, blocks):
            header.total_mass += total(masses) if isinstance(masses, Column) else masses * len(positions)
            if number in wanted:
                parts.append((positions, masses, ids))
    particles = Particles(sum(len(part[0]) for part in parts))
    for part in parts:
        particles.add(*part)
    return header, particles


def _open(path: Path) -> tuple[np.void, dict[str, Record]]:
    """A file's header, and its blocks by name."""
    records = read_records(path, (LABEL_SIZE, HEADER_SIZE))
    named = records[0].size == LABEL_SIZE
    if named:
        names = [label.read("u1")[:4].tobytes().decode("latin-1").strip() for label in records[::2]]
        blocks = dict(zip(names, records[1::2], strict=False))
    else:
        blocks = dict(zip(("HEAD", "POS", "VEL", "ID"), records, strict=False))
    if "GPOS" in blocks:
        raise FeatstoreError(f"{path} is a Subfind catalogue, not a snapshot.")
    if "HEAD" not in blocks or blocks["HEAD"].size != HEADER_SIZE:
        raise ValueError("it has no Gadget header")
    head = blocks["HEAD"].read(HEADER)[0]
    if not named and (masses := _find_masses(records[4:], int(_listed(head).sum()))):
        blocks["MASS"] = masses
    return head, blocks


def _listed(head: np.void) -> NDArray[np.int64]:
    """For each type, how many particles have their masses in the mass block."""
    return np.where(head["masses"] == 0, head["counts"], 0).astype(np.int64)


def _find_masses(records: list[Record], count: int) -> Record | None:
    """Format 1's mass block. It follows the IDs, but GIZMO puts two blocks of integers between them."""
    for record in records[:3] if count else []:
        if record.size in (4 * count, 8 * count):
            values = record.column("f", count)[:BLOCK]
            values = values[values != 0]
            if len(values) and values.min() > LIGHTEST and values.max() / WIDEST_RATIO < values.min():
                return record
    if records and count:
        raise ValueError("the header lists no particle mass, and no block after the IDs holds masses")
    return None


def _types(
    head: np.void, blocks: dict[str, Record]
) -> list[tuple[int, Column, Column | float, Column | None]]:
    """The number, positions, masses and IDs of each type of particle in one file."""
    counts, listed = head["counts"].astype(np.int64), _listed(head)
    if not counts.any():
        return []
    if "POS" not in blocks:
        raise ValueError("it has no block of positions")
    if listed.any() and "MASS" not in blocks and (listed != counts).any():
        raise ValueError("it has no block of masses")
    positions = blocks["POS"].column("f", int(counts.sum()), width=3)
    ids = blocks["ID"].column("u", len(positions)) if "ID" in blocks else None
    types = []
    for number in map(int, np.flatnonzero(counts)):
        start, count = int(counts[:number].sum()), int(counts[number])
        masses: Column | float = float(head["masses"][number])
        if listed[number] and "MASS" in blocks:
            masses = blocks["MASS"].column("f", int(listed.sum())).part(int(listed[:number].sum()), count)
        types.append((number, positions.part(start, count), masses, ids.part(start, count) if ids else None))
    return types
