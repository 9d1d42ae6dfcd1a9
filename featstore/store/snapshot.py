"""One version of a store, and an in-memory DuckDB connection with views over its files."""

import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import numpy as np

from featstore.errors import FeatstoreError
from featstore.features.catalogue import feature_info
from featstore.store import statements, views
from featstore.store.delta import Table
from featstore.store.folder import Folder
from featstore.store.quoting import identifier
from featstore.store.schema import IMAGE_COLUMNS, KEY_COLUMNS, Columns

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from featstore.store.fetch import Location

Ids = Sequence[int] | np.ndarray

CATALOGUE = "featstore.catalogue"


class Snapshot:
    """Reads one version of a store, whatever is committed meanwhile.

    Views, macros and UDFs are made when a query first mentions them, so a small query starts quickly.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._tables: dict[str, Table] = {}
        self._defined: set[str] = set()
        self._stale = False
        self._user_columns: Columns = {}
        self._key_paths: list[Path] = []
        self.refresh()
        self.connection = _connect()
        self._side = self.connection.cursor()  # free while a UDF runs on the connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def refresh(self) -> None:
        """Move to the store's current version."""
        for table in self._tables.values():
            version = table.version
            table.refresh()
            self._stale |= table.version != version
        self.table("images").require_files()
        # Read after the log, since a writer records a column before it commits rows that have it.
        user_columns = self._folder.user_columns()
        key_paths = views.key_paths(self.table("images"))
        self._stale |= (user_columns, key_paths) != (self._user_columns, self._key_paths)
        self._user_columns, self._key_paths = user_columns, key_paths

    def table(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = Table(self._folder.path, name)
        return self._tables[name]

    @property
    def version(self) -> int:
        return self.table("images").version

    @property
    def columns(self) -> Columns:
        """The columns of `images`, with their DuckDB types."""
        return IMAGE_COLUMNS | self._user_columns

    def column(self, name: str) -> str:
        """The column of `images` that a user means by `name`."""
        if name.strip().lower() not in self.columns:
            raise FeatstoreError(f"The store has no column {name!r}; choose from {', '.join(self.columns)}.")
        return name.strip().lower()

    def sql(self, query: str, params: Any = None, **frames: Any) -> "pl.DataFrame":
        """The result of a query's last statement. `frames` are visible to it as tables."""
        with self.execute(query, params, **frames) as result:
            return statements.as_frame(result)

    @contextmanager
    def execute(self, query: str, params: Any = None, **frames: Any) -> Iterator[Any]:
        """Yield a query's DuckDB relation, from which to stream its result; None if it has no result."""
        try:
            parsed = self.connection.extract_statements(query)
            if not parsed:
                raise FeatstoreError("The query is empty; try `select * from images limit 5`.")
            for statement in parsed:
                statements.check(statement)
            self._define(query)
            self._stale |= any(statement.type.name != "SELECT" for statement in parsed)  # it may drop a view
            for name, frame in frames.items():
                self.connection.register(name, frame)
            try:
                yield self.connection.sql(query, params=params)
            finally:
                for name in frames:
                    self.connection.unregister(name)
        except duckdb.Error as error:
            raise statements.readable(error) from None

    def select(self, columns: Sequence[str], where: str | None = None) -> "pl.DataFrame":
        """Some columns of the rows of `images` that pass a user's predicate."""
        predicate = "true" if where is None else where
        return self.sql(f"select {', '.join(map(identifier, columns))} from images where (\n{predicate}\n)")

    def stored_keys(
        self, columns: Sequence[str], key: str, values: Any, expression: str | None = None
    ) -> "pa.Table":
        """Stored columns, bookkeeping included, of the rows whose column `key` has one of `values`.

        The columns `file_index` and `file_row_number` say where a row lies. An `expression` is
        compared in place of the column, whose type it has.
        """
        import pyarrow as pa

        from featstore.store.schema import arrow_schema

        wanted = pa.table({"wanted": pa.array(values, arrow_schema({key: KEY_COLUMNS[key]})[0].type)})
        place = {"file_index": "BIGINT", "file_row_number": "BIGINT"}
        scan = views.scan(self._key_paths if len(wanted) else [], KEY_COLUMNS | place)
        query = (
            f"select {', '.join(map(identifier, columns))} from {scan} "
            f"where {expression or identifier(key)} in (select wanted from featstore_wanted)"
        )
        try:
            with self._side.cursor() as cursor:
                return cursor.register("featstore_wanted", wanted).sql(query).to_arrow_table()
        except duckdb.Error as error:
            raise statements.readable(error) from None

    def matrices(self, ids: Ids, features: Ids | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The features of some images in bounded memory: positions in `ids`, and their float32 rows."""
        from featstore.store import fetch

        return fetch.feature_blocks(self._locate(ids), fetch.feature_indices(features))

    def matrix(self, ids: Ids, features: Ids | None = None) -> np.ndarray:
        """The float32 features of some images, a row for each id."""
        from featstore.store import fetch

        matrix = np.empty((len(ids), len(fetch.feature_indices(features))), np.float32)
        for positions, block in self.matrices(ids, features):
            matrix[positions] = block
        return matrix

    def pixels(self, ids: Ids) -> list[Any]:
        """The pixels of some images, or None for one that was added as features alone."""
        from featstore.store import fetch

        arrays: list[np.ndarray | None] = [None] * len(ids)
        for positions, block in fetch.pixel_blocks(self._locate(ids)):
            for position, pixels in zip(positions, block, strict=True):
                arrays[position] = pixels
        return arrays

    def _locate(self, ids: Ids) -> list["Location"]:
        ids = np.asarray(ids, np.int64)
        found = self.stored_keys(["id", "file_index", "file_row_number"], "id", ids).sort_by("id")
        known, files, rows = (column.to_numpy().astype(np.int64) for column in found.columns)
        if len(missing := ids[~np.isin(ids, known)]):
            raise FeatstoreError(
                f"The store has no image with id {missing[0]}; take ids from the view `images`."
            )
        at = np.searchsorted(known, ids)
        files, rows = files[at], rows[at]
        order = np.lexsort((rows, files))
        parts = np.split(order, np.flatnonzero(np.diff(files[order])) + 1) if len(ids) else []
        return [(self.table("images").files[files[part[0]]], rows[part], part) for part in parts]

    def _define(self, query: str) -> None:
        """Create the views, macros and UDFs that `query` mentions, if they are missing or out of date."""
        from featstore.store.udfs import UDFS

        words = set(re.findall(r"\w+", query.lower()))
        view_files, macro_files = views.definitions("views"), views.definitions("macros")
        if self._stale:
            self._stale = False
            words |= self._defined & view_files.keys()  # a user's own view may read one
            self._defined -= view_files.keys() | macro_files.keys()
        if words & {"show", "information_schema", "duckdb_views"}:
            words |= view_files.keys()
        for name in sorted(words & {*view_files, *macro_files, *UDFS}):
            if name in self._defined:
                continue
            self._defined.add(name)  # first, since a macro's statement mentions the macro
            try:
                if name in UDFS:
                    UDFS[name](self, self.connection)
                elif name in macro_files:
                    self._define(macro_files[name])
                    self._create(macro_files[name])
                else:
                    self._create(views.fill_in(view_files[name], self.table, self._user_columns))
            except BaseException:
                self._defined.discard(name)
                raise

    def _create(self, statement: str) -> None:
        if CATALOGUE in statement and CATALOGUE not in self._defined:
            import pyarrow as pa

            self.connection.execute("create schema if not exists featstore")  # which `show tables` leaves out
            self.connection.from_arrow(pa.table(feature_info())).create(CATALOGUE)
            self._defined.add(CATALOGUE)
        self.connection.execute(statement)


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # it would keep every file that a scan reads
            "python_enable_replacements": False,  # our local variables are not the user's tables
            "temp_directory": str(Path(tempfile.gettempdir()) / f"featstore-{uuid.uuid4().hex}"),
        }
    )
    # Locked, since several settings name files to write.
    connection.execute("set enable_progress_bar = false; set lock_configuration = true")
    return connection
