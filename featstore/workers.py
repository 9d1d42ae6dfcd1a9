"""Running many independent tasks: in this process, in local workers or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from featstore.errors import FeatstoreError, UsageError

Task = TypeVar("Task")
Result = TypeVar("Result")

BATCH_SECONDS = 0.4  # long beside the cost of a message, short beside a job
LARGEST_BATCH = 32
BATCHES_PER_WORKER = 2  # one running and one waiting, so that no worker idles
CONNECT_SECONDS = 10
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
CRASHED = "its worker process died twice, most likely for lack of memory"


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


def run(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    jobs: int | None = None,
    scheduler: Any = None,
    on_crash: Callable[[Task], Result] | None = None,
    then: Callable[[Task, Result], Result] | None = None,
) -> Generator[tuple[Task, Result], None, None]:
    """Yield each task with its result, as they finish. Tasks are drawn only as workers need them.

    Parameters
    ----------
    jobs
        Local worker processes; 1 means this process. Default: the usable cores.
    scheduler
        The address of a Dask scheduler, or a `distributed.Client`, in place of local workers.
    on_crash
        Gives the result of a task that kills its worker even when it runs alone. Default: an error.
    then
        A second step for each task and its result. A worker takes a batch through one step at a time,
        which keeps that step's code and tables in the CPU's cache.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}.")
    tasks = iter(tasks)
    first = list(islice(tasks, 1))
    if not first:
        return
    tasks = chain(first, tasks)
    jobs = jobs or usable_cores()
    work = partial(_run_batch, function, then)
    if scheduler is None and jobs == 1:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            yield from ((task, work([task])[0][0]) for task in tasks)
        return
    with closing(_LocalPool(jobs) if scheduler is None else _DaskPool(scheduler)) as pool:
        yield from _spread(pool, work, tasks, on_crash or _give_up)


def _spread(
    pool: "_LocalPool | _DaskPool",
    work: Callable[[list[Task]], tuple[list[Result], float]],
    tasks: Iterator[Task],
    on_crash: Callable[[Task], Result],
) -> Iterator[tuple[Task, Result]]:
    running: dict[Future, list[Task]] = {}
    suspects: deque[Task] = deque()  # were under way when a worker died
    size = 1
    while True:
        while not suspects and len(running) < BATCHES_PER_WORKER * pool.width():
            if not (batch := list(islice(tasks, size))):
                break
            running[pool.submit(work, batch)] = batch
        alone = bool(suspects) and not running
        if alone:
            batch = [suspects.popleft()]
            running[pool.submit(work, batch)] = batch
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            batch = running.pop(future)
            try:
                results, seconds = future.result()
            except pool.crash:
                if alone:
                    yield batch[0], on_crash(batch[0])
                else:
                    suspects.extend(batch)
                continue
            fitting = int(BATCH_SECONDS * len(batch) / max(seconds, 1e-6))
            size = max(1, min(fitting, 2 * size, LARGEST_BATCH))
            yield from zip(batch, results, strict=True)


def _run_batch(function: Callable, then: Callable | None, batch: list) -> tuple[list, float]:
    start = time.perf_counter()
    results = list(map(function, batch))
    return list(map(then, batch, results)) if then else results, time.perf_counter() - start


def _give_up(task: object) -> Any:
    raise FeatstoreError(f"A task was given up: {CRASHED}. Try again with fewer --jobs.")


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class _LocalPool:
    """Worker processes, started afresh when one of them dies."""

    crash = BrokenExecutor

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._executor = self._start()

    def _start(self) -> Any:
        import loky

        return loky.ProcessPoolExecutor(
            self._jobs, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
        )

    def width(self) -> int:
        return self._jobs

    def submit(self, work: Callable, batch: list) -> Future:
        try:
            return self._executor.submit(work, batch)
        except BrokenExecutor:
            self.close()
            self._executor = self._start()
            return self.submit(work, batch)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


class _DaskPool:
    """The workers of a Dask scheduler, which itself reruns the tasks of a worker that dies."""

    def __init__(self, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise FeatstoreError(
                "--scheduler needs Dask: install featstore with its extra `cluster`."
            ) from None
        self.crash = distributed.KilledWorker
        self._borrowed = isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                scheduler
                if self._borrowed
                else distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise FeatstoreError(f"No Dask scheduler answers at {scheduler}: {error}.") from None
        self._executor = self._client.get_executor(pure=False)
        self._width, self._counted = 1, float("-inf")

    def width(self) -> int:
        # Workers come and go as a batch queue starts and ends their jobs.
        if time.monotonic() - self._counted > 1:
            self._width, self._counted = max(1, sum(self._client.nthreads().values())), time.monotonic()
        return self._width

    def submit(self, work: Callable, batch: list) -> Future:
        # A closure, since Dask would search a list argument for tasks of its own.
        return self._executor.submit(lambda: work(batch))

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        if not self._borrowed:
            self._client.close()
