"""The store's record of each projected snapshot, which spares a rerun the reading and keeps runs apart."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from featstore.errors import FeatstoreError
from featstore.haloes.counterparts import number_counterparts
from featstore.haloes.snapshots import Snapshot
from featstore.pipeline.sightlines import RunKey
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.quoting import literal
from featstore.store.row import array_digest, digest

FOUND = "found"  # in place of a catalogue's digest, where the built-in finder chose the haloes
KEY = list(RunKey._fields)
OF_RUN = "simulation = ? and model = ? and redshift = ?"


@dataclass(frozen=True)
class Record:
    """Where a run's haloes came from."""

    request: str  # digest of the paths and options that were given
    stamps: dict[str, list[int]]  # the size and time of each file that was read
    particles: str  # digest of the snapshot's contents
    catalogue: str  # digest of its hosts, or FOUND
    hosts: int  # how many it has
    box: float | None
    numbered: bool  # whether the catalogue brought its own counterparts


def stamps(files: list[Path] | list[str]) -> dict[str, list[int]]:
    """The size and time of those files that exist."""
    found = [(path, path.stat()) for file in files if (path := Path(file).resolve()).is_file()]
    return {str(path): [status.st_size, status.st_mtime_ns] for path, status in found}


def particles_digest(snapshot: Snapshot) -> str:
    masses = snapshot.masses
    weights = f"{masses:.5g}" if isinstance(masses, float) else array_digest(masses)
    return digest(array_digest(snapshot.positions), weights, snapshot.box)


def hosts_digest(hosts: pl.DataFrame) -> str:
    values = hosts.select("mass", "x", "y", "z").fill_null(0).to_numpy().astype(np.float32)
    return digest(array_digest(hosts["halo"].to_numpy()), array_digest(values))


def records(db: Database) -> dict[RunKey, Record]:
    rows = db.sql("select simulation, model, redshift, record from snapshots").rows()
    return {RunKey(*key): Record(**json.loads(record)) for *key, record in rows}


def recall(db: Database, request: str) -> tuple[RunKey, Record] | None:
    """The run that the same request made before, if none of its files has changed since."""
    for run, record in records(db).items():
        if record.request == request and record.stamps and stamps(list(record.stamps)) == record.stamps:
            return run, record
    return None


def stored_haloes(db: Database, run: RunKey) -> pl.DataFrame:
    """The haloes that earlier commands chose, heaviest first."""
    query = f"""
        select halo, mass, radius, x, y, z, counterpart from haloes
        semi join members using (simulation, model, redshift, halo)
        where {OF_RUN} order by mass desc, halo"""
    return db.sql(query, list(run))


@contextmanager
def claimed(db: Database, run: RunKey) -> Iterator[None]:
    """Keep other commands off a run's keys, so that two cannot each find them free."""
    db.folder.require_writable()
    lock = FileLock(db.path / "locks" / f"{digest(*run)}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another command that is projecting {run}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def same_run(db: Database, run: RunKey, particles: str, catalogue: str) -> Record | None:
    """The record of these keys, if it is of these contents. Other contents that have images are refused."""
    record = records(db).get(run)
    if record is None or (record.particles, record.catalogue) == (particles, catalogue):
        return record
    images = db.sql(f"select count(*) from images where {OF_RUN} and direction is not null", list(run)).item()
    if not images:
        return None
    source = db.sql(f"select source from snapshots where {OF_RUN}", list(run)).item() or "an array"
    difference = (
        "another snapshot, or other units" if record.particles != particles else "another catalogue of haloes"
    )
    where = f"simulation = {literal(run.simulation)} and model = {literal(run.model)}"
    raise FeatstoreError(
        f"The store has {images:,} images of {run} in simulation {run.simulation}, made from {source} with "
        f"{difference}. To keep both, pass another --model or --simulation; to replace them, first run "
        f'`featstore remove` with --where "{where} and redshift = {run.redshift}".'
    )


def register(
    db: Database, run: RunKey, source: str | None, record: Record, haloes: pl.DataFrame, fresh: bool
) -> None:
    """Note a run and its chosen haloes (with `ids`), and match counterparts across its simulation.

    `fresh` drops what was noted under these keys before. The record comes last, so an interrupted call
    is made again by the rerun.
    """
    keyed = [pl.lit(value).alias(name) for name, value in run._asdict().items()]
    with db.folder.locked():
        known = {key: each for key, each in records(db).items() if key.simulation == run.simulation} | {
            run: record
        }
        stored = db.sql(
            f"select * from haloes join members using ({', '.join(KEY)}, halo) where simulation = ?",
            [run.simulation],
        )
        own = stored.filter(**run._asdict()).select(*KEY, "halo")
        outgoing = own if fresh else own.filter(pl.col("halo").is_in(haloes["halo"].implode()))
        new = haloes.with_columns(keyed)
        table = pl.concat([stored.join(outgoing, [*KEY, "halo"], "anti"), new], how="diagonal_relaxed")
        table = _with_counterparts(table, known, record.box)
        db.put("haloes", table.drop("ids"), drop=outgoing)
        db.put("members", new.select(*KEY, "halo", "ids"), drop=outgoing)
        db.put(
            "snapshots",
            pl.DataFrame([run._asdict() | {"source": source, "record": json.dumps(asdict(record))}]),
        )


def _with_counterparts(haloes: pl.DataFrame, runs: dict[RunKey, Record], box: float | None) -> pl.DataFrame:
    """Counterparts are numbered afresh from all the runs, except those that catalogues gave."""
    if all(record.numbered for record in runs.values()):
        return haloes
    numbered = {run for run, record in runs.items() if record.numbered}
    given = pl.Series([key in numbered for key in haloes.select(KEY).rows()])
    haloes = haloes.with_columns(counterpart=pl.when(given).then("counterpart"))
    return haloes.with_columns(number_counterparts(haloes, box))
