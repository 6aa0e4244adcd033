"""Cells as numbers, dates or categories. Where two readings of a text differ, the user chooses."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from ..data.columns import NUMBER_TYPES, TEXT, are_bands, has_zone, looks_measured
from .sheets import key

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
MISSING_NUMBER = [*MISSING, "none", "?", "-", "--", "–", "—", "."]  # as categories, these may be real levels
TRUTH = {"true": 1.0, "false": 0.0}
CODE = r"\d{1,15}(?:\.0+)?"
BARE = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"  # neither a code, as 02134, nor a date
PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"
POINT = PLAIN + r"|[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"
COMMA = PLAIN.replace(r"\.", ",") + r"|[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"
CURRENCY = r"[-+−(<>'=\"]*\s*(?:[$€£¥]|(?:usd|eur|gbp|chf) ?)?\s*"
NUMBER_LIKE = CURRENCY + r"[-−]?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d+)?\s*(?:[%$€£¥)\"-]| [a-z]{1,3})?"
CLOCK = r"^-?(\d+)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|\.([0-5]\d)\.([0-5]\d))$"
DAYS = r"-?\d+ days?,? \+?\d\d?:\d\d:[\d.]+"  # as pandas writes a duration
DAY, MONTH = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WORDED_DATE = rf"(?:[a-z]+,? )?(?:{DAY}[- ]{MONTH}|{MONTH} {DAY}),?[- ]\d{{2,4}}.*"
NUMERIC_DATE = r"^(\d{1,4})[-./](\d{1,2})[-./](\d{1,4})((?:[ t,].*)?)$"
AS_YEAR_MONTH_DAY = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}


def shown_decimal(text: pd.Series) -> str | None:
    """The mark that the numbers settle on. A stray cell cannot decide for many that read two ways."""
    point, comma = text.str.fullmatch(POINT), text.str.fullmatch(COMMA)
    either = (point & comma & text.str.contains("[.,]")).sum()
    only = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
    fewest, most = sorted(only, key=only.__getitem__)
    return most if only[most] > max(only[fewest], either / 10) else None


def parse(cells: pd.Series, decimal: str | None = None, dates: str | None = None) -> pd.Series:
    """The column in the kind that most of its cells have."""
    given = cells[~cells.isin(["", *MISSING])].dropna() if cells.dtype == object else cells
    if (held := pd.api.types.infer_dtype(given)) not in ("string", "mixed", "mixed-integer", "time"):
        kind = float if held in NUMBER_TYPES else "M8[us]" if held in ("date", "datetime") else given.dtype
        return given.astype(kind).reindex(cells.index)
    text = _sub(given.astype(TEXT).str.lower(), "[\u00a0\u202f\u2009]", " ").str.strip()
    text = text[text.notna() & ~text.isin(MISSING_NUMBER)]
    if decimal == "point" and text.str.fullmatch(BARE).all():  # most columns end here
        return text.astype("float64[pyarrow]").astype(float).reindex(cells.index)
    sample = text.iloc[:: max(len(text) // 2000, 1)]
    if sample.isin(TRUTH).all():
        return _checked(cells, text.map(TRUTH).astype(float), "true or false")
    # 12.05.06 may be a date, but no column of dates has 18.00.00 or 18.45.00.
    if sample.str.fullmatch(CLOCK).mean() > 0.5 and sample.str.contains(r":|^\d\d?\.(?:00|[45]\d)\.").any():
        parts = text.str.extract(CLOCK).astype(float).fillna(dict.fromkeys(range(1, 5), 0))
        hours = parts @ [3600, 60, 1, 60, 1] / 3600
        return _checked(cells, hours.mask(text.str.startswith("-"), -hours), "a time or a duration")
    if sample.str.fullmatch(DAYS).mean() > 0.5:
        return _checked(cells, pd.to_timedelta(text, errors="coerce"), "a duration")
    if sample.str.fullmatch(f"(?:{NUMERIC_DATE}|{WORDED_DATE})").mean() > 0.5:
        return _dates(cells, text, dates)
    if sample.str.fullmatch(r"0\d+").any() and sample.str.fullmatch(r"\d+").all():  # codes, as 02134
        return categories(cells)
    if are_bands(sample.drop_duplicates()):
        return categories(cells)
    if sample.str.fullmatch(NUMBER_LIKE).mean() > 0.5 or looks_measured(sample.drop_duplicates()):
        typed = given[given.map(type).isin([int, float])] if given.dtype == object else given[:0]
        written = _numbers(cells, text.drop(typed.index, errors="ignore"), decimal)
        return _checked(cells, pd.concat([typed.astype(float), written]), "a number")
    return categories(cells)


def categories(cells: pd.Series, known: Sequence[str] = (), na_is_level: bool = False) -> pd.Series:
    """Levels that differ only in case, spacing or a final period become one: the `known`, or the commonest.

    They keep the order of the `known` ones, and then any that the cells have.
    """
    text = cells.astype(TEXT)
    _refuse(cells, text.str.fullmatch(r"#(?:DIV/0|[A-Z]{3,})[!?]"), "which is a formula's error. Correct it.")
    spellings = list(text.value_counts().sort_index().sort_values(kind="stable").index)
    chosen = {_stem(level): unicodedata.normalize("NFC", level) for level in [*spellings, *known]}
    # Another program may write the known code 01 as 1 or 1.0.
    by_number = {float(level): level for level in known if re.fullmatch(CODE, level)}
    for level in filter(re.compile(CODE).fullmatch, set(spellings) - set(known)):
        chosen[_stem(level)] = by_number.get(float(level), level)
    own = list(cells.cat.categories.astype(str)) if cells.dtype == "category" else []
    real = {*known, *(["NA"] if na_is_level else [])}
    levels = {
        level: level if level in real else chosen[_stem(level)]
        for level in spellings
        if key(level) not in MISSING or level in real
    }
    found = set(levels.values())
    order = dict.fromkeys(level for level in [*known, *own, *sorted(found)] if level in found)
    return text.map(levels).astype(pd.CategoricalDtype(list(order)))


def _stem(level: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", key(level))


def _numbers(cells: pd.Series, text: pd.Series, decimal: str | None) -> pd.Series:
    if text.empty or (decimal == "point" and text.str.fullmatch(PLAIN).all()):
        return text.astype("float64[pyarrow]").astype(float)
    percent = text.str.endswith("%")
    _refuse(cells, percent != (percent.mean() > 0.5), "but the others differ in having a percent sign.")
    if not text.str.fullmatch(r"[-+\d.,e]+").all():
        currency = _sub(text[text.str.contains("[$€£¥]")], "[^$€£¥]", "")
        _refuse(cells, currency != currency.shift(), "but earlier rows have another currency.")
        text = _sub(_sub(text, r"^\((.*)\)$", r"-\1").str.replace("−", "-"), r"(\d)[ '’](\d{3})", r"\1\2")
        text = _sub(text, r"(\d)[ '’](\d{3})|\s*[$€£¥%]\s*", r"\1\2")
    if (mark := shown_decimal(text) or decimal) is None:  # 1.234 is near one, or above a thousand
        unclear = text.str.contains("[.,]") & text.str.fullmatch(POINT)
        _refuse(cells, unclear, "which can be read two ways. Pass --decimal point or --decimal comma.")
    plain = text.str.replace(".", "").str.replace(",", ".") if mark == "comma" else text.str.replace(",", "")
    values = plain.where(text.str.fullmatch(COMMA if mark == "comma" else POINT)).astype("float64[pyarrow]")
    return values.astype(float) / (100 if percent.any() else 1)


def _dates(cells: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    text = _sub(text, r"([ t]\d\d?)\.(\d\d)\.(\d\d)( |$)", r"\1:\2:\3\4")
    text = _sub(text, r"(?:gmt|utc) ?([-+][\d:]+)(?: \(.*\))?", r"\1")  # dateutil reads GMT+2 as UTC-2
    short = text.str.match(r"\d{1,3}[-./]\d") & text.str.fullmatch(NUMERIC_DATE)
    if order is None and short.any():
        first, second = (_sub(text[short], NUMERIC_DATE, part).astype(int) for part in (r"\1", r"\2"))
        possible = [name for name, month in [("dmy", second), ("mdy", first)] if (month <= 12).all()]
        settled = len(possible) == 1 or (possible and (first == second).all())
        if not settled or not text[short].str.match(r"\d+\D\d+\D\d{4}").all():
            _refuse(cells, short, "whose day and month are unclear. Pass --dates dmy, mdy or ymd.")
        order = possible[0]
    iso = _sub(text, NUMERIC_DATE, AS_YEAR_MONTH_DAY["ymd"])
    iso[short] = _sub(text[short], NUMERIC_DATE, AS_YEAR_MONTH_DAY[order or "ymd"])
    iso[short] = _sub(_sub(iso[short], r"^(69|[7-9]\d)-", r"19\1-"), r"^(\d\d-)", r"20\1")
    # The order is settled, and the parser would take an impossible month for a day.
    valid = iso.str.match(rf"(?:\d{{4}}-(?:0?\d|1[0-2])-|{WORDED_DATE})")
    moments = pd.to_datetime(iso.where(valid).str.upper(), errors="coerce", format="mixed", utc=True)
    unsure = ~text.str.contains(r"\d{4}") & (moments.dt.year >= 2040)
    _refuse(cells, unsure, "whose century is unclear. Write years with four digits.")
    moments, zoned = _checked(cells, moments, "a date"), pd.Series(has_zone(iso), iso.index)
    _refuse(cells, zoned != zoned.iloc[0], "but earlier rows differ in having a time zone.")
    return moments if zoned.any() else moments.dt.tz_localize(None)


def _sub(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
    return text.str.replace(pattern, replacement, regex=True)


def _checked(cells: pd.Series, read: pd.Series, kind: str) -> pd.Series:
    _refuse(cells, read.isna(), f"which is not {kind}. Fix it, or see --missing, --categorical and --drop.")
    return read.reindex(cells.index)


def _refuse(cells: pd.Series, wrong: pd.Series, why: str) -> None:
    for row in wrong.index[wrong.to_numpy(dtype=bool, na_value=False)]:
        raise ValueError(f"column {cells.name!r} has {str(cells[row])!r} in row {row}, {why}")
