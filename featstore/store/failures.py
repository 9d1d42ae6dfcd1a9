"""The table of inputs that could not be read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from featstore.store.database import Database


def record_failures(db: Database, failures: Mapping[str, str], done: Iterable[str]) -> pl.DataFrame:
    """Store and return the reason for each source that failed. Those now `done`, or gone, are struck off."""
    rows = [[os.fsencode(text).decode(errors="replace") for text in row] for row in sorted(failures.items())]
    failed = pl.DataFrame(rows, {"source": pl.String, "reason": pl.String}, orient="row")
    with db.snapshot() as snapshot:
        listed = snapshot.sql("select source from failures")["source"]
    done = frozenset(done)
    mended = [source for source in listed if source in done or not Path(source).exists()]
    if rows or mended:
        db.put("failures", failed, drop=pl.DataFrame({"source": mended}, {"source": pl.String}))
    return failed
