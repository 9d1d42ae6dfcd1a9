"""Progress bars and messages, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_INTERVAL = 10.0  # seconds between progress lines where there is no terminal to redraw


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: int, unit: str = "images") -> Iterator[Callable[[int], None]]:
    """Show the count, rate and time left of a job. Yields a function that takes the units just done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    start = logged = time.monotonic()
    done = 0
    columns = ("{task.description}", BarColumn(), "{task.fields[status]}")
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task(description.replace("[", r"\["), total=total, status="")

        def advance(count: int) -> None:
            nonlocal done, logged
            done += count
            now = time.monotonic()
            rate = done / max(now - start, 1e-9)
            left = timedelta(seconds=round(max(total - done, 0) / rate)) if done else "?"
            status = f"{done:,}/{total:,} {unit}, {rate:.3g}/s, {left} left"
            bar.update(task, completed=done, status=status)
            if not live and now - logged >= LOG_INTERVAL:
                logged = now
                say(f"{description}: {status}")

        yield advance
