"""A store of the paper's 748,800 rows.

The vectors are random numbers, added through `add_features` 25 haloes at a time, with smoothings, noise
levels and splits interleaved as `project` writes them. The slice is the 16,000 training and 800 test rows
of four models at z = 0, without noise or smoothing. It needs about 25 GB of disk.
"""

import os
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_of, command

import featstore

MODELS = ["lcdm", "f5", "symmB", "dgp56", "f6", "symmA", "dgp05", "dgp12"]
REDSHIFTS = [0.0, 0.5, 1.0]
HALOES, HALOES_AT_A_TIME = 200, 25
VIEWS = [("train", los, np.inf) for los in range(20)] + [
    ("test", 0, snr) for snr in (np.inf, 20, 10, 5, 2, 1)
]
SLICE = "model in ('lcdm', 'f5', 'symmB', 'dgp56') and redshift = 0 and smoothing = 0 and noise_snr = 'inf'"
COUNT = "select model, redshift, smoothing, count(*) from images group by all"
MEAN = "select model, avg(value) from feature_values where {} group by all"


def keys_of(model: str, redshift: float, haloes: range) -> pl.DataFrame:
    rows = [
        (model, redshift, halo, halo, split, los, float(snr), float(smoothing))
        for halo, (split, los, snr), smoothing in product(haloes, VIEWS, range(6))
    ]
    names = ["model", "redshift", "halo", "counterpart", "split", "los", "noise_snr", "smoothing"]
    return pl.DataFrame(rows, names, orient="row")


def build(scratch: Path) -> float:
    """Make the large store and one of the slice alone. Returns the seconds that the large one took."""
    rng = np.random.default_rng(0)
    large, alone = (featstore.open(scratch / name, create=True) for name in ("large", "slice"))
    seconds, slices = 0.0, []
    for model, redshift, first in product(MODELS, REDSHIFTS, range(0, HALOES, HALOES_AT_A_TIME)):
        keys = keys_of(model, redshift, range(first, first + HALOES_AT_A_TIME))
        matrix = rng.random((len(keys), len(featstore.FEATURE_NAMES)), np.float32)
        start = time.perf_counter()
        large.add_features(matrix, keys)
        seconds += time.perf_counter() - start
        chosen = alone.sql(f"select index from batch where {SLICE}", batch=keys.with_row_index())["index"]
        slices.append((matrix[chosen], keys[chosen]))
    alone.add_features(
        np.concatenate([matrix for matrix, _ in slices]), pl.concat(keys for _, keys in slices)
    )
    os.sync()  # or writing the store back would compete with the queries
    return seconds


def timed(case: str, *arguments: object, reference: str = "", against: float | None = None) -> Row:
    seconds, peak = min(command(*arguments) for _ in range(2))
    return Row(case, "CLI", seconds, reference, against, peak)


def adding(store: Path) -> float:
    """The time to open a store and add 1000 new 64×64 images."""
    rng = np.random.default_rng()
    return best_of(
        lambda: featstore.open(store, create=True).add(
            rng.integers(0, 256, (1000, 64, 64), np.uint8), jobs=1
        ),
        2,
    )


def queries(scratch: Path) -> list[Row]:
    large, alone = scratch / "large", scratch / "slice"
    rows = []
    for case, query in {
        "count by key": COUNT,
        "mean of one feature by model, by `feature`": MEAN.format("feature = 301"),
        "mean of one feature by model, by `name`": MEAN.format("name = 'Tamura Textures (Edge ()) [3]'"),
    }.items():
        rows.append(timed(case, "sql", large, query))
        rows.append(Row(case, "Python", best_of(lambda query=query: featstore.open(large).sql(query), 2)))
    for verb in ("fisher", "classify"):
        options = ("--by", "model", "--where", SLICE)
        own = timed("", verb, alone, *options).seconds
        rows.append(
            timed(
                f"`{verb}` of the slice",
                verb,
                large,
                *options,
                reference="a store of the slice alone",
                against=own,
            )
        )
    return rows


def run(scratch: Path) -> list[Row]:
    large = scratch / "large"
    rows = [Row("add all rows", "Python", build(scratch)), *queries(scratch)]
    everything = "with t as (select id, model as label from images) select * from top_features('t', 10)"
    seconds, peak = command("sql", large, everything)
    rows.append(Row("Fisher scores over all rows", "SQL", seconds, peak_bytes=peak))
    seconds, peak = command("export", large, scratch / "all.parquet")
    (scratch / "all.parquet").unlink()
    rows.append(Row("export all rows to Parquet", "CLI", seconds, peak_bytes=peak))
    rows.append(
        Row("add 1000 images of 64×64", "Python", adding(large), "an empty store", adding(scratch / "empty"))
    )
    return rows
