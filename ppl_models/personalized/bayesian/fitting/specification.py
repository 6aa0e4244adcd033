"""The user's knowledge, checked: which slopes vary, which covariates repeat, and what is known of effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ....core.notices import listed
from ....core.options import check_number
from ....data.sample import Data
from ....data.tables import Table
from ..model.encoding import Encoder
from ..search.evidence import MAX_LEVELS
from ..search.rules import Rules


def read_periods(periodic: Any, table: Table, covariates: list[int]) -> dict[int, float]:
    periods = {}
    for name, period in _mapping("periodic", periodic, "{'hour': 24}").items():
        if (j := table.position(name)) not in covariates or table.columns[j].kind == "category":
            raise ValueError(
                f"periodic names {name!r}, which must be a covariate that holds numbers or dates."
            )
        periods[j] = check_number(f"The period of {name!r}", period, 0, above=True)
    return periods


def term_columns(name: Any, table: Table, encoder: Encoder, option: str) -> list[int]:
    """The places among the coefficients of the term of that name, or of all the terms of that column."""
    names = encoder.design.coefficient_names
    if name in names:
        return [names.index(name)]
    if (str(name) in table.names or isinstance(name, int)) and (
        own := encoder.term_sources == table.position(name)
    ).any():
        return np.flatnonzero(own).tolist()
    raise ValueError(f"{option} names {name!r}, which is no predictor. The terms are {listed(names, 20)}.")


def read_rules(vary: Any, table: Table, encoder: Encoder, group: int | None, outputs: int) -> Rules:
    pairs, width = [], len(encoder.term_sources)
    for name, covariates in _mapping(
        "vary", None if isinstance(vary, bool) else vary, "{'dose': ['sex']}"
    ).items():
        for covariate in (
            [covariates] if not np.iterable(covariates) or isinstance(covariates, str) else covariates
        ):
            if (j := table.position(covariate)) not in encoder.covariates:
                raise ValueError(
                    f"vary lets {name!r} vary with {covariate!r}, which is no covariate. Name it as one."
                )
            # The covariate's own effect comes too, or its interaction would stand in for it.
            columns = [*term_columns(name, table, encoder, "vary"), width - 1]
            axes = np.flatnonzero(encoder.sources == j)[:1].tolist()
            pairs += [
                (output * width + column, axis)
                for output in range(outputs)
                for column in columns
                for axis in axes
            ]
    many = np.array([axis.levels > MAX_LEVELS for axis in encoder.coordinates.axes], bool)
    group_axes = tuple(np.flatnonzero(((encoder.sources == group) | many) & encoder.is_covariate).tolist())
    specified = tuple(dict.fromkeys(pairs))
    return Rules(
        encoder.sources, encoder.term_sources, encoder.is_covariate, vary is not False, specified, group_axes
    )


def read_priors(priors: Any, table: Table, encoder: Encoder, outputs: int) -> dict[int, Any]:
    """By the term's place. With several classes, a prior holds for each."""
    given, width = _mapping("priors", priors, "{'dose': pm.Normal.dist(0, 1)}"), len(encoder.term_sources)
    return {
        output * width + column: dist
        for name, dist in given.items()
        for column in term_columns(name, table, encoder, "priors")
        for output in range(outputs)
    }


def time_of(table: Table) -> np.ndarray | None:
    """Each row's date, or its value in a column that counts the rows off in even steps."""
    for column, values in zip(table.columns, table.values.T, strict=True):
        if column.kind == "date":
            return np.nan_to_num(values)
    for column, values in zip(table.columns, table.values.T, strict=True):
        if column.kind == "number" and len(pd.unique(values[:1000])) == len(values[:1000]):
            gaps = np.diff(np.sort(values))
            if np.mean(np.isclose(gaps, np.median(gaps), rtol=0.1, atol=0)) > 0.5:
                return values
    return None


def place_of(data: Data) -> np.ndarray | None:
    """Each row's place in the user's table, which may be its time unless the outcome sorts it."""
    steps = np.diff(data.y[np.argsort(data.position)])
    return data.position if max(np.mean(steps >= 0), np.mean(steps <= 0)) < 0.9 else None


def _mapping(option: str, value: Any, example: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError(f"{option} must be a dictionary such as {example}, not {value!r}.")
    return value or {}
