"""What a file's name says: its keys, by a pattern, and where its mask is."""

# Paths stay text here: pathlib is several times slower over a million files.
# ruff: noqa: PTH100, PTH112, PTH113, PTH118, PTH119, PTH120, PTH206

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import PurePath

import parse

from featstore.errors import FeatstoreError, UsageError
from featstore.images.folders import Listing, is_image_name, search

MASK_SUFFIXES = ("", "_mask", "_masks", "-mask", "_label", "_labels", "_cp_masks")


def pattern_matcher(pattern: str) -> Callable[[str], dict[str, str | None] | None]:
    """A function from a path to its keys, or to None if the path's end does not match the pattern.

    A field never spans folders. `{}` and `*` match without giving a key. Letter case is ignored.
    """
    cleaned = pattern.replace("\\", "/").removeprefix("./").replace("*", "{}")
    try:
        parser = parse.compile(cleaned)
        parser.parse("")  # compiles the expression, which may fail
    except (ValueError, KeyError, NotImplementedError, parse.RepeatedNameError) as error:
        raise UsageError(f"--pattern {pattern!r} is not valid: {error}.") from None
    if re.search(r"\{[^}:]*[^\w}:][^}]*\}", cleaned):
        raise UsageError(f"The keys in --pattern {pattern!r} may hold only letters, digits and underscores.")
    if not parser.named_fields:
        raise UsageError(
            f"--pattern needs a key in braces, as in '{{label}}_{{}}.tif'; {pattern!r} has none."
        )
    depth = cleaned.count("/") + 1

    def match(path: str) -> dict[str, str | None] | None:
        result = parser.parse("/".join(os.path.normpath(path).split(os.sep)[-depth:]))
        return result and {name.lower(): str(value) for name, value in result.named.items()}

    return match


def mask_finder(mask: str) -> Callable[[str], str]:
    """A function from an image's path to its mask's, given a file, a folder or a name with `{stem}`."""
    if os.path.isdir(mask):
        listing = Listing()
        search(os.path.abspath(mask), is_image_name, listing)
        by_stem = defaultdict(list)
        for path in listing.wanted:
            by_stem[_stem(path)].append(path)
        return partial(_mask_in_folder, mask, by_stem)
    if os.path.isfile(mask):
        return lambda _: os.path.abspath(mask)
    if "{stem}" in mask or "{name}" in mask:
        return partial(_mask_by_name, mask)
    raise UsageError(
        f"--mask takes a file, a folder, or a name such as '{{stem}}_mask.png'; there is no {mask}."
    )


def _stem(path: str) -> str:
    return PurePath(path.removesuffix(".gz").removesuffix(".fz")).stem


def _mask_by_name(template: str, image: str) -> str:
    name = template.replace("{stem}", _stem(image)).replace("{name}", os.path.basename(image))
    paths = [os.path.join(os.path.dirname(image), name), os.path.abspath(name)]
    for path in paths:
        if os.path.isfile(path):
            return path
    raise FeatstoreError(f"It has no mask: there is no {paths[0]}.")


def _mask_in_folder(folder: str, by_stem: dict[str, list[str]], image: str) -> str:
    """The mask with the image's name; of several, the one whose folders are most like the image's."""
    masks = [path for end in MASK_SUFFIXES for path in by_stem.get(_stem(image) + end, []) if path != image]
    if not masks:
        raise FeatstoreError(f"It has no mask of the same name in {folder}.")
    alike = [_shared_folders(image, path) for path in masks]
    best = [path for path, score in zip(masks, alike, strict=True) if score == max(alike)]
    if len(best) > 1:
        raise FeatstoreError(
            f"Both {best[0]} and {best[1]} could be its mask; name it in --mask with {{stem}}."
        )
    return best[0]


def _shared_folders(first: str, second: str) -> int:
    """How many folders, counted from the file upwards, have the same names in both paths."""
    pairs = zip(PurePath(first).parent.parts[::-1], PurePath(second).parent.parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
