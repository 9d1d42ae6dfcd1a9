"""Changing the keys of stored images, and removing images. Each change is one commit."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from featstore.errors import UsageError
from featstore.store.database import Database
from featstore.store.delta import File
from featstore.store.keys import Keys, apply_keys
from featstore.store.layout import read_rows, write_rows
from featstore.store.schema import KEY_COLUMNS, SNAPSHOT_KEY, Columns, arrow_schema
from featstore.store.snapshot import Ids, Snapshot


def set_keys(db: Database, changes: Mapping[int, Keys], types: Columns) -> int:
    """Give images, by id, new values of some keys. Returns how many there were."""

    def change(rows: pa.Table, at: np.ndarray) -> pa.Table:
        records = rows.select(list(KEY_COLUMNS)).to_pylist(maps_as_pydicts="strict")
        for number in at:
            apply_keys(records[number], changes[records[number]["id"]])
        keys = pa.Table.from_pylist(records, arrow_schema(KEY_COLUMNS))
        return pa.Table.from_arrays(keys.columns + rows.columns[len(KEY_COLUMNS) :], schema=rows.schema)

    with db.folder.locked(), db.snapshot() as snapshot:
        db.folder.declare(changes.values(), types)
        return _rewrite(snapshot, list(changes), change)


def remove(db: Database, where: str) -> int:
    """Remove the images that pass a SQL predicate, without asking. Returns how many there were."""
    if not isinstance(where, str):
        raise UsageError("Say which images to remove, by a SQL predicate on `images`.")
    with db.snapshot() as snapshot:
        return remove_ids(db, snapshot.select(["id"], where)["id"].to_numpy())


def remove_ids(db: Database, ids: Ids) -> int:
    """Remove images by id, and the haloes of snapshots that have no image left. Returns how many images."""
    runs = f"select distinct {', '.join(SNAPSHOT_KEY)} from images"
    with db.folder.locked(), db.snapshot() as snapshot:
        before = snapshot.sql(runs)
        count = _rewrite(snapshot, ids, lambda rows, at: rows.take(np.delete(np.arange(len(rows)), at)))
        with db.snapshot() as current:
            emptied = before.join(current.sql(runs), list(SNAPSHOT_KEY), "anti", nulls_equal=True)
        for table in ("haloes", "members", "snapshots"):
            orphans = snapshot.sql(f"from {table}").join(
                emptied, list(SNAPSHOT_KEY), "semi", nulls_equal=True
            )
            if len(orphans):
                db.put(table, orphans.clear(), drop=orphans)
        return count


def _rewrite(snapshot: Snapshot, ids: Ids, change: Callable[[pa.Table, np.ndarray], pa.Table]) -> int:
    """Rewrite, one at a time, the files that hold `ids`. `change` gets a file and those rows' numbers."""
    images = snapshot.table("images")
    found = pl.DataFrame(snapshot.stored_keys(["file_index", "file_row_number"], "id", ids))
    added: list[File] = []
    removed: list[File] = []
    for index, numbers in found.group_by("file_index").agg("file_row_number").iter_rows():
        removed.append(images.files[index])
        added += write_rows(images, change(read_rows(images, removed[-1]), np.array(numbers)))
    images.commit(added, removed)
    return len(found)
