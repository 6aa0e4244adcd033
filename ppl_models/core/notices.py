"""What the package says while it works: warnings, progress, and lists inside messages."""

import contextlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

PACKAGE_FOLDER = str(Path(__file__).parents[1])


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line, however deep in the package the cause was found."""
    decorators = contextlib.__file__.removesuffix(".py")  # Python 3.12 skips only a proper prefix
    warnings.warn(message, category, skip_file_prefixes=(PACKAGE_FOLDER, decorators), stacklevel=2)


def progress(steps: Iterable[Any] | None, description: str, total: int | None = None) -> tqdm:
    """A progress bar on standard error that appears only once the work has taken three seconds."""
    # Nested bars share one line: a notebook cannot move the cursor up.
    return tqdm(steps, desc=description, total=total, delay=3, mininterval=0.5, leave=False, position=0)


def listed(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    items = list(items)
    shown = ", ".join(repr(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
