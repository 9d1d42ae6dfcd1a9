"""Features ranked by their Fisher scores, one by one and by group."""

from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.selection import Selection, select
from featstore.analysis.settings import Settings
from featstore.analysis.splits import balanced, given_split
from featstore.classifiers.fisher import Weighting
from featstore.features.catalogue import FEATURE_NAMES
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.scoring import stored_weighting
from featstore.store.snapshot import Snapshot


def fisher(db: Database, **options: Any) -> pl.DataFrame:
    """The features by Fisher score, over the training rows where there is a `split`.

    Parameters
    ----------
    **options
        `by`, `where`, `top`, `balance`, `pool`, `feature_set` and `families`; see `Settings`.

    Returns
    -------
    polars.DataFrame
        `rank`, `feature`, `name` and `score`; also `channel` if the images have several.
    """
    settings = Settings.of(options)
    with db.snapshot() as snap:
        scores = _scores(snap, settings)
    return scores.head(settings.n_kept(len(scores))) if settings.top or settings.fraction else scores


def families(db: Database, **options: Any) -> pl.DataFrame:
    """The feature groups by mean Fisher score. The options are those of `fisher`; `top` counts groups.

    Returns
    -------
    polars.DataFrame
        `family`, `feature_group`, `n`, `mean`, `min`, `max` and `std`.
    """
    settings = Settings.of(options)
    with db.snapshot() as snap:
        groups = group_stats(snap, _scores(snap, settings))
    return groups.head(settings.top or len(groups))


def group_stats(snap: Snapshot, scores: pl.DataFrame) -> pl.DataFrame:
    """A summary of `scores` (feature, score) for each feature group."""
    return snap.sql("select * from group_stats('featstore_scores')", featstore_scores=scores)


def ranked(selection: Selection, scores: Weighting, kept: Weighting | None = None) -> pl.DataFrame:
    """The scores of a selection's columns as a table, best first; with the `weight` of those `kept`."""
    best = scores.best()
    channel, place = np.divmod(best.features, len(selection.features))
    features = selection.features[place]
    table = pl.DataFrame({"rank": np.arange(1, len(features) + 1), "feature": features})
    if len(selection.channels) > 1:
        table = table.with_columns(channel=pl.Series(selection.channels).gather(channel))
    table = table.with_columns(name=pl.Series(FEATURE_NAMES).gather(features), score=best.weights)
    if kept is None:
        return table
    weights = np.zeros(len(features))
    weights[kept.features] = kept.weights
    return table.with_columns(weight=weights[best.features])


def _scores(snap: Snapshot, settings: Settings) -> pl.DataFrame:
    selection = select(snap, settings, training_only=True)
    selection.require_classes()
    for note in selection.notes:
        say(note)
    split = given_split(selection)
    rows = (balanced(selection, split) if settings.balance else split).train
    channels = [
        stored_weighting(snap, ids[rows], selection["class"][rows], selection.features)
        for ids in selection.channel_ids()
    ]
    scores = Weighting(*map(np.concatenate, zip(*channels, strict=True)))
    return ranked(selection, scores._replace(features=np.arange(selection.n_columns)))
