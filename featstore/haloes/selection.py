"""Choosing the haloes to image, and making sure that the snapshot has haloes where they are said to be."""

import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.haloes.finder import CRITICAL_DENSITY, MIN_GROUP, MIN_HALO, find_haloes
from featstore.haloes.neighbours import CellIndex
from featstore.haloes.snapshots import Snapshot
from featstore.progress import say

USUAL_RADIUS = 1.0  # Mpc/h, for a centre that comes without one
# A halo is some 200 times denser than the mean within its radius, and under 1 % of a box is this dense.
LEAST_OVERDENSITY = 10
SAMPLE = 256  # particles kept of each halo, to recognise it in another run
SAMPLE_RADII = 2  # they lie within so many radii, since the centre of a merger may jump between its parts


def found_hosts(snapshot: Snapshot, name: str) -> pl.DataFrame:
    """The built-in finder's haloes, heaviest first. Small groups count where there is no large one."""
    if snapshot.box is None:
        raise FeatstoreError(
            f"{name} has no periodic box, which the halo finder needs: pass --catalogue, --centre or --box."
        )
    universe = snapshot.positions, snapshot.box, snapshot.masses, snapshot.omega_m, snapshot.redshift or 0.0
    for least in (MIN_GROUP, MIN_HALO):
        if len(hosts := find_haloes(*universe, min_particles=least)):
            say(f"Host haloes found in groups of {least} particles or more: {len(hosts):,}.")
            return hosts.with_columns(counterpart=pl.lit(None, pl.Int64))
    raise FeatstoreError(f"{name} has no halo of {MIN_HALO} particles or more: pass --catalogue or --centre.")


def given_centres(centres: np.ndarray) -> pl.DataFrame:
    """Points as haloes of unknown mass, numbered in their order."""
    unknown = pl.lit(None, pl.Float64)
    table = pl.DataFrame(centres, schema=["x", "y", "z"], orient="row")
    return table.select(
        pl.int_range(pl.len()).alias("halo"),
        unknown.alias("mass"),
        unknown.alias("radius"),
        pl.all(),
        counterpart=pl.lit(None, pl.Int64),
    )


def check_overdense(haloes: pl.DataFrame, snapshot: Snapshot, index: CellIndex, name: str) -> None:
    """Refuse a catalogue most of whose haloes lie where the snapshot has none, and tell of a few that do."""
    density = snapshot.omega_m * CRITICAL_DENSITY
    if snapshot.box:  # a thinned or cut snapshot has less
        density = min(density, snapshot.total_mass / snapshot.box**3)
    absent = []
    for halo, centre, radius in _spheres(haloes, snapshot.box):
        rows, _ = index.around(centre, radius)
        mass = np.broadcast_to(snapshot.masses_of(rows), len(rows)).sum(dtype=np.float64)
        if mass < LEAST_OVERDENSITY * density * 4 / 3 * np.pi * radius**3:
            absent.append(halo)
    counted = f"{len(absent)} of its {len(haloes)} chosen haloes"
    if 2 * len(absent) > len(haloes):
        raise FeatstoreError(
            f"The catalogue does not fit {name}: the snapshot has no halo at {counted}. Check that both "
            "are of one run, box and redshift, and their units (--length-unit, --catalogue-length-unit); if "
            "the centres are meant as they are, pass --trust-catalogue."
        )
    if absent:
        say(f"{name} has no dense halo where the catalogue has {counted}, such as halo {absent[0]}.")


def check_cubes(haloes: pl.DataFrame, index: CellIndex, cube: float, name: str) -> None:
    """Refuse a centre whose cube would be empty along some line of sight."""
    for halo, centre, _ in _spheres(haloes, None):
        if not any(len(index.around(centre, cube * share)[0]) for share in (1 / 16, 1 / 2)):
            raise FeatstoreError(
                f"{name} has no particle within {cube / 2:g} Mpc/h of halo {halo}, at "
                f"({', '.join(f'{value:g}' for value in centre)}) Mpc/h: check the units of both, and --cube."
            )


def member_samples(haloes: pl.DataFrame, snapshot: Snapshot, index: CellIndex) -> list[list[int]]:
    """Some particle IDs of each halo: those that hash lowest, so that twins choose the same ones.

    A snapshot without IDs is taken to list its particles in the same order in every run.
    """
    samples = []
    for _, centre, radius in _spheres(haloes, snapshot.box):
        rows, _ = index.around(centre, SAMPLE_RADII * radius)
        ids = (rows if snapshot.ids is None else snapshot.ids[rows]).astype(np.uint64)
        if len(ids) > SAMPLE:
            ids = ids[np.argpartition(ids * np.uint64(0x9E3779B97F4A7C15), SAMPLE)[:SAMPLE]]
        samples.append(np.unique(ids).tolist())
    return samples


def _spheres(haloes: pl.DataFrame, box: float | None) -> list[tuple[int, tuple[float, ...], float]]:
    largest = box / 4 if box else np.inf
    return [
        (halo, tuple(centre), min(radius or USUAL_RADIUS, largest))
        for halo, radius, *centre in haloes.select("halo", "radius", "x", "y", "z").rows()
    ]
