"""Writing snapshots as Gadget HDF5."""

from pathlib import Path

import h5py
import numpy as np

from featstore.files import atomic_path
from featstore.haloes.units import GADGET_MASS
from featstore.simulation.cosmology import HUBBLE, OMEGA_B, OMEGA_LAMBDA, OMEGA_M

# The IAU's values, not Gadget's rounded ones, so that a reader that works in cgs gets back what we wrote
MPC_IN_CM = 3.0856775814913673e24
SOLAR_MASS_IN_G = 1.98841e33
KM_IN_CM = 1e5
DARK_MATTER = np.array([0, 1, 0, 0, 0, 0])  # of Gadget's six particle types


def write_snapshot(path: Path, positions: np.ndarray, box: float, mass: float, redshift: float) -> None:
    """Save positions in comoving Mpc/h, of particles of `mass` Msun/h whose IDs are their rows."""
    counts = (DARK_MATTER * len(positions)).astype(np.uint32)
    cosmology = {
        "BoxSize": box,
        "Omega0": OMEGA_M,
        "OmegaLambda": OMEGA_LAMBDA,
        "OmegaBaryon": OMEGA_B,
        "HubbleParam": HUBBLE,
    }
    units = {
        "UnitLength_in_cm": MPC_IN_CM,
        "UnitMass_in_g": GADGET_MASS * SOLAR_MASS_IN_G,
        "UnitVelocity_in_cm_per_s": KM_IN_CM,
    }
    header = {
        "NumPart_ThisFile": counts,
        "NumPart_Total": counts,
        "NumPart_Total_HighWord": np.zeros_like(counts),
        "MassTable": DARK_MATTER * mass / GADGET_MASS,
        "NumFilesPerSnapshot": 1,
        "Time": 1 / (1 + redshift),
        "Redshift": redshift,
    }
    with atomic_path(path) as partial, h5py.File(partial, "w") as file:
        # Readers of Gadget-2 and AREPO look in Header for what readers of Gadget-4 seek in Parameters.
        file.create_group("Header").attrs.update(header | cosmology | units)
        file.create_group("Parameters").attrs.update(cosmology | units | {"ComovingIntegrationOn": 1})
        coordinates = file.create_dataset("PartType1/Coordinates", data=positions)
        coordinates.attrs.update(
            a_scaling=1.0,
            h_scaling=-1.0,
            length_scaling=1.0,
            mass_scaling=0.0,
            velocity_scaling=0.0,
            to_cgs=MPC_IN_CM,
        )
        ids = np.arange(len(positions), dtype=np.uint32)
        file.create_dataset("PartType1/ParticleIDs", data=ids, shuffle=True, compression=1)
