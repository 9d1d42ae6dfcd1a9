"""The rows that an export selects, read in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.progress import progress
from featstore.store.quoting import identifier
from featstore.store.snapshot import Snapshot

BATCH_ROWS = 8192  # 96 MB of features
SLAB_ROWS = 8 * BATCH_ROWS  # whose keys are fetched in one scan
# The order of rows within a batch: the versions of a picture are adjacent, as wndchrm wants its tiles.
PICTURE_ORDER = (
    "imported_from",
    "imported_row",
    "source",
    "simulation",
    "model",
    "redshift",
    "split",
    "halo",
    "los",
)
VERSION_ORDER = (
    "origin",
    "hdu",
    "page",
    "channel",
    "object",
    "noise_snr",
    "smoothing",
    "rotation",
    "tile",
    "id",
)


@dataclass(frozen=True)
class Selection:
    """Rows of `images`, in the order in which the store holds them, so that each file is read once."""

    snapshot: Snapshot
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def sql(self, query: str) -> pl.DataFrame:
        """Run a query in which `chosen` is the selected part of `images`."""
        chosen = "with chosen as (select * from images where id in (select id from featstore_ids))"
        return self.snapshot.sql(f"{chosen} {query}", featstore_ids=pl.DataFrame({"id": self.ids}))

    def filled_columns(self) -> list[str]:
        """The columns of `images` in which some row has a value."""
        counts = self.sql("select count(columns(*)) from chosen").row(0)
        return [name for name, count in zip(self.snapshot.columns, counts, strict=True) if count]

    def distinct(self, column: str) -> list:
        """The values of a column as text, without NULL."""
        query = f"select distinct {identifier(column)}::varchar as value from chosen"
        return self.sql(query)["value"].drop_nulls().to_list()

    def key_batches(self) -> Iterator[pl.DataFrame]:
        """The columns of `images`, a batch at a time, with a progress bar."""
        with progress("Exporting", len(self), "rows") as advance:
            for start in range(0, len(self), SLAB_ROWS):
                ids = self.ids[start : start + SLAB_ROWS]
                slab = Selection(self.snapshot, ids).sql("select * from chosen")
                slab = pl.DataFrame({"id": ids}).join(slab, "id", maintain_order="left")
                for batch in slab.iter_slices(BATCH_ROWS):
                    yield batch
                    advance(len(batch))

    def batches(self) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """Keys and their float32 features, a batch at a time. Each batch is sorted."""
        order = [name for name in PICTURE_ORDER + VERSION_ORDER if name in self.snapshot.columns]
        for keys in self.key_batches():
            keys = keys.sort(order)
            yield keys, self.snapshot.matrix(keys["id"].to_numpy())


def select(snapshot: Snapshot, where: str | None) -> Selection:
    """The rows that pass a user's predicate."""
    ids = snapshot.select(["id"], where)["id"].to_numpy()
    if not len(ids):
        reason = "The store is empty" if where is None else f"No image passes --where {where!r}"
        raise FeatstoreError(f"{reason}, so there is nothing to export.")
    places = snapshot.stored_keys(["id", "file_index", "file_row_number"], "id", ids)
    ordered = places.sort_by([("file_index", "ascending"), ("file_row_number", "ascending")])
    return Selection(snapshot, ordered["id"].to_numpy())
