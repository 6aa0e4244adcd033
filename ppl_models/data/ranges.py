"""New rows that lie far outside the training rows, as they do in other units."""

import numpy as np
import pandas as pd

from ..core.notices import listed, warn
from .columns import Column

# In widths of the training range. A long tail takes a few rows much further than it takes most.
FAR_FOR_A_ROW = 5
FAR_FOR_MOST_ROWS = 1


def far_rows(column: Column, values: np.ndarray) -> np.ndarray:
    """Whether each encoded value is far outside the column's training range."""
    if column.span is None:
        return np.zeros(len(values), dtype=bool)
    low, high = column.span
    beyond = np.maximum(low - values, values - high)
    outside = beyond > FAR_FOR_MOST_ROWS * (high - low)
    if column.kind == "number":  # a larger unit shrinks values toward zero, which may be near the range
        outside |= np.abs(values) < max(low, -high) / 10
    if outside.sum() > np.isfinite(values).sum() / 2:
        return outside
    return beyond > FAR_FOR_A_ROW * (high - low)


def warn_of_far_rows(column: Column, cells: pd.Series, role: str = "X") -> None:
    if column.span is None:
        return
    values = column.encode(cells)[1]
    if (far := far_rows(column, values)).any():
        shown = column.decode(np.array([values[far][0], *column.span]))
        first, low, high = (
            f"{each:%Y-%m-%d %H:%M}" if column.kind == "date" else f"{each:g}" for each in shown
        )
        warn(
            f"Column {column.name!r} of {role} is far outside its training range, {low} to {high}, in rows "
            f"{listed(cells.index[far])} (the first has {first}). Check its units, and look for codes that "
            "mean missing."
        )


def check_percent(column: Column, values: pd.Series, percent: bool) -> None:
    """Where only one of two tables has percent signs, a plain 12 may be 12% or 1200%.

    Plain numbers pass as fractions only if that gives both tables the same size.
    """
    if percent == column.percent or column.span is None or values.isna().all():
        return
    here, there = ("percent signs", "none") if percent else ("no percent signs", "them")
    problem = f"column {column.name!r} has {here}, but the training rows had {there}"
    largest = np.abs(column.span).max()
    if not largest / 5 <= values.abs().max() <= largest * 2:
        raise ValueError(f"{problem}. Write it the same way in both.")
    warn(f"The new rows' {problem}. Reading plain numbers as fractions: 0.12 is 12%.")
