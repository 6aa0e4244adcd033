"""One BLAS thread inside our calls, and our own threads over blocks of work.

NumPy and SciPy each bring a pool of BLAS threads, which spin while they wait. Code that alternates between
them, or between BLAS and anything else, runs several times slower than on one thread.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

MAX_WORKERS = 8


class _Hold:
    """The limit is the whole process's, so the first caller sets it and the last restores it."""

    lock = threading.Lock()
    callers = 0
    workers = 1
    limit: Any = None
    in_worker = threading.local()


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or with `@one_blas_thread()` a decorator. The caller's settings return afterwards."""
    with _Hold.lock:
        if not _Hold.callers:
            allowed = min((pool["num_threads"] for pool in _pools().info()), default=MAX_WORKERS)
            _Hold.workers, _Hold.limit = min(allowed, MAX_WORKERS), _pools().limit(limits=1)
        _Hold.callers += 1
    try:
        yield
    finally:
        with _Hold.lock:
            _Hold.callers -= 1
            if not _Hold.callers:
                _Hold.limit.restore_original_limits()


@one_blas_thread()
def in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order, from as many threads as the caller allows BLAS."""
    items = list(items)
    workers = 1 if getattr(_Hold.in_worker, "busy", False) else min(_Hold.workers, len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers, initializer=setattr, initargs=(_Hold.in_worker, "busy", True)) as pool:
        return list(pool.map(function, items))


def row_blocks(rows: int, width: int, cells: int = 250_000) -> list[slice]:
    """Slices that cover the rows, each small enough that a block × width array stays in cache."""
    step = max(256, cells // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
