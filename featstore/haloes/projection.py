"""Surface-density maps of a cube of particles (Merten, Llorens & Winther 2017)."""

import hashlib
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from featstore.errors import UsageError
from featstore.jit import kernel

CUBE = 10.0  # Mpc/h; the paper's
PIXELS = 256  # the paper's
MAX_PIXELS = 8192
CHUNK = 512  # particles whose coordinates stay in the first-level cache
HALF_DIAGONAL = math.sqrt(3) / 2  # of a unit cube: how far it reaches, however it is turned


def project(
    positions: ArrayLike,
    centre: ArrayLike = (0.0, 0.0, 0.0),
    direction: ArrayLike = (0.0, 0.0, 1.0),
    cube: float = CUBE,
    pixels: int = PIXELS,
    box: float | None = None,
    masses: ArrayLike | None = None,
    roll: float = 0.0,
) -> NDArray[np.float64]:
    """Sum the masses in a cube along a line of sight.

    The cube is cut after the rotation, so two of its faces are parallel to the image. Each particle
    goes to the one pixel that holds it.

    Parameters
    ----------
    positions : array, shape (n, 3)
        Comoving Mpc/h, like every other length.
    centre : array, shape (3,)
        The point in the middle of the cube.
    direction : array, shape (3,)
        The line of sight, of any length. Along z, columns run with x and rows with y.
    cube : float
        The side of the cube.
    pixels : int
        Pixels a side.
    box : float, optional
        The side of the periodic box. Without it, nothing wraps.
    masses : float or array of shape (n,), optional
        Msun/h. Without them, every particle has a mass of 1.
    roll : float
        The angle by which the camera is turned about the line of sight, in radians.

    Returns
    -------
    ndarray, shape (pixels, pixels)
        Surface density in Msun/h per (Mpc/h)².

    Examples
    --------
    >>> project([[3.9, 0.5, 0.0]], centre=(0, 0, 0), cube=2, pixels=2, box=4, masses=5.0)
    array([[0., 0.],
           [5., 0.]])
    """
    points = np.asarray(positions)
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise UsageError(f"positions must be numbers of shape (n, 3), not {points.dtype} {points.shape}.")
    points = np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else np.float64)
    weights = np.ascontiguousarray(1.0 if masses is None else masses, np.float64)
    if weights.shape not in ((1,), (len(points),)):
        raise UsageError(f"masses must be one number, or one for each of the {len(points)} particles.")
    check_cube(cube, pixels, box)
    axes = camera_axes(direction, roll) * (pixels / cube)
    shifts = _periodic_images(cube, box) @ axes.T + pixels / 2
    sums = np.zeros(pixels * pixels + CHUNK)
    origin, per_area = vector(centre, "centre"), (pixels / cube) ** 2
    finite = _deposit(points, weights, origin, float(box or 0), axes, shifts, int(pixels), per_area, sums)
    if not (finite and np.isfinite(weights).all()):
        raise UsageError("positions and masses must be finite, but some are NaN or infinite.")
    return sums[:-CHUNK].reshape(pixels, pixels)


def check_cube(cube: float, pixels: int, box: float | None = None) -> None:
    """Refuse a cube that cannot be imaged."""
    if not 0 < cube < math.inf:
        raise UsageError(f"The cube's side must be a positive number of Mpc/h, not {cube}.")
    if not isinstance(pixels, int | np.integer) or not 1 <= pixels <= MAX_PIXELS:
        raise UsageError(f"pixels must be a whole number from 1 to {MAX_PIXELS}, not {pixels}.")
    if box is not None and not cube <= box < math.inf:
        raise UsageError(f"A cube of {cube:g} Mpc/h does not fit in a box of {box:g} Mpc/h.")


