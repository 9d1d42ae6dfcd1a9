"""The names of .sig files, which record WND-CHARM's sampling options: cell-d50-R_1-t3x2_2_0-l.sig."""

import re

from featstore.images.recipe import Recipe

_OPTIONS = re.compile(
    r"(?:-B(?P<region>\d+_\d+_\d+_\d+))?(?:-d(?P<percent>[1-9]\d?))?(?:-S(?P<moments>\d+(?:_\d+)?))?"
    r"(?:-R_(?P<turn>[1-7]))?(?:-t(?P<columns>\d{1,4})(?:x(?P<rows>\d{1,4}))?_(?P<i>\d{1,4})_(?P<j>\d{1,4}))?"
    r"-l\.(?i:sig)$",
    re.ASCII,
)


def recipe_in_name(name: str) -> Recipe:
    """What a file's name says was done to its image."""
    found = _OPTIONS.search(name)
    if found is None:
        return Recipe()
    tiles = (int(found["columns"]), int(found["rows"] or found["columns"])) if found["columns"] else None
    return Recipe(
        region=_integers(found["region"]),
        downsample=float(found["percent"]) if found["percent"] else None,
        normalise=_integers(found["moments"]),
        rotation=int(found["turn"]) if found["turn"] else None,
        tiles=tiles,
        tile=int(found["i"]) * tiles[1] + int(found["j"]) if tiles else None,
    )


def sig_ending(recipe: Recipe) -> str:
    """What follows the image's stem in the name of its .sig file."""
    parts = []
    if recipe.region:
        parts.append("B" + "_".join(map(str, recipe.region)))
    if recipe.downsample:
        parts.append(f"d{recipe.downsample:g}")
    if recipe.normalise:
        parts.append("S" + "_".join(f"{moment:g}" for moment in recipe.normalise))
    if recipe.rotation:
        parts.append(f"R_{recipe.rotation}")
    if recipe.tiles:
        columns, rows = recipe.tiles
        grid = columns if columns == rows else f"{columns}x{rows}"
        parts.append("t{}_{}_{}".format(grid, *divmod(recipe.tile or 0, rows)))
    return "".join("-" + part for part in parts) + "-l.sig"


def _integers(text: str | None) -> tuple | None:
    return tuple(map(int, text.split("_"))) if text else None
