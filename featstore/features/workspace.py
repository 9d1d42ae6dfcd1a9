"""Matrices with margins for vector kernels, and the bounded memory that they are kept in.

Kernels load whole vectors past the end of a row, and read the margins as the zeros that surround an image.
So a kernel that writes a plane stores only zeros outside it.

Working memory is a byte array, by convention named `free`. Taking a matrix from it also returns what is
left, so whatever a function took is free again for its caller. Every group then works in the same few
megabytes, which stay in the CPU's cache.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.np.arrayobj import populate_array

from featstore.features.simd import LANES, intrinsic, spread, store
from featstore.jit import helper, kernel

MARGIN_BYTES = 128  # two of the widest registers, and a whole number of cache lines
MARGIN_ROWS = 4
WORKING_BYTES = 64 << 20  # per thread; enough for 1024 × 1024 pixels, and untouched until it is needed
TABLE_BYTES, TABLES = 32 << 20, 256

Table = TypeVar("Table", np.ndarray, tuple[np.ndarray, ...])

_thread = threading.local()
_tables: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_tables_lock = threading.Lock()


def working_memory() -> np.ndarray:
    """All the working memory of this thread."""
    if not hasattr(_thread, "memory"):
        _thread.memory = np.empty(WORKING_BYTES, np.uint8)
    return _thread.memory


@intrinsic
def _view(_: Any, memory: Any, start: Any, height: Any, width: Any, stride: Any, dtype: Any) -> Any:
    """A matrix within a byte array. `view` and `reshape` do the same, but take seconds to compile."""
    result = types.Array(dtype.instance_type, 2, "A")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(memory)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        data = builder.bitcast(builder.gep(source.data, [values[1]]), view.data.type)
        itemsize = context.get_constant(types.intp, result.dtype.bitwidth // 8)
        populate_array(view, data, values[2:4], [values[4], itemsize], itemsize, source.meminfo)
        context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    return result(memory, *[types.intp] * 4, dtype), emit


@helper
def _take(free: np.ndarray, size: int) -> tuple[np.ndarray, int, np.ndarray]:
    """Memory, the aligned start of `size` bytes within it, and the rest of `free`."""
    fits = size + MARGIN_BYTES <= len(free)
    memory = free if fits else np.empty(size + MARGIN_BYTES, np.uint8)
    start = -int(np.intp(memory.ctypes.data)) & (MARGIN_BYTES - 1)
    return memory, start, free[start + size :] if fits else free


@kernel("Tuple((u1[::1], i8, i8, u1[::1]))(u1[::1], i8, i8)")
def _take_padded(free: np.ndarray, height: int, row_bytes: int) -> tuple[np.ndarray, int, int, np.ndarray]:
    stride = ((row_bytes + MARGIN_BYTES - 1) // MARGIN_BYTES + 1) * MARGIN_BYTES
    memory, start, free = _take(free, (height + 2 * MARGIN_ROWS) * stride)
    block = _view(memory, start, height + 2 * MARGIN_ROWS, stride // 8, stride, np.float64)
    for y in range(len(block)):
        if MARGIN_ROWS <= y < MARGIN_ROWS + height:
            for x in range(0, 2 * MARGIN_BYTES // 8, LANES):  # a fixed length, or each row calls memset
                store(block, y + 1, -LANES - x, spread(0.0))
        else:
            for x in range(0, stride // 8, LANES):
                store(block, y, x, spread(0.0))
    return memory, start + MARGIN_ROWS * stride, stride, free


@kernel("Tuple((f8[:, :], u1[::1]))(u1[::1], i8, i8)")
def doubles(free: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """An unfilled float64 matrix with aligned rows and margins of zeros, and the memory that is left."""
    memory, start, stride, free = _take_padded(free, height, 8 * width)
    return _view(memory, start, height, width, stride, np.float64), free


@kernel("Tuple((f4[:, :], u1[::1]))(u1[::1], i8, i8)")
def singles(free: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The same as `doubles`, of float32."""
    memory, start, stride, free = _take_padded(free, height, 4 * width)
    return _view(memory, start, height, width, stride, np.float32), free


@kernel("Tuple((i4[:, :], u1[::1]))(u1[::1], i8, i8)")
def integers(free: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The same as `doubles`, of int32."""
    memory, start, stride, free = _take_padded(free, height, 4 * width)
    return _view(memory, start, height, width, stride, np.int32), free


@helper
def unpadded(free: np.ndarray, height: int, width: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """An unfilled matrix without margins, and the memory that is left."""
    stride = width * _view(free, 0, 0, 0, 0, dtype).itemsize
    memory, start, free = _take(free, height * stride)
    return _view(memory, start, height, width, stride, dtype), free


def table(function: Callable[..., Table]) -> Callable[..., Table]:
    """Remember the arrays that a function makes from a shape: the most recently used, up to a total size."""

    @wraps(function)
    def remembered(*arguments: Hashable) -> Table:
        key = function, arguments
        with _tables_lock:
            if key in _tables:
                _tables.move_to_end(key)
                return _tables[key][0]
        value = function(*arguments)
        size = sum(array.nbytes for array in value) if isinstance(value, tuple) else value.nbytes
        with _tables_lock:
            _tables[key] = value, size
            while len(_tables) > TABLES or sum(size for _, size in _tables.values()) > TABLE_BYTES:
                _tables.popitem(last=False)
        return value

    return remembered
