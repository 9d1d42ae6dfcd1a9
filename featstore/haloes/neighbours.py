"""The particles around a point, at a cost that does not grow with the snapshot."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from featstore.jit import helper, kernel

CELLS_PER_REACH = 3  # finer cells hug the sphere better, and make the index slower to build
MAX_CELLS = 256  # a side


class CellIndex:
    """Particle numbers sorted by cell, which takes 4 bytes a particle.

    Parameters
    ----------
    positions : ndarray, shape (n, 3)
        Within [0, box) if there is a box.
    box : float or None
        The side of the periodic box.
    reach : float
        The usual radius of a search.
    """

    def __init__(self, positions: NDArray, box: float | None, reach: float) -> None:
        self.positions = positions
        self.box = box or 0.0
        self.corner = np.zeros(3) if box else positions.min(axis=0).astype(np.float64)
        span = box or max(float((positions.max(axis=0) - self.corner).max()), reach)
        self.cells = int(np.clip(CELLS_PER_REACH * span / reach, 1, MAX_CELLS))
        self.width = span / self.cells
        self.order = np.empty(len(positions), np.uint32 if len(positions) < 2**32 else np.int64)
        self.starts = _sort_by_cell(positions, self.corner, self.width, self.cells, self.order)

    def around(self, centre: ArrayLike, radius: float) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The rows of the particles within `radius`, and their offsets from the centre.

        A particle appears once for each of its periodic images in the sphere.
        """
        point = np.asarray(centre, np.float64)
        rows, offsets = [], []
        for cells, shift in self._cells_near(point - self.corner, radius):
            found = _gather(self.positions, self.order, self.starts, cells, point - shift, radius)
            rows.append(found[0])
            offsets.append(found[1])
        return np.concatenate(rows), np.concatenate(offsets)

    def _cells_near(self, point: NDArray, radius: float) -> list[tuple[NDArray, NDArray]]:
        """The cells that a sphere may touch, for each copy of the box with the shift to that copy."""
        n = self.cells
        low, high = np.floor((point - radius) / self.width), np.floor((point + radius) / self.width)
        if not self.box:
            low, high = low.clip(0, n - 1), high.clip(0, n - 1)
        low, high = low.astype(np.int64), high.astype(np.int64)
        found = []
        for step in np.ndindex(*(high // n - low // n + 1)):
            copy = low // n + step
            first, last = (low - copy * n).clip(0, n - 1), (high - copy * n).clip(0, n - 1)
            i, j, k = np.ix_(*map(np.arange, first, last + 1))
            found.append((((i * n + j) * n + k).ravel(), copy * self.box))
        return found


@helper
def _cell_of(positions: NDArray, row: int, corner: NDArray, per_width: float, cells: int) -> int:
    cell = 0
    for axis in range(3):
        cell = cell * cells + min(int((positions[row, axis] - corner[axis]) * per_width), cells - 1)
    return cell


@kernel
def _sort_by_cell(positions: NDArray, corner: NDArray, width: float, cells: int, order: NDArray) -> NDArray:
    """Fill `order` by a counting sort. Returns where each cell starts in it."""
    counts = np.zeros(cells**3 + 1, np.int64)
    for row in range(len(positions)):
        counts[_cell_of(positions, row, corner, 1 / width, cells)] += 1
    starts = np.cumsum(counts)
    for row in range(len(positions) - 1, -1, -1):
        cell = _cell_of(positions, row, corner, 1 / width, cells)
        starts[cell] -= 1
        order[starts[cell]] = row
    return starts


@kernel
def _gather(
    positions: NDArray, order: NDArray, starts: NDArray, cells: NDArray, centre: NDArray, radius: float
) -> tuple[NDArray, NDArray]:
    most = 0
    for cell in cells:
        most += starts[cell + 1] - starts[cell]
    rows = np.empty(most, np.int64)
    offsets = np.empty((most, 3))
    found = 0
    for cell in cells:
        for row in order[starts[cell] : starts[cell + 1]]:
            square = 0.0
            for axis in range(3):
                offsets[found, axis] = positions[row, axis] - centre[axis]
                square += offsets[found, axis] ** 2
            rows[found] = row
            found += square <= radius * radius
    return rows[:found], offsets[:found]
