"""Text cells as numbers, dates or categories. Where two readings differ, the user chooses."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.columns import looks_measured
from .sheets import key

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
MISSING_NUMBER = [*MISSING, "none", "?", "-", "--", "–", "—", "."]  # as categories, these may be real levels
LAST_SHORT_YEAR = 2040
TRUTH = {"true": 1.0, "false": 0.0}

CODE = r"\d{1,15}(?:\.0+)?"
PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"
SYNTAX = {
    "point": PLAIN + r"|[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?",
    "comma": PLAIN.replace(r"\.", ",") + r"|[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?",
}
# A number with a currency, a percent sign, brackets or a unit.
NUMBER_LIKE = (
    r"[-+−(<>'=\"]*\s*(?:[$€£¥]|(?:usd|eur|gbp|chf) ?)?\s*[-−]?"
    r"[.,]?\d[\d.,'’ ]*(?:e[-+]?\d+)?"
    r"\s*(?:[%$€£¥)\"-]| [a-z]{1,3})?"
)
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
NUMERIC_DATE = r"^(\d{1,4})[-./](\d{1,2})[-./](\d{1,4})((?:[ t,].*)?)$"
WORDED_DATE = (
    rf"(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[- ]{MONTH}|{MONTH} \d\d?(?:st|nd|rd|th)?),?[- ]\d{{2,4}}.*"
)


@dataclass(frozen=True)
class Spelling:
    """How a file writes decimals and dates, where that is known."""

    decimal: str | None
    dates: str | None


def usual_decimal(frame: pd.DataFrame) -> str | None:
    """The decimal mark that the file's numbers show, or else the one that its format implies."""
    texts = [frame[name].head(2000) for name in frame if _is_text(frame[name])]
    shown = _shown_decimal(pd.concat(texts).astype("string").dropna()) if texts else None
    return shown or frame.attrs["decimal"] or None


def _shown_decimal(text: pd.Series) -> str | None:
    """The mark that the numbers settle on. A stray cell cannot decide for many that read two ways."""
    point, comma = (text.str.fullmatch(syntax) for syntax in SYNTAX.values())
    either = (point & comma & text.str.contains("[.,]")).sum()
    only = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
    most, fewest = sorted(only, key=only.__getitem__, reverse=True)
    return most if only[most] > max(only[fewest], either / 10) else None


def parse(cells: pd.Series, spelling: Spelling) -> pd.Series:
    """The column in the kind that most of its cells have."""
    if not _is_text(cells):
        return cells
    text = _folded(cells).dropna()
    sample = text.iloc[:: max(len(text) // 2000, 1)]
    if len(sample) and (sample.str.fullmatch(NUMERIC_DATE) | sample.str.fullmatch(WORDED_DATE)).mean() > 0.5:
        return _dates(cells, text, spelling.dates)
    if sample.isin(TRUTH).all():
        return _checked(cells, text.map(TRUTH).astype(float), "true or false")
    is_code = sample.str.fullmatch(r"0\d+").any() and sample.str.fullmatch(r"\d+").all()  # as 02134
    if not is_code and (
        sample.str.fullmatch(NUMBER_LIKE).mean() > 0.5 or looks_measured(sample.drop_duplicates())
    ):
        return _numbers(cells, text, spelling)
    return categories(cells)


def categories(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Levels that differ only in case or spacing become one: the `known` spelling, or the commonest."""
    text = cells.astype("string")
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


def _is_text(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells) == "string"


def _folded(cells: pd.Series) -> pd.Series:
    text = cells.astype("string").str.lower().str.replace("[\u00a0\u202f\u2009]", " ", regex=True).str.strip()
    return text.mask(text.isin(MISSING_NUMBER))


def _numbers(cells: pd.Series, text: pd.Series, spelling: Spelling) -> pd.Series:
    decorated = ~text.str.fullmatch(r"[-+\d.,e]+")
    percent = text.str.endswith("%")
    if percent.any() and not percent.all():
        raise _refusal(
            cells, percent != (percent.mean() > 0.5), "but the others differ in having a percent sign."
        )
    if decorated.any():
        currency = text[decorated].str.extract("([$€£¥])")[0].dropna()
        if currency.nunique() > 1:
            raise _refusal(cells, currency != currency.iloc[0], "but earlier rows have another currency.")
        bare = text[decorated].str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace("−", "-")
        bare = bare.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True)
        text = text.mask(decorated, bare.str.replace(r"(\d)[ '’](\d{3})|\s*[$€£¥%]\s*", r"\1\2", regex=True))
    mark = _shown_decimal(text) or spelling.decimal
    if (
        mark is None and (unclear := text.str.contains("[.,]")).any()
    ):  # 1.234 is near one, or above a thousand
        raise _refusal(cells, unclear, "which can be read two ways. Pass --decimal point or --decimal comma.")
    plain = text.str.replace(",", "") if mark == "point" else text.str.replace(".", "").str.replace(",", ".")
    values = plain.where(text.str.fullmatch(SYNTAX[mark or "point"])).astype("float64[pyarrow]").astype(float)
    return _checked(cells, values / 100 if percent.any() else values, "a number")


def _dates(cells: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    distinct = pd.Series(text.unique(), text.unique())
    parts = distinct.str.extract(NUMERIC_DATE).dropna()
    iso = distinct.copy()
    for year_first, group in parts.groupby(parts[0].str.len() == 4):
        first, second = group[0].astype(int), group[1].astype(int)
        possible = [name for name, month in [("dmy", second), ("mdy", first)] if (month <= 12).all()]
        clear = (group[2].str.len() == 4).all() and (len(possible) == 1 or (first == second).all())
        chosen = "ymd" if year_first else order or (possible[0] if clear and possible else None)
        if chosen is None:
            advice = "whose day and month are unclear. Pass --dates dmy, --dates mdy or --dates ymd."
            raise _refusal(cells, text.isin(group.index), advice)
        year, month, day = (group[chosen.index(part)] for part in "ymd")
        century = np.where(year.str.len() > 2, "", np.where(year.astype(int) < 69, "20", "19"))
        iso[group.index] = century + year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + group[3]
    # The order is settled, and the parser would take an impossible month for a day.
    valid = iso.str.match(r"\d{4}-(?:0\d|1[0-2])-") | iso.str.fullmatch(WORDED_DATE)
    moments = pd.to_datetime(iso.where(valid).str.upper(), errors="coerce", format="mixed", utc=True)
    unsure = ~distinct.str.contains(r"\d{4}") & (moments.dt.year >= LAST_SHORT_YEAR)
    if unsure.any():
        raise _refusal(cells, text.map(unsure), "whose century is unclear. Write years with four digits.")
    return _checked(cells, text.map(moments.dt.tz_localize(None)), "a date")


def _checked(cells: pd.Series, values: pd.Series, kind: str) -> pd.Series:
    if values.isna().any():
        raise _refusal(
            cells, values.isna(), f"which is not {kind}. Correct it, or see --categorical and --drop."
        )
    return values.reindex(cells.index)


def _refusal(cells: pd.Series, wrong: pd.Series, why: str) -> ValueError:
    row = wrong.index[wrong.to_numpy(dtype=bool)][0]
    return ValueError(f"column {cells.name!r} has {cells[row]!r} in row {row}, {why}")
