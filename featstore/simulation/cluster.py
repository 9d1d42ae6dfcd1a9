"""Runs on a Dask worker, which alone knows how much memory it has."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from featstore.errors import FeatstoreError
from featstore.simulation.resources import GB, available_memory, memory_needed
from featstore.simulation.run import Run, complete


class Memory:
    """Lets the threads of a process start only as many runs as fit together."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: list[float] = []
        self._room = 0.0

    @contextmanager
    def reserve(self, needed: float, limit: float | None) -> Iterator[None]:
        """Wait until `needed` bytes are free, of what the machine has and at most `limit`."""
        with self._changed:
            self._changed.wait_for(lambda: not self._held or sum(self._held) + needed <= self._room)
            if not self._held:
                self._room = min(available_memory(), limit or float("inf"))
            if needed > self._room:
                raise FeatstoreError(
                    f"A run needs {needed / GB:.1f} GB of memory, and a Dask worker has "
                    f"{self._room / GB:.1f} GB; start workers with more, or choose a smaller preset."
                )
            self._held.append(needed)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(needed)
                self._changed.notify_all()


_MEMORY = Memory()


def complete_on_worker(run: Run) -> None:
    """Make the missing outputs of a run, once the worker has room for it."""
    from distributed import get_worker

    with _MEMORY.reserve(memory_needed(run.preset, run.model), get_worker().memory_manager.memory_limit):
        complete(run)
