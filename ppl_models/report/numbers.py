"""Numbers as a page shows them."""

from typing import Any

import numpy as np

from ..core.notices import number


def cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if not np.isfinite(value):
        return "–" if np.isnan(value) else "∞" if value > 0 else "-∞"
    return number(value)


def rounded(value: float, error: float) -> str:
    """The value to the second digit of its error."""
    if not (np.isfinite([value, error]).all() and error > 0):
        return cell(float(value))
    decimals = 1 - int(np.floor(np.log10(error)))
    if decimals > 7 or abs(value) >= 1e12:
        return cell(float(value))
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def with_error(value: float, error: float) -> str:
    return f"{rounded(value, error)} ± {rounded(error, error)}" if error > 0 else cell(float(value))


def with_interval(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """The estimate, and its interval."""
    middle, low, high = (rounded(each, (upper - lower) / 2) for each in (estimate, lower, upper))
    return middle, "–" if np.isnan(lower) else f"{low} to {high}"
