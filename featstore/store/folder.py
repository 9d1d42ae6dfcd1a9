"""A store's folder: its format version, the types of the user's columns, and the write lock."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from featstore.errors import FeatstoreError, UsageError
from featstore.files import atomic_path, is_vacant
from featstore.store.keys import Keys, user_types, widen
from featstore.store.schema import Columns

FORMAT = 1
HEADER = "featstore.json"
LOCK = "write.lock"


def refuse_inside_store(path: Path) -> None:
    """Refuse a place for output that is a store, or lies in one."""
    if any((folder / HEADER).is_file() for folder in (path.resolve(), *path.resolve().parents)):
        raise UsageError(f"{path} lies inside a store; write to somewhere else.")


class Folder:
    """The folder of a store whose format this release reads."""

    def __init__(self, path: str | os.PathLike[str], create: bool = False, read_only: bool = False) -> None:
        from filelock import FileLock

        self.path = Path(path).expanduser().resolve()
        self._read_only = read_only
        self._lock = FileLock(self.path / LOCK, poll_interval=0.01, is_singleton=True)
        if create and not read_only and is_vacant(self.path, ignoring=LOCK):
            self._create()
        if not (self.path / HEADER).is_file():
            raise FeatstoreError(
                f"{path} holds other files and is not a store; give a new or empty folder."
                if create
                else f"There is no store at {path}; check the path, or make one with `featstore ingest`."
            )
        self.user_columns()

    def _create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():  # another process may have got here too, and declared its columns since
            if not (self.path / HEADER).exists():
                self._write_header({})

    def user_columns(self) -> Columns:
        """The user's own columns, with the types that the views give them."""
        try:
            header = json.loads((self.path / HEADER).read_bytes())
            if header["format"] > FORMAT:
                raise FeatstoreError(
                    f"The store at {self.path} has format {header['format']} and this featstore reads up to "
                    f"format {FORMAT}; upgrade featstore to open it."
                )
            return dict(header["columns"])
        except (ValueError, KeyError, TypeError):
            raise FeatstoreError(
                f"{self.path / HEADER} is damaged; restore it from a backup, or see docs/store.md."
            ) from None

    def declare(self, keys: Iterable[Keys], types: Columns) -> None:
        """Add or widen the user's columns, under the lock, before rows with these keys are committed.

        Columns that `types` does not name are typed by their text.
        """
        known = columns = self.user_columns()
        for suggested in dict.fromkeys(tuple(user_types(row, known).items()) for row in keys):
            columns = widen(columns, dict(suggested) | types)
        if columns != known:
            self._write_header(columns)

    def _write_header(self, columns: Columns) -> None:
        with atomic_path(self.path / HEADER) as partial:
            partial.write_text(json.dumps({"format": FORMAT, "columns": columns}, indent=2) + "\n")

    @property
    def writable(self) -> bool:
        return not self._read_only and os.access(self.path, os.W_OK)

    def require_writable(self) -> None:
        if not self.writable:
            raise FeatstoreError(f"The store at {self.path} is read-only; copy it to change it.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock that lets one writer at a time check and commit. Readers never take it."""
        self.require_writable()
        try:
            with self._lock:
                yield
        except OSError as error:
            raise FeatstoreError(
                f"Cannot write to the store at {self.path}: {error.strerror or error}. "
                "All that was committed is safe; put this right and run the command again."
            ) from error
