"""The scale-space statistics of stored images, computed from their pixels when `auto` first asks."""

from functools import cached_property

import numpy as np
import polars as pl

from featstore.classifiers.scale_space import describe
from featstore.classifiers.threads import threaded
from featstore.progress import progress
from featstore.store.snapshot import Snapshot

BATCH_PIXELS = 2**26  # held in memory at a time


class Descriptors:
    """The statistics of some stored rows, each computed once. The snapshot must stay open meanwhile."""

    def __init__(self, snap: Snapshot, ids: pl.Series) -> None:
        self._snap, self._ids = snap, ids  # a list for each row, of its channels
        self._known: dict[int, np.ndarray] = {}

    @property
    def available(self) -> bool:
        """Whether every row has pixels."""
        return not self._sizes["size"].has_nulls()

    def matrix(self, ids: np.ndarray) -> np.ndarray:
        """From ids of shape (n_rows, n_channels), each row's statistics, channel after channel."""
        wanted = ids.ravel().tolist()
        new = self._sizes.filter(pl.col("id").is_in(list(set(wanted) - self._known.keys())))
        if len(new):
            with progress("Describing the pixels", len(new)) as advance:
                for _, batch in new.group_by(pl.col("size").cum_sum().alias("n") // BATCH_PIXELS):
                    images = self._snap.pixels(batch["id"].to_numpy())
                    self._known.update(zip(batch["id"], threaded(describe, images), strict=True))
                    advance(len(batch))
        return np.array([self._known[each] for each in wanted]).reshape(len(ids), -1)

    @cached_property
    def _sizes(self) -> pl.DataFrame:
        """In the order of the store's files, so that a batch reads few of them."""
        sizes = "select id, case when pixel_hash is not null then height * width end as size from images"
        rows = self._ids.explode().to_frame("id")
        return self._snap.sql(f"{sizes} semi join featstore_rows using (id)", featstore_rows=rows)
