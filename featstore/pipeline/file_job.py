"""A worker's part of `ingest`: from one file to its rows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from featstore.errors import FeatstoreError
from featstore.images.plane import Plane
from featstore.images.reading import Reading, read_planes
from featstore.images.recipe import Recipe
from featstore.pipeline.rows import add_vectors, image_row
from featstore.store.keys import Keys
from featstore.store.row import Row, array_digest, digest

NO_MEMORY = "There is not enough memory for this image; try fewer --jobs, or --tiles."


@dataclass
class Request:
    """The rows to make from one reading of a file."""

    input_hash: str
    asked: list[Recipe] = field(default_factory=list)
    # Of rows that were stored before the file changed or moved, and that follow it.
    inherited: list[Recipe] = field(default_factory=list)


@dataclass
class Job:
    """The work on one file. It has no requests if the store is up to date."""

    path: Path
    keys: Keys
    has_new_content: bool = False  # so it, or its mask, may have moved here
    requests: dict[Reading, Request] = field(default_factory=dict)
    stored_pixels: frozenset[str] = frozenset()
    outdated: list[str] = field(default_factory=list)  # identities made from the file's earlier content
    up_to_date: int = 0  # rows


@dataclass
class Outcome:
    """A file's rows, or the reason why it has none."""

    rows: list[Row] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    failure: str | None = None


def read_job(job: Job) -> Outcome:
    """Make all of a file's rows, without their features, or none."""
    rows: dict[str, Row] = {}
    notes: set[str] = set()
    try:
        for reading, request in job.requests.items():
            for plane, row in _rows(job, reading, request):
                rows.setdefault(row.identity, row)
                notes.update(filter(None, [plane.note]))
    except FeatstoreError as error:
        return Outcome(failure=str(error))
    except MemoryError:
        return Outcome(failure=NO_MEMORY)
    return Outcome(list(rows.values()), notes)


def extract_job(job: Job, outcome: Outcome) -> Outcome:
    """Give the rows that `read_job` made their features."""
    try:
        add_vectors(outcome.rows, job.stored_pixels)
    except FeatstoreError as error:
        return Outcome(failure=str(error))
    except MemoryError:
        return Outcome(failure=NO_MEMORY)
    return outcome


def _rows(job: Job, reading: Reading, request: Request) -> Iterator[tuple[Plane, Row]]:
    source = str(job.path)
    asked = {recipe.to_json() for recipe in request.asked}
    recipes = request.asked + [recipe for recipe in request.inherited if recipe.to_json() not in asked]
    planes = []
    with _unless_inherited(not request.asked):
        planes = read_planes(job.path, reading, whole=any(not recipe.shrinks for recipe in request.asked))
    for plane in planes:
        origin = digest(source, plane.hdu, plane.page, reading.mask, plane.object)
        facts = {
            "source": source,
            "origin": origin,
            "reading": reading.to_json(),
            "input_hash": request.input_hash,
            "planes": len(planes),
        }
        # The picture names its own noise, which thus survives a move.
        draw = array_digest(plane.pixels) if any(recipe.draws for recipe in recipes) else ""
        for recipe in recipes:
            with _unless_inherited(recipe.to_json() not in asked):
                row = image_row(
                    plane,
                    recipe,
                    identity=digest(origin, plane.channel, recipe.to_json()),
                    draw=draw,
                    facts=facts,
                    keys=job.keys,
                )
                yield plane, row


def _unless_inherited(inherited: bool) -> AbstractContextManager:
    """An earlier page or region that a changed file no longer has is no failure: its rows just leave."""
    return suppress(FeatstoreError) if inherited else nullcontext()
