"""The study and the report at the paper's size: 200 haloes a model, with 20 training views and a test view.

The store holds random vectors for four models at the fiducial settings. The floor of `study` is the time of
one float64 product of the test and training matrices, times the number of such products in its runs. The
report of `classify` is set beside the same command without it.
"""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_of, command

import featstore
from featstore.features.catalogue import N_FEATURES

MODELS = ("lcdm", "f5", "symmB", "dgp56")
HALOES, VIEWS = 200, 20
# A run costs one product, 0.8 for its five held-out folds and one for its shuffle. Beside the fiducial run
# there are six pairs, four mass bins, and a sweep by two methods, each validated at the cost of 0.8.
PRODUCTS = 2.8 * (1 + 6 / 4 + 4 / 16 + 2) + 2 * 0.8


def fill(path: Path, models: tuple[str, ...] = MODELS, haloes: int = HALOES) -> None:
    """A store of random vectors with the study's keys."""
    rng = np.random.default_rng(0)
    with featstore.open(path, create=True) as store:
        for model in models:
            keys = pl.DataFrame(
                {"model": model, "redshift": 0.0, "halo": halo, "los": los}
                | {
                    "split": "train" if los < VIEWS else "test",
                    "mass": 1e15 / (1 + halo),
                    "counterpart": halo,
                }
                for halo, los in product(range(haloes), range(VIEWS + 1))
            )
            store.add_features(rng.random((len(keys), N_FEATURES), np.float32), keys)


def one_product() -> float:
    train, test = (np.ones((len(MODELS) * HALOES * views, N_FEATURES)) for views in (VIEWS, 1))
    return best_of(lambda: test @ train.T, 2)


def run(scratch: Path) -> list[Row]:
    fill(store := scratch / "store")
    study, peak = command("study", store, scratch / "study")
    plain, _ = command("classify", store, "--by", "model")
    reported, _ = command("classify", store, "--by", "model", "--report", scratch / "report.html")
    floor = PRODUCTS * one_product()
    return [
        Row("The study of four models, with its report", "CLI", study, "its matrix products", floor, peak),
        Row("`classify --report`", "CLI", reported, "`classify`", plain),
    ]
