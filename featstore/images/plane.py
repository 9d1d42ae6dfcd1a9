"""A grey picture as it was read, before any recipe."""

from dataclasses import dataclass

import numpy as np

from featstore.errors import FeatstoreError

MIN_SIDE = 3  # the smallest picture that has features
MAX_PIXELS = 8192 * 8192  # and the largest


@dataclass(frozen=True, eq=False)
class Plane:
    """Pixels, and where they came from. Fields that do not apply are None."""

    pixels: np.ndarray  # 2-D, row 0 first
    bit_depth: int | None = None  # of the stored integers; None for floating-point data
    page: int | None = None
    channel: int | None = None
    hdu: int | None = None
    object: int | None = None  # its number in a label mask
    note: str | None = None  # what the user should be told, once, about how such files are read
    # A projected map, whose pixels are masses in Msun/h, also has these. Shape noise needs them.
    redshift: float | None = None
    pixel_size: float | None = None  # comoving Mpc/h
    omega_m: float | None = None


def check_pixel_count(count: int) -> None:
    """Refuse a picture that is too large to have its features computed whole."""
    if count > MAX_PIXELS:
        raise FeatstoreError(
            f"The image has {count:,} pixels, past the size limit of {MAX_PIXELS:,} (8192×8192): "
            "use --tiles, --region or --downsample."
        )
