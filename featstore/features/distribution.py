"""The median and the Gini coefficient of a plane, without sorting it.

One pass deals the values into narrow buckets on a logarithmic scale. The buckets give the rank of every
value but for its place within its own bucket, so only a few of them ever need to be sorted.
"""

from typing import Any

import numpy as np

from featstore.features.plane import Plane
from featstore.features.simd import (
    LANES,
    append,
    count,
    first,
    fma,
    largest,
    load,
    load_four,
    positions,
    reinterpret,
    spread,
    store,
    where,
)
from featstore.features.workspace import scratch
from featstore.jit import helper, kernel

_COUNT, _SUM, _HIGH, _MINUS_LOW = range(4)  # a bucket's columns: two sums, then two maxima
_PER_SIGN = 4096
_BUCKETS = 2 * _PER_SIGN + 1  # zero has its own
_SPAN = (32 << 52) - 1  # 32 octaves, in the bits of a float64; smaller magnitudes share a bucket
_DOUBT = 3e-7  # a bucket whose inner order could change the Gini coefficient by this fraction is sorted

# An empty bucket, and the slope and intercept of what a value adds to one: (1, v, v, -v).
_RECORDS = np.array([[0, 0, -np.inf, -np.inf], [0, 1, 1, -1], [1, 0, 0, 0]])


