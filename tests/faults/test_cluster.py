"""A real Dask scheduler and workers, on loopback."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import featstore

DASK = Path(sys.executable).with_name("dask")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([DASK, "scheduler", *loopback, "--scheduler-file", file], **QUIET) as scheduler:
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"]
        scheduler.kill()


@pytest.fixture
def workers(address, tmp_path):
    options = [
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--local-directory",
        tmp_path,
    ]
    line = [DASK, "worker", address, *options, "--dashboard-address", "127.0.0.1:0"]
    processes = [subprocess.Popen(line, **QUIET) for _ in range(2)]
    yield processes
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("verb", ["ingest", "project"])
def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(
    request, address, workers, tmp_path, verb
):
    job, path = request.getfixturevalue(verb), tmp_path / "store"
    process = job.start(path, "--scheduler", address)
    while not list(path.glob("images/_delta_log/*1.json")):
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.005)
    workers[0].kill()
    assert process.poll() is None
    messages = process.communicate(timeout=300)[1]
    assert process.returncode == 0, messages
    job.assert_finished(path)


def test_a_client_in_python(address, workers, store, tmp_path, write_images):
    from distributed import Client

    images = write_images(tmp_path / "images", ["a/1.tif", "b/2.tif"])
    with Client(address, set_as_default=False) as client:
        assert store.ingest(images, scheduler=client).rows.added == 2
        assert client.status == "running"
    local = featstore.open(tmp_path / "local", create=True)
    local.ingest(images, jobs=1)
    assert store.sql("from features order by id").equals(local.sql("from features order by id"))
