"""The Chebyshev transform, and the group Chebyshev Coefficients."""

import numpy as np

from featstore.features.histograms import tally
from featstore.features.matrices import multiply, transpose
from featstore.features.plane import Plane
from featstore.features.simd import LANES, load, store
from featstore.features.workspace import scratch, table
from featstore.jit import kernel

_LOW_ORDERS = 20


def chebyshev(values: np.ndarray, name: str) -> np.ndarray:
    """The coefficients of as many orders as the shorter side is long. Rows are the orders along x."""
    return _expand(values, min(values.shape), name)


def chebyshev_coefficients(plane: Plane, out: np.ndarray) -> None:
    """A histogram of the coefficients of the first 20 × 20 orders."""
    tally(_expand(plane.values, min(_LOW_ORDERS, *plane.values.shape), "low orders").ravel(), out)


def _expand(values: np.ndarray, orders: int, name: str) -> np.ndarray:
    width = values.shape[1]
    turned = scratch("turned", width, orders)
    transpose(_expand_columns(values, scratch("product", orders, width)), turned)
    return _expand_columns(turned, scratch(name, orders, orders))


def _expand_columns(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Even orders need only the sums of mirrored rows, and odd ones their differences: half the work."""
    height, width = values.shape
    half = height // 2 + 1
    basis, folded = _basis(height, len(out)), scratch("folded", 2 * half, width)
    _fold(values, folded)
    multiply(basis[0::2], folded[:half], out[0::2])
    multiply(basis[1::2], folded[half:], out[1::2])
    return out


@table
def _basis(length: int, orders: int) -> np.ndarray:
    """The polynomials at the nodes from 1 down to 0. The nodes are evenly spaced; -1 is not one of them."""
    nodes = 2 * np.arange(length, length - length // 2 - 1, -1) / length - 1
    basis = np.cos(np.outer(np.arange(orders), np.arccos(nodes))) / length
    basis[0] /= 2
    basis[:, nodes == 0] /= 2  # the middle row is its own mirror image
    return basis


@kernel("void(f8[:, :], f8[:, :])")
def _fold(values: np.ndarray, out: np.ndarray) -> None:
    height, width = values.shape
    half = height // 2 + 1
    for y in range(half):
        for x in range(0, width, LANES):
            lower, upper = load(values, height - 1 - y, x), load(values, y - 1, x)
            store(out, y, x, lower + upper)
            store(out, half + y, x, lower - upper)
