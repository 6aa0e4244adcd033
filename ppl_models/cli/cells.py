"""Text cells as numbers, dates or categories. Where two readings differ, the user chooses."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Number
from typing import NamedTuple

import pandas as pd

from ..data.columns import TEXT, has_zone, looks_measured
from .sheets import key

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
MISSING_NUMBER = [*MISSING, "none", "?", "-", "--", "–", "—", "."]  # as categories, these may be real levels
FORMULA_ERROR = r"#(?:DIV/0|[A-Z]{3,})[!?]"
TRUTH = {"true": 1.0, "false": 0.0}
CODE = r"\d{1,15}(?:\.0+)?"
PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"
SYNTAX = {
    "point": PLAIN + r"|[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?",
    "comma": PLAIN.replace(r"\.", ",") + r"|[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?",
}
CURRENCY = r"[-+−(<>'=\"]*\s*(?:[$€£¥]|(?:usd|eur|gbp|chf) ?)?\s*"
NUMBER_LIKE = CURRENCY + r"[-−]?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d+)?\s*(?:[%$€£¥)\"-]| [a-z]{1,3})?"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
WORDED_DATE = rf"(?:[a-z]+,? )?(?:{DAY}[- ]{MONTH}|{MONTH} {DAY}),?[- ]\d{{2,4}}.*"
NUMERIC_DATE = r"^(\d{1,4})[-./](\d{1,2})[-./](\d{1,4})((?:[ t,].*)?)$"
AS_YEAR_MONTH_DAY = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}


class Spelling(NamedTuple):
    decimal: str | None
    dates: str | None


def shown_decimal(text: pd.Series) -> str | None:
    """The mark that the numbers settle on. A stray cell cannot decide for many that read two ways."""
    point, comma = (text.str.fullmatch(syntax) for syntax in SYNTAX.values())
    either = (point & comma & text.str.contains("[.,]")).sum()
    only = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
    most, fewest = sorted(only, key=only.__getitem__, reverse=True)
    return most if only[most] > max(only[fewest], either / 10) else None


def parse(cells: pd.Series, spelling: Spelling) -> pd.Series:
    """The column in the kind that most of its cells have."""
    given = cells[cells != ""].dropna() if cells.dtype == object else cells
    held = pd.api.types.infer_dtype(given)
    if held in ("integer", "floating", "mixed-integer-float", "decimal") and cells.dtype == object:
        return given.astype(float).reindex(cells.index)
    if held not in ("string", "mixed", "mixed-integer", "time"):
        return given.reindex(cells.index)
    text = given.astype(TEXT).str.lower().str.strip()
    text = text[text.notna() & ~text.isin(MISSING_NUMBER)]
    sample = text.iloc[:: max(len(text) // 2000, 1)].str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
    if sample.isin(TRUTH).all():
        return _checked(cells, text.map(TRUTH).astype(float), "true or false")
    is_clock = (
        sample.str.fullmatch(r"[0-2]?\d\.[0-5]\d\.[0-5]\d").all() and sample.str.contains(r"\.00\.").any()
    )
    if not is_clock and sample.str.fullmatch(f"(?:{NUMERIC_DATE}|{WORDED_DATE})").mean() > 0.5:
        return _dates(cells, text, spelling.dates)
    if sample.str.fullmatch(r"0\d+").any() and sample.str.fullmatch(r"\d+").all():  # codes, as 02134
        return categories(cells)
    if (not is_clock and sample.str.fullmatch(NUMBER_LIKE).mean() > 0.5) or looks_measured(
        sample.drop_duplicates()
    ):
        return _checked(cells, _numbers(cells, text, spelling.decimal), "a number")
    return categories(cells)


def categories(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Levels that differ only in case or spacing become one: the `known` spelling, or the commonest."""
    text = cells.astype(TEXT)
    _refuse(cells, text.str.fullmatch(FORMULA_ERROR), "which is a formula's error. Correct it.")
    spellings = list(text.value_counts().sort_index().sort_values(kind="stable").index)
    chosen = {key(level): unicodedata.normalize("NFC", level) for level in spellings}
    chosen |= {key(level): level for level in known}
    # Another program may write the known code 01 as 1 or 1.0.
    by_number = {float(level): level for level in known if re.fullmatch(CODE, level)}
    for level in set(spellings) - set(known):
        if re.fullmatch(CODE, level):
            chosen[key(level)] = by_number.get(float(level), level)
    levels = {level: chosen[key(level)] for level in spellings if key(level) not in MISSING or level in known}
    return text.map(levels).astype("category")


