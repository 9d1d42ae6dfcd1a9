"""An open store: queries on its current version, and changes to its small tables."""

import os
import threading
from typing import TYPE_CHECKING, Any

from featstore.store.delta import Table
from featstore.store.folder import Folder
from featstore.store.schema import REPLACED_BY, TABLES, arrow_schema
from featstore.store.snapshot import Snapshot

if TYPE_CHECKING:
    import polars as pl


class Database:
    """A store's tables. It holds no lock while it is open, so it never blocks another process."""

    def __init__(self, path: str | os.PathLike[str], create: bool = False, read_only: bool = False) -> None:
        self.folder = Folder(path, create, read_only)
        self.path = self.folder.path
        self._session: Snapshot | None = None
        self._session_lock = threading.Lock()

    def snapshot(self) -> Snapshot:
        """The current version, for several reads that must agree with each other."""
        return Snapshot(self.folder)

    def sql(self, query: str, params: Any = None, **frames: Any) -> "pl.DataFrame":
        """Run SQL on the current version of the store, and return the result of its last statement.

        Views and tables that a query creates stay in memory for later queries.

        Parameters
        ----------
        params
            Values for the query's `?` (a list) or `$name` (a dict) placeholders.
        **frames
            Polars frames that this query can read by these names.
        """
        with self._session_lock:
            if self._session is None:
                self._session = self.snapshot()
            else:
                self._session.refresh()
            return self._session.sql(query, params, **frames)

    def close(self) -> None:
        """Free the memory of the SQL session, with the views and tables that queries have made."""
        if self._session is not None:
            self._session.close()
            self._session = None

    def put(self, table: str, rows: "pl.DataFrame", drop: "pl.DataFrame | None" = None) -> None:
        """Add rows to a small table, in place of those with the same key. Missing columns are NULL.

        The rows whose keys are in `drop` leave in the same commit.
        """
        import polars as pl

        from featstore.store.layout import merge_small_files, read_rows, write_rows

        schema, key = arrow_schema(TABLES[table]), REPLACED_BY[table]
        empty = pl.DataFrame(schema.empty_table())
        rows = pl.concat(
            [empty, rows.cast({name: empty.schema[name] for name in rows.columns})], how="diagonal"
        )
        outgoing = rows.select(key) if drop is None else pl.concat([rows.select(key), drop.select(key)])
        with self.folder.locked():
            stored = Table(self.path, table)
            stored.require_files()
            replaced = [
                file
                for file in stored.files
                if len(
                    pl.read_parquet(file.path, columns=key, glob=False).join(
                        outgoing, key, "semi", nulls_equal=True
                    )
                )
            ]
            kept = [
                pl.DataFrame(read_rows(stored, file)).join(outgoing, key, "anti", nulls_equal=True)
                for file in replaced
            ]
            stored.commit(write_rows(stored, pl.concat([*kept, rows]).to_arrow().cast(schema)), replaced)
            merge_small_files(stored)
            stored.vacuum()
