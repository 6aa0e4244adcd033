"""Finding the table in a file. Cells keep the types that the file gives them."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..core.notices import listed
from ..data.columns import TEXT, with_sorted_levels
from ..data.tables import as_frame, require_within_limits
from . import readstat

MAX_FILE_BYTES = 2 * 1024**3
MAX_TITLE_ROWS = 50
SEPARATORS = ";\t|,"  # on a tie the comma loses, because it may be a decimal mark
TOTALS = r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|mean|average)(?: ?[:(].*)?"
RULES = ("-", "--", "---", "–", "—")  # a row of nothing else is as good as empty


class Sheet(NamedTuple):
    cells: pd.DataFrame  # indexed by the row numbers that a user sees
    decimal: str | None = "point"  # the mark that the format implies
    labels: Mapping[str, dict[Any, str]] = {}  # of each column's values
    percent: Sequence[str] = ()  # the columns that a workbook shows as percentages
    shows_hours: bool = False  # a workbook shows a duration as 36:30, which is hours in a CSV file too


def key(name: Any) -> str:
    """The form in which two spellings of a name or level are the same."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).replace("\0", "").casefold().split())


def read_sheet(path: Path, expected: Sequence[str], encoding: str | None, sheet: str | None) -> Sheet:
    """The table whose header has the most `expected` names."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES // 1024**3} GB.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    if path.suffix.lower() in readstat.FORMATS:
        frame, labels = readstat.read_labelled(path, encoding)
        return Sheet(frame.set_axis(frame.index + 1), labels=labels)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _read_workbook(path, expected, sheet)
    return _read_text(path, expected, encoding or "utf-8")


def _read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    require_within_limits(metadata.num_rows, metadata.num_columns, "it")
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")  # floats would round long identifiers
    for name, cells in frame.items():
        if pd.api.types.infer_dtype(cells) in ("mixed", "bytes"):  # lists, records and binary keys
            frame[name] = cells.map(str, na_action="ignore")
        elif b"pandas" not in (metadata.metadata or {}):
            frame[name] = with_sorted_levels(cells)
    frame = as_frame(frame.reset_index(drop=frame.index.names == [None]), "it")[0]
    return Sheet(frame.set_axis(frame.index + 1))


def _read_workbook(path: Path, expected: Sequence[str], sheet: str | None) -> Sheet:
    import python_calamine as calamine

    def plain(cell: Any) -> Any:
        if isinstance(cell, calamine.CellError | str):
            return cell.strip() if isinstance(cell, str) else cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    grids = {}
    try:
        with calamine.load_workbook(path) as book:
            if sheet not in [None, *book.sheet_names]:
                raise ValueError(f"it has no sheet {sheet!r}, only {listed(book.sheet_names)}.")
            shown = calamine.SheetVisibleEnum.Visible
            for name in (
                [sheet] if sheet else [tab.name for tab in book.sheets_metadata if tab.visible == shown]
            ):
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    False, preserve_errors=True
                )
                grids[name] = [list(map(plain, row)) for row in rows]
    except calamine.CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error}).") from error
    name, position, rivals = _find_header(grids, expected)
    if len(rivals) > 1:
        raise ValueError(f"its sheets {listed(rivals)} all have the columns. Choose one with --sheet.")
    header, *rows = grids[name][position:]
    body = pd.DataFrame(rows, range(position + 2, len(grids[name]) + 1), range(len(header)), dtype=object)
    percent = []
    for j, style in _number_formats(path, name, position + 2).items():
        if re.fullmatch(r"00+", style):  # a postal code, stored as 2134 and shown as 02134
            body[j] = [f"{cell:0{len(style)}}" if isinstance(cell, int) else cell for cell in body[j]]
        elif style.endswith("%") and not style.endswith(r"\%"):
            percent.append(key(header[j]))
    return Sheet(_tidy(header, body), percent=percent, shows_hours=True)


def _number_formats(path: Path, sheet: str, row: int) -> dict[int, str]:
    """Of each column's first number. Only openpyxl reads formats, and it opens fewer files than calamine."""
    import openpyxl

    with suppress(Exception), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        rows = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows(row, row + 50)
        cells = [cell for row in rows for cell in row if isinstance(cell.value, int | float)]
        return {cell.column - 1: cell.number_format for cell in reversed(cells)}
    return {}


