"""One BLAS thread inside our calls, and our own threads over blocks of work.

NumPy and SciPy each bring a pool of BLAS threads, which spin while they wait. Code that alternates between
them, or between BLAS and anything else, runs several times slower than on one thread.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import ClassVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import OpenBLASController, ThreadpoolController

MAX_WORKERS = 8


class _Hold:
    """OpenBLAS's own pool is the whole process's, so the first caller limits it and the last restores it."""

    lock = threading.Lock()
    callers = 0
    workers = 1
    counts: ClassVar[list[int]] = []
    in_worker = threading.local()


@functools.cache
def _pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Those that all threads share, and those whose limit is each thread's own."""
    pools = ThreadpoolController().select(user_api="blas")
    shared = pools.select(internal_api="openblas").select(threading_layer="pthreads")
    own = [pool.filepath for pool in pools.lib_controllers if pool not in shared.lib_controllers]
    return shared, pools.select(filepath=own)


def _set_shared(counts: list[int]) -> None:
    for pool, count in zip(_pools()[0].lib_controllers, counts, strict=True):
        pool.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()  # or threadpoolctl lets no other thread restore them


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or with `@one_blas_thread()` a decorator. The caller's settings return afterwards."""
    shared, own = _pools()
    with _Hold.lock:
        if not _Hold.callers:
            _Hold.counts = [pool.num_threads for pool in shared.lib_controllers]
            _Hold.workers = min([MAX_WORKERS, *_Hold.counts, *(pool["num_threads"] for pool in own.info())])
            _set_shared([1] * len(shared))
        _Hold.callers += 1
    try:
        with own.limit(limits=1):
            yield
    finally:
        with _Hold.lock:
            _Hold.callers -= 1
            if not _Hold.callers:
                _set_shared(_Hold.counts)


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
