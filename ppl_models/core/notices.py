"""What the package says while it works: warnings, progress, and lists inside messages."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tqdm import tqdm

PACKAGE_FOLDER = str(Path(__file__).parents[1])
_held: ContextVar[list[Warning] | None] = ContextVar("held warnings", default=None)


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line, however deep in the package the cause was found."""
    if (held := _held.get()) is not None:
        held.append(message if isinstance(message, Warning) else category(message))
        return
    warnings.warn(message, category, skip_file_prefixes=(PACKAGE_FOLDER, contextlib.__file__), stacklevel=2)


@contextlib.contextmanager
def held_warnings() -> Iterator[list[Warning]]:
    """Collect this thread's warnings of ours. `warnings.catch_warnings` would silence every thread."""
    held: list[Warning] = []
    with _held.set(held):
        yield held


def progress(steps: Iterable[Any] | None, description: str, total: int | None = None) -> tqdm:
    """A progress bar on standard error that appears only once the work has taken three seconds."""
    # Nested bars share one line: a notebook cannot move the cursor up.
    return tqdm(steps, desc=description, total=total, delay=3, mininterval=0.5, leave=False, position=0)


def listed(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    items = list(items)
    shown = ", ".join(repr(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits, but an amount such as 1,730 in full."""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"
