"""Writing files so that a crash, or a slip of the user's, loses nothing."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from featstore.errors import FeatstoreError

MARKER = ".featstore"
PARTIAL = ".partial-"
# Left by file managers in any folder that they show.
CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def sync(path: Path) -> None:
    """Wait until a file, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending, and give it the name `path` once it is written."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FeatstoreError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise FeatstoreError(f"Cannot write {path}: it is not an ordinary file. Give a file name.")
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_vacant(path: Path, ignoring: str = "") -> bool:
    """Whether there is nothing at `path`, or only a folder that holds nothing of anyone's."""
    if not path.exists():
        return True
    return path.is_dir() and all(
        entry.name in (*CLUTTER, ignoring) or entry.name.startswith(PARTIAL) for entry in path.iterdir()
    )


def claim_folder(path: str | Path, kind: str) -> Path:
    """Make or reuse a folder for output of one kind, such as "report". Refuse anyone else's folder."""
    path = Path(path)
    marker, mark = path / MARKER, json.dumps({"kind": kind})
    if is_vacant(path):
        path.mkdir(parents=True, exist_ok=True)
        with atomic_path(marker) as partial:
            partial.write_text(mark)
    elif not (marker.is_file() and marker.read_text() == mark):
        raise FeatstoreError(
            f"{path} already holds files that are not a featstore {kind}; give a new or empty folder."
        )
    return path
