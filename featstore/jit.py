"""Numba with featstore's defaults, and a disk cache of compiled code that cannot go stale.

Numba itself notices only a change to a function's own file. Here the cache folder is named after the
contents of that file and of every featstore module that it imports, directly or not.
"""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^\s*from featstore([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CONFIG_LOCK = threading.Lock()


def kernel(target: Any = None, /, **options: Any) -> Any:
    """Compile a function with numba: cached, without the GIL, and dividing by zero as numpy does.

    Use it as ``@kernel``, ``@kernel(fastmath=True)`` or ``@kernel("f8(f8[::1])")``. With a signature, or
    a list of them, the function is compiled on import and never for other types.
    """
    if callable(target):
        return _compile(target, None, options)
    return partial(_compile, signature=target, options=options)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call. It is inlined into them, and cached as part of them."""
    import numba

    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)


def leaf(function: Callable[..., Any]) -> Any:
    """A `helper` for inner loops. It cannot create or return arrays, and so counts no references to them."""
    return helper(function, _nrt=False)


def cache_folder(source: Path) -> Path:
    """Where the compiled code of a source file is kept."""
    digest = hashlib.sha256()
    pending, seen = [source], {source}
    while pending:
        text, imported = _read(pending.pop())
        digest.update(text)
        pending += sorted(imported - seen)
        seen |= imported
    return _cache_root() / f"{source.stem}-{digest.hexdigest()[:16]}"


def _compile(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    import numba

    options = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    config: Any = numba.config
    with _CONFIG_LOCK:
        # Numba reads this setting as it decorates. The user's own functions must not see our value.
        previous, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder(Path(function.__code__.co_filename)))
        try:
            return numba.njit(signature, **options)(function)
        finally:
            config.CACHE_DIR = previous


@cache
def _read(source: Path) -> tuple[bytes, frozenset[Path]]:
    """A file's contents, and the files of the featstore modules that it imports from."""
    text = source.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(text.decode()):
        path = _PACKAGE.joinpath(*module.split("."))
        candidates += [path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))]
    return text, frozenset(path for path in candidates if path.is_file())


@cache
def _cache_root() -> Path:
    """The first folder that can be written to: the user's choice, the install, or the user's cache."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    folders = [Path(chosen) / "featstore"] if chosen else []
    for folder in [*folders, _PACKAGE / "__pycache__" / "kernels", user_cache_path("featstore")]:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    # Nowhere lasting. Worker processes inherit the variable, so they still share one compilation.
    temporary = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="featstore-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary) / "featstore"
