"""Subfind's HDF5 catalogues, as Gadget-4 and AREPO write them. A friends-of-friends group is a host."""

from pathlib import Path

import h5py
import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.haloes.formats.hdf5 import read_header, setting
from featstore.haloes.formats.listings import Listing
from featstore.haloes.units import GADGET_MASS

# Masses and radii in order of preference. The first is the virial mass, as in the other catalogues.
DEFINITIONS = (("Group_M_TopHat200", "Group_R_TopHat200"), ("Group_M_Crit200", "Group_R_Crit200"))


def read_subfind(path: Path) -> Listing:
    """Read a catalogue, given any one of its files. A halo's number is its group's place in the whole."""
    with h5py.File(path, "r") as file:
        if "Group" not in file and setting(file, "Ngroups_Total") is None:
            raise FeatstoreError(
                f"{path} is not a Subfind catalogue, the only HDF5 kind supported: it has no Group."
            )
        header = read_header(file, path)
    table = pl.concat([read_groups(file) for file in header.files], how="diagonal")
    return Listing(
        header.files,
        table.with_row_index("halo").with_columns(parent=-1),
        box=header.box,
        redshift=header.redshift,
        length_unit=header.length_unit,
        radius_unit=header.length_unit,
        mass_unit=header.mass_unit or GADGET_MASS,
    )


def read_groups(path: Path) -> pl.DataFrame:
    """The groups of one file, in its own units."""
    with h5py.File(path, "r") as file:
        group = file.get("Group", {})
        if "GroupPos" not in group:
            return pl.DataFrame(schema=dict.fromkeys("xyz", pl.Float64))
        columns = dict(zip("xyz", group["GroupPos"][:].T, strict=True))
        mass, radius = next((pair for pair in DEFINITIONS if pair[0] in group), ("GroupMass", "GroupRadius"))
        columns |= {
            ours: group[name][:] for ours, name in (("mass", mass), ("radius", radius)) if name in group
        }
    return pl.DataFrame({name: np.asarray(values, np.float64) for name, values in columns.items()})
