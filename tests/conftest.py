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
