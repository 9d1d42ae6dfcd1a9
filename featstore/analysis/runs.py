"""Saved runs: the tables `runs` and `predictions`, by which any number can be traced."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from featstore import __version__
from featstore.errors import FeatstoreError
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.row import canonical, digest

NAME_LENGTH = 12


class Run(NamedTuple):
    """A row of `runs`, with any rows for `predictions` (id, label, predicted, class, similarity)."""

    kind: str
    settings: dict[str, Any]
    store_version: int
    accuracy: float | None
    n_train: int
    n_test: int
    similarities: pl.DataFrame | None = None

    @property
    def name(self) -> str:
        """The same for the same question to the same store, so that asking again adds nothing."""
        return digest(__version__, *self[:-1])[:NAME_LENGTH]


def record(db: Database, runs: Sequence[Run]) -> bool:
    """Save runs, and say whether that worked. A store that cannot be written costs no result."""
    if not db.folder.writable:
        say("The store is read-only, so this run is not saved in it.")
        return False
    rows = [
        {
            "run": run.name,
            "created": datetime.now(UTC),
            "kind": run.kind,
            "settings": canonical(run.settings),
            "seed": run.settings["seed"],
            "store_version": run.store_version,
            "featstore_version": __version__,
            "accuracy": run.accuracy,
            "n_train": run.n_train,
            "n_test": run.n_test,
        }
        for run in runs
    ]
    predictions = [
        run.similarities.with_columns(run=pl.lit(run.name)) for run in runs if run.similarities is not None
    ]
    try:
        if predictions:  # first, so that a run is never listed without them
            db.put("predictions", pl.concat(predictions))
        db.put("runs", pl.DataFrame(rows, infer_schema_length=None))
    except FeatstoreError as error:
        say(f"This run is not saved. {error}")
        return False
    return True
