"""Between particles and mesh: cloud-in-cell deposit, and the kick and drift.

Particles are arrays of shape (n, n, n, 3), by the lattice site they started from. Neighbours there stay
close, so walking the lattice in narrow strips keeps the mesh in cache without ever sorting.
"""

from typing import NamedTuple

import numpy as np

from featstore.jit import helper, kernel
from featstore.simulation.mesh import empty_mesh

STRIP = 8  # lattice rows in y
ONE, EIGHT = np.float32(1), np.float32(8)  # plain literals would make the arithmetic float64
STENCIL_SCALE = 12  # the gradient is [8 (φ₊₁ - φ₋₁) - (φ₊₂ - φ₋₂)] / 12 cells


def density_contrast(positions: np.ndarray, box: float, nodes: int) -> np.ndarray:
    """δ = ρ / mean - 1 on a mesh."""
    mesh = empty_mesh(nodes)
    mesh.fill(-1)
    weight = np.float32((nodes / len(positions)) ** 3)
    _deposit(positions, mesh.reshape(-1), _geometry(len(positions), box, nodes), weight)
    return mesh


def kick_and_drift(
    positions: np.ndarray, momenta: np.ndarray, potential: np.ndarray, box: float, kick: float, drift: float
) -> None:
    """momenta -= kick × ∇potential, then positions += drift × momenta, wrapped. Both change in place."""
    nodes = len(potential)
    factors = np.array([kick * nodes / box / STENCIL_SCALE, drift, box], dtype=np.float32)
    _kick_and_drift(
        positions, momenta, potential.reshape(-1), _geometry(len(positions), box, nodes), *factors
    )


class _Geometry(NamedTuple):
    walk: np.ndarray  # the lattice rows (i, j), strip by strip
    offsets: np.ndarray  # by axis, where the nodes from -2 on lie in a flat mesh; unsigned indexes faster
    scale: np.float32  # cells per Mpc/h


def _geometry(side: int, box: float, nodes: int) -> _Geometry:
    rows = np.indices((side, side)).reshape(2, -1).T
    strides = [nodes * (nodes + 2), nodes + 2, 1]
    return _Geometry(
        rows[np.argsort(rows[:, 1] // STRIP, kind="stable")],
        np.outer(strides, np.arange(-2, nodes + 4) % nodes).astype(np.uint64),
        np.float32(nodes / box),
    )


@kernel
def _deposit(positions: np.ndarray, mesh: np.ndarray, geometry: _Geometry, weight: float) -> None:
    for i, j in geometry.walk:
        for k in range(len(positions)):
            (x, tx), (y, ty), (z, tz) = _locate(positions, i, j, k, geometry.offsets, geometry.scale)
            low, high = weight * (ONE - tz), weight * tz
            for corner, share in _corners(x, tx, y, ty):
                mesh[corner + z[2]] += share * low
                mesh[corner + z[3]] += share * high


@kernel
def _kick_and_drift(
    positions: np.ndarray,
    momenta: np.ndarray,
    potential: np.ndarray,
    geometry: _Geometry,
    kick: float,
    drift: float,
    box: float,
) -> None:
    for i, j in geometry.walk:
        for k in range(len(positions)):
            (x, tx), (y, ty), (z, tz) = _locate(positions, i, j, k, geometry.offsets, geometry.scale)
            gradient = (
                _slope(potential, x, tx, _corners(y, ty, z, tz)),
                _slope(potential, y, ty, _corners(x, tx, z, tz)),
                _slope(potential, z, tz, _corners(x, tx, y, ty)),
            )
            for axis in range(3):
                momenta[i, j, k, axis] -= kick * gradient[axis]
                moved = positions[i, j, k, axis] + drift * momenta[i, j, k, axis]
                if not 0 <= moved < box:
                    moved %= box
                positions[i, j, k, axis] = moved if moved < box else 0  # it can round to box


@helper
def _locate(positions: np.ndarray, i: int, j: int, k: int, offsets: np.ndarray, scale: float) -> tuple:
    return (
        _nodes_around(positions[i, j, k, 0] * scale, offsets, 0),
        _nodes_around(positions[i, j, k, 1] * scale, offsets, 1),
        _nodes_around(positions[i, j, k, 2] * scale, offsets, 2),
    )


@helper
def _nodes_around(coordinate: float, offsets: np.ndarray, axis: int) -> tuple:
    """The offsets of the six nodes around a coordinate in cells, and how far it lies beyond the third."""
    cell = np.uint32(coordinate)
    nodes = (
        offsets[axis, cell],
        offsets[axis, cell + 1],
        offsets[axis, cell + 2],
        offsets[axis, cell + 3],
        offsets[axis, cell + 4],
        offsets[axis, cell + 5],
    )
    return nodes, coordinate - np.float32(cell)


@helper
def _corners(a: tuple, ta: float, b: tuple, tb: float) -> tuple:
    """The offsets and cloud-in-cell weights of the four nearest nodes in the plane of two axes."""
    return (
        (a[2] + b[2], (ONE - ta) * (ONE - tb)),
        (a[2] + b[3], (ONE - ta) * tb),
        (a[3] + b[2], ta * (ONE - tb)),
        (a[3] + b[3], ta * tb),
    )


@helper
def _slope(potential: np.ndarray, along: tuple, t: float, corners: tuple) -> float:
    """The four-point difference along one axis, interpolated between the eight nearest nodes."""
    p0, p1 = _across(potential, along[0], corners), _across(potential, along[1], corners)
    p2, p3 = _across(potential, along[2], corners), _across(potential, along[3], corners)
    p4, p5 = _across(potential, along[4], corners), _across(potential, along[5], corners)
    return (ONE - t) * (EIGHT * (p3 - p1) - (p4 - p0)) + t * (EIGHT * (p4 - p2) - (p5 - p1))


@helper
def _across(potential: np.ndarray, plane: int, corners: tuple) -> float:
    (a, wa), (b, wb), (c, wc), (d, wd) = corners
    return (
        wa * potential[plane + a]
        + wb * potential[plane + b]
        + wc * potential[plane + c]
        + wd * potential[plane + d]
    )
