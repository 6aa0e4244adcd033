"""One column of a user's table as floats: numbers as they are, dates as days, categories as codes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..core.notices import listed

Kind = Literal["number", "date", "category"]

EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
DAY = pd.Timedelta(days=1)
MAX_NUMERIC_LEVELS = 10
NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
DATE_TYPES = {"datetime64", "datetime", "date", "period"}
DURATION_TYPES = {"timedelta64", "timedelta"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()

    def encode(self, cells: pd.Series) -> tuple["Column", np.ndarray]:
        """The cells as floats, NaN where missing, and this column with any new levels at its end."""
        if self.kind == "category":
            return self._encode_levels(cells)
        parsed = _as_days(cells) if self.kind == "date" else _as_numbers(cells)
        unread = np.isnan(parsed) & cells.notna().to_numpy()
        if unread.any():
            raise ValueError(
                f"Column {self.name!r} holds {self.kind}s, but also {listed(cells[unread].unique())} in "
                f"rows {listed(cells.index[unread])}. Correct those cells. If a predictor or covariate holds "
                "categories, give it a categorical type."
            )
        return self, parsed

    def decode(self, values: np.ndarray) -> Any:
        if self.kind == "category":
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), list(self.levels))
        if self.kind == "date":
            return pd.to_datetime(np.round(values * 86_400e6), unit="us")
        return values

    def _encode_levels(self, cells: pd.Series) -> tuple["Column", np.ndarray]:
        codes, found = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
        labels = [_label(value) for value in found]
        # A categorical's own order sets the reference level. Text is sorted, so row order cannot.
        ordered = labels if isinstance(cells.dtype, pd.CategoricalDtype) else sorted(labels)
        levels = tuple(dict.fromkeys([*self.levels, *ordered]))
        positions = np.append(pd.Index(levels, dtype=object).get_indexer(labels), np.nan)
        return replace(self, levels=levels), positions[codes]


def infer_kind(name: str, cells: pd.Series) -> Kind:
    """Text that is mostly numbers or ISO dates counts as such, so a typo cannot turn it into levels."""
    held = infer_dtype(cells)
    if held == "categorical":
        return "category"
    if held in NUMBER_TYPES | DURATION_TYPES:
        return "number"
    if held in DATE_TYPES:
        return "date"
    if held == "complex":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    if held != "string" and not cells.map(pd.api.types.is_scalar).all():
        raise TypeError(f"Column {name!r}: each argument must be a string, a number or a date.")
    counts = cells.value_counts()
    if counts.empty:
        return "number"
    distinct = counts.index.to_series().astype(str)
    if distinct.str.fullmatch(r"0\d+").any():  # postal codes and the like
        return "category"
    if np.average(distinct.str.fullmatch(r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*"), weights=counts) > 0.5:
        return "number"
    if np.average(distinct.str.match(r"\d{4}-\d\d-\d\d"), weights=counts) > 0.5:
        return "date"
    return "number" if looks_measured(distinct) else "category"


def looks_measured(distinct: pd.Series) -> bool:
    """Whether many texts are mostly amounts, times or dates in some spelling: 52kg, R$ 51,50, 08:30."""
    pattern = r"\W{0,2}(?:[A-Za-z]{0,3}[$€£¥] ?)?-?\d[\d.,:/' ]*\D{0,10}"
    return len(distinct) > MAX_NUMERIC_LEVELS and bool(distinct.str.fullmatch(pattern).mean() > 0.5)


def _label(value: Any) -> str:
    # One missing cell turns a column of integer codes into floats: 3.0 must stay level 3.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _as_numbers(cells: pd.Series) -> np.ndarray:
    held = infer_dtype(cells)
    if held in DATE_TYPES:
        return np.full(len(cells), np.nan)
    if held in DURATION_TYPES:
        cells = pd.to_timedelta(cells) / DAY
    return pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def _as_days(cells: pd.Series) -> np.ndarray:
    if infer_dtype(cells) in NUMBER_TYPES:
        return np.full(len(cells), np.nan)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    moments = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    return ((moments - EPOCH) / DAY).to_numpy(dtype=float, na_value=np.nan)
