"""The lines that the descriptions of distance matching and its baselines share."""

from collections.abc import Container, Mapping, Sequence

from ...core.notices import number

MAX_NAMES = 12


def predictor_line(terms: Sequence[str], covariates: Sequence[str]) -> str:
    """The linear predictor, whose coefficients depend on u if there are covariates."""
    of = "(u)" if covariates else ""
    return "η = " + joined([f"β[intercept]{of}", *(f"β[{term}]{of} · {term}" for term in terms)], " + ")


def settings_lines(settings: Mapping[str, float], given: Container[str], loss: str) -> list[str]:
    lines = []
    for is_given, how in [(True, "Given"), (False, f"Chosen by the {loss} of held-out rows")]:
        own = [f"{name} = {number(value)}" for name, value in settings.items() if (name in given) == is_given]
        if own:
            lines.append(f"{how}: {', '.join(own)}.")
    return lines


def joined(items: Sequence[str], separator: str = ", ") -> str:
    if len(items) > MAX_NAMES:
        items = [*items[: MAX_NAMES - 1], f"{len(items) - MAX_NAMES + 1:,} more"]
    return separator.join(items)
