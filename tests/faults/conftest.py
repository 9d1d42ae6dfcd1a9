"""Jobs that write to a store, each with the result of an undisturbed run."""

import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import featstore

PROGRAM = Path(sys.executable).with_name("featstore")


def contents(path):
    with featstore.open(path) as store:
        return store.sql("from features order by id"), store.sql("from haloes order by all")


@dataclass
class Job:
    verb: str
    arguments: list
    template: Path | None = None  # the store that it starts from

    def prepare(self, path):
        if self.template:
            shutil.copytree(self.template, path)

    def start(self, path, *more, **options):
        """In a process group of its own, as in a terminal."""
        line = [PROGRAM, self.verb, path, *map(str, [*self.arguments, *more])]
        return subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True, **options)

    def run(self, path, *more):
        process = self.start(path, *more)
        messages = process.communicate(timeout=300)[1]
        assert process.returncode == 0, messages

    def rehearse(self, path):
        self.prepare(path)
        featstore.extract(np.eye(8))  # compile first, so that the time is the job's own
        start = time.monotonic()
        self.run(path)
        self.seconds = time.monotonic() - start
        self.expected = contents(path)
        return self

    def assert_sound(self, path):
        """The store opens, and each row is there once and is right. Returns how many there are."""
        if not (path / "featstore.json").exists():
            return 0
        rows = contents(path)[0]
        assert rows["id"].is_unique().all()
        assert rows.equals(
            self.expected[0].filter(pl.col("id").is_in(rows["id"].implode())).select(rows.columns)
        )
        assert featstore.open(path).verify().is_empty()
        return len(rows)

    def assert_finished(self, path):
        for found, expected in zip(contents(path), self.expected, strict=True):
            assert found.equals(expected)


@pytest.fixture(scope="session")
def ingest(tmp_path_factory, write_images):
    folder = tmp_path_factory.mktemp("ingest")
    write_images(folder / "images", [f"{n % 4}/{n}.tif" for n in range(240)], side=64)
    return Job("ingest", [folder / "images", "--smoothing", "0,1"]).rehearse(folder / "store")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 100, (8, 3))
    np.save(
        folder / "particles.npy", (centres[:, None] + rng.normal(0, 0.4, (8, 3000, 3))).reshape(-1, 3) % 100
    )
    haloes = pl.DataFrame(centres, ["x", "y", "z"]).with_columns(mass=np.linspace(2e14, 1e14, 8), radius=1.0)
    haloes.write_csv(folder / "haloes.csv")
    options = "--box 100 --redshift 0 --model lcdm --haloes 8 --pixels 64 --train-los 20 --smoothing 0,1"
    arguments = [folder / "particles.npy", "--catalogue", folder / "haloes.csv", *options.split()]
    return Job("project", arguments).rehearse(folder / "store")


@pytest.fixture(scope="session")
def compact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compact")
    store = featstore.open(folder / "template", create=True)
    rng = np.random.default_rng(0)
    for _ in range(2):
        store.add_features(rng.random((900, 2919), np.float32), {"smoothing": [0.0, 1.0, 2.0] * 300})
    return Job("compact", ["--retention-hours", 0], store.path).rehearse(folder / "store")
