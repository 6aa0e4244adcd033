"""One column of a user's table as floats: numbers as they are, dates as days, categories as codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from ..core.notices import listed

Kind = Literal["number", "date", "category"]

EPOCH = np.datetime64(0, "s")  # nanoseconds end in the year 2262
DAY = np.timedelta64(1, "D")
TEXT = pd.StringDtype("pyarrow")
ZONE = r"(?i)\d[t :]\d\d(?:\.\d+)? *(?:[ap]m *)?(?:z|utc|gmt|[-+]\d)"
MAX_NUMERIC_LEVELS = 10
BAND = r"(?:[<>≤≥]=?|under|over) ?\d+|\d+ ?(?:\+|or (?:more|less|fewer)|(?:-|–|to|and) ?\d+)"
NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
DATE_TYPES = {"datetime64", "datetime", "date", "period"}
DURATION_TYPES = {"timedelta64", "timedelta"}


@dataclass(frozen=True)
class Column:
    """What a column meant in training. The defaults also serve saved models that lack a field.

    Attributes
    ----------
    zoned : whether its times had a time zone; None if unknown.
    percent : whether its file wrote 0.12 as 12%.
    hours : whether a workbook's durations count in hours for it. Otherwise they are days, as in Python.
    missing : the codes that stand for a missing value.
    span : its least and greatest encoded value; None if unknown, and for categories.
    labels : the codes and value labels of its Stata or SPSS file, for reading files that have only one.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    zoned: bool | None = None
    # Columns are equal if their encoded values mean the same, and these do not change that.
    percent: bool = field(default=False, compare=False)
    hours: bool = field(default=False, compare=False)
    missing: tuple[str, ...] = field(default=(), compare=False)
    span: tuple[float, float] | None = field(default=None, compare=False)
    labels: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def encode(self, cells: pd.Series) -> tuple[Column, np.ndarray]:
        """The cells as floats, NaN where missing, and this column with any new levels at its end."""
        cells = without_codes(_from_arrow(cells), self.missing)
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
        if self.kind == "date" and self.zoned is not None:
            self._require_same_clock(cells.dropna())
        return self, parsed

    def decode(self, values: np.ndarray) -> Any:
        if self.kind == "category":
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), list(self.levels))
        if self.kind == "date":
            return pd.to_datetime(np.round(values * 86_400e6).astype("datetime64[us]"), utc=bool(self.zoned))
        return values

    def _require_same_clock(self, cells: pd.Series) -> None:
        if (differs := has_zone(cells) != self.zoned).any():
            here, there = ("without", "one") if self.zoned else ("with", "none")
            raise ValueError(
                f"Column {self.name!r} has times {here} a time zone in rows {listed(cells.index[differs])}, "
                f"but the first training row had {there}. Give all of them a zone, or none."
            )

    def _encode_levels(self, cells: pd.Series) -> tuple[Column, np.ndarray]:
        codes, found = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
        labels = [_label(value) for value in found]
        # A categorical's own order sets the reference level. Text is sorted, so row order cannot.
        ordered = labels if isinstance(cells.dtype, pd.CategoricalDtype) else sorted(labels)
        levels = tuple(dict.fromkeys([*self.levels, *ordered]))
        positions = np.append(pd.Index(levels, dtype=object).get_indexer(labels), np.nan)
        return replace(self, levels=levels), positions[codes]


def infer_column(name: str, cells: pd.Series) -> Column:
    cells = _from_arrow(cells)
    kind = _infer_kind(name, cells)
    if kind == "date" and len(first := cells.dropna().head(1)):
        return Column(name, kind, zoned=bool(has_zone(first)[0]))
    return Column(name, kind)


def has_zone(times: pd.Series) -> np.ndarray:
    if times.dtype.kind == "M":
        return np.full(len(times), times.dt.tz is not None)
    return times.astype(TEXT).str.contains(ZONE).to_numpy(dtype=bool, na_value=False)


def without_codes(cells: pd.Series, codes: Sequence[str]) -> pd.Series:
    """The cells with gaps for the codes. Numbers match by value, and text in any case."""
    if not codes:
        return cells
    numbers = pd.to_numeric(pd.Series(codes), errors="coerce").dropna().astype(float)
    # Stata and Parquet may store -99.9 in single precision.
    numbers = [*numbers, *numbers[numbers % 1 != 0].astype("float32")]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = cells.cat.categories
        return cells.cat.remove_categories(levels[without_codes(levels.to_series(), codes).isna().to_numpy()])
    if cells.dtype.kind in "fiu":
        return cells.mask(cells.isin(numbers))
    text = cells.astype(TEXT).str.strip().str.lower().str.removesuffix(" 00:00:00")
    # Three digits after a comma may be thousands.
    is_number = text.str.fullmatch(r"[-+]?\d+(?:\.\d*|,\d\d?|,\d{4,})?")
    values = text.where(is_number).str.replace(",", ".").astype("float64[pyarrow]")
    return cells.mask(text.isin([code.lower() for code in codes]) | values.isin(numbers))


def with_sorted_levels(cells: pd.Series) -> pd.Series:
    """Arrow and Polars list unordered levels as the rows bring them, which must not set the reference."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and not cells.cat.ordered:
        return cells.cat.reorder_categories(cells.cat.categories.sort_values())
    return cells


def _from_arrow(cells: pd.Series) -> pd.Series:
    """pandas takes an Arrow dictionary for its values, and drops the nulls of an Arrow decimal."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    return with_sorted_levels(pa.array(cells).to_pandas(date_as_object=False).set_axis(cells.index))


def _infer_kind(name: str, cells: pd.Series) -> Kind:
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
    if distinct.str.fullmatch(r"0\d+").any() or are_bands(distinct):  # 02134 is a postal code
        return "category"
    if np.average(distinct.str.fullmatch(r"\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*"), weights=counts) > 0.5:
        return "number"
    if np.average(distinct.str.match(r"\d{4}-\d\d-\d\d"), weights=counts) > 0.5:
        return "date"
    return "number" if looks_measured(distinct) else "category"


def are_bands(distinct: pd.Series) -> bool:
    """Whether a few texts are whole numbers and bands of them, as in 0, 1, 2, 3-5, 6+."""
    others = distinct[~distinct.str.fullmatch(r"\d+")]
    return len(distinct) <= MAX_NUMERIC_LEVELS and len(others) > 0 and bool(others.str.fullmatch(BAND).all())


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
    if cells.dtype.kind != "M":
        cells = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True, cache=False)
    if cells.dt.tz is not None:
        cells = cells.dt.tz_convert(None)
    return (cells.to_numpy() - EPOCH) / DAY
