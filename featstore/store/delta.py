"""One Delta table: immutable Parquet files, and the log that says which of them are current."""

import json
import os
import time
import uuid
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, RemoveAction

from featstore.errors import FeatstoreError
from featstore.files import PARTIAL, atomic_path, sync
from featstore.store.schema import GROUP_COLUMNS, KEY_COLUMNS, TABLES, arrow_schema

if TYPE_CHECKING:
    import pyarrow as pa

RETENTION_HOURS = 1  # how long a replaced file stays, for queries that began before it was replaced
LOG = "_delta_log"
KEYS = "_keys"  # Delta ignores folders that start with an underscore


class DamagedStoreError(FeatstoreError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"The store's file {path} {fault}; run `featstore verify` on the store.")


@dataclass(frozen=True)
class File:
    """A data file, named `<cluster>-<random>-<CRC-32>.parquet`."""

    path: Path
    size: int
    rows: int

    @property
    def cluster(self) -> str:
        return self.path.name.partition("-")[0]

    @property
    def keys_path(self) -> Path:
        """A copy of an image file's keys: quick to search, and it names the images if the file is lost."""
        return self.path.parent / KEYS / self.path.name

    def read(self) -> "pa.Table":
        """The whole file, checked, so that rewriting it can never hide damage."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise DamagedStoreError(self.path, "is missing") from None
        if not self.path.stem.endswith(_checksum(content)):
            raise DamagedStoreError(self.path, "is damaged")
        return pq.ParquetFile(pa.BufferReader(content)).read()


class Table:
    """A table at one version. Changing it needs the store's lock."""

    def __init__(self, store: Path, name: str) -> None:
        self.name = name
        self.path = store / name
        self.version = -1
        self.files: list[File] = []
        self._delta: DeltaTable | None = None
        self.refresh()

    def refresh(self) -> None:
        """Move to the current version."""
        try:
            if self._delta is not None:
                self._delta.update_incremental()
            elif any((self.path / LOG).glob("*.json")):
                self._delta = DeltaTable(self.path)
            elif any(self.path.glob("*.parquet")) and not any((self.path / LOG).glob("*.json")):
                raise DeltaError("it is missing")
            if self._delta is None or self._delta.version() == self.version:
                return
            actions = self._delta.get_add_actions()
        except (DeltaError, OSError) as error:
            reason = str(error).splitlines()[0]
            raise FeatstoreError(
                f"The log in {self.path / LOG} cannot be read ({reason}); restore it from a backup."
            ) from None
        columns = (actions.column(name).to_pylist() for name in ("path", "size_bytes", "num_records"))
        self.files = [
            File(self.path / name, size, rows) for name, size, rows in sorted(zip(*columns, strict=True))
        ]
        self.version = self._delta.version()

    def require_files(self) -> None:
        """Refuse to go on without one of the current files."""
        present = set(os.listdir(self.path)) if self.files else set()  # noqa: PTH208
        for file in self.files:
            if file.path.name not in present:
                raise DamagedStoreError(file.path, "is missing")

    def write(self, row_groups: Sequence["pa.Table"], cluster: str = "all") -> File:
        """Write a file, which is no part of the table until it is committed."""
        import pyarrow as pa

        self._create()
        content = _parquet(row_groups)
        name = f"{cluster}-{uuid.uuid4().hex[:12]}-{_checksum(content)}.parquet"
        file = File(self.path / name, len(content), sum(map(len, row_groups)))
        with atomic_path(file.path) as partial:
            partial.write_bytes(content)
        if self.name == "images":
            write_keys(file, pa.concat_tables(row_groups))
        return file

    def commit(self, added: Iterable[File], removed: Iterable[File] = (), data_change: bool = True) -> None:
        """Make one new version, in which `added` have joined the table and `removed` have left it."""
        now = int(time.time() * 1000)
        actions: list[AddAction | RemoveAction] = [
            AddAction(file.path.name, file.size, {}, now, data_change, json.dumps({"numRecords": file.rows}))
            for file in added
        ]
        actions += [RemoveAction(file.path.name, data_change, now, file.size, {}) for file in removed]
        if not actions:
            return
        delta = self._create()
        sync(self.path)
        try:
            delta.create_write_transaction(actions, "append", delta.schema())
        except DeltaError as error:
            raise OSError(str(error).splitlines()[0]) from error
        self.refresh()
        sync(self.path / LOG / f"{self.version:020}.json")
        sync(self.path / LOG)

    def vacuum(self, retention_hours: int = RETENTION_HOURS) -> None:
        """Delete the files that were replaced, or left by a crash, longer ago than the retention period."""
        if self._delta is None:
            return
        self._delta.vacuum(retention_hours, dry_run=False, enforce_retention_duration=False, full=True)
        self.refresh()
        kept = {file.path.name for file in self.files} | {path.name for path in self.path.iterdir()}
        for path in [*self.path.glob(f"{KEYS}/*"), *self.path.glob(f"{PARTIAL}*")]:
            if path.name not in kept or path.name.startswith(PARTIAL):
                path.unlink()

    def _create(self) -> DeltaTable:
        if self._delta is None:
            self.path.mkdir(exist_ok=True)
            settings = {"delta.checkpointInterval": "20", "delta.dataSkippingNumIndexedCols": "0"}
            try:
                self._delta = DeltaTable.create(
                    self.path, arrow_schema(TABLES[self.name]), configuration=settings
                )
            except DeltaError as error:
                raise OSError(str(error).splitlines()[0]) from error
            sync(self.path / LOG / f"{0:020}.json")
        return self._delta


def write_keys(file: File, rows: "pa.Table") -> None:
    """Write the copy of an image file's keys."""
    file.keys_path.parent.mkdir(exist_ok=True)
    with atomic_path(file.keys_path) as partial:
        partial.write_bytes(_parquet([rows.select(list(KEY_COLUMNS))]))


def _parquet(row_groups: Sequence["pa.Table"]) -> "pa.Buffer":
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = row_groups[0].schema
    bulky = {"pixels", "arrays", *GROUP_COLUMNS}
    small = [name for name in schema.names if name not in bulky]
    sink = pa.BufferOutputStream()
    # Snappy, since reading the feature matrix is most of the time of a classification.
    options = {"compression": "snappy", "use_dictionary": small, "write_statistics": small}
    with pq.ParquetWriter(sink, schema, write_page_checksum=True, store_schema=False, **options) as writer:
        for rows in row_groups:
            writer.write_table(rows)
    return sink.getvalue()


def _checksum(content: "bytes | pa.Buffer") -> str:
    return f"{zlib.crc32(content):08x}"
