"""Telling host haloes from the subhaloes inside them."""

import numpy as np
from numpy.typing import ArrayLike


def wrapped(points: ArrayLike, box: float) -> np.ndarray:
    """Coordinates moved into [0, box), as float64."""
    inside = np.mod(np.asarray(points, dtype=np.float64), box)
    return np.where(inside < box, inside, 0.0)  # the remainder of a tiny negative number rounds to box


def are_hosts(centres: ArrayLike, radii: ArrayLike, box: float, any_heavier: bool = False) -> np.ndarray:
    """Mark the haloes whose centre lies within the radius of no heavier host.

    Parameters
    ----------
    centres : array_like, shape (n, 3)
        Heaviest first.
    radii : array_like, shape (n,)
    box : float
        Side of the periodic box.
    any_heavier : bool
        Also drop a halo within a heavier subhalo.

    Returns
    -------
    ndarray of bool, shape (n,)
    """
    from scipy.spatial import KDTree

    centres, radii = wrapped(centres, box).reshape(-1, 3), np.asarray(radii)
    tree = KDTree(centres, boxsize=box)
    host = np.ones(len(centres), dtype=bool)
    for halo in np.flatnonzero(tree.query_ball_point(centres, radii, return_length=True) > 1):
        if any_heavier or host[halo]:
            inside = np.array(tree.query_ball_point(centres[halo], radii[halo]))
            host[inside[inside > halo]] = False
    return host
