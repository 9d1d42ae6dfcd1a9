"""What must be done about each file, given what the store already holds of it."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from featstore.images.inputs import Input
from featstore.images.reading import Reading
from featstore.images.recipe import Recipe
from featstore.pipeline.file_job import Job, Request
from featstore.store.database import Database
from featstore.store.keys import ANNOTATABLE, Keys
from featstore.store.schema import IMAGE_COLUMNS
from featstore.store.snapshot import Snapshot

# The store is asked about this many files at a time.
CHUNK_FILES = 10_000
CHUNK_BYTES = 512 * 2**20
PLANE_COLUMNS = ("page", "channel", "hdu", "object")


class Stored(NamedTuple):
    """A stored row that came from a file."""

    identity: str
    source: str
    reading: str
    recipe: str
    rotation: int | None
    input_hash: str
    pixel_hash: str
    planes: int
    given: str
    page: int | None
    channel: int | None
    hdu: int | None
    object: int | None


class Vanished:
    """Stored rows whose files are gone, and which a file of the same name and pixels may claim."""

    def __init__(self) -> None:
        self._rows: dict[tuple, list[Stored]] = defaultdict(list)
        self._seen: set[str] = set()

    def note(self, row: Stored) -> None:
        if row.identity not in self._seen:
            self._seen.add(row.identity)
            self._rows[_likeness(row._asdict())].append(row)

    def claim(self, facts: dict[str, Any]) -> str | None:
        """The identity that a new row had before its file moved. Of equal files, the one in a like folder."""
        rows = self._rows.get(_likeness(facts))
        if not rows:
            return None
        folder = Path(facts["source"]).parent.name
        row = max(rows, key=lambda row: Path(row.source).parent.name == folder)
        rows.remove(row)
        return row.identity


def _likeness(facts: dict[str, Any]) -> tuple:
    return Path(facts["source"]).name, *(facts.get(name) for name in ("pixel_hash", "recipe", *PLANE_COLUMNS))


def plan(
    db: Database, inputs: Iterable[Input], reading: Reading, grid: list[Recipe], vanished: Vanished
) -> Iterator[Job]:
    """A job for each input. Rows of vanished files with the inputs' names are noted in `vanished`."""
    texts = {recipe: recipe.to_json() for recipe in grid}
    for chunk in _hashed_chunks(inputs, reading):
        with db.snapshot() as snapshot:
            known = _Known(snapshot, chunk, vanished)
        yield from (known.job(*hashed, texts) for hashed in chunk)


def input_hash(path: Path, reading: Reading) -> str:
    """A digest of a file and its mask. Sizes and dates would miss some changes, and see false ones."""
    state = hashlib.sha256()
    try:
        for part in [path, Path(reading.mask)] if reading.mask else [path]:
            with part.open("rb", buffering=0) as file:
                while block := file.read(2**20):
                    state.update(block)
    except OSError:
        return ""  # reading it as an image will give the reason
    return state.hexdigest()[:32]


def _hashed_chunks(inputs: Iterable[Input], reading: Reading) -> Iterator[list[tuple[Input, Reading, str]]]:
    chunk, size = [], 0
    for each in inputs:
        own = replace(reading, mask=str(each.mask)) if each.mask else reading
        chunk.append((each, own, content := input_hash(each.path, own)))
        size += each.path.stat().st_size if content else 0
        if len(chunk) >= CHUNK_FILES or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class _Known:
    """The stored rows that share a name or their content with some files."""

    def __init__(
        self, snapshot: Snapshot, chunk: list[tuple[Input, Reading, str]], vanished: Vanished
    ) -> None:
        sources = {str(each.path) for each, _, _ in chunk}
        names = list({each.path.name for each, _, _ in chunk})
        namesakes = snapshot.stored_keys(Stored._fields, "source", names, "parse_filename(source, 'system')")
        exists = cache(os.path.exists)
        self._vanished = vanished
        self.rows: dict[str, list[Stored]] = defaultdict(list)
        self.gone: dict[tuple[str, str], list[Stored]] = defaultdict(list)
        for row in map(Stored._make, zip(*namesakes.to_pydict().values(), strict=True)):
            if row.reading is None:  # imported, not read from the file
                continue
            if row.source in sources:
                self.rows[row.source].append(row)
            elif not exists(row.source):
                self.gone[Path(row.source).name, row.input_hash].append(row)
                vanished.note(row)
        copies = snapshot.stored_keys(["input_hash", "pixel_hash"], "input_hash", [c for _, _, c in chunk])
        self.pixels: dict[str, set[str]] = defaultdict(set)
        for content, pixel_hash in zip(*copies.to_pydict().values(), strict=True):
            self.pixels[content].add(pixel_hash)

    def job(self, each: Input, reading: Reading, content: str, texts: dict[Recipe, str]) -> Job:
        rows = self.rows.get(str(each.path), [])
        job = Job(each.path, _keys(each, rows), has_new_content=not rows)
        gone = list(self.gone.get((each.path.name, content), []))
        current = {reading.to_json(): content}
        same: dict[str, list[Stored]] = defaultdict(list)
        for row in rows:
            if row.reading not in current:
                current[row.reading] = input_hash(each.path, Reading.from_json(row.reading))
            if current[row.reading] not in (row.input_hash, ""):
                job.outdated.append(row.identity)
                job.has_new_content = True
                _inherit(job, Reading.from_json(row.reading), current[row.reading], row)
            elif row.reading == reading.to_json():
                same[row.recipe].append(row)
            elif not current[row.reading] and row.input_hash == content:  # its mask has moved
                self._vanished.note(row)
                gone.append(row)
                job.has_new_content = True
        for recipe, text in texts.items():
            if content and _is_complete(same[text], recipe, job.keys):
                job.up_to_date += len(same[text])
            else:
                job.requests.setdefault(reading, Request(content)).asked.append(recipe)
        if job.has_new_content:
            for row in gone:
                _inherit(job, replace(Reading.from_json(row.reading), mask=reading.mask), content, row)
        job.stored_pixels = frozenset(self.pixels.get(content, ())) | {row.pixel_hash for row in rows}
        return job


def _keys(each: Input, rows: list[Stored]) -> Keys:
    """A file's keys: those given before, unless they are given anew. Its folder's name displaces no label."""
    given = [json.loads(text).items() for text in {row.given for row in rows}]
    earlier = {
        name: text
        for name, text in (given[0] if given else ())
        if (name in ANNOTATABLE or name not in IMAGE_COLUMNS)
        and all((name, text) in other for other in given)
    }
    keys = earlier | each.keys
    if "label" in earlier and not each.labelled and keys["label"] == each.path.parent.name:
        keys["label"] = earlier["label"]
    return keys


def _inherit(job: Job, reading: Reading, content: str, row: Stored) -> None:
    request, recipe = job.requests.setdefault(reading, Request(content)), Recipe.from_json(row.recipe)
    if recipe not in request.inherited:
        request.inherited.append(recipe)


def _is_complete(rows: list[Stored], recipe: Recipe, keys: Keys) -> bool:
    """Whether these are all the rows of a recipe, with the keys that are now given."""
    return bool(rows) and all(
        row.planes == len(rows)
        and recipe.rotation in (None, row.rotation)
        and all(json.loads(row.given).get(name) == text for name, text in keys.items())
        for row in rows
    )
