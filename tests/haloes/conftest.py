"""Small universes, and writers of the file formats, made from their descriptions alone."""

import struct
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

CRITICAL_DENSITY = 2.77536627e11


def fortran(*blocks, order="<"):
    contents = [block if isinstance(block, bytes) else np.asarray(block).tobytes() for block in blocks]
    return b"".join(struct.pack(f"{order}I", len(each)).join([b"", each, b""]) for each in contents)


@pytest.fixture(scope="session")
def universe():
    """Four clumps, heaviest first, in a box of 50 Mpc/h at Ωm = 0.3. The second lies on a corner."""

    def make(seed=0, shift=0.0):
        rng = np.random.default_rng(seed)
        centres = np.array([[12.0, 30, 41], [0, 0, 0], [33, 8, 20], [25, 40, 10]])
        sizes = np.array([1600, 1100, 700, 400])
        clumps = [
            rng.normal(centre + shift, 0.3, (size, 3)) for centre, size in zip(centres, sizes, strict=True)
        ]
        positions = np.concatenate([*clumps, rng.uniform(0, 50, (16_200, 3))]) % 50
        mass = 0.3 * CRITICAL_DENSITY * 50**3 / len(positions)
        return SimpleNamespace(positions=positions, mass=mass, centres=centres, masses=sizes * mass, box=50.0)

    return make


@pytest.fixture(scope="session")
def write_hdf5():
    def write(path, positions, mass, box, ids=None, **header):
        with h5py.File(path, "w") as file:
            attrs = {"BoxSize": box, "MassTable": [0, mass, 0, 0, 0, 0], "Redshift": 0.0, "Omega0": 0.3}
            file.create_group("Header").attrs.update(attrs | header)
            file["PartType1/Coordinates"] = positions
            file["PartType1/ParticleIDs"] = np.arange(len(positions)) if ids is None else ids
        return path

    return write


@pytest.fixture(scope="session")
def write_gadget():
    def write(path, positions, box, mass=0.0, ids=None, after_ids=(), files=1, omega_m=0.3):
        counts = [0, len(positions), 0, 0, 0, 0]
        fields = [*counts, 0, mass, 0, 0, 0, 0, 1.0, 0.0, 0, 0, *counts, 0, files, box, omega_m, 0.7, 0.7]
        header = struct.pack("<6I6d2d2i6I2i4d", *fields).ljust(256, b"\0")
        ids = np.arange(len(positions), dtype="u4") if ids is None else ids
        path.write_bytes(fortran(header, positions, np.zeros_like(positions), ids, *after_ids))
        return path

    return write


@pytest.fixture(scope="session")
def write_tipsy():
    def write(path, positions, mass, wide=(), order=">"):
        fields = [("mass", ()), ("position", 3), ("velocity", 3), ("softening", ()), ("potential", ())]
        table = np.zeros(
            len(positions), [(n, order + ("f8" if n in wide else "f4"), shape) for n, shape in fields]
        )
        table["mass"], table["position"] = mass, positions
        path.write_bytes(
            struct.pack(f"{order}d6i", 1.0, len(table), 3, 0, len(table), 0, 0) + table.tobytes()
        )
        return path

    return write


@pytest.fixture(scope="session")
def write_ramses():
    def write(folder, positions, masses, ids=None, after_level=(), stars=0, megaparsec=3.08e24):
        """An output of the older layout, with no header or descriptor file: 100 Mpc/h at a = 0.5."""
        folder = folder / "output_00007"
        folder.mkdir()
        a, h = 0.5, 0.7
        info = {"ncpu": 1, "ndim": 3, "boxlen": 1.0, "aexp": a, "H0": 100 * h, "omega_m": 0.3}
        info |= {
            "unit_l": a * 100 * megaparsec / h,
            "unit_d": 0.3 * 1.88e-29 * h**2 / a**3,
            "unit_t": a**2 / (h * 1e7 / megaparsec),
        }
        (folder / "info_00007.txt").write_text(
            "".join(f"{name:<12}= {value!r}\n" for name, value in info.items())
        )
        count = len(positions)
        head = [
            np.int32(1),
            np.int32(3),
            np.int32(count),
            np.zeros(4, "i4"),
            np.int32(stars),
            0.0,
            0.0,
            np.int32(0),
        ]
        ids = np.arange(1, count + 1, dtype="i4") if ids is None else ids
        body = [*positions.T, *np.zeros((3, count)), masses, ids, np.ones(count, "i4"), *after_level]
        (folder / "part_00007.out00001").write_bytes(fortran(*head, *body))
        return folder

    return write