def median(plane: Plane) -> float:
    """The same value as `numpy.median`."""
    size = plane.values.size
    below, members, low, high = _around(_buckets(plane), (size - 1) // 2, size // 2)
    if low == high:
        return low
    ordered = _sorted_between(plane, low, high, members)
    return float(ordered[(size - 1) // 2 - below] + ordered[size // 2 - below]) / 2


def gini(plane: Plane) -> float:
    """The Gini coefficient of the positive values, within about 1e-6 of itself; 0 for fewer than two."""
    differences, divisor, members, low, high = _pair_differences(_buckets(plane))
    if members:
        differences += float(
            np.sum(_sorted_between(plane, low, high, members) * np.arange(1 - members, members, 2))
        )
    return differences / divisor if divisor > 0 else 0.0


def _buckets(plane: Plane) -> np.ndarray:
    if plane.buckets is None:
        table = scratch("buckets", 1, 4 * _BUCKETS).reshape(_BUCKETS, 4)
        plane.buckets = table[: _deal(plane.values, plane.low, plane.high, plane.typical, table)].copy()
    return plane.buckets


def _sorted_between(plane: Plane, low: float, high: float, members: int) -> np.ndarray:
    found = np.empty((1, members + LANES))
    _collect(plane.values, low, high, found)
    return np.sort(found[0, :members])


@helper
def _bits(magnitude: float) -> int:
    return largest(reinterpret(spread(abs(magnitude)), np.int64))


@helper
def _bucket_of(value: Any, floor: int, shift: int) -> Any:
    """The bits of a positive float rise with its logarithm, so a shift divides them into buckets."""
    step = (max(reinterpret(abs(value), np.int64) - floor, 0) >> shift) + 1
    return _PER_SIGN + where(value > 0, step, where(value < 0, -step, 0))


@helper
def _add(table: np.ndarray, index: int, record: Any) -> None:
    bucket = load_four(table, index, 0)
    store(table, index, 0, where(positions(bucket) < _HIGH, bucket + record, max(bucket, record)))


@kernel("i8(f8[:, :], f8, f8, f8, f8[:, ::1])")
def _deal(values: np.ndarray, low: float, high: float, typical: float, table: np.ndarray) -> int:
    """Fill the top of `table` with the occupied buckets, in ascending order, and return their number."""
    height, width = values.shape
    top = max(_bits(low), _bits(high))
    floor = max(top - _SPAN, _bits(low) if low > 0 else 0)
    shift = 0
    while (top - floor) >> shift >= _PER_SIGN:
        shift += 1
    empty, slope, intercept = load_four(_RECORDS, 0, 0), load_four(_RECORDS, 1, 0), load_four(_RECORDS, 2, 0)
    for index in range(_BUCKETS):
        store(table, index, 0, empty)

    row, indices = np.empty((1, width + LANES)), np.empty((1, width + LANES), np.int64)
    usual = values.size
    for y in range(height):
        length = 0
        for x in range(0, width, LANES):
            value = load(values, y, x)
            unusual = (value != typical) & first(width - x, value)
            append(indices, 0, length, _bucket_of(value, floor, shift), unusual)
            length = append(row, 0, length, value, unusual)
        for i in range(length):
            _add(table, indices[0, i], fma(slope, row[0, i], intercept))
        usual -= length
    record = fma(slope, typical, intercept)
    record = where(positions(record) < _HIGH, record * usual, record)
    _add(table, largest(_bucket_of(spread(typical), floor, shift)), record)

    occupied = 0
    for index in range(_BUCKETS):
        filled = table[index, _COUNT] > 0
        store(table, occupied, 0, load_four(table, index, 0))
        occupied += filled
    return occupied


@kernel("void(f8[:, :], f8, f8, f8[:, ::1])")
def _collect(values: np.ndarray, low: float, high: float, found: np.ndarray) -> None:
    height, width = values.shape
    length = 0
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x)
            inside = (value >= low) & (value <= high)
            if count(inside):
                length = append(found, 0, length, value, inside & first(width - x, value))


@kernel("Tuple((i8, i8, f8, f8))(f8[:, ::1], i8, i8)")
def _around(buckets: np.ndarray, lower: int, upper: int) -> tuple[int, int, float, float]:
    """For the buckets that hold two ranks: how many values lie below and in them, and their extremes."""
    index = below = 0
    while below + int(buckets[index, _COUNT]) <= lower:
        below += int(buckets[index, _COUNT])
        index += 1
    members, low = int(buckets[index, _COUNT]), -buckets[index, _MINUS_LOW]
    if below + members <= upper:
        index += 1
        members += int(buckets[index, _COUNT])
    return below, members, low, buckets[index, _HIGH]


@helper
def _within(buckets: np.ndarray, index: int) -> tuple[float, float]:
    """An estimate of the sum of the differences within a bucket, and a bound on its error."""
    size, low = buckets[index, _COUNT], -buckets[index, _MINUS_LOW]
    span, inner = buckets[index, _HIGH] - low, size - 2
    if span == 0 or inner < 2:
        return (size - 1) * span, 0.0
    # Pairs with an extreme are known. The others sum to `most` if the inner values sit at the extremes
    # too, and to two thirds of it if they are spread evenly.
    excess = buckets[index, _SUM] - size * low - span
    most = max(excess * (inner - excess / span), 0.0)
    return (size - 1) * span + most * (2 / 3) * (inner - 1) / inner, most


@helper
def _between(buckets: np.ndarray, start: int, stop: int) -> tuple[float, float, float]:
    """The sum of the differences between values of different buckets, and the values' number and sum."""
    size = mass = differences = 0.0
    for index in range(start, stop):
        differences += buckets[index, _SUM] * size - buckets[index, _COUNT] * mass
        size += buckets[index, _COUNT]
        mass += buckets[index, _SUM]
    return differences, size, mass


@kernel("Tuple((f8, f8, i8, f8, f8))(f8[:, ::1])")
def _pair_differences(buckets: np.ndarray) -> tuple[float, float, int, float, float]:
    """Gini's numerator and divisor; then the number and extremes of the values whose pairs it leaves out."""
    stop = positive = len(buckets)
    while positive > 0 and buckets[positive - 1, _HIGH] > 0:
        positive -= 1
    differences, size, mass = _between(buckets, positive, stop)
    allowed = _DOUBT * differences
    start_doubt, stop_doubt = stop, 0
    pending = 0.0  # the estimates since the last doubtful bucket
    for index in range(positive, stop):
        estimate, error = _within(buckets, index)
        pending += estimate
        if error > allowed:
            if index < start_doubt:
                start_doubt = index
                differences += pending - estimate
            stop_doubt, pending = index + 1, 0.0
    differences += pending
    if stop_doubt == 0:
        return differences, (size - 1) * mass, 0, 0.0, 0.0
    counted, members, _ = _between(buckets, start_doubt, stop_doubt)
    low, high = -buckets[start_doubt, _MINUS_LOW], buckets[stop_doubt - 1, _HIGH]
    return differences - counted, (size - 1) * mass, int(members), low, high
