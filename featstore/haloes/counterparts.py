"""Numbering the same physical halo alike in all the runs of a simulation, whatever order they came in."""

import numpy as np
import polars as pl

from featstore.haloes.matching import UNMATCHED, Members, match_centres, match_members

# How far apart twins may lie, in Mpc/h. Runs of other initial conditions reuse the same particle IDs,
# so shared IDs alone would chain unrelated haloes together.
SAME_EPOCH_DISTANCE, OTHER_EPOCH_DISTANCE = 5.0, 15.0


def number_counterparts(haloes: pl.DataFrame, box: float | None) -> pl.Series:
    """A number for each halo, shared by all that a chain of matches connects.

    Two haloes of different runs match if one holds most of the other's members, or if at one redshift
    each is the other's nearest centre.

    Parameters
    ----------
    haloes : polars.DataFrame
        `model`, `redshift`, `halo`, `mass`, `x`, `y`, `z`, `ids` (a list of members), and `counterpart`,
        which is kept where it is not null.
    box : float or None
        The side of the periodic box.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    order = ["redshift", "model", -pl.col("mass"), "halo"]
    table = haloes.with_row_index("place").sort(order).with_row_index("row")
    centres = table.select("x", "y", "z").to_numpy()
    links = _links(table, centres, box or 4 * np.ptp(centres) + 4 * OTHER_EPOCH_DISTANCE)
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(table), len(table)))
    table = table.with_columns(family=connected_components(graph, directed=False)[1])
    given = pl.col("counterpart")
    fresh = given.max().fill_null(-1) + pl.col("row").min().over("family").rank("dense").cast(pl.Int64)
    numbered = table.select("place", counterpart=pl.coalesce(given, given.min().over("family"), fresh))
    return numbered.sort("place")["counterpart"]


def _links(table: pl.DataFrame, centres: np.ndarray, box: float) -> np.ndarray:
    """Pairs of rows that match, with shape (2, n)."""
    runs = [
        (run["redshift"][0], run["row"].to_numpy(), Members.of([ids.to_numpy() for ids in run["ids"]]))
        for run in table.partition_by("redshift", "model")
    ]
    links = [np.empty((2, 0), np.int64)]
    for redshift, rows, members in runs:
        for other_redshift, other_rows, other_members in runs:
            if rows is other_rows:
                continue
            twins = match_members(members, other_members)
            offsets = (centres[rows] - centres[other_rows[twins]] + box / 2) % box - box / 2
            reach = SAME_EPOCH_DISTANCE if redshift == other_redshift else OTHER_EPOCH_DISTANCE
            matched = (twins != UNMATCHED) & (np.linalg.norm(offsets, axis=1) <= reach)
            links.append(np.array([rows[matched], other_rows[twins[matched]]]))
            if redshift == other_redshift:
                nearest = match_centres(centres[rows], centres[other_rows], box)
                back = match_centres(centres[other_rows], centres[rows], box)
                matched = (nearest != UNMATCHED) & (back[nearest] == np.arange(len(rows)))
                links.append(np.array([rows[matched], other_rows[nearest[matched]]]))
    return np.concatenate(links, axis=1)
