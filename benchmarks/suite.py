"""Run the benchmarks, or the topics named, and write their sections of docs/performance.md."""

import inspect
import platform
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from harness import Row

from featstore.workers import usable_cores

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
TOPICS = {
    "extraction": "Extraction",
    "ingest": "Ingest and start-up",
    "classify": "Classification",
    "learners": "Other classifiers and prediction",
    "study": "The study",
    "projection": "Projection",
    "simulation": "Simulation",
    "exchange": "Reading, import and export",
    "scale": "Scale",
}
INTRODUCTION = """# Performance

`make bench` measures everything here and writes this page; `make bench TOPICS="ingest scale"` redoes some
sections. The peer, `charmfeatures`, needs a C compiler to install. A time stands beside its peer or floor
from the same run, since ratios carry over between machines better than seconds do. Memory is the peak of the
largest process.

Machine: {machine}.
"""


def machine() -> str:
    details = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", details)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "duckdb"))
    processor = (model[1] if model else platform.machine()) + " with AVX-512" * ("avx512f" in details)
    return f"{usable_cores()} cores of {processor}; Python {platform.python_version()}, {libraries}"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table_row(row: Row) -> str:
    cells = [row.case, row.interface, duration(row.seconds), "", "", ""]
    if row.reference_seconds is not None:
        ratio = row.seconds / row.reference_seconds
        cells[3] = f"{row.reference}: {duration(row.reference_seconds)}"
        cells[4] = f"{1 / ratio:.0f}× faster" if ratio < 0.2 else f"{ratio:.2f}× its time"
    if row.peak_bytes is not None:
        cells[5] = f"{row.peak_bytes / 1e9:.2f} GB"
    return f"| {' | '.join(cells)} |"


def measure(topic: str) -> str:
    """The text of a topic's section: its method, which is its docstring, and its table."""
    module = import_module(topic)
    with tempfile.TemporaryDirectory() as scratch:
        rows = module.run(Path(scratch))
    header = "| Case | Through | Time | Peer or floor | Ratio | Memory |\n|---|---|--:|---|--:|--:|"
    return "\n".join([inspect.getdoc(module), "", header, *map(table_row, rows)])


def main(topics: list[str]) -> None:
    if unknown := set(topics) - TOPICS.keys():
        sys.exit(f"There is no topic {min(unknown)}; choose from {', '.join(TOPICS)}.")
    for topic in topics:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            print(text := fresh_process.submit(measure, topic).result(), end="\n\n", flush=True)
        parts = re.split(r"^## (.*)\n", PAGE.read_text() if PAGE.exists() else "", flags=re.MULTILINE)
        sections = dict(zip(parts[1::2], parts[2::2], strict=True)) | {TOPICS[topic]: text}
        body = [
            f"## {title}\n\n{sections[title].strip()}\n" for title in TOPICS.values() if title in sections
        ]
        PAGE.write_text("\n".join([INTRODUCTION.format(machine=machine()), *body]))


if __name__ == "__main__":
    main(sys.argv[1:] or list(TOPICS))
