"""Reading and preparing a new image as some stored images were, and computing its features."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featstore.classifiers.scale_space import describe
from featstore.errors import FeatstoreError, UsageError
from featstore.features.catalogue import N_FEATURES
from featstore.images.plane import Plane
from featstore.images.preparation import prepare
from featstore.images.reading import Reading, as_plane, read_planes
from featstore.images.recipe import Recipe, recipes
from featstore.progress import say
from featstore.store.row import as_stored
from featstore.store.snapshot import Snapshot

# Noise and a beam imitate an observation. A new image has been observed already, so they are left out.
CARRIED = ("scale", "range", "smoothing", "region", "downsample", "normalise", "tiles")
READING = ("page", "channel", "hdu")
PLACE = ("hdu", "page", "object")  # what tells apart the pictures of one file


class Picture(NamedTuple):
    """The features of one picture of a file."""

    place: tuple[int | None, ...]  # its PLACE
    channels: list[int | None]
    features: np.ndarray  # (n_channels, n_tiles, n_rotations, n_features)


@dataclass(frozen=True)
class Treatment:
    """How some stored images were made, in values that JSON can hold."""

    reading: dict[str, Any]
    preparation: dict[str, Any]  # options of `recipes`
    tiles: list[int]  # the tiles and rotations in use; 0 where there are none
    rotations: list[int]
    masked: bool  # the images were the objects of label masks
    integers: bool  # all had integer pixels, so floating-point ones need a scale
    mixed: list[str]  # the steps in which they differed; `preparation` is the plainest

    @classmethod
    def of(cls, snap: Snapshot, ids: np.ndarray) -> "Treatment":
        """The treatment of these rows."""
        rows = snap.sql(
            """select recipe, reading, tile, rotation, channel, object, bit_depth, count(*) as n
            from images semi join featstore_rows using (id) group by all order by all""",
            featstore_rows=pl.DataFrame({"id": ids}),
        )
        used = [json.loads(text) for text in rows["recipe"].fill_null("{}").unique(maintain_order=True)]
        used = [{step: recipe[step] for step in CARRIED if step in recipe} for recipe in used]
        reading = json.loads(rows.sort("n", maintain_order=True)["reading"][-1] or "{}")
        if rows["channel"].null_count() == 0:
            reading["channel"] = rows["channel"].unique().sort().to_list()
        return cls(
            {name: reading[name] for name in READING if name in reading},
            min(used, key=lambda recipe: (len(recipe), recipe.get("smoothing", 0))),
            rows["tile"].fill_null(0).unique().sort().to_list(),
            rows["rotation"].fill_null(0).unique().sort().to_list(),
            masked=rows["object"].is_not_null().all(),
            integers=bool((rows["bit_depth"] <= 16).fill_null(False).all()),
            mixed=[step for step in CARRIED if any(recipe.get(step) != used[0].get(step) for recipe in used)],
        )

    def extractor(self, features: np.ndarray, **changes: Any) -> "Extractor":
        """What a worker needs. `changes` replace options of the reading or the preparation."""
        if unknown := sorted(changes.keys() - {*CARRIED, *READING}):
            raise UsageError(
                f"There is no option {unknown[0]!r}; choose from {', '.join(CARRIED + READING)}."
            )
        changes = {name: value for name, value in changes.items() if value is not None}
        options: dict[str, Any] = {"scale": None if self.integers else "none"} | self.preparation
        if changes.keys() & {"scale", "range"}:
            options |= {"scale": None, "range": None}
        options |= {step: changes[step] for step in CARRIED if step in changes}
        if open_steps := [step for step in self.mixed if step not in changes]:
            say(f"The stored images differ in {', '.join(open_steps)}; new ones follow the plainest.")
        pieces = recipes(**options)
        if len({recipe.smoothing for recipe in pieces}) > 1:
            raise UsageError("--smoothing takes one width here.")
        if "tiles" not in changes and pieces[0].tiles:
            pieces = [recipe for recipe in pieces if recipe.tile in self.tiles]
        elif "tiles" not in changes and len(self.tiles) > 1:
            raise UsageError(
                "The stored vectors are of tiles whose grid was not recorded; give it with --tiles."
            )
        return Extractor(
            Reading(**self.reading | {name: changes[name] for name in READING if name in changes}),
            [[replace(recipe, rotation=turn) for turn in self.rotations] for recipe in pieces],
            features,
        )


@dataclass(frozen=True)
class Extractor:
    """From a file or an array to the features of its pictures."""

    reading: Reading
    recipes: list[list[Recipe]]  # by tile, then rotation
    features: np.ndarray  # in increasing order; the scale-space statistics are numbered on from N_FEATURES

    def pictures(self, image: Path | np.ndarray, mask: Path | None = None) -> list[Picture]:
        """Raises FeatstoreError, with the reason, for an image that cannot be read or prepared."""
        planes = sorted(self._planes(image, mask), key=lambda plane: [part or 0 for part in _place(plane)])
        pictures = [list(channels) for _, channels in groupby(planes, _place)]
        try:
            return [self._picture(channels) for channels in pictures]
        except MemoryError:
            raise FeatstoreError("There is not enough memory for this image; try fewer --jobs.") from None

    def _planes(self, image: Path | np.ndarray, mask: Path | None) -> list[Plane]:
        if isinstance(image, Path):
            reading = replace(self.reading, mask=str(mask) if mask else None)
            return read_planes(image, reading, whole=not self.recipes[0][0].shrinks)
        if not isinstance(chosen := self.reading.channel, tuple) or image.ndim != 3:
            return [as_plane(image)]
        if max(chosen) >= image.shape[2]:
            raise FeatstoreError(f"The array has no channel {max(chosen)}.")
        return [replace(as_plane(image[..., channel]), channel=channel) for channel in chosen]

    def _picture(self, planes: Sequence[Plane]) -> Picture:
        features = np.array([[self._tile(plane, turns) for turns in self.recipes] for plane in planes])
        return Picture(_place(planes[0]), [plane.channel for plane in planes], features)

    def _tile(self, plane: Plane, turns: Sequence[Recipe]) -> np.ndarray:
        from featstore.features.extraction import extract

        views = [prepare(plane, recipe, "").pixels for recipe in turns]
        charm, described = np.split(self.features, [np.searchsorted(self.features, N_FEATURES)])
        rows = as_stored(np.array([extract(pixels, charm) for pixels in views]))
        if not len(described):
            return rows
        return np.hstack([rows, np.tile(describe(views[0])[described - N_FEATURES], (len(views), 1))])


def _place(plane: Plane) -> tuple[int | None, ...]:
    return tuple(getattr(plane, name) for name in PLACE)
