"""Reading image files, and moving features in and out of a store.

Reading is timed on 300 files of 256×256 pixels in each format, against the bare decoder of the same
files. Export and import use 5,000 random vectors, and 1,000 for the text formats. The reference for an
export is one library call that writes the same matrix from memory, without keys and without reading a
store; for an import it is `numpy.loadtxt` of the same numbers, which stores nothing.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
import imagecodecs
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from astropy.io import fits
from harness import Row, best_of
from PIL import Image

import featstore
from featstore.exchange.exporting import export
from featstore.exchange.importing import import_features
from featstore.images.reading import read_planes

N_FILES = 300
N_ROWS = 5000
N_TEXT_ROWS = 1000

# ending: how to write a file, and its bare decoder with a name for it
FORMATS: dict[str, tuple[Callable, Callable, str]] = {
    "tif": (tifffile.imwrite, tifffile.imread, "tifffile.imread"),
    "png": (imagecodecs.imwrite, lambda path: imagecodecs.png_decode(path.read_bytes()), "libpng"),
    "jpg": (imagecodecs.imwrite, lambda path: np.asarray(Image.open(path)), "Pillow"),
    "fits": (fits.writeto, partial(fits.getdata, memmap=False), "astropy getdata"),
    "npy": (np.save, np.load, "numpy.load"),
}


def run(scratch: Path) -> list[Row]:
    return [*_reading(scratch), *_moving(scratch)]


def _reading(scratch: Path) -> Iterator[Row]:
    pictures = np.random.default_rng(0).poisson(20, (N_FILES, 256, 256)).astype(np.uint8)
    for ending, (write, decode, name) in FORMATS.items():
        paths = [scratch / f"{number}.{ending}" for number in range(N_FILES)]
        for path, picture in zip(paths, pictures, strict=True):
            write(path, picture)
        ours, bare = (best_of(partial(_read_all, read, paths)) for read in (read_planes, decode))
        yield Row(f"Read {N_FILES} .{ending} files", "Python", ours, name, bare)


def _read_all(read: Callable, paths: list[Path]) -> None:
    for path in paths:
        read(path)


def _moving(scratch: Path) -> Iterator[Row]:
    matrix = np.random.default_rng(0).lognormal(0, 3, (N_ROWS, len(featstore.FEATURE_NAMES))).astype("f4")
    store = featstore.open(scratch / "exchange.store", create=True)
    store.add_features(matrix, {"label": np.arange(N_ROWS) % 4, "number": np.arange(N_ROWS)})
    few, names = matrix[:N_TEXT_ROWS], (scratch / f"exchange-{number}" for number in count())
    references = {
        "parquet": (matrix, _bare_parquet, "pyarrow write_table"),
        "duckdb": (matrix, _bare_duckdb, "DuckDB create table"),
        "csv": (few, lambda path, values: pl.DataFrame(values).write_csv(path), "polars write_csv"),
        "fit": (few, partial(np.savetxt, fmt="%.8g"), "numpy.savetxt"),
    }
    for kind, (values, write, name) in references.items():
        options = {"where": f"number < {len(values)}", "overwrite": True}
        ours = best_of(partial(export, store, scratch / f"out.{kind}", **options), 2)
        bare = best_of(lambda write=write, values=values: write(next(names), values), 2)
        yield Row(f"Export {len(values):,} rows as .{kind}", "Python", ours, name, bare)

    np.savetxt(text := next(names), few, "%.8g")
    ours = best_of(lambda: import_features(featstore.open(next(names), create=True), scratch / "out.fit"), 2)
    bare = best_of(partial(np.loadtxt, text, np.float32), 2)
    yield Row(f"Import {len(few):,} rows of a .fit file", "Python", ours, "numpy.loadtxt", bare)


def _bare_parquet(path: Path, matrix: np.ndarray) -> None:
    pq.write_table(pa.table(list(matrix.T), featstore.FEATURE_NAMES), path, use_dictionary=False)


def _bare_duckdb(path: Path, matrix: np.ndarray) -> None:
    vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    with duckdb.connect(path) as connection:
        connection.from_arrow(pa.table({"features": vectors})).create("features")
