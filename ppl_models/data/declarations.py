"""What a user knows of the study, as the options `missing=`, `bounds=` and `groups=`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.notices import listed
from .columns import without_codes
from .tables import Table, as_frame, read_table

Missing = Mapping[str | int, Any] | Literal["auto"]
Limits = tuple[float | None, float | None] | Literal["auto"]
GroupColumn = str | int | Sequence[str | int] | None
Codes = dict[str, tuple[str, ...]]  # by column, as `Column.missing` holds them


def is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def declares_independence(groups: Any) -> bool:
    """Whether it is `groups=[]`."""
    return isinstance(groups, list | tuple) and not groups


def group_column(groups: Any) -> str | int | None:
    if groups is None or declares_independence(groups):
        return None
    column = groups[0] if isinstance(groups, list) and len(groups) == 1 else groups
    if not isinstance(column, str | int | np.integer):
        raise ValueError(
            "groups must be the name or number of one column of X, not its values. "
            "For independent rows, it is []."
        )
    return column  # type: ignore[return-value]


def read_codes(missing: Any, columns: Sequence[str], outcome: str) -> Codes:
    if not isinstance(missing, Mapping):
        raise ValueError(f"missing must be 'auto' or a dictionary such as {{'age': [99]}}, not {missing!r}.")
    codes = {}
    for key, values in missing.items():
        is_position = isinstance(key, int) and str(key) not in columns and -len(columns) <= key < len(columns)
        if (name := columns[key] if is_position else str(key)) not in (*columns, outcome):
            raise ValueError(f"missing names {key!r}, but the columns of X are {listed(columns, 20)}.")
        values = values if pd.api.types.is_list_like(values) else [values]
        codes[name] = tuple(str(value).removesuffix(" 00:00:00") for value in values)
    return codes


def table_without(X: Any, codes: Codes) -> Table:
    """Codes go before a column's kind is inferred, so that "refused" may stand among numbers."""
    if not (codes := {name: own for name, own in codes.items() if own}):
        return read_table(X)
    frame, named = as_frame(X)
    coded = {name: without_codes(frame[name], own) for name, own in codes.items()}
    table = read_table(frame.assign(**coded))
    known = X.columns if isinstance(X, Table) else table.columns  # a file's columns know its spellings
    columns = tuple(
        replace(
            given, levels=read.levels, span=read.span, missing=(*given.missing, *codes.get(read.name, ()))
        )
        for given, read in zip(known, table.columns, strict=True)
    )
    has_labels = isinstance(X, pd.DataFrame | Table)
    return replace(table, columns=columns, named=named, index=table.index if has_labels else None)


def read_limits(bounds: Any, y: pd.Series) -> tuple[float, float]:
    """Infinite where open. An outcome beyond them is an error."""
    is_pair = isinstance(bounds, tuple | list | np.ndarray) and len(bounds) == 2
    if not is_pair or not all(end is None or isinstance(end, Real) for end in bounds):
        raise ValueError(f"bounds must be 'auto' or a pair such as (0, 1) or (0, None), not {bounds!r}.")
    low, high = -np.inf if bounds[0] is None else bounds[0], np.inf if bounds[1] is None else bounds[1]
    if not low < high:
        raise ValueError(f"bounds must have the lower end first, not {bounds!r}.")
    if (beyond := ~y.between(low, high)).any():
        raise ValueError(
            f"The outcome {y.name!r} has {listed(y[beyond].unique().tolist())} in rows "
            f"{listed(y.index[beyond].sort_values())}, beyond bounds={tuple(bounds)!r}."
        )
    return float(low), float(high)
