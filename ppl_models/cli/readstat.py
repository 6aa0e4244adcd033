"""Stata, SPSS and SAS files, which store dates and times as numbers beside a display format."""

import codecs
import re
from pathlib import Path
from typing import Any

import pandas as pd

FORMATS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400  # in seconds
SAS_DATE = r"DATE|WEEKDAT[EX]|WORDDAT[EX]|(MMDDYY|DDMMYY|YYMMDD)[BCDNPS]?|(IS|E|B)8601DA"
SAS_MOMENT = r"DATETIME|DTDATE|DATEAMPM|MDYAMPM|(IS|E|B)8601D[TN]"
SAS_TIME = r"TIME|HHMM|TOD|TIMEAMPM|(IS|E|B)8601TM"
WIDTH = r"[\d.]*"
# A display format, the seconds in its unit, and the day that it counts from: None for a time without a date.
STYLES = [
    (r"%-?t[cC][Hh]{2}[^DdNnYyJjCL]*", 0.001, None),
    (r"%-?t[cC].*", 0.001, "1960-01-01"),
    (r"%-?t?d.*", DAY, "1960-01-01"),
    (rf"({SAS_TIME}|DTIME){WIDTH}", 1, None),
]
SPSS_STYLES = [(rf"([AEJS]?DATE|DATETIME|YMDHMS){WIDTH}", 1, "1582-10-14")]
SAS_STYLES = [(rf"({SAS_DATE}){WIDTH}", DAY, "1960-01-01"), (rf"({SAS_MOMENT}){WIDTH}", 1, "1960-01-01")]


def read_labelled(path: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, dict[Any, str]]]:
    """The cells, and the labels of each column's values."""
    import pyreadstat

    kind = FORMATS[path.suffix.lower()]
    try:
        # Its own conversion wraps durations at 24 hours, and fails the whole file for one impossible date.
        frame, about = getattr(pyreadstat, f"read_{kind}")(
            path, encoding=encoding and _iconv_name(encoding), disable_datetime_conversion=True
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, LookupError) as error:
        raise ValueError(f"it is not a readable {path.suffix} file ({error}).") from error
    frame, labels = frame.convert_dtypes(), dict(about.variable_value_labels)
    styles = [*STYLES, *(SPSS_STYLES if kind == "sav" else SAS_STYLES)]
    for name, cells in frame.select_dtypes("number").items():
        shown = about.original_variable_types.get(name) or ""
        match next(((unit, start) for style, unit, start in styles if re.fullmatch(style, shown)), None):
            case unit, None:
                frame[name] = _hours(cells.astype(float) * unit)
                labels[name] = {
                    code * unit / HOUR: label
                    for code, label in labels.get(name, {}).items()
                    if not isinstance(code, str)
                }
            case unit, start:
                frame[name] = _dates(cells, unit, start, list(labels.get(name, ())))
    return frame, labels


def _iconv_name(encoding: str) -> str:
    """The name that ReadStat knows for one of Python's, such as latin-1."""
    return codecs.lookup(encoding).name.replace("_", "-").replace("mac-roman", "macintosh")


def _hours(seconds: pd.Series) -> pd.Series:
    """Values that are decades from the origin are no durations, but moments shown as their time of day."""
    return (seconds % DAY if seconds.abs().median() > 20 * YEAR else seconds) / HOUR


def _dates(cells: pd.Series, unit: float, start: str, codes: list[Any]) -> pd.Series:
    """Codes and impossible dates stay numbers, for --missing to name or for the column's reader to refuse."""
    seconds, origin = cells.astype(float) * unit, pd.Timestamp(start)
    valid = (origin.year + seconds / YEAR).between(1, 11_000) & ~cells.isin(codes)
    dates = origin + (seconds.where(valid) * 1000).round().astype("timedelta64[ms]")
    valid &= dates.dt.year <= 9999
    return dates if valid.sum() == cells.count() else dates.astype(object).where(valid, cells.astype(object))
