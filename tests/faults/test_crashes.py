"""Real processes, stopped at seeded random moments. FEATSTORE_KILLS=17 makes it 102 stops."""

import os
import random
import resource
import shutil
import signal
import time

import psutil
import pytest

KILLS = int(os.environ.get("FEATSTORE_KILLS", "1"))


def start_and_wait(job, path, rng):
    """A job at any time in its run, or just as a file appears or goes: in the middle of a commit."""
    timed, share = rng.random() < 0.3, rng.random()
    while True:
        shutil.rmtree(path, ignore_errors=True)
        job.prepare(path)
        process = job.start(path)
        deadline = time.monotonic() + share * job.seconds
        changes, seen = 1 + int(20 * share), None
        while process.poll() is None:
            if time.monotonic() >= deadline if timed else not changes:
                return process
            names = {name for _, _, files in os.walk(path) for name in files}
            changes -= seen not in (None, names)
            seen = names
            time.sleep(0.001)
        assert process.returncode == 0, process.communicate()[1]
        share /= 2  # it ended first


@pytest.mark.parametrize("seed", range(KILLS))
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
@pytest.mark.parametrize("verb", ["ingest", "project", "compact"])
def test_a_stopped_job_loses_nothing_and_resumes(request, tmp_path, verb, stop, seed):
    job, path = request.getfixturevalue(verb), tmp_path / "store"
    process = start_and_wait(job, path, random.Random(f"{verb} {stop.name} {seed}"))
    committed = len(list(path.glob("images/_delta_log/*.json"))) > 1
    # kill -9 hits the parent alone, whose workers must then leave: they hold its standard error open.
    (os.kill if stop == signal.SIGKILL else os.killpg)(process.pid, stop)
    process.communicate(timeout=60)
    rows = job.assert_sound(path)
    assert rows or not committed
    assert rows == len(job.expected[0]) or verb != "compact"
    job.run(path)
    job.assert_finished(path)


def test_ctrl_c_keeps_finished_work_and_prints_no_traceback(ingest, tmp_path):
    path = tmp_path / "store"
    process = ingest.start(path, "--rotations", 8, "--jobs", 2)
    while not list(path.glob("images/_delta_log/*1.json")):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0


def test_a_full_disk(ingest, tmp_path):
    path = tmp_path / "store"
    process = ingest.start(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19)))
    messages = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "Cannot write to the store" in messages and "Traceback" not in messages
    assert ingest.assert_sound(path) < len(ingest.expected[0])
    ingest.run(path)
    ingest.assert_finished(path)


@pytest.mark.parametrize("verb", ["ingest", "project"])
def test_a_worker_that_dies(request, tmp_path, verb):
    job, path = request.getfixturevalue(verb), tmp_path / "store"
    process = job.start(path, "--jobs", 2)
    workers = []
    while not workers:
        assert process.poll() is None
        time.sleep(0.01)
        workers = [child for child in psutil.Process(process.pid).children() if child.cpu_times().user > 0.5]
    workers[0].kill()
    messages = process.communicate(timeout=300)[1]
    assert process.returncode == 0, messages
    job.assert_finished(path)