def _numbers(cells: pd.Series, text: pd.Series, decimal: str | None) -> pd.Series:
    percent = text.str.endswith("%")
    _refuse(cells, percent != (percent.mean() > 0.5), "but the others differ in having a percent sign.")
    if (
        cells.dtype == object
        and (typed := cells[text.index].map(lambda cell: isinstance(cell, Number))).any()
    ):
        written = [_numbers(cells, text[~typed], decimal)] if not typed.all() else []
        return pd.concat([cells[text.index][typed].astype(float), *written]).sort_index()
    if decimal == "point" and text.str.fullmatch(PLAIN).all():  # most columns need none of the passes below
        return text.astype("float64[pyarrow]").astype(float)
    if (decorated := ~text.str.fullmatch(r"[-+\d.,e]+")).any():
        currency = text[text.str.contains("[$€£¥]")].str.replace("[^$€£¥]", "", regex=True)
        _refuse(cells, currency != currency.shift(), "but earlier rows have another currency.")
        bare = text[decorated].str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace("−", "-")
        bare = bare.str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
        bare = bare.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True)
        text = text.mask(decorated, bare.str.replace(r"(\d)[ '’](\d{3})|\s*[$€£¥%]\s*", r"\1\2", regex=True))
    if (mark := shown_decimal(text) or decimal) is None:  # 1.234 is near one, or above a thousand
        unclear = text.str.contains("[.,]") & text.str.fullmatch(SYNTAX["point"])
        _refuse(cells, unclear, "which can be read two ways. Pass --decimal point or --decimal comma.")
    plain = text.str.replace(".", "").str.replace(",", ".") if mark == "comma" else text.str.replace(",", "")
    values = plain.where(text.str.fullmatch(SYNTAX[mark or "point"])).astype("float64[pyarrow]").astype(float)
    return values / 100 if percent.any() else values


def _dates(cells: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    iso = (
        text
        if text.str.match(r"\d{4}-\d\d-\d\d(?:[ t][\d:]+z?)?$").all()
        else _year_first(cells, text, order)
    )
    # The order is settled, and the parser would take an impossible month for a day.
    valid = iso.str.match(rf"(?:\d{{4}}-(?:0?\d|1[0-2])-|{WORDED_DATE})")
    moments = pd.to_datetime(iso.where(valid).str.upper(), errors="coerce", format="mixed", utc=True)
    unsure = ~text.str.contains(r"\d{4}") & (moments.dt.year >= 2040)
    _refuse(cells, unsure, "whose century is unclear. Write years with four digits.")
    moments, zoned = _checked(cells, moments, "a date"), pd.Series(has_zone(iso), iso.index)
    _refuse(cells, zoned != zoned.iloc[0], "but earlier rows differ in having a time zone.")
    return moments if zoned.any() else moments.dt.tz_localize(None)


def _year_first(cells: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    def rewritten(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
        return text.str.replace(pattern, replacement, regex=True)

    text = rewritten(text, "[\u00a0\u202f\u2009]", " ")
    text = rewritten(text, r"([ t]\d\d?)\.(\d\d)\.(\d\d)\b", r"\1:\2:\3")
    text = rewritten(text, r"(?:gmt|utc) ?([-+][\d:]+)(?: \(.*\))?", r"\1")  # dateutil reads GMT+2 as UTC-2
    short = text.str.match(r"\d{1,3}[-./]\d") & text.str.fullmatch(NUMERIC_DATE)
    if order is None and short.any():
        first, second = (rewritten(text[short], NUMERIC_DATE, part).astype(int) for part in (r"\1", r"\2"))
        possible = [name for name, month in [("dmy", second), ("mdy", first)] if (month <= 12).all()]
        settled = len(possible) == 1 or (possible and (first == second).all())
        if not settled or not text[short].str.match(r"\d+.\d+.\d{4}").all():
            _refuse(cells, short, "whose day and month are unclear. Pass --dates dmy, mdy or ymd.")
        order = possible[0]
    iso = rewritten(text, NUMERIC_DATE, AS_YEAR_MONTH_DAY["ymd"])
    iso = iso.mask(short, rewritten(text, NUMERIC_DATE, AS_YEAR_MONTH_DAY[order or "ymd"]))
    return rewritten(rewritten(iso, r"^(69|[7-9]\d)(-\d)", r"19\1\2"), r"^(\d\d-\d)", r"20\1")


def _checked(cells: pd.Series, values: pd.Series, kind: str) -> pd.Series:
    _refuse(
        cells, values.isna(), f"which is not {kind}. Correct it, or see --missing, --categorical and --drop."
    )
    return values.reindex(cells.index)


def _refuse(cells: pd.Series, wrong: pd.Series, why: str) -> None:
    if wrong.any():
        row = wrong.index[wrong.to_numpy(dtype=bool, na_value=False)][0]
        raise ValueError(f"column {cells.name!r} has {str(cells[row])!r} in row {row}, {why}")
