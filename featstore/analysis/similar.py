"""The stored images that are most like a given one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.novelty import coarse_knots, coordinates, image_distances, row_distances, run_starts
from featstore.analysis.treatment import Treatment
from featstore.errors import FeatstoreError, UsageError
from featstore.features.catalogue import N_FEATURES
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot

SCALE_ROWS = 2000  # the features are scaled by a sample of the candidates
BLOCK_ROWS = 64  # scaled at a time, within the processor's cache
KEYS = ["model", "redshift", "halo", "los", "hdu", "page", "object"]
ORDER = ["origin", "channel", "noise_snr", "smoothing", "tile", "rotation", "id"]


def similar(
    db: Database,
    image: str | Path | int | np.ndarray,
    *,
    top: int = 10,
    where: str | None = None,
    **changes: Any,
) -> pl.DataFrame:
    """The stored images nearest to a file, an array or a stored row, by all features.

    Parameters
    ----------
    image
        A path, an array, or an `id` of the view `images`. A file or array is prepared as the candidates were.
    top
        How many to return. The tiles, rotations and other versions of one picture count once.
    where
        A SQL predicate on `images` that chooses the candidates.
    **changes
        Options of `ingest` to use in place of the candidates', as for `predict`.

    Returns
    -------
    DataFrame
        Nearest first: `id`, `source`, `label`, the keys that apply, and `distance`, the root mean square
        difference of the features in standard deviations.
    """
    if top < 1:
        raise UsageError(f"--top takes a whole number from 1, not {top}.")
    with db.snapshot() as snap:
        rows = snap.select(["source", "label", *KEYS, *ORDER], where).sort(ORDER)
        if rows.is_empty():
            raise FeatstoreError(
                f"No image passes --where {where!r}." if where else "The store has no images."
            )
        ids = rows["id"].to_numpy()
        queries, channels = _queries(snap, image, ids, changes)
        knots = coarse_knots(snap.matrix(np.sort(ids)[:SCALE_ROWS]))  # ids are hashes, so this is a sample
        queries = coordinates(queries, knots)
        distances = np.empty((len(queries), len(ids)), np.float32)
        for positions, block in snap.matrices(ids):
            points = [
                coordinates(part, knots) for part in np.array_split(block, len(block) // BLOCK_ROWS + 1)
            ]
            distances[:, positions] = row_distances(queries, np.concatenate(points))
    channel = rows["channel"].fill_null(-1).to_numpy()
    if np.isin(channels, channel).all():  # a channel is compared with its like
        distances[channels[:, None] != channel] = np.inf
    starts = run_starts(rows["origin"].rle_id().to_numpy())
    (overall,) = image_distances(distances, np.zeros(1, int), starts)
    best = np.argsort(overall, kind="stable")[:top]
    ends = np.r_[starts[1:], len(ids)]
    found = rows[[starts[each] + int(distances[0, starts[each] : ends[each]].argmin()) for each in best]]
    keys = [key for key in KEYS if found[key].is_not_null().any()]
    return found.select("id", "source", "label", *keys, distance=overall[best].astype(float))


def _queries(
    snap: Snapshot, image: Any, ids: np.ndarray, changes: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """A row of features for each channel and tile of the image, and each row's channel, or −1."""
    if isinstance(image, int | np.integer):
        channel = snap.sql("select coalesce(channel, -1) from images where id = ?", [int(image)]).to_series()
        if channel.is_empty():
            raise FeatstoreError(f"There is no file {image}, and no stored image with that id.")
        return snap.matrix([int(image)]), channel.to_numpy()
    if not isinstance(image, np.ndarray) and not (image := Path(image)).is_file():
        raise FeatstoreError(
            f"There is no file {image}; give an image file, or an id from the view `images`."
        )
    # The stored rotations already cover every orientation.
    extractor = replace(Treatment.of(snap, ids), rotations=[0]).extractor(np.arange(N_FEATURES), **changes)
    picture, *others = extractor.pictures(image)
    if others:
        raise UsageError("The file holds several pictures; choose one with --page N or --hdu N.")
    channels = [-1 if channel is None else channel for channel in picture.channels]
    return picture.features.reshape(-1, N_FEATURES), np.repeat(channels, picture.features.shape[1])
