"""The Python interface: a store, with a method for each command."""

import os
from importlib import import_module
from numbers import Integral
from types import MethodType
from typing import TYPE_CHECKING, Any, Self

from featstore.errors import FeatstoreError, UsageError
from featstore.store.database import Database

if TYPE_CHECKING:
    import numpy as np


def open(path: str | os.PathLike[str], create: bool = False, read_only: bool = False) -> "Store":
    """Open a store. With `create`, make one if there is none; with `read_only`, refuse every change."""
    return Store(path, create, read_only)


class _Method:
    """A library function of the same name, as a method. Its module is imported on first use."""

    def __init__(self, module: str) -> None:
        self._module = f"featstore.{module}"

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, store: "Store | None", owner: type) -> Any:
        function = getattr(import_module(self._module), self._name)
        return function if store is None else MethodType(function, store)


class Store(Database):
    """Images, their features and their keys, in a folder. Every call sees the store's current version."""

    ingest = _Method("pipeline.ingest")
    add = _Method("pipeline.memory")
    add_features = _Method("pipeline.memory")
    project = _Method("pipeline.project")
    import_features = _Method("exchange.importing")
    export = _Method("exchange.exporting")

    fisher = _Method("analysis.ranking")
    families = _Method("analysis.ranking")
    classify = _Method("analysis.classify")
    sweep = _Method("analysis.sweep")
    study = _Method("report.study")
    predict = _Method("analysis.predict")
    similar = _Method("analysis.similar")
    infer = _Method("analysis.infer")
    regress = _Method("analysis.regression")

    info = _Method("store.upkeep")
    annotate = _Method("pipeline.annotate")
    remove = _Method("store.edits")
    verify = _Method("store.upkeep")
    compact = _Method("store.upkeep")

    def image(self, id: int) -> "np.ndarray":
        """The pixels that an image's features were computed from."""
        if not isinstance(id, Integral):
            raise UsageError(f"`image` takes one id from the view `images`, not a {type(id).__name__}.")
        with self.snapshot() as snapshot:
            (pixels,) = snapshot.pixels([id])
        if pixels is None:
            raise FeatstoreError(
                f"Image {id} was added as features alone; ingest its file to keep its pixels."
            )
        return pixels

    def __repr__(self) -> str:
        return f"featstore.open({str(self.path)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
