"""What the commands say on standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..data.readings import ReadingWarning

DECLARE_CODE = "pass --missing COL=CODE"
DECLARE_GROUPS = (
    "Name the column of subjects with --groups, or pass --groups none if all rows are independent."
)
DROP_OUTCOME = f"If that is a code for missing, {DECLARE_CODE} and --skip-unlabelled."
# In place of Python's advice, by a reading's name and whether the model adopted it.
ADVICE = {
    ("codes", True): f"To declare a code, {DECLARE_CODE}. If there are none, pass --as-given.",
    ("codes", False): f"If it is one, {DECLARE_CODE} and --skip-incomplete. If not, pass --as-given.",
    ("copies", True): "If all rows are independent, pass --groups none.",
    ("copies", False): "If they are, the intervals are too narrow: drop them. If not, pass --groups none.",
    ("subjects", True): DECLARE_GROUPS,
    ("subjects", False): DECLARE_GROUPS,
    ("bounds", True): "Pass --bounds LOW,HIGH to declare that, or --bounds none if it can.",
    ("gross_outcomes", True): f"{DROP_OUTCOME} To fit them with the rest, pass --as-given.",
    ("gross_outcomes", False): f"{DROP_OUTCOME} If not, pass --as-given.",
}


def say(message: str) -> None:
    print(f"ppl-models: {message}", file=sys.stderr, flush=True)


@contextmanager
def each_warning_once(as_given: bool) -> Iterator[None]:
    """`as_given` settles the codes and far outcomes that a textbook estimator would still suspect."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if isinstance(message, ReadingWarning):
            reading = message.reading
            if as_given and reading.name in ("codes", "gross_outcomes"):
                return
            advice = ADVICE.get((reading.name, reading.adopted), reading.advice)
            message = ReadingWarning(replace(reading, advice=advice), message.rows)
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
