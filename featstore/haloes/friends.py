"""Friends-of-friends groups (Davis et al. 1985), by union-find over sorted columns.

A particle in a dense core has thousands of friends, nearly all in one group. So each particle records
how many of those just below it in its column are in its group, and a search jumps over such a run.
"""

import numpy as np

from featstore.haloes.columns import TICKS, Columns, counting_sort, separation
from featstore.haloes.matching import Members
from featstore.jit import helper, kernel

LONGEST_RUN = 2**16 - 1
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1))  # half of the eight, so that each pair is met once


def friends_of_friends(columns: Columns, link: float, min_particles: int) -> Members:
    """The groups of at least `min_particles`, as indices of `columns.points`. `link` is in ticks."""
    parents = np.full(len(columns.points), -1, dtype=np.int32)  # a root holds minus its group's size
    runs = np.zeros(len(parents), dtype=np.uint16)
    _link_within_columns(columns, link, parents, runs)
    _link_between_columns(columns, link, parents, runs)
    del runs
    count = _number_groups(parents, min_particles)
    return Members(*counting_sort(parents, count))


@kernel
def _link_within_columns(columns: Columns, link: float, parents: np.ndarray, runs: np.ndarray) -> None:
    points, _, starts, side = columns
    for column in range(side * side):
        start, stop = np.int64(starts[column]), np.int64(starts[column + 1])
        for i in range(start + 1, stop):
            if points[i - 1, 2] >= points[i, 2] - link:
                _link_downwards(points, i, i - 1, start, points[i, 2] - link, link, parents, runs)
                if runs[i - 1] < LONGEST_RUN and _root(parents, i) == _root(parents, i - 1):
                    runs[i] = runs[i - 1] + 1
        _link_across_face(points, start, stop, start, stop, link, parents, runs)


@kernel
def _link_between_columns(columns: Columns, link: float, parents: np.ndarray, runs: np.ndarray) -> None:
    points, _, starts, side = columns
    for x in range(side):
        for y in range(side):
            start, stop = np.int64(starts[x * side + y]), np.int64(starts[x * side + y + 1])
            for dx, dy in NEIGHBOURS:
                other = (x + dx) % side * side + (y + dy) % side
                first, last = np.int64(starts[other]), np.int64(starts[other + 1])
                top = first
                for i in range(start, stop):
                    z = points[i, 2]
                    while top < last and points[top, 2] <= z + link:
                        top += 1
                    if top > first and points[top - 1, 2] >= z - link:
                        _link_downwards(points, i, top - 1, first, z - link, link, parents, runs)
                _link_across_face(points, start, stop, first, last, link, parents, runs)
                _link_across_face(points, first, last, start, stop, link, parents, runs)


@helper
def _link_across_face(
    points: np.ndarray,
    start: int,
    stop: int,
    first: int,
    last: int,
    link: float,
    parents: np.ndarray,
    runs: np.ndarray,
) -> None:
    """Link the bottom of the column `start:stop` to the top of the column `first:last`."""
    for i in range(start, stop):
        if points[i, 2] > link:
            break
        _link_downwards(points, i, last - 1, first, points[i, 2] - link + TICKS, link, parents, runs)


@helper
def _link_downwards(
    points: np.ndarray,
    i: int,
    j: int,
    first: int,
    lowest: float,
    link: float,
    parents: np.ndarray,
    runs: np.ndarray,
) -> None:
    """Link particle `i` to its friends from `j` down to `first`, as far as the height `lowest`."""
    while j >= first and points[j, 2] >= lowest:
        dx = separation(points[i, 0], points[j, 0])
        dy = separation(points[i, 1], points[j, 1])
        dz = separation(points[i, 2], points[j, 2])
        friends = dx * dx + dy * dy + dz * dz <= link * link
        if friends or runs[j]:
            a, b = _root(parents, i), _root(parents, j)
            if friends and a != b:
                larger, smaller = (a, b) if parents[a] < parents[b] else (b, a)
                parents[larger] += parents[smaller]
                parents[smaller] = larger
            if friends or a == b:
                j -= runs[j]
        j -= 1


@helper
def _root(parents: np.ndarray, i: int) -> int:
    """Joining by size keeps the trees shallow, so only the particle itself is moved up."""
    root = i
    while parents[root] >= 0:
        root = parents[root]
    if root != i:
        parents[i] = root
    return root


@kernel
def _number_groups(parents: np.ndarray, min_particles: int) -> int:
    """Overwrite `parents` with group numbers, -1 outside the large groups, and count those."""
    for i in range(len(parents)):
        _root(parents, i)
    count = 0
    for i in range(len(parents)):  # roots stay negative for now: -1, or -2 minus their number
        if parents[i] <= -min_particles:
            parents[i] = -2 - count
            count += 1
        elif parents[i] < 0:
            parents[i] = -1
    for i in range(len(parents)):
        if parents[i] >= 0:
            parents[i] = parents[parents[i]]
    for i in range(len(parents)):
        parents[i] = -2 - parents[i]
    return count
