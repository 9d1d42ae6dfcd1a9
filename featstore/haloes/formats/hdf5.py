"""HDF5 snapshots of Gadget, AREPO, GIZMO and SWIFT, and plain HDF5 arrays."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from featstore.errors import FeatstoreError
from featstore.haloes.formats.gadget import particle_types
from featstore.haloes.formats.raw import Header, Particles, numbered_files, positive, total
from featstore.haloes.units import MPC_IN_CM, MSUN_IN_G

SETTINGS_GROUPS = ("Header", "Cosmology", "Parameters", "Units")
SWIFT_LENGTH, SWIFT_MASS = "Unit length in cgs (U_L)", "Unit mass in cgs (U_M)"
SWIFT_SINKS = 3  # the type that is dark matter in other codes' zooms
# A dataset's own unit, as Gadget-4 and AREPO, EAGLE, and SWIFT record it.
TO_CGS = (
    "to_cgs",
    "CGSConversionFactor",
    "Conversion factor to CGS (not including cosmological corrections)",
)
H_POWER = ("h_scaling", "h-scale-exponent", "h-scale exponent")


def setting(file: h5py.File, *names: str) -> Any:
    """The first of these attributes, in any of the groups where codes keep their settings."""
    groups = (file[group].attrs for group in SETTINGS_GROUPS if group in file)
    return next((value for attrs in groups if (value := _attribute(attrs, names)) is not None), None)


def read_header(file: h5py.File, path: Path) -> Header:
    """The header of a snapshot or of a Subfind catalogue."""
    redshift, time = setting(file, "Redshift"), positive(setting(file, "Scale-factor", "Time"))
    if redshift is None and time and setting(file, "ComovingIntegrationOn") != 0:
        redshift = 1 / time - 1
    header = Header(
        numbered_files(path, int(setting(file, "NumFilesPerSnapshot", "NumFiles") or 1)),
        box=_box(file, path),
        redshift=None if redshift is None else float(redshift),
        omega_m=positive(setting(file, "Omega0", "Omega_m", "Omega_Matter")),
        hubble=positive(setting(file, "HubbleParam", "h")),
    )
    length = setting(file, "UnitLength_in_cm", SWIFT_LENGTH)
    mass = setting(file, "UnitMass_in_g", SWIFT_MASS)
    group = file.get("PartType1", {})
    header.length_unit = _unit(group.get("Coordinates"), length, MPC_IN_CM)
    header.mass_unit = _unit(_mass_dataset(group), mass, MSUN_IN_G)
    h_power = _attribute(group["Coordinates"].attrs, H_POWER) if "Coordinates" in group else None
    header.without_h = _is_swift(file) if h_power is None else h_power == 0
    return header


def read_hdf5(path: Path, species: Collection[str]) -> tuple[Header, Particles]:
    """Read a snapshot, given any one of its files."""
    with h5py.File(path, "r") as file:
        if setting(file, "Ngroups_Total") is not None and "PartType1" not in file:
            raise FeatstoreError(f"{path} is a Subfind catalogue, not a snapshot: pass it as --catalogue.")
        if "Header" not in file and "PartType1" not in file:
            return _read_plain(file, path)
        header = read_header(file, path)
        wanted = particle_types(species, bool(header.box and header.omega_m))
        if _is_swift(file):
            wanted.discard(SWIFT_SINKS)
            if setting(file, "Virtual"):
                header.files = [path]
        epoch = setting(file, "Time", "Redshift")
    count = 0
    for part, number, positions, masses, _ in _types(header.files):
        if setting(part, "Time", "Redshift") != epoch:
            raise FeatstoreError(f"{part.filename} and {path} differ in time: they are not of one snapshot.")
        header.total_mass += masses * len(positions) if isinstance(masses, float) else total(masses)
        count += len(positions) * (number in wanted)
    particles = Particles(count)
    for _, number, *arrays in _types(header.files):
        if number in wanted:
            particles.add(*arrays)
    return header, particles


def _types(files: list[Path]) -> Iterator[tuple[h5py.File, int, Any, Any, Any]]:
    """The file, number, positions, masses and IDs of each type of particle in each file."""
    for path in files:
        with h5py.File(path, "r") as file:
            table = np.ravel(file["Header"].attrs.get("MassTable", []) if "Header" in file else [])
            for number in range(6):
                group = file.get(f"PartType{number}", {})
                if "Coordinates" not in group:  # AREPO's tracers have none
                    continue
                positions, masses = group["Coordinates"], _mass_dataset(group)
                if positions.shape[1:] != (3,):
                    raise ValueError(f"{positions.name} has shape {positions.shape}")
                if masses is None:
                    masses = float(table[number]) if number < len(table) else 0.0
                yield file, number, positions, masses, group.get("ParticleIDs")


def _read_plain(file: h5py.File, path: Path) -> tuple[Header, Particles]:
    """A file with no header: one dataset of shape (n, 3), and perhaps masses and IDs beside it."""
    names: list[str] = []
    file.visit(names.append)
    datasets = {name.lower(): file[name] for name in names if isinstance(file[name], h5py.Dataset)}

    def named(*choices: str) -> list[h5py.Dataset]:
        return [dataset for name, dataset in datasets.items() if name.rpartition("/")[2] in choices]

    vectors = named("coordinates", "positions", "position", "pos") or list(datasets.values())
    vectors = [dataset for dataset in vectors if dataset.ndim == 2 and dataset.shape[1] == 3]
    if len(vectors) != 1:
        raise FeatstoreError(
            f"{path} has no Gadget header, so it must hold one dataset of positions with shape (n, 3), "
            f"best named Coordinates; it holds {len(vectors)}."
        )
    masses, ids = (
        next((dataset for dataset in named(*choices) if dataset.parent == vectors[0].parent), None)
        for choices in (("masses", "mass"), ("particleids", "ids", "id"))
    )
    particles = Particles(len(vectors[0]))
    particles.add(vectors[0], 0.0 if masses is None else masses, ids)
    return Header([path], plain=True), particles


def _attribute(attrs: h5py.AttributeManager, names: Collection[str]) -> Any:
    """One number. SWIFT writes each as an array of one, and its parameters as text, which is skipped."""
    values = (np.ravel(attrs[name]) for name in names if name in attrs)
    return next((value[0] for value in values if len(value) and value.dtype.kind in "fiub"), None)


def _box(file: h5py.File, path: Path) -> float | None:
    sides = np.ravel(file["Header"].attrs.get("BoxSize", 0) if "Header" in file else 0)
    if not np.allclose(sides, sides[0]):
        raise FeatstoreError(f"{path} has a box of {' × '.join(map(str, sides))}; only cubes are supported.")
    return positive(sides[0])


def _is_swift(file: h5py.File) -> bool:
    return setting(file, SWIFT_LENGTH) is not None


def _mass_dataset(group: Any) -> h5py.Dataset | None:
    return group.get("Masses", group.get("Mass"))


def _unit(dataset: Any, cgs: Any, ours: float) -> float | None:
    """A unit as a multiple of `ours`, h aside. What the dataset says comes before what the file says."""
    attrs = {} if dataset is None else dataset.attrs
    cgs = positive(_attribute(attrs, TO_CGS)) or positive(cgs)
    if cgs is None:
        return None
    unit = cgs / ours
    decade = 10.0 ** round(np.log10(unit))
    # Codes differ in the fourth digit of a solar mass, and all mean 1e10 of them.
    return decade if abs(unit / decade - 1) < 1e-3 else unit
