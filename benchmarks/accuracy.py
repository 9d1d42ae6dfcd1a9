"""Measure WND against `auto` on identical folds, and the outlier flag; write the tables of docs/beyond.md.

    python benchmarks/accuracy.py WORK SET...

Each SET is a folder with a subfolder of images per class. The stores, and a run of the demo simulation, are
kept in the folder WORK, so a second run extracts nothing.
"""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl

import featstore
from featstore.classifiers.calibration import expected_calibration_error

PAGE = Path(__file__).parents[1] / "docs" / "beyond.md"
UPRIGHT = "coalesce(rotation, 0) = 0"
RUNS = {
    "WND": {"where": UPRIGHT},
    "WND, 8 rotations": {},
    "`auto`": {"where": UPRIGHT, "method": "auto"},
    "`auto`, 8 rotations, `--no-pixels`": {"method": "auto", "pixels": False},
    "`auto`, 8 rotations": {"method": "auto"},
}
SIMULATION = "demo simulation"
LINES_OF_SIGHT = 4
NOISE_FOLDS = 4


def measure(store: featstore.Store, options: dict) -> dict:
    """The cross-validated error of one run, with its interval, its calibration and its folds."""
    result = store.classify(record=False, **options)
    rows = result.predictions
    classes = np.array([result.classes.index(label) for label in rows["label"]])
    return {
        "images": len(rows),
        "classes": len(result.classes),
        "error": 1 - result.accuracy,
        "interval": [1 - end for end in reversed(result.interval)],
        "calibration": expected_calibration_error(rows["similarity"].struct.unnest().to_numpy(), classes),
        "folds": rows["fold"].to_list(),
    }


def table(sets: dict[str, list[dict]]) -> str:
    """From each set's measurements, in the order of RUNS, to Markdown."""
    header = ["Set", "Images", "Classes", *RUNS, "Ratio", "Calibration error, WND → `auto`"]
    lines, errors = [], []
    for name, runs in sets.items():
        plain, best = runs[0], runs[-1]
        if any(run["folds"] != plain["folds"] for run in runs):
            raise RuntimeError(f"The runs on {name} differ in their folds.")
        cells = ["{:.3f} ({:.2f}–{:.2f})".format(run["error"], *run["interval"]) for run in runs]
        figures = [
            f"{best['error'] / plain['error']:.2f}",
            f"{plain['calibration']:.3f} → {best['calibration']:.3f}",
        ]
        lines.append([name, str(plain["images"]), str(plain["classes"]), *cells, *figures])
        if name != SIMULATION:
            errors.append([run["error"] for run in runs])
    means, ratio = np.mean(errors, axis=0), np.mean([row[-1] / row[0] for row in errors])
    lines.append(["mean of the real sets", "", "", *(f"{mean:.3f}" for mean in means), f"{ratio:.2f}", ""])
    return markdown(header, lines)


def outliers(store: featstore.Store) -> str:
    """What WND, trained on clean maps, makes of noisy maps of haloes that it has not seen."""
    parts = []
    for fold in range(NOISE_FOLDS):
        held = f"""(model, halo) in (
            select model, halo from haloes where coalesce(counterpart, halo) % {NOISE_FOLDS} = {fold})"""
        train, test = f"split = 'train' and not {held}", f"split = 'test' and {held}"
        store.classify(by="model", train=train, test=test, pool="noise_snr", save="clean", record=False)
        rows = store.sql(f"select id, noise_snr from images where {test}")
        with store.snapshot() as snap:
            parts.append(rows.hstack(store.predict("clean", snap.pixels(rows["id"]), jobs=1)))
    commonest = pl.col("predicted").unique_counts().max() / pl.len()
    shares = pl.concat(parts).group_by("noise_snr").agg(commonest, pl.col("outlier").mean())
    snr, *columns = shares.sort("noise_snr", descending=True)
    names = ("Share of the commonest prediction", "Flagged")
    lines = [
        [name, *(f"{100 * share:.0f} %" for share in column)]
        for name, column in zip(names, columns, strict=True)
    ]
    return markdown(["Signal-to-noise ratio", *(f"{each:g}" for each in snr)], lines)


def markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def write(name: str, text: str) -> None:
    marked = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(marked.sub(lambda _: text + "\n", PAGE.read_text(), count=1))


def main(work: Path, *folders: Path) -> None:
    work.mkdir(exist_ok=True)
    stores = {folder.name: featstore.open(work / f"{folder.name}.store", create=True) for folder in folders}
    for folder in folders:
        stores[folder.name].ingest(folder, rotations=8)
    featstore.simulate(work / "simulation", "demo")
    stores[SIMULATION] = featstore.open(work / "simulation.store", create=True)
    stores[SIMULATION].project(work / "simulation", train_los=LINES_OF_SIGHT, test_los=0, rotations=8)
    sets = {name: [measure(store, options) for options in RUNS.values()] for name, store in stores.items()}
    write("accuracy", table(sets))
    noisy = featstore.open(work / "noisy.store", create=True)
    noisy.project(work / "simulation", train_los=LINES_OF_SIGHT, noise_snr="inf,20,10,5,2,1")
    write("outliers", outliers(noisy))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
