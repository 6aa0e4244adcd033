"""Finding the table in a CSV, Excel or Parquet file. Cells of the first two stay text."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from ..core.notices import listed
from ..data.tables import as_frame, require_within_limits

MAX_FILE_BYTES = 2 * 1024**3
MAX_TITLE_ROWS = 50
SEPARATORS = ";\t|,"  # on a tie the comma loses, because it may be a decimal mark
TOTALS = r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|mean|average)(?: ?[:(].*)?"


def key(name: Any) -> str:
    """The form in which two spellings of a name or level are the same."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_sheet(path: Path, expected: Sequence[str], encoding: str, sheet: str | None) -> pd.DataFrame:
    """The table whose header has the most `expected` names, indexed by the row numbers that a user sees.

    `attrs["decimal"]` is "point" where the format itself implies that mark.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES // 1024**3} GB.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        header, body, decimal = *_read_workbook(path, expected, sheet), "point"
    else:
        header, body, separator = _read_text(path, expected, encoding)
        decimal = "point" if separator == "," else ""
    frame = _tidy(header, body)
    frame.attrs["decimal"] = decimal
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    metadata = parquet.read_metadata(path)
    require_within_limits(metadata.num_rows, metadata.num_columns, "it")
    frame = pd.read_parquet(path)
    for name in frame.columns[frame.dtypes == "object"]:
        if pd.api.types.infer_dtype(frame[name]) in ("mixed", "bytes"):  # lists, records and binary keys
            frame[name] = frame[name].map(str, na_action="ignore")
    frame = as_frame(frame.reset_index(drop=frame.index.names == [None]), "it")[0]
    frame.attrs["decimal"] = "point"
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_workbook(path: Path, expected: Sequence[str], sheet: str | None) -> tuple[list[str], pd.DataFrame]:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error}).") from error
    sheets = {name: grid.map(_cell_text) for name, grid in sheets.items()}
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"it has no sheet {sheet!r}, only {listed(sheets)}.")
    tops = {name: grid.head(MAX_TITLE_ROWS).to_numpy().tolist() for name, grid in sheets.items()}
    tops = tops if sheet is None else {sheet: tops[sheet]}
    name, position = _find_header(tops, expected)
    most = _matches(tops[name][position], expected)
    rivals = [each for each in tops if any(_matches(row, expected) == most for row in tops[each])]
    if len(rivals) > 1:
        raise ValueError(f"its sheets {listed(rivals)} all have the columns. Choose one with --sheet.")
    body = sheets[name].iloc[position + 1 :]
    return tops[name][position], body.set_axis(body.index + 1)


def _cell_text(cell: Any) -> str:
    """A further zero keeps a true number such as 1.125 from reading as thousands."""
    text = str(cell)
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


def _first_records(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """Each record, with the number of lines up to its end. A quoted cell may span lines."""
    reader, records = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):  # a wrong separator can make one huge cell
        for record in reader:
            records.append((record, reader.line_num))
    return records


def _read_text(path: Path, expected: Sequence[str], encoding: str) -> tuple[list[str], pd.DataFrame, str]:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"it is not {encoding} text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    lines = io.StringIO(text[:5_000_000]).readlines(5_000_000)[:MAX_TITLE_ROWS]
    records = {separator: _first_records(lines, separator) for separator in SEPARATORS}
    separator, position = _find_header(
        {name: [row for row, _ in rows] for name, rows in records.items()}, expected
    )
    header, header_end = records[separator][position]
    start = sum(map(len, lines[:header_end]))
    require_within_limits(text.count("\n"), len(header), "it")
    names, ragged = [str(j) for j in range(len(header))], []

    def on_ragged(row: Any) -> str:
        ragged.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        pa.py_buffer(text[start:].encode() + b"\n"),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    for row in ragged:
        if row.text.strip(f" \t\x1a{separator}"):
            raise ValueError(
                f"row {row.number + position + 1} has {row.actual_columns} cells, but the header has "
                f"{len(header)}: {row.text[:60]!r}."
            )
    numbers = pd.RangeIndex(1, len(table) + len(ragged) + 1).difference([row.number for row in ragged])
    body = table.to_pandas().set_axis(numbers + position + 1)
    for _, cells in body.items() if '"' in text else ():
        spanning = cells[cells.str.contains("\n", regex=False)]
        if (swallows := spanning.str.count(re.escape(separator)) >= len(header) - 1).any():
            raise ValueError(
                f"row {swallows.idxmax()} opens a quotation that runs into the next rows. Close it."
            )
    return header, body, separator


def _matches(row: list[str], expected: Sequence[str]) -> int:
    return len(set(map(key, row)) & set(map(key, expected)))


def _find_header(readings: dict[str, list[list[str]]], expected: Sequence[str]) -> tuple[str, int]:
    """Of several ways to read a file's first rows, the one and the row that name the most columns."""
    candidates = [
        (
            (_matches(row, expected), sum(map(bool, row)) if _matches(row, expected) else len(row)),
            name,
            position,
        )
        for name, rows in readings.items()
        for position, row in enumerate(rows)
        if any(row)
    ]
    if not candidates:
        raise ValueError("it is empty.")
    (matches, _), name, position = max(candidates, key=lambda candidate: candidate[0])
    if not matches:
        raise ValueError(
            f"it has no column {listed(expected)}. It starts with {listed(readings[name][position], 40)}."
        )
    return name, position


def _tidy(header: list[str], body: pd.DataFrame) -> pd.DataFrame:
    header = [" ".join(name.split()) for name in header]
    body = body.set_axis(range(len(header)), axis=1).apply(lambda cells: cells.astype("string").str.strip())
    filled = (body != "").astype(bool)
    kept = [j for j, name in enumerate(header) if name or filled[j].any()]
    repeats_header = (body[kept] == [header[j] for j in kept]).all(axis=1)
    body = body.loc[filled.any(axis=1) & ~repeats_header, kept]
    frame = as_frame(body.set_axis([header[j] or f"unnamed {j + 1}" for j in kept], axis=1), "it")[0]
    for number, row in pd.concat([frame.head(1), frame.tail(5)]).iterrows():
        name = (row != "").idxmax()
        if re.fullmatch(TOTALS, row[name]) and (frame[name] == row[name]).sum() == 1:
            raise ValueError(f"row {number} is a summary ({row[name]!r}). Remove it.")
    return frame
