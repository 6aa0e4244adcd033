"""Text cells as numbers, dates or categories. Where two readings differ, the user chooses."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .sheets import key

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
MISSING_NUMBER = [*MISSING, "none", "?", "-", "--", "–", "—", "."]  # as categories, these may be real levels
TRUTH = {"true": 1.0, "false": 0.0}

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
    """How a file writes values. `decimal` and `dates` are the user's word; `usual_decimal` breaks ties."""

    decimal: str | None
    dates: str | None
    usual_decimal: str | None


def usual_decimal(frame: pd.DataFrame) -> str | None:
    """The decimal mark that the file's unambiguous numbers use, or else the one that its format implies."""
    texts = [frame[name].head(2000) for name in frame if _is_text(frame[name])]
    cells = pd.concat(texts).astype("string") if texts else pd.Series([], dtype="string")
    point, comma = (cells.str.fullmatch(syntax).fillna(False) for syntax in SYNTAX.values())
    seen = [mark for mark, only in [("point", point & ~comma), ("comma", comma & ~point)] if only.any()]
    return seen[0] if len(seen) == 1 else frame.attrs["decimal"] or None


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
    if sample.str.fullmatch(NUMBER_LIKE).mean() > 0.5:
        return _numbers(cells, text, spelling)
    return categories(cells)


def categories(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Levels that differ only in case or spacing become one: the `known` spelling, or the commonest."""
    if not _is_text(cells):
        return cells.astype("category")
    spellings = [str(level) for level in cells.value_counts().sort_index().sort_values(kind="stable").index]
    chosen = {key(level): unicodedata.normalize("NFC", level) for level in spellings}
    chosen |= {key(level): level for level in known}
    levels = {level: chosen[key(level)] for level in spellings if key(level) not in MISSING or level in known}
    return cells.map(levels).astype("category")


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
        bare = text[decorated].str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace("−", "-")
        bare = bare.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True)
        text = text.mask(decorated, bare.str.replace(r"(\d)[ '’](\d{3})|\s*[$€£¥%]\s*", r"\1\2", regex=True))
    fits = {mark: text.str.fullmatch(syntax).astype(bool) for mark, syntax in SYNTAX.items()}
    mark = spelling.decimal or max(fits, key=lambda each: (fits[each].sum(), each == spelling.usual_decimal))
    if not (spelling.decimal or spelling.usual_decimal) and fits["point"].all() and fits["comma"].all():
        unclear = text.str.contains("[.,]")  # 1.234 can be near one or above a thousand
        if unclear.any():
            raise _refusal(
                cells, unclear, "which can be read two ways. Pass --decimal point or --decimal comma."
            )
    plain = text.str.replace(",", "") if mark == "point" else text.str.replace(".", "").str.replace(",", ".")
    values = plain.where(fits[mark]).astype("float64[pyarrow]").astype(float)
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
    return _checked(cells, text.map(moments.dt.tz_localize(None)), "a date")


def _checked(cells: pd.Series, values: pd.Series, kind: str) -> pd.Series:
    if values.isna().any():
        raise _refusal(cells, values.isna(), f"which is not {kind} like the rest of the column.")
    return values.reindex(cells.index)


def _refusal(cells: pd.Series, wrong: pd.Series, why: str) -> ValueError:
    row = wrong.index[wrong.to_numpy(dtype=bool)][0]
    return ValueError(f"column {cells.name!r} has {cells[row]!r} in row {row}, {why}")
