"""WND-CHARM image features in a store that you query with SQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from featstore.errors import FeatstoreError, UsageError

if TYPE_CHECKING:
    from featstore.api import Store, open
    from featstore.features.catalogue import FEATURE_NAMES
    from featstore.features.extraction import extract
    from featstore.haloes.finder import find_haloes
    from featstore.haloes.projection import project
    from featstore.simulation.simulate import simulate

__version__ = "0.1.0"
__all__ = [
    "FEATURE_NAMES",
    "FeatstoreError",
    "Store",
    "UsageError",
    "extract",
    "find_haloes",
    "open",
    "project",
    "simulate",
]

# Loaded on first use, so that `--help` and a SQL query never wait for numba.
_HOMES = {
    "FEATURE_NAMES": "featstore.features.catalogue",
    "Store": "featstore.api",
    "extract": "featstore.features.extraction",
    "find_haloes": "featstore.haloes.finder",
    "open": "featstore.api",
    "project": "featstore.haloes.projection",
    "simulate": "featstore.simulation.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featstore' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
