"""What the commands say on standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def say(message: str) -> None:
    print(f"ppl-models: {message}", file=sys.stderr, flush=True)


@contextmanager
def each_warning_once() -> Iterator[None]:
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := str(message)) not in shown:
            shown.add(text)
            say(f"warning: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def refitting() -> Iterator[None]:
    """Rivals and folds would repeat the model's warnings with other rows and counts.

    A comparison prints its own cautions with its scores. Only a failure to converge is news.
    """
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        warnings.simplefilter("default", ConvergenceWarning)
        yield
