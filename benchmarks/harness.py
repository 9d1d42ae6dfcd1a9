"""What every benchmark shares: a row of the performance page, and ways to time things."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory counts from its parent's, so programs are started by a small process.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Row:
    """One timing, beside its peer or floor from the same run."""

    case: str
    interface: str  # CLI, Python or SQL
    seconds: float
    reference: str = ""
    reference_seconds: float | None = None
    peak_bytes: int | None = None


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments: object, program: str = "featstore") -> tuple[float, int]:
    """Run a program of this environment. Returns its wall time and its largest process's peak memory."""
    line = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *line], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(line)} failed:\n{done.stderr}")
    seconds, peak = done.stdout.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)
