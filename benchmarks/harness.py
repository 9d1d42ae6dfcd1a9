"""What every benchmark shares: a row of the performance page, and ways to time things."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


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
    start = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(line)} failed:\n{messages}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
