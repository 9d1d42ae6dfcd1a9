"""Fortran's unformatted records, in which Gadget and RAMSES write: a length, the bytes, the length."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

ByteOrder = Literal["little", "big"]
MARKER = 4  # bytes
MAX_RECORDS = 10_000  # a file of zeros would otherwise pass for millions of empty records


@dataclass(frozen=True)
class Column:
    """An array in a file, read a slice at a time."""

    path: Path
    offset: int
    dtype: np.dtype  # of one row, which may itself be a vector or a structure
    length: int
    field: str | None = None

    def __len__(self) -> int:
        return self.length

    @property
    def shape(self) -> tuple[int]:
        return (self.length,)

    def __getitem__(self, rows: slice) -> NDArray:
        start, stop, _ = rows.indices(self.length)
        offset = self.offset + start * self.dtype.itemsize
        values = np.fromfile(self.path, self.dtype, stop - start, offset=offset)
        return values[self.field] if self.field else values

    def part(self, start: int, length: int) -> "Column":
        return replace(self, offset=self.offset + start * self.dtype.itemsize, length=length)


@dataclass(frozen=True)
class Record:
    path: Path
    offset: int
    size: int
    order: ByteOrder

    def read(self, dtype: DTypeLike) -> NDArray:
        """The whole record, as values of this type."""
        ordered = np.dtype(dtype).newbyteorder(self.order)
        return np.fromfile(self.path, ordered, self.size // ordered.itemsize, offset=self.offset)

    def column(self, kind: str, length: int, width: int = 1) -> Column:
        """The record as `length` rows of floats ("f") or integers ("i", "u"), as wide as its size implies."""
        size, rest = divmod(self.size, length * width)
        if rest or size not in ((4, 8) if kind == "f" else (1, 4, 8)):
            raise ValueError(f"a block of {self.size} bytes does not fit its {length} particles")
        dtype = np.dtype(f"{kind}{size}").newbyteorder(self.order)
        return Column(self.path, self.offset, np.dtype((dtype, (width,))) if width > 1 else dtype, length)


def byte_order(start: bytes, sizes: tuple[int, ...]) -> ByteOrder | None:
    """The order in which a file's first record has one of these sizes, if there is one."""
    orders: tuple[ByteOrder, ...] = ("little", "big")
    return next((order for order in orders if int.from_bytes(start[:MARKER], order) in sizes), None)


def read_records(path: Path, first_sizes: tuple[int, ...]) -> list[Record]:
    """Where each record of a file lies. The size of the first one tells the byte order."""
    records: list[Record] = []
    with path.open("rb") as file:
        order = byte_order(file.read(MARKER), first_sizes)
        if order is None:
            raise ValueError(f"{path.name} does not start with a header")
        file.seek(0)
        while marker := file.read(MARKER):
            record = Record(path, file.tell(), int.from_bytes(marker, order), order)
            file.seek(record.size, os.SEEK_CUR)
            if file.read(MARKER) != marker:
                raise ValueError(f"{path.name} is cut short or damaged in block {len(records) + 1}")
            records.append(record)
            if len(records) > MAX_RECORDS:
                raise ValueError(f"{path.name} has more than {MAX_RECORDS} blocks")
    return records
