"""Measure the errors of WND and `auto` on identical folds, and write the table of docs/beyond.md.

    python benchmarks/accuracy.py WORK SET...

Each SET is a folder with a subfolder of images per class. The stores, and a run of the demo simulation, are
kept in the folder WORK, so a second run extracts nothing.
"""

import re
import sys
from pathlib import Path

import numpy as np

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
    lines, errors = [header, ["---"] * len(header)], []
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
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write(sets: dict[str, list[dict]]) -> None:
    marked = re.compile(r"(?<=<!-- accuracy -->\n).*(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(marked.sub(lambda _: table(sets) + "\n", PAGE.read_text()))


def main(work: Path, *folders: Path) -> None:
    work.mkdir(exist_ok=True)
    stores = {folder.name: featstore.open(work / f"{folder.name}.store", create=True) for folder in folders}
    for folder in folders:
        stores[folder.name].ingest(folder, rotations=8)
    featstore.simulate(work / "simulation", "demo")
    stores[SIMULATION] = featstore.open(work / "simulation.store", create=True)
    stores[SIMULATION].project(work / "simulation", train_los=LINES_OF_SIGHT, test_los=0, rotations=8)
    write({name: [measure(store, options) for options in RUNS.values()] for name, store in stores.items()})


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
