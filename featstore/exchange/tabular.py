"""Keys and features as one Parquet or CSV table: wide, a row per image, or long, a row per value."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from featstore.exchange.batches import Selection
from featstore.features.catalogue import FEATURE_NAMES, N_FEATURES
from featstore.store.keys import beside_features
from featstore.tables import spreadsheet_safe

MARK = "featstore export"  # in a Parquet file's metadata
LONG_COLUMNS = ("feature", "name", "value")
LONG_IMAGES = 256  # per piece of a long table: 747,264 rows
# Left out of a long table, where each would stand 2919 times. The wide table has them, by `id`.
BULKY_COLUMNS = ("pixel_hash", "origin", "recipe", "reading", "direction", "roll")
TRANSPOSED_ROWS = 64  # at a time, so that both sides stay in the cache


def write_parquet(rows: Selection, path: Path, long: bool) -> None:
    """Write a row group per batch. Dictionaries and statistics pay for keys, but not for features."""
    with ExitStack() as stack:
        writer = None
        for table in _pieces(rows, long, text=False):
            if writer is None:
                keys = table.column_names[: -1 if long else -N_FEATURES]
                file = stack.enter_context(pa.OSFile(str(path), "wb"))
                writer = pq.ParquetWriter(
                    file, table.schema, use_dictionary=keys, write_statistics=keys, store_schema=False
                )
                stack.enter_context(writer).add_key_value_metadata({MARK: ""})
            writer.write_table(table)
            del table  # before the next is made


def write_csv(rows: Selection, path: Path, long: bool) -> None:
    """Write CSV in which no text is a spreadsheet's formula."""
    with path.open("wb") as file:
        for table in _pieces(rows, long, text=True):
            pl.DataFrame(table).write_csv(file, include_header=file.tell() == 0)
            del table


def is_parquet_export(path: Path) -> bool:
    """Whether `write_parquet` wrote this file."""
    try:
        with pa.OSFile(str(path)) as file:
            return MARK.encode() in (pq.read_metadata(file).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def is_csv_export(path: Path) -> bool:
    """Whether a file has the header that `write_csv` writes."""
    with path.open("rb") as file:
        header = file.readline(2**20).decode(errors="replace")
    return header.startswith("id,") and header.endswith((f",{FEATURE_NAMES[-1]}\n", ",feature,name,value\n"))


def _pieces(rows: Selection, long: bool, text: bool) -> Iterator[pa.Table]:
    names = _long_keys(rows) if long else {name: name for name in rows.snapshot.columns}
    for keys, matrix in rows.batches():
        if text:
            keys = keys.with_columns(pl.col("direction").cast(pl.List(pl.String)).list.join(" "))
        keys = keys[list(names)].rename(names)
        table = (spreadsheet_safe(keys) if text else keys).to_arrow(compat_level=pl.CompatLevel.oldest())
        yield from _long(table, matrix) if long else [_wide(table, matrix)]
        del matrix


def _wide(keys: pa.Table, matrix: np.ndarray) -> pa.Table:
    columns = np.empty(matrix.shape[::-1], np.float32)
    for start in range(0, len(matrix), TRANSPOSED_ROWS):
        columns[:, start : start + TRANSPOSED_ROWS] = matrix[start : start + TRANSPOSED_ROWS].T
    return pa.table([*keys.columns, *columns], [*keys.column_names, *FEATURE_NAMES])


def _long_keys(rows: Selection) -> dict[str, str]:
    """The columns that some row fills, and their names beside `feature`, `name` and `value`."""
    kept = [name for name in rows.filled_columns() if name not in BULKY_COLUMNS]
    return {name: beside_features(name, rows.snapshot.columns) for name in kept}


def _long(keys: pa.Table, matrix: np.ndarray) -> Iterator[pa.Table]:
    """Text goes into dictionaries, so that repeating it copies none."""
    columns = [
        column.combine_chunks().dictionary_encode() if column.type == pa.large_string() else column
        for column in keys.columns
    ]
    for start in range(0, len(matrix), LONG_IMAGES):
        values = matrix[start : start + LONG_IMAGES]
        images = pa.array(np.repeat(np.arange(start, start + len(values), dtype=np.int32), N_FEATURES))
        features = np.tile(np.arange(N_FEATURES, dtype=np.int32), len(values))
        names = pa.DictionaryArray.from_arrays(features, FEATURE_NAMES)
        repeated = [column.take(images) for column in columns]
        yield pa.table([*repeated, features, names, values.ravel()], [*keys.column_names, *LONG_COLUMNS])
