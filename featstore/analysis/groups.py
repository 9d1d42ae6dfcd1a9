"""Which rows belong together, and so must stay on one side of a fold."""

import numpy as np
import polars as pl

from featstore.store.schema import REPLACED_BY
from featstore.store.snapshot import Snapshot

HALO_KEYS = REPLACED_BY["haloes"]


def number_by(*keys: str) -> pl.Expr:
    """Number the distinct combinations of `keys` from 0, in order of the column `position`."""
    return (pl.col("position").min().over(keys).rank("dense") - 1).cast(pl.Int64)


def with_counterparts(snap: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Fill `counterpart` from the table of haloes."""
    if rows["halo"].is_null().all():
        return rows
    haloes = snap.sql(f"select {', '.join(HALO_KEYS)}, counterpart::varchar as listed from haloes")
    joined = rows.join(haloes, HALO_KEYS, "left", nulls_equal=True, maintain_order="left")
    return joined.with_columns(counterpart=pl.coalesce("listed", "counterpart")).drop("listed")


def link(rows: pl.DataFrame) -> np.ndarray:
    """The group of each row, numbered in order of first appearance.

    Rows are linked by their origin (or `picture`, its stand-in in exported images), by the pixels of the
    whole image, by a halo and its counterparts, and by the user's own grouping column.
    In a simulation without counterparts, equal halo numbers stand in.
    """
    # Whole images are compared, or one blank tile would link every image that has one.
    pixels = pl.col("content").hash().sum().over("image")
    unmatched = pl.col("counterpart").is_null().all().over("simulation")
    links = rows.with_columns(pixels=pixels, unmatched=unmatched).select(
        origin=pl.col("origin"),
        pixels=number_by("pixels"),
        halo=pl.when(pl.col("halo").is_not_null()).then(number_by(*HALO_KEYS)),
        number=pl.when(pl.col("halo").is_not_null() & pl.col("unmatched")).then(
            number_by("simulation", "halo")
        ),
        counterpart=pl.when(pl.col("counterpart").is_not_null()).then(number_by("simulation", "counterpart")),
        picture=pl.when(pl.col("picture").is_not_null()).then(number_by("picture")),
        own=pl.when(pl.col("own_group").is_not_null()).then(number_by("own_group")),
    )
    return _components([column.fill_null(-1).to_numpy() for column in links])


def _components(keys: list[np.ndarray]) -> np.ndarray:
    """Connected components of rows that share a value, other than −1, of any key."""
    groups = np.arange(len(keys[0]))
    while True:
        before = groups.copy()
        for key in keys:
            rows = np.flatnonzero(key >= 0)
            lowest = np.full(len(groups), len(groups))
            np.minimum.at(lowest, key[rows], groups[rows])
            np.minimum.at(groups, groups[rows], lowest[key[rows]])
            while not np.array_equal(groups, roots := groups[groups]):
                groups = roots
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]
