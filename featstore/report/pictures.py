"""Stored images, and the planes that features read, as small 8-bit pictures that any browser shows."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib import colormaps
from PIL import Image

from featstore.analysis.selection import Selection
from featstore.store.snapshot import Snapshot

SIDE = 192  # pixels: twice the width at which a gallery shows a picture
CLIPPED = 0.2  # per cent at each end, so that a hot pixel does not leave the rest black
SOFTENING = 100  # of the asinh stretch: it turns logarithmic at a hundredth of the range


def thumbnail(pixels: np.ndarray, stretched: bool = False) -> np.ndarray:
    """A picture over the image's own range: linear and grey, or `stretched` and in colour."""
    values = np.nan_to_num(pixels.astype(np.float64))
    low, high = np.percentile(values, [CLIPPED, 100 - CLIPPED])
    if stretched or low == high:
        low, high = values.min(), values.max()
    levels = np.clip((values - low) / (high - low or 1), 0, 1)
    if stretched:
        levels = np.arcsinh(SOFTENING * levels) / np.arcsinh(SOFTENING)
    picture = Image.fromarray(np.rint(255 * levels).astype(np.uint8))
    if zoom := SIDE // max(picture.size):  # whole pixels, which a browser would blur
        picture = picture.resize((zoom * picture.width, zoom * picture.height), Image.Resampling.NEAREST)
    picture.thumbnail((SIDE, SIDE), Image.Resampling.BOX)
    return colormaps["magma"](np.asarray(picture), bytes=True)[..., :3] if stretched else np.asarray(picture)


def plane_thumbnail(pixels: np.ndarray, plane: str, stretched: bool) -> np.ndarray:
    """The plane of an image that a feature group reads. A transform is shown by the rank of each value.

    Its few largest coefficients dwarf the rest, so that any stretch by value shows a blank square.
    """
    from featstore.features import extraction

    if plane == "raw":
        return thumbnail(pixels, stretched)
    values = extraction.plane(pixels, plane)
    return thumbnail(np.searchsorted(np.sort(values, axis=None), values))


def are_haloes(selection: Selection) -> bool:
    """Whether the images are linear maps of haloes, which show only their cusps unless they are stretched."""
    return selection.rows.select(
        (pl.col("halo").is_not_null() & ~pl.col("scale").is_in(["log", "asinh"]).fill_null(False)).all()
    ).item()


def whole_images(snap: Snapshot, selection: Selection, ids: Sequence[int]) -> dict[int, np.ndarray]:
    """The pixels of the images that these rows belong to, their tiles put together. Some may have none."""
    rows = selection.rows.select("id", "image", "tile", "tiles", "rotation")
    wanted = rows.filter(pl.col("id").is_in(ids)).select("image", "rotation", shown="id")
    parts = rows.join(wanted, ["image", "rotation"], nulls_equal=True).sort("tile")
    pixels = dict(zip(parts["id"], snap.pixels(parts["id"].to_numpy()), strict=True))
    images = {}
    for (shown,), own in parts.group_by("shown"):
        tiles = [pixels[id] for id in own["id"]]
        if all(tile is not None for tile in tiles):
            images[shown] = _joined(tiles, own["tiles"][0])
    return images


def _joined(tiles: list[np.ndarray], grid: str | None) -> np.ndarray:
    """Tiles, which are counted down each column, as one image; the first alone if some were not selected."""
    columns, rows = map(int, (grid or "1x1").split("x"))
    if len(tiles) != columns * rows:
        return tiles[0]
    return np.block([tiles[row::rows] for row in range(rows)])
