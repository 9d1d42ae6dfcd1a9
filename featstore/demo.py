"""The whole method on a small scale: simulate, project, extract, classify and report."""

from dataclasses import dataclass
from pathlib import Path

import featstore
from featstore.analysis.result import Result
from featstore.files import claim_folder
from featstore.progress import say

REDSHIFTS = (0.0, 1.0)


@dataclass(frozen=True)
class Demo:
    """The demo's two classifications, and where it has left its store and its report."""

    by_model: Result
    by_redshift: Result
    store: Path
    report: Path


def demo(folder: str | Path, seed: int | None = None, jobs: int | None = None) -> Demo:
    """Run the `demo` preset from initial conditions to report. A rerun does only what is missing."""
    folder = claim_folder(folder, "demo")
    say("1/4  Simulating four laws of gravity from the same initial conditions.")
    featstore.simulate(folder / "simulation", "demo", redshifts=REDSHIFTS, seed=seed, jobs=jobs)
    say("2/4  Imaging the heaviest haloes and extracting 2919 features from each image.")
    with featstore.open(folder / "store", create=True) as store:
        say(f"Images: {store.project(folder / 'simulation', jobs=jobs)}.")
        say("3/4  Classifying.")
        by_model = store.classify(by="model", where="redshift = 0")
        by_redshift = store.classify(by="redshift", where="model = 'lcdm'")
        say("4/4  Running the study and writing its report.")
        store.study(folder / "report")
    return Demo(by_model, by_redshift, folder / "store", folder / "report" / "index.html")