def vector(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Three finite numbers, or an error that names the argument."""
    result = np.array(values, np.float64)
    if result.shape != (3,) or not np.isfinite(result).all():
        raise UsageError(f"The {name} must be three finite numbers, not {result.tolist()}.")
    return result


def unit_vector(direction: ArrayLike) -> NDArray[np.float64]:
    """A line of sight, scaled to length 1."""
    result = vector(direction, "direction")
    if not result.any():
        raise UsageError("The direction must not be (0, 0, 0).")
    return result / math.hypot(*result)


def camera_axes(direction: ArrayLike, roll: float = 0.0) -> NDArray[np.float64]:
    """A rotation matrix whose rows are the directions of the columns, the rows and the line of sight.

    At zero roll it is the shortest rotation that takes the line of sight to the z axis.
    """
    x, y, z = unit_vector(direction)
    azimuth = math.atan2(y, x)
    polar = np.array([z * math.cos(azimuth), z * math.sin(azimuth), -math.hypot(x, y)])
    east = np.array([-math.sin(azimuth), math.cos(azimuth), 0.0])
    cos, sin = math.cos(roll - azimuth), math.sin(roll - azimuth)
    return np.array([cos * polar + sin * east, cos * east - sin * polar, (x, y, z)])


def line_of_sight(seed: int, halo: int, split: str, los: int) -> tuple[tuple[float, ...], float]:
    """An isotropic direction and a uniform roll, which depend on these four values and nothing else."""
    # Hashed rather than drawn from a generator, whose stream may change with numpy's version.
    digest = hashlib.sha256(f"{seed}/{halo}/{split}/{los}".encode()).digest()
    height, azimuth, roll = (int.from_bytes(digest[at : at + 8]) / 2**64 for at in (0, 8, 16))
    z = 2 * height - 1
    across = math.sqrt(1 - z * z)
    return (across * math.cos(math.tau * azimuth), across * math.sin(math.tau * azimuth), z), math.tau * roll


def _periodic_images(cube: float, box: float | None) -> NDArray[np.float64]:
    """The copies of the box that the cube can reach. Its corners leave a box under √3 times its size."""
    if box is None or HALF_DIAGONAL * cube <= box / 2:
        return np.zeros((1, 3))
    return box * np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=3)))


@kernel
def _deposit(
    points: NDArray,
    weights: NDArray,
    centre: NDArray,
    box: float,
    axes: NDArray,
    shifts: NDArray,
    pixels: int,
    scale: float,
    sums: NDArray,
) -> bool:
    """Add each particle to its pixel, or to a spare cell past them. Returns whether all were finite."""
    per_box = 1 / box if box else 0.0
    stride = 1 if len(weights) > 1 else 0
    (ux, uy, uz), (vx, vy, vz), (wx, wy, wz) = axes[0], axes[1], axes[2]
    cx, cy, cz = centre
    x, y, z = np.empty(CHUNK), np.empty(CHUNK), np.empty(CHUNK)
    cells = np.empty(CHUNK, np.uint32)
    flaws = 0
    # Three short loops over a chunk in place of one long one, so that the arithmetic is vectorised.
    for start in range(0, len(points), CHUNK):
        chunk, masses = points[start : start + CHUNK], weights[start * stride :]
        for i in range(len(chunk)):
            x[i], y[i], z[i] = chunk[i, 0] - cx, chunk[i, 1] - cy, chunk[i, 2] - cz
        for u0, v0, w0 in shifts:
            for i in range(len(chunk)):
                dx = x[i] - box * np.rint(x[i] * per_box)
                dy = y[i] - box * np.rint(y[i] * per_box)
                dz = z[i] - box * np.rint(z[i] * per_box)
                u = ux * dx + uy * dy + uz * dz + u0
                v = vx * dx + vy * dy + vz * dz + v0
                w = wx * dx + wy * dy + wz * dz + w0
                flaws += w != w
                inside = (u >= 0) & (u < pixels) & (v >= 0) & (v < pixels) & (w >= 0) & (w < pixels)
                cell = np.floor(v) * pixels + np.floor(u) if inside else float(pixels * pixels + i)
                cells[i] = np.int32(cell)
            for i in range(len(chunk)):
                sums[cells[i]] += masses[np.uint64(i * stride)] * scale
    return flaws == 0
