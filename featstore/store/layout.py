"""Which rows share a file, and which small files are merged.

A selection nearly always fixes smoothing, split and redshift, and picks some models. So rows are
filed by the first three and cut into row groups by model: a slice then reads little but itself.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from featstore.store.delta import File, Table
from featstore.store.schema import TABLES, arrow_schema

FILE_KEYS = ("smoothing", "split", "redshift")
ROW_GROUP_KEYS = ("model", "noise_snr")
FEWEST_ROWS = 256  # below this, 124 column chunks cost more to open than to read
ROW_GROUP_ROWS = 2048
FULL_BYTES = 24 * 2**20  # a file of this size is not merged again
MERGE_WIDTH = 4


def write_rows(table: Table, rows: pa.Table) -> list[File]:
    """Write rows to as many files as they have well-filled clusters."""
    if not len(rows):
        return []
    if table.name != "images":
        return [table.write([rows])]
    return [
        table.write(list(_row_groups(rows, at)), hashlib.sha256(repr(values).encode()).hexdigest()[:8])
        for values, at in _clusters(rows, np.arange(len(rows)), FILE_KEYS)
    ]


def read_rows(table: Table, file: File) -> pa.Table:
    """A whole file, in the table's own Arrow types."""
    return file.read().cast(arrow_schema(TABLES[table.name]))


def _clusters(
    rows: pa.Table, at: np.ndarray, keys: tuple[str, ...], values: tuple = ()
) -> Iterator[tuple[tuple, np.ndarray]]:
    """Split the rows `at` by one key after another. Those of rare values stay together."""
    if keys:
        encoded = rows[keys[0]].take(at).combine_chunks().dictionary_encode(null_encoding="encode")
        codes = encoded.indices.to_numpy()
        common = np.flatnonzero(np.bincount(codes) >= FEWEST_ROWS)
        for code in common:
            value = encoded.dictionary[code].as_py()
            yield from _clusters(rows, at[codes == code], keys[1:], (*values, value))
        at = at[~np.isin(codes, common)]
    if len(at):
        yield values, at


def _row_groups(rows: pa.Table, at: np.ndarray) -> Iterator[pa.Table]:
    for _, cluster in _clusters(rows, at, ROW_GROUP_KEYS):
        for part in np.array_split(cluster, math.ceil(len(cluster) / ROW_GROUP_ROWS)):
            adjacent = part[-1] - part[0] + 1 == len(part)
            yield rows.slice(part[0], len(part)) if adjacent else rows.take(part)


def merge_small_files(table: Table, thorough: bool = False) -> None:
    """Merge files of one cluster and like size, four at a time, so that a row is rewritten only a few times.

    With `thorough`, merge until each cluster has at most one small file.
    """
    while files := (_any_small_files if thorough else _like_sized_files)(table.files):
        rows = pa.concat_tables(read_rows(table, file) for file in files).combine_chunks()
        table.commit(write_rows(table, rows), files, data_change=False)


def _like_sized_files(files: list[File]) -> list[File]:
    tiers = defaultdict(list)
    for file in files:
        if file.size < FULL_BYTES:
            tiers[file.cluster, int(math.log(FULL_BYTES / file.size, MERGE_WIDTH))].append(file)
    return next((tier[:MERGE_WIDTH] for tier in tiers.values() if len(tier) >= MERGE_WIDTH), [])


def _any_small_files(files: list[File]) -> list[File]:
    clusters: dict[str, list[File]] = defaultdict(list)
    for file in files:
        chosen = clusters[file.cluster]
        if file.size < FULL_BYTES and sum(other.size for other in chosen) < (MERGE_WIDTH - 1) * FULL_BYTES:
            chosen.append(file)
    return next((chosen for chosen in clusters.values() if len(chosen) > 1), [])
