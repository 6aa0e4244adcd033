"""A user's file as the columns that a model needs."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.notices import listed
from ..data.columns import TEXT, Column, without_codes
from ..data.ranges import check_percent, warn_of_far_rows
from ..data.tables import Table, read_table
from . import say
from .cells import MISSING, categories, parse, shown_decimal
from .sheets import key, read_sheet

# Patterns for the words of a name. Whole numbers are never an identifier without one: they may be years.
SUBJECT = "patient|subject|participant|respondent|person|customer|user|student|household|employee|account"
IDENTIFIER = rf"(.* )?(id|uuid|guid|fips|barcode|identifier)( no| code)?|({SUBJECT}) ?(id|no|nr|number|key)"
IF_DISTINCT = r"seqn|serial|ticket|id .*|(.* )?(nr|code|key|ref|#)|(?!.*(aid|bid|acid|lipid|fluid|oid)$).*id"
IF_CONSECUTIVE = r"unnamed|index|idx|row(names?)?|obs|record|case|(.* )?(no|num|number)"


class Input:
    """One table. Only the columns in use are parsed, so a fault elsewhere stops nothing."""

    def __init__(self, path: Path, expected: Sequence[str], args: argparse.Namespace) -> None:
        self.path, self.args = path, args
        with self._naming_the_file():
            self.cells, implied, self.labels, self.percent = read_sheet(
                path, expected, args.encoding, args.sheet
            )
        texts = [cell for cell in self.cells.head(2000).to_numpy().flat if isinstance(cell, str)]
        self.decimal = args.decimal or shown_decimal(pd.Series(texts, dtype=TEXT)) or implied

    def has(self, name: str) -> bool:
        return key(name) in map(key, self.cells.columns)

    def find(self, name: str) -> str:
        """The file's own spelling of a name."""
        matches = [name] if name in self.cells else [each for each in self.cells if key(each) == key(name)]
        if len(matches) != 1:
            problem = "more than one column" if matches else "no column"
            raise ValueError(f"{self.path} has {problem} {name!r}. It has {listed(self.cells, 40)}.")
        return matches[0]

    def columns(self, columns: Sequence[Column | str]) -> pd.DataFrame:
        """Parsed columns. A model's `Column` gives the spellings and codes, and checks these rows' units."""
        parsed = {}
        for column in [Column(each) if isinstance(each, str) else each for each in columns]:
            name = self.find(column.name)
            with self._naming_the_file():
                parsed[column.name] = values = self._read(self.cells[name], column)
                check_percent(column, values, self._is_percent(name))
                warn_of_far_rows(column, values, str(self.path))
        return pd.DataFrame(parsed, self.cells.index)

    def table(self, frame: pd.DataFrame) -> Table:
        """Parsed columns for `fit`, so that the model remembers how this file wrote them."""
        table = read_table(frame)
        columns = [
            replace(column, percent=self._is_percent(column.name), missing=self._codes(column.name))
            for column in table.columns
        ]
        return replace(table, columns=tuple(columns))

    def complete(
        self, frame: pd.DataFrame, required: Sequence[str], kind: str = "incomplete"
    ) -> pd.DataFrame:
        """The rows that have every required value."""
        gaps = frame[list(required)].isna()
        if (incomplete := gaps.any(axis=1)).any():
            name = gaps.sum().idxmax()
            where = (
                f"{self.path}: column {name!r} has missing values in rows {listed(frame.index[gaps[name]])}"
            )
            if incomplete.all():
                raise ValueError(f"{where}, and no row is complete.")
            if not (self.args.skip_incomplete or vars(self.args)[f"skip_{kind}"]):
                raise ValueError(f"{where}. Fill them in, or pass --skip-{kind}.")
            say(f"{self.path}: leaving out {kind} rows {listed(frame.index[incomplete])}.")
        return frame[~incomplete]

    def filled(self, name: str) -> pd.Series:
        cells = without_codes(self.cells[name], self._codes(name)).dropna()
        return cells if cells.dtype.kind != "O" else cells[~cells.astype(TEXT).str.lower().isin(MISSING)]

    def identifiers(self, used: Sequence[str]) -> list[str]:
        return [name for name in self.cells if key(name) not in map(key, used) and self.identifies(name)]

    def identifies(self, name: str) -> bool:
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#", name)).lower()
        named = bool(re.fullmatch(f"{IDENTIFIER}|name", words))
        with suppress(ValueError):  # a fault is reported if the column is used
            values = self._read(self.cells[name].head(20_000), Column(name)).dropna()
            is_text, counts = values.dtype == "category", values.value_counts()
            if not is_text and (values.dtype != float or (values % 1 != 0).any()):
                return False
            many = len(counts) >= 10 and counts.max() <= len(values) / 8  # unlike the sizes of households
            if named or (many and re.fullmatch(SUBJECT, words)):
                return True
            if is_text:
                return len(counts) >= max(10, len(values) / 2)
            crowded = values.max() - values.min() < 3 * len(values) and re.fullmatch(IF_CONSECUTIVE, words)
            return values.is_unique and bool(crowded or re.fullmatch(IF_DISTINCT, words))
        return named

    def _read(self, cells: pd.Series, column: Column) -> pd.Series:
        labels = self.labels.get(cells.name, {})
        cells = without_codes(cells, [*self._codes(column.name), *column.missing])
        if column.kind == "category":
            return categories(cells.astype(object).replace(labels) if labels else cells, column.levels)
        if (
            labels and column.span is None and cells.dropna().isin(labels).all()
        ):  # else they mark a few values
            return cells.map(labels).astype(pd.CategoricalDtype(list(dict.fromkeys(labels.values()))))
        return parse(cells, self.decimal, self.args.dates)

    def _codes(self, name: str) -> tuple[str, ...]:
        given = (each.rpartition("=") for each in self.args.missing)
        return tuple(code for column, _, code in given if key(column) in ("", key(name)))

    def _is_percent(self, name: str) -> bool:
        text = self.cells[name].dropna().head(2000).astype(TEXT)
        return key(name) in self.percent or bool(text.str.endswith("%").any())

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error
