"""Telling a snapshot's format from its first bytes."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from featstore.errors import FeatstoreError, UsageError
from featstore.haloes.formats.gadget import is_gadget, read_gadget
from featstore.haloes.formats.hdf5 import read_hdf5
from featstore.haloes.formats.ramses import find_info, read_ramses
from featstore.haloes.formats.raw import Header, Particles, reading
from featstore.haloes.formats.tipsy import read_tipsy, tipsy_order

SUPPORTED = "Gadget 1 and 2, Gadget, AREPO and SWIFT HDF5, RAMSES, Tipsy, and arrays in .npy or HDF5"
ABACUS = "is in Abacus's ASDF format, which is not supported: save it with abacusutils as"


def read_particles(path: Path, species: Collection[str]) -> tuple[Header, Particles]:
    """Read a snapshot from one of its files, their common stem, or a folder that holds nothing else."""
    with reading(path, "snapshot"):
        if info := find_info(path):
            return read_ramses(info, species)
        path = first_file(path, "snapshot")
        with path.open("rb") as file:
            start = file.read(32)
        if h5py.is_hdf5(path):
            return read_hdf5(path, species)
        if start.startswith(b"\x93NUMPY"):
            return from_arrays(np.load(path, mmap_mode="r"), None, [path])
        if start.startswith(b"#ASDF"):
            raise FeatstoreError(f"{path} {ABACUS} an (n, 3) .npy array, and pass that with --box.")
        if tipsy_order(start):
            return read_tipsy(path, species)
        if is_gadget(start):
            return read_gadget(path, species)
    raise FeatstoreError(f"{path} is not a snapshot in a supported format: {SUPPORTED}.")


def from_arrays(positions: Any, masses: Any, files: list[Path]) -> tuple[Header, Particles]:
    """Particles from an array of positions, and their masses if they are known."""
    positions = np.asarray(positions)
    if positions.ndim != 2 or positions.shape[1] != 3 or positions.dtype.kind not in "fiu":
        error = FeatstoreError if files else UsageError
        raise error(f"Positions must be numbers of shape (n, 3), not {positions.dtype} {positions.shape}.")
    if np.shape(masses) not in ((), (len(positions),)):
        raise UsageError(f"masses must be one number, or one for each of the {len(positions)} particles.")
    particles = Particles(len(positions))
    particles.add(positions, np.asarray(0.0 if masses is None else masses))
    return Header(files, plain=True), particles


def first_file(path: Path, kind: str) -> Path:
    """The file that a path stands for: itself, file 0 of a numbered set, or the one set in a folder."""
    if path.is_dir():
        if next(path.glob("**/*.asdf"), None):
            raise FeatstoreError(f"{path} {ABACUS} an (n, 3) .npy array and a CSV table of haloes.")
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        firsts = [file for file in files if "0" in file.name.split(".")[1:]]
        stem = firsts[0].name.split(".")[0] if len(firsts) == 1 else None
        if len(files) == 1 or (stem and all(file.name.startswith(f"{stem}.") for file in files)):
            return (firsts or files)[0]
        entries = files or sorted(path.glob("[!.]*"))
        example = f", such as {entries[0].name}" if entries else ""
        raise FeatstoreError(f"The folder {path} does not hold just one {kind}: name one in it{example}.")
    for ending in ("", ".0", ".hdf5", ".0.hdf5"):
        if (file := Path(f"{path}{ending}")).is_file():
            return file
    raise FeatstoreError(f"There is no {kind} at {path}; check the path.")
