"""Arrays with margins for vector kernels, and the bounded caches that spare making them for every image."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

MARGIN_BYTES = 128  # two of the widest registers, and a whole number of cache lines
MARGIN_ROWS = 4
SCRATCH_BYTES = 48 << 20  # per thread; holds everything that a 400×400 image needs
TABLE_BYTES = 32 << 20

Table = TypeVar("Table", np.ndarray, tuple[np.ndarray, ...])


class _Cache(threading.local):
    """The most recently used arrays of one thread, up to a total size."""

    def __init__(self, budget: int) -> None:
        self.free = budget
        self.entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[..., Any], *arguments: Any) -> Any:
        entries = self.entries
        if key in entries:
            entries.move_to_end(key)
            return entries[key][0]
        value = make(*arguments)
        arrays = value if isinstance(value, tuple) else (value,)
        size = sum((array if array.base is None else array.base).nbytes for array in arrays)
        entries[key] = value, size
        self.free -= size
        while self.free < 0:
            self.free += entries.popitem(last=False)[1][1]
        return value


_SCRATCH, _TABLES = _Cache(SCRATCH_BYTES), _Cache(TABLE_BYTES)


def padded(height: int, width: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A matrix of zeros with aligned rows, and with more zeros on all sides.

    Kernels load whole vectors past the end of a row, and read the margins as the zeros that surround an
    image. So a kernel that writes a plane stores only zeros outside it.
    """
    itemsize = np.dtype(dtype).itemsize
    stride = (-(-width * itemsize // MARGIN_BYTES) + 1) * MARGIN_BYTES
    memory = np.zeros((height + 2 * MARGIN_ROWS + 1) * stride, np.uint8)
    start = MARGIN_ROWS * stride + -memory.ctypes.data % MARGIN_BYTES
    return np.ndarray((height, width), dtype, memory, start, (stride, itemsize))


def scratch(name: str, height: int, width: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A `padded` matrix for this thread. It may still hold what its last user of this name left there."""
    return _SCRATCH.get((name, height, width), padded, height, width, dtype)


def table(function: Callable[..., Table]) -> Callable[..., Table]:
    """Remember the arrays that a function makes from a shape."""

    @wraps(function)
    def remembered(*arguments: Hashable) -> Table:
        return _TABLES.get((function, arguments), function, *arguments)

    return remembered