def _read_text(path: Path, expected: Sequence[str], encoding: str) -> Sheet:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"it is not {encoding} text. Pass --encoding, such as cp1252 or utf-16.") from error
    if ' "' in text:  # Arrow sees a quotation only at the very start of a cell
        text = re.sub(rf'(?m)(^|[{SEPARATORS}]) *("(?:[^"]++|"")*+")', r"\1\2", text)
    tops: dict[str, list[list[str]]] = {separator: [] for separator in SEPARATORS}
    for separator, rows in tops.items():
        with suppress(csv.Error):  # a wrong separator can make one huge cell
            rows.extend(
                islice(csv.reader(io.StringIO(text[:5_000_000]), delimiter=separator), MAX_TITLE_ROWS)
            )
    separator, position, _ = _find_header(tops, expected)
    header, ragged = tops[separator][position], list[Any]()
    require_within_limits(text.count("\n"), len(header), "it")
    types = {str(j): pa.large_string() for j in range(len(header))}
    rules = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False)
    rules.invalid_row_handler = lambda row: ragged.append(row) or "skip"  # type: ignore[func-returns-value]
    options = arrow_csv.ReadOptions(use_threads=False, block_size=2**24, column_names=list(types))
    data = pa.py_buffer(text.encode() + b"\n")
    table = arrow_csv.read_csv(data, options, rules, arrow_csv.ConvertOptions(column_types=types))
    for row in ragged:
        if row.number > position + 1 and row.text.strip(f" \t\x1a{separator}"):
            counts = f"{row.actual_columns} cells, but the header has {len(header)}"
            raise ValueError(f"row {row.number} has {counts}: {row.text[:60]!r}.")
    numbers = pd.RangeIndex(1, len(table) + len(ragged) + 1).drop([row.number for row in ragged])
    body = table.to_pandas(types_mapper=lambda _: TEXT).set_axis(numbers).loc[position + 2 :]
    for _, cells in body.items() if '"' in text else ():
        spanning = cells[cells.str.contains("\n", regex=False)]
        if (runs := spanning.str.count(re.escape(separator)) >= len(header) - 1).any():
            raise ValueError(f"row {runs.idxmax()} opens a quotation that runs into the next rows. Close it.")
    body = body.apply(lambda cells: cells.str.strip())
    return Sheet(_tidy(header, body), "point" if separator == "," else None)


def _find_header(readings: dict[str, list[list[Any]]], expected: Sequence[str]) -> tuple[str, int, list[str]]:
    """Of several readings of a file, the one and the row that name the most columns, and all that tie."""
    scores = {
        (name, position): (len(set(map(key, row)) & set(map(key, expected))), sum(map(bool, row)))
        for name, rows in readings.items()
        for position, row in enumerate(rows[:MAX_TITLE_ROWS])
        if any(row)
    }
    if not scores:
        raise ValueError("it is empty.")
    name, position = max(scores, key=scores.__getitem__)
    if not (most := scores[name, position][0]):
        start = listed(readings[name][position], 40)
        raise ValueError(f"it has no column {listed(expected)}. It starts with {start}.")
    return name, position, sorted({each for (each, _), (matches, _) in scores.items() if matches == most})


def _tidy(header: list[Any], body: pd.DataFrame) -> pd.DataFrame:
    header = [" ".join(str(name).split()) for name in header]
    filled = (body != "").to_numpy(dtype=bool)
    kept = [j for j, name in enumerate(header) if name or filled[:, j].any()]
    body = body.iloc[~body.isin(["", *RULES]).to_numpy(dtype=bool).all(axis=1), kept]
    is_name = pd.DataFrame({j: cells == header[j] for j, (_, cells) in zip(kept, body.items(), strict=True)})
    body = body[~is_name.to_numpy(dtype=bool).all(axis=1)]  # a repeated header
    frame = as_frame(body.set_axis([header[j] or f"unnamed {j + 1}" for j in kept], axis=1), "it")[0]
    for number, row in pd.concat([frame.head(1), frame.tail(5)]).iterrows():
        name = (row != "").idxmax()
        if re.fullmatch(TOTALS, str(row[name])) and (frame[name] == row[name]).sum() == 1:
            raise ValueError(f"row {number} is a summary ({row[name]!r}). Remove it.")
    return frame
