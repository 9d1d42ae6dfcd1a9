import os
import signal

import pytest

from featstore import FeatstoreError, workers


def test_a_task_that_kills_its_worker_costs_no_other():
    def square(number):
        if number == 17:
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    results = list(workers.run(square, range(60), jobs=2, on_crash=lambda task: None))
    assert sorted(results) == [(number, None if number == 17 else number**2) for number in range(60)]
    with pytest.raises(FeatstoreError, match="fewer --jobs"):
        list(workers.run(square, [17], jobs=2))


def test_tasks_are_drawn_only_as_needed():
    tasks = iter(range(10**6))
    results = workers.run(abs, tasks, jobs=2)
    next(results)
    results.close()
    assert next(tasks) < 10


def test_workers_use_one_blas_thread():
    def threads(_):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return {library["num_threads"] for library in threadpool_info()}

    assert list(workers.run(threads, [0], jobs=2)) == [(0, {1})]
