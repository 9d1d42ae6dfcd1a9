"""Periodic float32 meshes and their Fourier transforms.

A mesh of N³ nodes has the shape (N, N, N + 2), so that its N × N × (N/2 + 1) modes fit in the same
memory. Transforming it there, a plane at a time, stays in the processor's cache and is faster than
`rfftn`, whose scaling it keeps.
"""

import numpy as np
from scipy import fft

from featstore.jit import helper, kernel


def empty_mesh(nodes: int) -> np.ndarray:
    """A mesh with an even number of `nodes` to a side, its values not yet set."""
    return np.empty((nodes, nodes, nodes + 2), dtype=np.float32)


def to_modes(mesh: np.ndarray, *, overwrite: bool) -> np.ndarray:
    """The Fourier modes of a mesh."""
    modes = (mesh if overwrite else np.empty_like(mesh)).view(np.complex64)
    for x, plane in enumerate(mesh):
        modes[x] = fft.rfft2(plane[:, :-2])
    return fft.fft(modes, axis=0, overwrite_x=True)


def to_mesh(modes: np.ndarray) -> np.ndarray:
    """The mesh that has these modes, which it overwrites."""
    modes = fft.ifft(modes, axis=0, overwrite_x=True)
    mesh = modes.view(np.float32)
    for x, plane in enumerate(modes):
        mesh[x, :, :-2] = fft.irfft(fft.ifft(plane, axis=0, overwrite_x=True), axis=1)
    return mesh


def shell_wavenumbers_squared(nodes: int, box: float) -> np.ndarray:
    """k² for each shell from 1 on. A mode with wavevector (i, j, l) × 2π/box is in shell i² + j² + l²."""
    return np.arange(1, 3 * (nodes // 2) ** 2 + 1) * (2 * np.pi / box) ** 2


def shell_table(values: np.ndarray) -> np.ndarray:
    """A function of k as a table by shell, which also removes the mean of what it multiplies."""
    table = np.concatenate([[0], values]).astype(np.float32)
    table[abs(table) < 1e-20] = 0  # subnormal products are slow
    return table


@kernel
def convolve(modes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """out = table[shell] × modes. `out` may be `modes`."""
    nodes = len(modes)
    for x in range(nodes):
        for y in range(nodes):
            shells, row, result = table[_first_shell(x, y, nodes) :], modes[x, y], out[x, y]
            for z in range(len(row)):
                result[z] = _scaled(row[z], shells[z * z])


@kernel
def add_convolved(modes: np.ndarray, table: np.ndarray, other: np.ndarray, other_table: np.ndarray) -> None:
    """modes = table[shell] × modes + other_table[shell] × other, in one pass over memory."""
    nodes = len(modes)
    for x in range(nodes):
        for y in range(nodes):
            first = _first_shell(x, y, nodes)
            shells, row = table[first:], modes[x, y]
            other_shells, other_row = other_table[first:], other[x, y]
            for z in range(len(row)):
                row[z] = _scaled(row[z], shells[z * z]) + _scaled(other_row[z], other_shells[z * z])


@helper
def _first_shell(x: int, y: int, nodes: int) -> int:
    return min(x, nodes - x) ** 2 + min(y, nodes - y) ** 2


@helper
def _scaled(mode: complex, factor: float) -> complex:
    return complex(mode.real * factor, mode.imag * factor)
