"""Reading features and pixels by file and row, so that a slice costs what it holds."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featstore.errors import UsageError
from featstore.features.catalogue import GROUPS, N_FEATURES
from featstore.store.delta import DamagedStoreError, File
from featstore.store.row import decode_pixels
from featstore.store.schema import GROUP_COLUMNS

T = TypeVar("T")

# A file, the rows wanted from it in increasing order, and where each goes in the result.
Location = tuple[File, np.ndarray, np.ndarray]

MOST_THREADS = 8  # each holds a row group, of up to 24 MB, twice
_GROUP_OF = np.repeat(np.arange(len(GROUPS)), [group.size for group in GROUPS])


def feature_indices(features: Sequence[int] | np.ndarray | None) -> np.ndarray:
    indices = np.arange(N_FEATURES) if features is None else np.asarray(features, np.int64)
    if indices.size and not (indices.min() >= 0 and indices.max() < N_FEATURES):
        raise UsageError(f"Features are numbered from 0 to {N_FEATURES - 1}.")
    return indices


def feature_blocks(
    locations: list[Location], features: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield positions in the result and their float32 features, one row group at a time."""
    needed = np.unique(_GROUP_OF[features])
    read = np.flatnonzero(np.isin(_GROUP_OF, needed))
    chosen = None if np.array_equal(read, features) else np.searchsorted(read, features)

    def to_block(table: pa.Table, rows: np.ndarray) -> np.ndarray:
        groups = [column.chunk(0).values.to_numpy().reshape(len(table), -1) for column in table.columns]
        if len(rows) < len(table) or not np.array_equal(rows, np.arange(len(table))):
            groups = [values[rows] for values in groups]
        block = np.concatenate(groups, axis=1) if groups else np.empty((len(rows), 0), np.float32)
        return block if chosen is None else block.take(chosen, axis=1)

    return _row_groups(locations, [GROUP_COLUMNS[group] for group in needed], to_block)


def pixel_blocks(locations: list[Location]) -> Iterator[tuple[np.ndarray, list[np.ndarray | None]]]:
    """Yield positions in the result and their pixels, one row group at a time."""

    def to_arrays(table: pa.Table, rows: np.ndarray) -> list[np.ndarray | None]:
        contents = table["pixels"].take(rows).to_pylist()
        return [None if content is None else decode_pixels(content) for content in contents]

    return _row_groups(locations, ["pixels"], to_arrays)


def _row_groups(
    locations: list[Location], columns: list[str], convert: Callable[[pa.Table, np.ndarray], T]
) -> Iterator[tuple[np.ndarray, T]]:
    def read(file: File, metadata: pq.FileMetaData, group: int, rows: np.ndarray) -> T:
        try:
            with pq.ParquetFile(
                pa.OSFile(str(file.path)),
                metadata=metadata,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as parquet:
                table = parquet.read_row_group(group, columns, use_threads=False)
        except (OSError, pa.ArrowInvalid):
            raise DamagedStoreError(file.path, "cannot be read") from None
        return convert(table, rows)

    threads = min(pa.cpu_count(), MOST_THREADS)
    pending: deque[tuple[np.ndarray, Future[T]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for file, rows, positions in locations:
            metadata = _metadata(file)
            starts = np.cumsum([0] + [metadata.row_group(g).num_rows for g in range(metadata.num_row_groups)])
            cuts = np.searchsorted(rows, starts)
            for group in np.flatnonzero(np.diff(cuts)).tolist():
                part = slice(cuts[group], cuts[group + 1])
                pending.append(
                    (positions[part], pool.submit(read, file, metadata, group, rows[part] - starts[group]))
                )
                if len(pending) > threads:
                    at, future = pending.popleft()
                    yield at, future.result()
        yield from ((at, future.result()) for at, future in pending)


def _metadata(file: File) -> pq.FileMetaData:
    try:
        with pa.OSFile(str(file.path)) as source:
            return pq.read_metadata(source)
    except (OSError, pa.ArrowInvalid):
        raise DamagedStoreError(file.path, "cannot be read") from None
