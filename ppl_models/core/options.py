"""Checks of constructor options, made at fit time."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, choices: Sequence[str | bool]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, above: bool = False) -> float:
    """A finite number from `low` to `high`; with `above`, not `low` itself."""
    is_number = isinstance(value, int | float | np.number) and np.isfinite(value)
    if not (is_number and low <= value <= high) or (above and value == low):
        bounds = f"{'above' if above else 'of at least'} {low:g}"
        bounds += f" and at most {high:g}" if high < np.inf else ""
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")
    return float(value)


def check_normal(name: str, pair: Any) -> tuple[float, float]:
    """The mean and standard deviation of a normal distribution."""
    if np.shape(pair) != (2,):
        raise ValueError(f"{name} must be a pair (mean, standard deviation), not {pair!r}.")
    mean = check_number(f"The mean in {name}", pair[0], -np.inf)
    return mean, check_number(f"The standard deviation in {name}", pair[1], 0, above=True)


def check_count(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """A whole number from `low` to `high`."""
    if not isinstance(value, int | np.integer):
        raise ValueError(f"{name} must be a whole number, not {value!r}.")
    return int(check_number(name, value, low, high))
