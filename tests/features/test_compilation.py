"""Compiled code is kept between processes, and never outlives its source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import featstore
from featstore.features.extraction import ensure_compiled

OUTER = """
from featstore.inner import offset
from featstore.jit import kernel

@kernel("i8(i8)")
def shifted(x):
    return x + offset()
"""
INNER = """
from featstore.jit import leaf

@leaf
def offset():
    return {}
"""
REPORT = "from featstore.outer import shifted; print(shifted(1), len(shifted.stats.cache_hits))"


def python(code, folder=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A small install with a kernel that calls a function in another file."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    folder = tmp_path / "featstore"
    folder.mkdir()
    shutil.copy(Path(featstore.__file__).with_name("jit.py"), folder)
    for name, text in {"__init__": "", "outer": OUTER, "inner": INNER.format(10)}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def test_a_change_to_a_called_function_is_noticed(package):
    assert python(REPORT, package.parent).stdout == "11 0\n"
    assert python(REPORT, package.parent).stdout == "11 1\n"
    (package / "inner.py").write_text(INNER.format(20))
    assert python(REPORT, package.parent).stdout == "21 0\n"


def test_a_read_only_install_uses_the_home_folder(package, tmp_path):
    (package / "__pycache__").touch()  # unlike a permission, a file in the way also stops root
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "home"}
    assert [python(REPORT, package.parent, **home).stdout for _ in range(2)] == ["11 0\n", "11 1\n"]
    nowhere = dict.fromkeys(home, package / "__pycache__")
    assert python(REPORT, package.parent, **nowhere).stdout == "11 0\n"


def test_a_warm_cache_is_silent_and_needs_no_numba():
    ensure_compiled()
    result = python(
        "import sys, featstore.features.extraction as e; e.ensure_compiled(); print('numba' in sys.modules)"
    )
    assert (result.stdout, result.stderr) == ("False\n", "")
