"""The images of a halo: which ones are asked for, which the store lacks, and making them in a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featstore.haloes.projection import line_of_sight, project
from featstore.images.plane import Plane
from featstore.images.recipe import Recipe
from featstore.pipeline.rows import add_vectors, image_row
from featstore.store.database import Database
from featstore.store.row import Row, digest

# A task's images should take some tenths of a second: far longer than sending its particles, and short
# enough to share a few haloes among many workers.
TASK_PIXELS = 20 * 256 * 256


class RunKey(NamedTuple):
    """What names a snapshot in the store."""

    simulation: str
    model: str
    redshift: float

    def __str__(self) -> str:
        return f"{self.model} at z = {self.redshift:g}"


@dataclass(frozen=True)
class Imaging:
    """What is made of each halo."""

    cube: float
    pixels: int
    seed: int
    lines: dict[str, int]  # how many lines of sight, by split
    recipes: dict[str, list[Recipe]]  # by split
    direction: tuple[float, ...] | None = None  # in place of the random ones

    @property
    def images(self) -> int:
        return sum(count * len(self.recipes[split]) for split, count in self.lines.items())


class View(NamedTuple):
    """One map of a halo, and the rows to make of it as (identity, recipe)."""

    split: str
    los: int
    origin: str
    rows: list[tuple[str, Recipe]]


@dataclass(frozen=True)
class Task:
    """Some views of one halo, with no more of the snapshot than they need."""

    run: RunKey
    source: str | None
    omega_m: float
    halo: int
    offsets: np.ndarray  # from the halo's centre
    masses: float | np.ndarray
    imaging: Imaging
    views: list[View]


def missing_views(db: Database, run: RunKey, haloes: pl.Series, imaging: Imaging) -> dict[int, list[View]]:
    """For each halo that has any, the views and rows that the store lacks."""
    texts = {
        split: [(recipe.to_json(), recipe) for recipe in each] for split, each in imaging.recipes.items()
    }
    wanted = []
    for halo in haloes:
        for split, count in imaging.lines.items():
            for los in range(count):
                origin = digest(*run, halo, split, los, imaging.direction or imaging.seed)
                start = (origin, imaging.cube, imaging.pixels)
                rows = [(digest(*start, text), recipe) for text, recipe in texts[split]]
                wanted.append((halo, View(split, los, origin, rows)))
    with db.snapshot() as snapshot:
        identities = [identity for _, view in wanted for identity, _ in view.rows]
        stored = set(snapshot.stored_keys(["identity"], "identity", identities)["identity"].to_pylist())
    missing: dict[int, list[View]] = {}
    for halo, view in wanted:
        if rows := [row for row in view.rows if row[0] not in stored]:
            missing.setdefault(halo, []).append(view._replace(rows=rows))
    return missing


def batches(views: list[View], pixels: int) -> Iterator[list[View]]:
    """A halo's views, in groups of about one task's work."""
    batch: list[View] = []
    for view in views:
        batch.append(view)
        if sum(len(each.rows) for each in batch) * pixels**2 >= TASK_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


def make_rows(task: Task) -> list[Row]:
    """Project a halo along each line of sight, and extract the features of each recipe."""
    imaging, rows = task.imaging, []
    size = imaging.cube / imaging.pixels
    for split, los, origin, wanted in task.views:
        direction, roll = line_of_sight(imaging.seed, task.halo, split, los)
        if imaging.direction:
            direction, roll = imaging.direction, 0.0
        density = project(
            task.offsets, (0, 0, 0), direction, imaging.cube, imaging.pixels, None, task.masses, roll
        )
        plane = Plane(density * size**2, redshift=task.run.redshift, pixel_size=size, omega_m=task.omega_m)
        facts: dict[str, Any] = task.run._asdict() | {
            "halo": task.halo,
            "split": split,
            "los": los,
            "direction": list(direction),
            "roll": roll,
            "cube": imaging.cube,
            "seed": imaging.seed,
            "source": task.source,
            "origin": origin,
        }
        keys = {"label": task.run.model}
        for identity, recipe in wanted:
            rows.append(image_row(plane, recipe, identity=identity, draw=origin, facts=facts, keys=keys))
    return add_vectors(rows)
