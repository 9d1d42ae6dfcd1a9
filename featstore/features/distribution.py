"""The median and the Gini coefficient of a plane, without sorting it.

One pass deals the values into narrow buckets on a logarithmic scale. The buckets give the rank of every
value but for its place within its own bucket, so only a few of them ever need a closer look.
"""

from typing import Any

import numpy as np

from featstore.features.plane import Plane, copies
from featstore.features.simd import (
    LANES,
    append,
    count,
    first,
    fma,
    largest,
    load,
    load_four,
    peek,
    positions,
    reinterpret,
    spread,
    store,
    where,
)
from featstore.features.workspace import unpadded
from featstore.jit import helper, kernel, leaf

_COUNT, _SUM, _HIGH, _MINUS_LOW = range(4)  # a bucket's columns: two sums, then two maxima
_MOST_BUCKETS = 4096  # for each sign; zero has its own
_SPAN = (32 << 52) - 1  # 32 octaves, in the bits of a float64; smaller magnitudes share a bucket
_DOUBT = 3e-7  # a bucket whose inner order could change the Gini coefficient by this fraction is sorted

# An empty bucket, and the slope and intercept of what a value adds to one: (1, v, v, -v).
_RECORDS = np.array([[0, 0, -np.inf, -np.inf], [0, 1, 1, -1], [1, 0, 0, 0]])


@leaf
def _bits(magnitude: float) -> int:
    return largest(reinterpret(spread(abs(magnitude)), np.int64))


@leaf
def _bucket_of(value: Any, floor: int, shift: int, zero: int) -> Any:
    """The bits of a positive float rise with its logarithm, so a shift divides them into buckets."""
    step = (max(reinterpret(abs(value), np.int64) - floor, 0) >> shift) + 1
    return zero + where(value > 0, step, where(value < 0, -step, 0))


@leaf
def _add(table: np.ndarray, place: int, value: float, times: int) -> None:
    """Put a value into the bucket that starts at `place` of the flattened table."""
    bucket, slope, intercept = (
        load_four(table, 0, place),
        load_four(_RECORDS, 1, 0),
        load_four(_RECORDS, 2, 0),
    )
    summed = positions(bucket) < _HIGH
    record = fma(where(summed, slope * times, slope), value, intercept * times)
    store(table, 0, place, where(summed, bucket + record, max(bucket, record)))


@kernel("f8[:, :](f8[:, :], b1, f8, f8, f8, f8[:, :])")
def _deal(
    values: np.ndarray, mirrored: bool, low: float, high: float, typical: float, table: np.ndarray
) -> np.ndarray:
    """The occupied buckets in ascending order, as the top of `table`."""
    height, width = values.shape
    per_sign, top = min(_MOST_BUCKETS, 2 * values.size), max(_bits(low), _bits(high))
    floor = max(top - _SPAN, _bits(max(low, -high, 0.0)))
    shift = 0
    while (top - floor) >> shift >= per_sign:
        shift += 1
    start, stop = 0 if low < 0 else per_sign, 2 * per_sign + 1
    for index in range(start, stop):
        store(table, index, 0, load_four(_RECORDS, 0, 0))

    row, indices = np.empty((1, width + LANES)), np.empty((1, width + LANES), np.int64)
    usual = values.size
    for y in range(height // 2 + 1 if mirrored else height):
        length, weight = 0, copies(y, height, mirrored)
        for x in range(0, width, LANES):
            value = load(values, y, x)
            length = append(row, 0, length, value, (value != typical) & first(width - x, value))
        for i in range(0, length, LANES):
            store(indices, 0, i, _bucket_of(load(row, 0, i), floor, shift, per_sign) << 2)
        for i in range(length):
            _add(table, indices[0, i], row[0, i], weight)
        usual -= weight * length
    _add(table, largest(_bucket_of(spread(typical), floor, shift, per_sign)) << 2, typical, usual)

    occupied = 0
    for index in range(start, stop):
        filled = peek(table, index, _COUNT) > 0
        store(table, occupied, 0, load_four(table, index, 0))
        occupied += filled
    return table[:occupied]


@kernel("f8[:, :](f8[:, :], f8, f8, i8)")
def _collect(values: np.ndarray, low: float, high: float, members: int) -> np.ndarray:
    """The values from `low` to `high` in one row, followed by a spare vector."""
    height, width = values.shape
    found, length = np.empty((1, members + LANES)), 0
    for y in range(height):
        for x in range(0, width, LANES):
            value = load(values, y, x)
            inside = (value >= low) & (value <= high)
            if count(inside):
                length = append(found, 0, length, value, inside & first(width - x, value))
    return found[:, :members]


@helper
def _median(values: np.ndarray, buckets: np.ndarray, table: np.ndarray) -> float:
    """Deal out the bucket that holds the middle ranks, again and again, until they are known."""
    lower, upper = (values.size - 1) // 2, values.size // 2
    while True:
        index, members = 0, int(buckets[0, _COUNT])
        while members <= lower:
            lower, upper, index = lower - members, upper - members, index + 1
            members = int(buckets[index, _COUNT])
        low, high = -buckets[index, _MINUS_LOW], buckets[index, _HIGH]
        if upper == members:
            return (high - buckets[index + 1, _MINUS_LOW]) / 2
        if low == high:
            return low
        values = _collect(values, low, high, members)
        buckets = _deal(values, False, low, high, low, table)


@leaf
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


@leaf
def _between(buckets: np.ndarray, start: int, stop: int) -> tuple[float, float, float]:
    """The sum of the differences between values of different buckets, and the values' number and sum."""
    size = mass = differences = 0.0
    for index in range(start, stop):
        differences += buckets[index, _SUM] * size - buckets[index, _COUNT] * mass
        size += buckets[index, _COUNT]
        mass += buckets[index, _SUM]
    return differences, size, mass


@helper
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


@kernel("Tuple((f8, Tuple((f8, f8, i8, f8, f8))))(f8[:, :], b1, f8, f8, f8, u1[::1])")
def _survey(
    values: np.ndarray, mirrored: bool, low: float, high: float, typical: float, free: np.ndarray
) -> tuple:
    table, free = unpadded(free, 2 * _MOST_BUCKETS + 1, 4, np.float64)
    buckets = _deal(values, mirrored, low, high, typical, table)
    differences = _pair_differences(buckets)
    return _median(values, buckets, table), differences


def median(plane: Plane, free: np.ndarray) -> float:
    """The same value as `numpy.median`."""
    return _survey(plane.values, plane.mirrored, plane.low, plane.high, plane.typical, free)[0]


def median_and_gini(plane: Plane, free: np.ndarray) -> tuple[float, float]:
    """Also the Gini coefficient of the positive values, within about 1e-6 of itself; 0 for fewer than two."""
    middle, (differences, divisor, members, low, high) = _survey(
        plane.values, plane.mirrored, plane.low, plane.high, plane.typical, free
    )
    if members:
        doubtful = np.sort(_collect(plane.values, low, high, members)[0])
        differences += np.sum((doubtful - low) * np.arange(1 - members, members, 2))
    return middle, differences / divisor if divisor > 0 else 0.0
