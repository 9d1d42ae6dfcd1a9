"""Where an export goes. It appears whole or not at all, and replaces only an earlier export."""

import filecmp
import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from featstore.errors import FeatstoreError, UsageError
from featstore.files import CLUTTER, MARKER, PARTIAL, atomic_path, is_vacant
from featstore.store.folder import refuse_inside_store

LONGEST_NAME = 100  # bytes of a user's text in a file name


@contextmanager
def new_file(path: Path, overwrite: bool, is_export: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield a temporary name for a file.

    Without `overwrite`, a file at `path` is replaced only if it is empty or `is_export` says that it is
    ours; for a format that has no room for a mark, only if nothing changes.
    """
    _check_place(path)
    refusal = FeatstoreError(f"{path} exists and may be your own work; give another name, or --overwrite.")
    taken = not overwrite and path.is_file() and path.stat().st_size > 0
    if taken and is_export is not None and not is_export(path):
        raise refusal
    with atomic_path(path) as partial:
        yield partial
        if taken and is_export is None and not filecmp.cmp(partial, path, shallow=False):
            raise refusal


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder. It replaces one at `path` only if an export wrote every file there."""
    _check_place(path)
    path = path.resolve()
    if Path.cwd().is_relative_to(path):
        raise UsageError(f"An export makes a folder of its own, and you are in {path}; give a new name.")
    _check_replaceable(path)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    former = partial.with_name(partial.name + "-former")
    partial.mkdir()
    try:
        yield partial
        (partial / MARKER).write_text(json.dumps({"kind": "export", "files": sorted(_files(partial))}))
        _check_replaceable(path)
        if path.exists():
            path.rename(former)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(former, ignore_errors=True)


def safe_name(text: str) -> str:
    """A user's text as the name of one visible file or folder, on any system."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", text).encode()[:LONGEST_NAME].decode(errors="ignore")
    return re.sub(r"^[. ]|[. ]$", "_", name) or "_"


def _check_place(path: Path) -> None:
    refuse_inside_store(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} is not an ordinary file; give a file name.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _check_replaceable(path: Path) -> None:
    if is_vacant(path):
        return
    try:
        ours = set(json.loads((path / MARKER).read_text())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise FeatstoreError(f"{path} exists and is not an export; give a new or empty folder.") from None
    if theirs := _files(path) - ours:
        raise FeatstoreError(
            f"{path} holds {min(theirs)}, which no export wrote; give a new or empty folder."
        )


def _files(folder: Path) -> set[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in files if path.name not in {MARKER, *CLUTTER}}
