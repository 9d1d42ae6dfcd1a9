import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party reference data beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the reference data is not present")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run the installed command in a process of its own, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [Path(sys.executable).with_name("featstore"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def store(tmp_path):
    """An empty store."""
    import featstore

    with featstore.open(tmp_path / "store", create=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def write_images():
    """Write different small random images at some paths below a folder, and return the folder."""
    import numpy as np
    import tifffile

    def write(folder, names, seed=0, side=24):
        rng = np.random.default_rng(seed)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / name, rng.integers(0, 256, (side, side), np.uint8))
        return folder

    return write
