"""The Python interface: a store, with a method for each command."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from featstore.errors import FeatstoreError
from featstore.store.database import Database

if TYPE_CHECKING:
    import numpy as np

    from featstore.store.writer import Tally


def open(path: str | os.PathLike[str], create: bool = False, read_only: bool = False) -> "Store":
    """Open a store. With `create`, make one if there is none; with `read_only`, refuse every change."""
    return Store(path, create, read_only)


class Store(Database):
    """Images, their features and their keys, in a folder. Every call sees the store's current version."""

    def __repr__(self) -> str:
        return f"featstore.open({str(self.path)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ingest(self, *sources: Any, jobs: int | None = None, scheduler: Any = None, **options: Any) -> Any:
        from featstore.pipeline.ingest import Ingestion

        return Ingestion(*sources, **options).run(self, jobs, scheduler)

    def info(self) -> Any:
        from featstore.store.upkeep import info

        return info(self)

    def annotate(self, table: Any = None, **options: Any) -> int:
        from featstore.pipeline.annotate import annotate

        return annotate(self, table, **options)

    def verify(self, repair: bool = False) -> Any:
        from featstore.store.upkeep import verify

        return verify(self, repair)

    def compact(self, retention_hours: int = 1) -> None:
        from featstore.store.upkeep import compact

        compact(self, retention_hours)

    def add(self, arrays: Sequence[Any], keys: Any = None, **options: Any) -> "Tally":
        from featstore.pipeline.memory import add

        return add(self, arrays, keys, **options)

    def add_features(self, matrix: Any, keys: Any = None, **options: Any) -> "Tally":
        from featstore.pipeline.memory import add_features

        return add_features(self, matrix, keys, **options)

    def image(self, id: int) -> "np.ndarray":
        """The pixels that an image's features were computed from."""
        with self.snapshot() as snapshot:
            (pixels,) = snapshot.pixels([id])
        if pixels is None:
            raise FeatstoreError(
                f"Image {id} was added as features alone; ingest its file to keep its pixels."
            )
        return pixels

    def classify(self, **options: Any) -> Any:
        from featstore.analysis.classify import classify

        return classify(self, **options)
