"""Loops that Numba compiles."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the interpreter's lock, cached on disk wherever a cache can be written."""

    def compile_later(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # a read-only install compiles in each process
            dispatcher.enable_caching()
        return dispatcher

    return compile_later
