"""Ingesting image files: find them, do what is missing, and commit as it goes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from featstore import workers
from featstore.errors import UsageError
from featstore.features.extraction import ensure_compiled
from featstore.images.inputs import find_inputs
from featstore.images.reading import Reading
from featstore.images.recipe import recipes
from featstore.pipeline.file_job import Job, Outcome, extract_job, read_job
from featstore.pipeline.keys import common_keys, haloes_of, note_haloes, store_keys
from featstore.pipeline.planning import Vanished, plan
from featstore.pipeline.rows import taken_columns
from featstore.progress import progress, say
from featstore.store.database import Database
from featstore.store.failures import record_failures
from featstore.store.writer import Tally, Writer

Source = str | os.PathLike[str]


@dataclass
class Ingested:
    """What `ingest` did: counts of rows, and the `source` and `reason` of each file that failed."""

    rows: Tally
    failures: pl.DataFrame

    def __str__(self) -> str:
        return f"Images: {self.rows}." + (
            f" Files that failed: {len(self.failures):,}." if len(self.failures) else ""
        )


def ingest(
    db: Database,
    *sources: Source | Iterable[Source],
    jobs: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Ingested:
    """Extract the features of image files, and store the rows that are missing or out of date.

    A file that cannot be read does not stop the others: it is named in the result and in `failures`.

    Parameters
    ----------
    *sources
        Image files, and folders to search in depth. The name of a file's folder is its `label`.
    jobs, scheduler
        Local worker processes (default: the usable cores), or a Dask scheduler's address or `Client`.
    **options
        Those of the command, with underscores: `pattern`, `manifest`, `set` (a dict), `mask`, `page`,
        `channel`, `hdu`, `scale`, `range`, `noise_snr`, `smoothing`, `tiles`, `rotations` and so on.
    """
    result = Ingestion(*sources, **options).run(db, jobs, scheduler)
    if len(result.failures):
        source, reason = result.failures.row(0)
        say(f"{result} The first is {source}: {reason}")
    return result


class Ingestion:
    """The files to ingest and what to do with them, checked before any store is touched."""

    def __init__(
        self,
        *sources: Source | Iterable[Source],
        pattern: str | None = None,
        manifest: Source | None = None,
        set: Mapping[str, Any] | None = None,
        mask: Source | None = None,
        page: Any = None,
        channel: Any = None,
        hdu: Any = None,
        **preparation: Any,
    ) -> None:
        self._grid = recipes(**preparation)
        self._reading = Reading(page, channel, hdu)
        inputs, failures = find_inputs(
            as_paths(sources),
            pattern=pattern,
            manifest=Path(manifest).expanduser() if manifest else None,
            set=common_keys(set),
            mask=Path(mask).expanduser() if mask else None,
        )
        chosen = {
            "page": page,
            "channel": channel,
            "hdu": hdu,
            "object": any(each.mask for each in inputs) or None,
        }
        taken = taken_columns(self._grid) | {"source"} | {name for name in chosen if chosen[name] is not None}
        keys = store_keys([each.keys for each in inputs], [each.path for each in inputs], taken)
        self._inputs = [replace(each, keys=dict(own)) for each, own in zip(inputs, keys, strict=True)]
        self._haloes = haloes_of(keys)
        self._unlisted = dict(failures)

    def run(self, db: Database, jobs: int | None = None, scheduler: Any = None) -> Ingested:
        failures = dict(self._unlisted)
        done: list[str] = []
        try:
            with Writer(db) as writer, progress("Ingesting", len(self._inputs), "files") as advance:
                note_haloes(db, self._haloes)
                for source, failure in self._work(db, writer, advance, jobs, scheduler):
                    if failure is None:
                        done.append(source)
                    else:
                        failures[source] = failure
        finally:
            failed = record_failures(db, failures, done)
        return Ingested(writer.tally, failed)

    def _work(
        self, db: Database, writer: Writer, advance: Callable[[int], None], jobs: int | None, scheduler: Any
    ) -> Iterator[tuple[str, str | None]]:
        """Yield each file that was read, with the reason if it failed."""
        vanished = Vanished()
        notes: set[str] = set()

        def needed() -> Iterator[Job]:
            compiled = False
            for job in plan(db, self._inputs, self._reading, self._grid, vanished):
                writer.tally.unchanged += job.up_to_date
                if job.requests:
                    if not compiled:
                        ensure_compiled()
                        compiled = True
                    yield job
                else:
                    advance(1)

        outcomes = workers.run(read_job, needed(), jobs, scheduler, _crashed, then=extract_job)
        with closing(outcomes):
            for job, outcome in outcomes:
                for row in outcome.rows:
                    row.moved_from = vanished.claim(row.facts) if job.has_new_content else None
                if outcome.failure is None:
                    writer.add(outcome.rows, job.outdated)
                for note in outcome.notes - notes:
                    notes.add(note)
                    say(note)
                advance(1)
                yield str(job.path), outcome.failure


def as_paths(sources: Iterable[Source | Iterable[Source]]) -> list[Path]:
    """Arguments that are each a path or several."""
    try:
        return [
            Path(path).expanduser()
            for source in sources
            for path in ([source] if isinstance(source, str | os.PathLike) else source)
        ]
    except TypeError:
        raise UsageError(
            "Give the paths of files or folders; for arrays, use `add` or `add_features`."
        ) from None


def _crashed(job: Job) -> Outcome:
    return Outcome(failure=f"The file was given up: {workers.CRASHED}.")
