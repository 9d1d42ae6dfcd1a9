"""A .duckdb file that the plain DuckDB client opens, with the store's views and no need of featstore."""

from pathlib import Path

import duckdb
import pyarrow as pa

from featstore.errors import FeatstoreError
from featstore.exchange.batches import Selection
from featstore.features.catalogue import N_FEATURES
from featstore.store.keys import beside_features
from featstore.store.quoting import identifier, literal

COPIED = ("feature_info", "haloes", "runs", "predictions", "failures")
TABLES = {"images", "feature_vectors", *COPIED}
# DuckDB holds a row group in memory until it is full, and its default of 122,880 rows would be 1.4 GB.
# Version 1.2 is the oldest file format with smaller ones.
FILE_OPTIONS = "row_group_size 2048, storage_version 'v1.2.0'"
CONFIG: dict = {"memory_limit": "300MB", "temp_directory": "", "threads": 2}  # each thread holds a row group
VIEWS = {
    "features": "select {keys}, vectors.features from images join feature_vectors as vectors using (id)",
    "feature_values": """
        select {keys}, info.feature, info.name, vectors.features[info.feature + 1] as value
        from images join feature_vectors as vectors using (id) cross join feature_info as info
    """,
}


def write_duckdb(rows: Selection, path: Path) -> None:
    """Write the selected images, and the store's small tables whole."""
    try:
        with duckdb.connect(config=CONFIG) as connection:
            connection.execute("set enable_progress_bar = false")
            connection.execute(
                f"attach {literal(str(path.absolute()))} as export ({FILE_OPTIONS}); use export"
            )
            _fill(connection, rows)
            connection.execute("checkpoint export")
    except duckdb.Error as error:
        raise FeatstoreError(f"The DuckDB file cannot be written: {error}") from None
    finally:
        path.with_name(path.name + ".wal").unlink(missing_ok=True)


def is_duckdb_export(path: Path) -> bool:
    """Whether a file holds the tables and views of an export, and nothing that a user has added."""
    names = """
        select table_name from information_schema.tables
        union all select function_name from duckdb_functions() where not internal
    """
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.execute(f"attach {literal(str(path.absolute()))} as former (read_only, type duckdb)")
            return {name for (name,) in connection.sql(names).fetchall()} == TABLES | VIEWS.keys()
    except duckdb.Error:
        return False


def _fill(connection: duckdb.DuckDBPyConnection, rows: Selection) -> None:
    columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in rows.snapshot.columns.items())
    connection.execute(f"create table images ({columns})")
    connection.execute("create table feature_vectors (id bigint, features float[])")
    for keys, matrix in rows.batches():
        vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), N_FEATURES)
        connection.from_arrow(keys.to_arrow()).insert_into("images")
        connection.from_arrow(pa.table({"id": keys["id"], "features": vectors})).insert_into(
            "feature_vectors"
        )
        del matrix, vectors  # before the next batch is read
    for name in COPIED:
        with rows.snapshot.execute(f"select * from {name}") as relation:
            connection.from_arrow(relation.to_arrow_table()).create(name)
    names = rows.snapshot.columns
    aliases = ", ".join(
        f"images.{identifier(name)} as {identifier(beside_features(name, names))}" for name in names
    )
    for name, query in VIEWS.items():
        connection.execute(f"create view {name} as {query.format(keys=aliases)}")
