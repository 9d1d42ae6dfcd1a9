"""Projection: one map beside the extraction of its features, and `project` on snapshots of growing size.

The snapshots are Gadget HDF5 files with float32 positions, 64-bit IDs and a CSV catalogue. Each repeats one
62.5 Mpc/h tile of 128³ particles, a fifth of them in 20 clumps, so a halo has the same particles in all.
The `project` timings include starting the workers and extracting the features.
"""

import itertools
from pathlib import Path

import h5py
import numpy as np
import polars as pl
from harness import Row, best_of, command

import featstore
from featstore.haloes.neighbours import CellIndex
from featstore.haloes.projection import CUBE, HALF_DIAGONAL
from featstore.haloes.snapshots import read_snapshot

TILE, TILE_PARTICLES, CLUMPS, CLUMP_PARTICLES = 62.5, 128**3, 20, 20_000
PARTICLE_MASS = 0.3 * 2.77536627e11 * TILE**3 / TILE_PARTICLES
CENTRES = np.random.default_rng(0).uniform(5, TILE - 5, (CLUMPS, 3))


def run(scratch: Path) -> list[Row]:
    rows = [_one_map()]
    catalogue = scratch / "haloes.csv"
    masses = CLUMP_PARTICLES * PARTICLE_MASS
    pl.DataFrame(CENTRES, ["x", "y", "z"], orient="row").with_columns(mass=masses).write_csv(catalogue)
    small, large = (_write_snapshot(scratch / f"{tiles}.hdf5", tiles) for tiles in (1, 4))
    options = ("--model", "lcdm", "--catalogue", catalogue, "--haloes", CLUMPS, "--train-los", 4)
    command("project", scratch / "warm", small, *options)

    seconds, peak = command("project", scratch / "small", small, *options)
    rows.append(Row("100 images of a 128³ snapshot", "CLI", seconds, peak_bytes=peak))
    seconds, peak = command("project", scratch / "large", large, *options)
    again, _ = command("project", scratch / "large", large, *options)
    floor = best_of(lambda: _read(large), 1)  # last, since a child's peak memory starts at its parent's
    rows.append(Row("100 images of a 512³ snapshot", "CLI", seconds, "reading the file", floor, peak))
    rows.append(Row("The same again, with nothing missing", "CLI", again, "the first run", seconds))
    case = "Gathering a halo's particles from 512³"
    rows.append(Row(case, "Python", _gathering(large), "from 128³", _gathering(small)))
    large.unlink()
    return rows


def _one_map() -> Row:
    positions = np.random.default_rng(0).normal(50, 2.5, (100_000, 3))

    def project() -> np.ndarray:
        return featstore.project(positions, centre=(50, 50, 50), direction=(1, 2, 3), box=100)

    image = np.rint(255 * project() / project().max()).astype(np.uint8)
    extraction = best_of(lambda: featstore.extract(image), 10)
    return Row(
        "Projecting 100,000 particles to 256×256",
        "Python",
        best_of(project, 50),
        "extracting that image",
        extraction,
    )


def _write_snapshot(path: Path, tiles: int) -> Path:
    rng = np.random.default_rng(1)
    clumps = rng.normal(np.repeat(CENTRES, CLUMP_PARTICLES, axis=0), 0.4)
    tile = np.concatenate([clumps, rng.uniform(0, TILE, (TILE_PARTICLES - len(clumps), 3))])
    count = tiles**3 * TILE_PARTICLES
    with h5py.File(path, "w") as file:
        header = {
            "BoxSize": tiles * TILE,
            "MassTable": [0, PARTICLE_MASS / 1e10],
            "Redshift": 0,
            "Omega0": 0.3,
        }
        file.create_group("Header").attrs.update(header)
        positions = file.create_dataset("PartType1/Coordinates", (count, 3), "f4")
        ids = file.create_dataset("PartType1/ParticleIDs", (count,), "u8")
        for number, corner in enumerate(itertools.product(range(tiles), repeat=3)):
            rows = slice(number * TILE_PARTICLES, (number + 1) * TILE_PARTICLES)
            positions[rows] = (tile + TILE * np.array(corner)).astype("f4")
            ids[rows] = np.arange(rows.start, rows.stop, dtype="u8")
    return path


def _read(path: Path) -> None:
    with h5py.File(path, "r") as file:
        for dataset in file["PartType1"].values():
            dataset[:]


def _gathering(path: Path) -> float:
    snapshot, reach = read_snapshot(path), HALF_DIAGONAL * CUBE
    index = CellIndex(snapshot.positions, snapshot.box, reach)
    return best_of(lambda: [index.around(centre, reach) for centre in CENTRES]) / CLUMPS
