"""Describing, checking, repairing and compacting a store."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from featstore.errors import UsageError
from featstore.progress import progress
from featstore.store.database import Database
from featstore.store.delta import RETENTION_HOURS, DamagedStoreError, File, Table, write_keys
from featstore.store.folder import FORMAT
from featstore.store.layout import merge_small_files
from featstore.store.quoting import identifier
from featstore.store.schema import KEY_COLUMNS, TABLES

QUARANTINE = "_damaged"
NAMING_COLUMNS = [
    "id",
    "source",
    "label",
    "split",
    "model",
    "redshift",
    "halo",
    "los",
    "noise_snr",
    "smoothing",
]
UNINFORMATIVE = {"id", "pixel_hash", "direction", "roll", "origin", "recipe", "reading"}
LISTED_VALUES = 8


@dataclass(frozen=True)
class Info:
    """What a store holds. `columns` has a row for each column of `images` that is in use."""

    path: Path
    format: int
    version: int
    images: int
    failures: int
    haloes: int
    runs: int
    classifiers: list[str]
    files: int
    bytes: int
    columns: pl.DataFrame


def info(db: Database) -> Info:
    """Count what the store holds, and summarise each column of `images`."""
    with db.snapshot() as snapshot:
        tables = {name: snapshot.table(name) for name in TABLES}
        files = [file for table in tables.values() for file in table.files]
        columns = []
        for name, kind in snapshot.columns.items():
            if name in UNINFORMATIVE:
                continue
            distinct, filled, lowest, highest = snapshot.sql(
                f"select count(*), sum(n)::bigint, min(v, {LISTED_VALUES})::varchar[], max(v)::varchar "
                f"from (select {identifier(name)}, count(*) from images group by 1) as counts(v, n) "
                "where v is not null"
            ).row(0)
            if distinct:
                values = ", ".join(lowest) if distinct <= LISTED_VALUES else f"{lowest[0]} … {highest}"
                columns.append((name, kind, filled, distinct, values))
        return Info(
            path=db.path,
            format=FORMAT,
            version=snapshot.version,
            **{
                name: sum(file.rows for file in tables[name].files)
                for name in ("images", "failures", "haloes", "runs")
            },
            classifiers=snapshot.sql("select name from classifiers order by name")["name"].to_list(),
            files=len(files),
            bytes=sum(file.size for file in files),
            columns=pl.DataFrame(columns, ["column", "type", "images", "distinct", "values"], orient="row"),
        )


def compact(db: Database, retention_hours: int = RETENTION_HOURS) -> None:
    """Merge small files, and delete those that were replaced longer ago than `retention_hours`."""
    if retention_hours < 0:
        raise UsageError("The retention period cannot be negative.")
    for name in TABLES:
        with db.folder.locked():
            table = Table(db.path, name)
            merge_small_files(table, thorough=True)
            table.vacuum(retention_hours)


def verify(db: Database, repair: bool = False) -> pl.DataFrame:
    """Check every file against its checksum. Returns a row for each image, or other file, affected.

    With `repair`, a damaged file leaves its table for the folder `_damaged`, so that its images can
    be ingested again, and a damaged copy of a file's keys is rewritten.
    """
    tables = [Table(db.path, name) for name in TABLES]
    found = []
    with progress("Verifying", sum(len(table.files) for table in tables), "files") as advance:
        for table in tables:
            for file in list(table.files):
                found += _check(db, table, file, repair)
                advance(1)
    report = pl.concat([pl.DataFrame(schema={"file": pl.String, "fault": pl.String}), *found], how="diagonal")
    return report.select(column.name for column in report if column.count() or not len(report))


def _check(db: Database, table: Table, file: File, repair: bool) -> list[pl.DataFrame]:
    keys = _read_keys(file) if table.name == "images" else None
    try:
        rows = file.read()
    except DamagedStoreError:
        fault = _fault(db, file.path, "damaged" if file.path.exists() else "missing")
        if repair:
            _quarantine(db, table, file)
        return [fault if keys is None else fault.join(_named(keys), how="cross")]
    # The copy is optional, but must be right where it exists. Through polars, to which NaN equals NaN.
    if table.name != "images" or (
        keys is not None and keys.equals(pl.DataFrame(rows.select(list(KEY_COLUMNS))))
    ):
        return []
    existed = file.keys_path.exists()
    if repair:
        with db.folder.locked():
            write_keys(file, rows)
    return [_fault(db, file.keys_path, "damaged copy of keys; no image is lost")] if existed else []


def _fault(db: Database, path: Path, fault: str) -> pl.DataFrame:
    return pl.DataFrame({"file": str(path.relative_to(db.path)), "fault": fault})


def _read_keys(file: File) -> pl.DataFrame | None:
    try:
        with pq.ParquetFile(pa.OSFile(str(file.keys_path)), page_checksum_verification=True) as parquet:
            return pl.DataFrame(parquet.read())
    except (OSError, ValueError, pa.ArrowException):
        return None


def _named(keys: pl.DataFrame) -> pl.DataFrame:
    """The keys by which a user knows images, with the user's own columns, so that no annotation is lost."""
    extra = keys["extra"].to_arrow().to_pylist(maps_as_pydicts="strict")
    own = {name: [row.get(name) for row in extra] for name in sorted(set().union(*extra) - {"file", "fault"})}
    return keys.select(NAMING_COLUMNS).with_columns(pl.Series(name, values) for name, values in own.items())


def _quarantine(db: Database, table: Table, file: File) -> None:
    with db.folder.locked():
        table.refresh()
        if file not in table.files:
            return
        folder = db.path / QUARANTINE
        folder.mkdir(exist_ok=True)
        table.commit([], [file])
        for path, name in ((file.path, file.path.name), (file.keys_path, f"keys-{file.path.name}")):
            if path.exists():
                path.replace(folder / name)
