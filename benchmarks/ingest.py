"""`ingest` of 256×256 TIFF files, half sparse maps and half dense textures, on all cores, start-up included.

The floor is one bare `extract` loop per core, side by side, over the same images already in memory and with
start-up left out. Half of it runs before the command and half after, so that a drift of the machine cancels.
The floor of the quick commands is an interpreter that imports the libraries they need.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import tifffile
from harness import Row, best_of, command
from scipy.ndimage import gaussian_filter

import featstore
from featstore import workers

IMAGES, SOME, FEW = 5000, 1000, 50
SIDE = 256


def picture(number: int) -> np.ndarray:
    rng = np.random.default_rng(number)
    if number % 2:
        values = gaussian_filter(rng.random((SIDE, SIDE)), rng.uniform(1, 3))
    else:
        points = rng.standard_t(2, (40_000, 2)) * rng.uniform(8, 20) + SIDE / 2
        values = np.histogram2d(*points.T, SIDE, [(0, SIDE)] * 2)[0]
    return (255 * (values - values.min()) / np.ptp(values)).astype(np.uint8)


def bare_loop(paths: list[Path]) -> float:
    images = [tifffile.imread(path) for path in paths]
    featstore.extract(images[0])
    start = time.perf_counter()
    for image in images:
        featstore.extract(image)
    return time.perf_counter() - start


def bare_loops(paths: list[Path]) -> float:
    shares = [list(share) for share in np.array_split(paths, workers.usable_cores())]
    return float(np.mean([seconds for _, seconds in workers.run(bare_loop, shares)]))


def importing(modules: str) -> float:
    return best_of(lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True), 5)


def run(scratch: Path) -> list[Row]:
    paths = [scratch / "images" / str(number % 2) / f"{number}.tif" for number in range(IMAGES)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, picture(number))
    os.sync()  # or writing these files back would compete with the command
    store, loops = scratch / "store", "bare loops"
    floor = bare_loops(paths[: IMAGES // 2])
    seconds, peak = command("ingest", store, scratch / "images")
    floor += bare_loops(paths[IMAGES // 2 :])
    rows = [Row(f"{IMAGES} images", "CLI", seconds, loops, floor, peak)]
    seconds = best_of(lambda: featstore.open(scratch / "python", create=True).ingest(paths[:SOME]), 1)
    rows.append(Row(f"{SOME} images", "Python", seconds, loops, floor * SOME / IMAGES))
    seconds, peak = command("ingest", store, scratch / "images")
    rows.append(Row("the same again, with nothing to do", "CLI", seconds, peak_bytes=peak))
    seconds, peak = command("ingest", scratch / "few", *paths[:FEW])
    rows.append(Row(f"{FEW} images", "CLI", seconds, peak_bytes=peak))

    query, stack = (
        "select label, count(*) from images group by all",
        "typer, duckdb, deltalake, polars, pyarrow",
    )
    floors = {"typer": importing("typer"), stack: importing(stack)}
    for case, arguments, modules in [
        ("`--help`", ["--help"], "typer"),
        ("count by label", ["sql", store, query], stack),
        ("`info`", ["info", store], stack),
        ("`annotate` all rows", ["annotate", store, "--set", "plate=1"], stack),
        ("`verify`", ["verify", store], stack),
    ]:
        rows.append(
            Row(case, "CLI", min(command(*arguments)[0] for _ in range(3)), "imports", floors[modules])
        )
    opened = featstore.open(store)
    return [*rows, Row("count by label, in an open store", "SQL", best_of(lambda: opened.sql(query), 5))]
