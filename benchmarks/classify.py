"""Classification at the paper's size: 16,000 training and 800 test images of 2919 features.

The features are synthetic: noise, plus a part for each halo and a weak one for each model. The test haloes
are the training haloes, so `classify` also computes its held-out rate, and it saves its run.

`classify` stands beside a bare script that imports the same libraries, reads the same matrix from one
Parquet file and does one float64 product of 800 × 2919 × 16,000. `sweep` covers 6 noise levels,
6 smoothings and 12 fractions up to all features, and stands beside its 36 such products alone.
"""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, best_of, command

import featstore
from featstore.features.catalogue import N_FEATURES

MODELS = ["lcdm", "f5", "symmB", "dgp56"]
HALOES, TRAIN_LOS = 200, 20
NOISE_SNR = [np.inf, 20.0, 10.0, 5.0, 2.0, 1.0]
SMOOTHING = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
N_TRAIN, N_TEST = len(MODELS) * HALOES * TRAIN_LOS, len(MODELS) * HALOES

BARE_SCRIPT = f"""
import sys
import deltalake, duckdb, numpy, polars, pyarrow.parquet, typer
values = pyarrow.parquet.read_table(sys.argv[1])["features"].combine_chunks().values.to_numpy()
matrix = values.reshape(-1, {N_FEATURES}).astype("float64")
matrix[{N_TRAIN}:] @ matrix[:{N_TRAIN}].T
"""
QUERY = """
with train as (select id, model as label from images where split = 'train' and smoothing = 0),
test as (select id, model as label from images where split = 'test' and smoothing = 0 and isinf(noise_snr)),
similarities as (select * from wnd_similarity('train', 'test', 438))
select * from confusion('similarities')
"""


def fill(path: Path) -> np.ndarray:
    """Make the store. Returns the training and clean test rows of one smoothing."""
    rng = np.random.default_rng(0)
    views = [(los, "train", np.inf) for los in range(TRAIN_LOS)], *([(0, "test", snr)] for snr in NOISE_SNR)
    rows = [(*halo, *view) for part in views for halo in product(MODELS, range(HALOES)) for view in part]
    keys = pl.DataFrame(rows, ["model", "halo", "los", "split", "noise_snr"], orient="row")
    model, halo = keys["model"].cast(pl.Enum(MODELS)).to_physical().to_numpy(), keys["halo"].to_numpy()
    signal = 0.3 * rng.standard_normal((HALOES, N_FEATURES), np.float32)[halo]
    signal += 0.05 * rng.standard_normal((len(MODELS), N_FEATURES), np.float32)[model]
    store = featstore.open(path, create=True)
    for smoothing in SMOOTHING:
        matrix = signal + rng.standard_normal(signal.shape, np.float32)
        store.add_features(matrix, keys.with_columns(redshift=0.0, smoothing=smoothing, counterpart="halo"))
    return matrix[: N_TRAIN + N_TEST]


def save_and_multiply(matrix: np.ndarray, parquet: Path) -> float:
    """Write the bare script's input, and time one product."""
    pl.DataFrame({"features": matrix}).write_parquet(parquet, compression="snappy")
    matrix = matrix.astype(np.float64)
    return best_of(lambda: matrix[N_TRAIN:] @ matrix[:N_TRAIN].T)


def run(scratch: Path) -> list[Row]:
    store, parquet = scratch / "classify.store", scratch / "matrix.parquet"
    one_product = save_and_multiply(fill(store), parquet)
    bare, _ = min(command("-c", BARE_SCRIPT, parquet, program="python") for _ in range(3))

    clean = ["classify", store, "--by", "model", "--where", "smoothing = 0 and isinf(noise_snr)"]
    cases = [
        ("classify, 438 features", "CLI", clean),
        ("classify, all features", "CLI", [*clean, "--fraction", 1]),
        ("wnd_similarity and confusion, 438 features", "SQL", ["sql", store, QUERY]),
    ]
    rows = []
    for case, interface, arguments in cases:
        seconds, peak = min(command(*arguments) for _ in range(3))
        rows.append(Row(case, interface, seconds, "bare script", bare, peak))
    seconds, peak = command("sweep", store, "--by", "model")
    products = len(NOISE_SNR) * len(SMOOTHING) * one_product
    return [*rows, Row("sweep of 432 points", "CLI", seconds, "36 products", products, peak)]
