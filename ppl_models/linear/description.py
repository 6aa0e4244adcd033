"""The lines of `describe()` that the linear models share."""

from collections.abc import Sequence

from ..core.notices import number

MAX_TERMS = 12


def equation(names: Sequence[str]) -> str:
    """Such as "intercept + b[age]·age"."""
    terms = ["intercept", *(f"b[{name}]·{name}" for name in names[:MAX_TERMS])]
    if len(names) > MAX_TERMS:
        terms.append(f"{len(names) - MAX_TERMS:,} more terms")
    return " + ".join(terms)


def normal_law(mean: float, sd: float) -> str:
    return f"Normal({number(mean)}, sd={number(sd)})"
