"""From a plane and a recipe to a row with its features: the step that every source of images shares."""

from collections import OrderedDict
from collections.abc import Container
from typing import Any

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images.plane import Plane
from featstore.images.preparation import prepare
from featstore.images.recipe import Recipe
from featstore.store.keys import Keys
from featstore.store.row import Row, array_digest, as_stored, decode_pixels, encode_pixels

# The columns that `image_row` fills, and that a user's keys therefore cannot.
MEASURED = frozenset({"height", "width", "bit_depth", "scale", "pixel_min", "pixel_max", "pixel_hash"})
RECENT_VECTORS = 512  # kept by each process, for equal images in one job

_recent: OrderedDict[str, np.ndarray] = OrderedDict()


def image_row(
    plane: Plane,
    recipe: Recipe,
    *,
    identity: str,
    draw: str,
    facts: dict[str, Any],
    keys: Keys | None = None,
) -> Row:
    """Prepare a plane. The row has no features yet: `add_vectors` gives it them.

    Parameters
    ----------
    draw
        Names the picture, for its noise.
    facts
        Further columns, as typed values; `origin` among them.
    """
    prepared = prepare(plane, recipe, draw)
    measured = {
        "height": prepared.pixels.shape[0],
        "width": prepared.pixels.shape[1],
        "bit_depth": prepared.bit_depth,
        "scale": recipe.scale,
        "pixel_min": prepared.pixel_min,
        "pixel_max": prepared.pixel_max,
        "pixel_hash": array_digest(prepared.pixels),
        "recipe": recipe.to_json(),
    }
    parts = {name: getattr(plane, name) for name in ("page", "channel", "hdu", "object")}
    measured |= {name: value for name, value in parts.items() if value is not None} | recipe_columns(recipe)
    return Row(identity, measured | facts, keys or {}, encode_pixels(prepared.pixels))


def recipe_columns(recipe: Recipe) -> dict[str, Any]:
    """The key columns that a recipe decides. A user's keys may describe the others."""
    plain = Recipe()
    names = ("noise_snr", "smoothing", "seed", "tile", "rotation")
    columns = {name: getattr(recipe, name) for name in names if getattr(recipe, name) != getattr(plain, name)}
    if recipe.tiles is not None:
        columns["tiles"] = "{}x{}".format(*recipe.tiles)
    return columns


def taken_columns(recipes: list[Recipe]) -> set[str]:
    """The columns that featstore fills in rows made by these recipes."""
    if not recipes:
        raise FeatstoreError("There is nothing to make: a list of options is empty.")
    return set(MEASURED).union(*map(recipe_columns, recipes))


def add_vectors(rows: list[Row], stored_pixels: Container[str] = ()) -> list[Row]:
    """Extract the features of rows, except those whose pixel hashes the store already has."""
    from featstore.features.extraction import extract

    for row in rows:
        if (pixel_hash := row.facts["pixel_hash"]) not in stored_pixels:
            row.features = _recent.get(pixel_hash)
            if row.features is None:
                row.features = _recent[pixel_hash] = as_stored(extract(decode_pixels(row.pixels or b"")))
                if len(_recent) > RECENT_VECTORS:
                    _recent.popitem(last=False)
    return rows
