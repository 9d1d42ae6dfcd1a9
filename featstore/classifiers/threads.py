"""Sharing blocks of numpy work among the cores.

BLAS would spread only the matrix products. Giving each thread whole blocks spreads the element-wise work too.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def threaded(function: Callable[[T], R], blocks: Sequence[T]) -> Iterator[R]:
    """Map `function` over `blocks`, in order, on as many threads as BLAS may use."""
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, blocks)
