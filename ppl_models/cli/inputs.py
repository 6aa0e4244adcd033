"""A user's file as the columns that a model needs."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.notices import listed
from ..data.columns import TEXT, Column, without_codes
from ..data.ranges import check_percent, warn_of_far_rows
from ..data.tables import Table, read_table
from . import say
from .cells import MISSING, Spelling, categories, parse, shown_decimal
from .sheets import key, read_sheet

# Patterns for the words of a name. A numbering, unlike an identifier, must have distinct values to count.
SUBJECT = "patient|subject|participant|respondent|person|customer|user|student|household|employee|case"
IDENTIFIER = (
    r"(.* )?(ids?|uuid|guid|key|fips|barcode|identifier)( no| nr| num| number| code)?|name"
    rf"|(id|fips) (?!.*(rate|count|score)$).*|({SUBJECT}) ?(id|no|nr|num|number|code|#)"
)
NUMBERING = (
    rf"{SUBJECT}|index|idx|row|obs|seqn?|serial|record|ticket|order|sample|(.* )?(no|nr|num|number|code|ref|#)"
    r"|(?!.*(aid|bid|acid|lipid|fluid|liquid|solid|oid|grid)$).*id"
)
MAX_EMPTY_SHARE = 0.1


class Input:
    """One table. Only the columns in use are parsed, so a fault elsewhere stops nothing."""

    def __init__(self, path: Path, expected: Sequence[str], args: argparse.Namespace) -> None:
        self.path, self.args = path, args
        with self._naming_the_file():
            self.sheet = read_sheet(path, expected, args.encoding, args.sheet)
        self.cells = self.sheet.cells
        texts = pd.Series(
            [cell for cell in self.cells.head(2000).to_numpy().flat if isinstance(cell, str)], dtype=TEXT
        )
        self.spelling = Spelling(args.decimal or shown_decimal(texts) or self.sheet.decimal, args.dates)

    def has(self, name: str) -> bool:
        return key(name) in map(key, self.cells.columns)

    def find(self, names: Sequence[str]) -> list[str]:
        """The file's own spelling of each name."""
        found = []
        for name in names:
            matches = (
                [name] if name in self.cells else [each for each in self.cells if key(each) == key(name)]
            )
            if len(matches) != 1:
                problem = "more than one column" if matches else "no column"
                raise ValueError(f"{self.path} has {problem} {name!r}. It has {listed(self.cells, 40)}.")
            found += matches
        return found

    def columns(self, names: Sequence[str], categorical: Sequence[str] = ()) -> pd.DataFrame:
        """In a column that the user calls categorical, NA may be a level, as for North America."""
        return self.columns_like(
            [Column(name, "category", ("NA",)) if name in categorical else Column(name) for name in names]
        )

    def columns_like(self, columns: Sequence[Column]) -> pd.DataFrame:
        """Parsed columns, spelled as in `columns`. Those of a model also check the units of these rows."""
        parsed = {}
        for column, own in zip(columns, self.find([column.name for column in columns]), strict=True):
            with self._naming_the_file():
                parsed[column.name] = values = self._read(own, column)
                warn_of_far_rows(column, values, self._is_percent(own), str(self.path))
        return pd.DataFrame(parsed, self.cells.index)

    def table(self, frame: pd.DataFrame) -> Table:
        """Parsed columns for `fit`, so that the model remembers how this file wrote them."""
        table, missing = read_table(frame), tuple(self.args.missing)
        percent = map(self._is_percent, self.find(table.names))
        columns = (replace(column, percent=next(percent), missing=missing) for column in table.columns)
        return replace(table, columns=tuple(columns))

    def complete(self, frame: pd.DataFrame, required: Sequence[str]) -> pd.DataFrame:
        """The rows that have every required value."""
        gaps = frame[list(required)].isna()
        incomplete = gaps.any(axis=1)
        if incomplete.any():
            name = gaps.sum().idxmax()
            where = f"column {name!r} has missing values in rows {listed(frame.index[gaps[name]])}"
            if incomplete.all():
                raise ValueError(f"{self.path}: no row is complete, and {where}.")
            if not self.args.skip_incomplete:
                raise ValueError(f"{self.path}: {where}. Fill them in, or pass --skip-incomplete.")
            say(f"{self.path}: leaving out incomplete rows {listed(frame.index[incomplete])}.")
        return frame[~incomplete]

    def identifiers(self, used: Sequence[str]) -> list[str]:
        return [name for name in self.cells if key(name) not in map(key, used) and self._identifies(name)]

    def groups(self, used: Sequence[str]) -> list[str]:
        """The identifiers of subjects or clusters. Those with the most values that repeat come first."""
        named = [name for name in self.identifiers(used) if not name.startswith("unnamed ")]
        counts = {name: self._filled(name).value_counts() for name in named}
        repeats = {name: (count > 1).sum() for name, count in counts.items()}
        return sorted((name for name in named if repeats[name] > 1), key=lambda name: -repeats[name])

    def predictors(self, args: argparse.Namespace, taken: Sequence[str]) -> list[str]:
        """Those that the user named, or else all columns that are not taken, dropped or identifiers."""
        excluded = [*taken, *self.find(args.drop)]
        if args.predictors is not None:
            return [name for name in self.find(args.predictors) if name not in excluded]
        identifiers = self.identifiers([*excluded, *args.categorical])
        others = [name for name in self.cells if name not in [*excluded, *identifiers]]
        enough = (1 - MAX_EMPTY_SHARE) * len(self.cells)
        empty = [name for name in others if args.skip_incomplete and len(self._filled(name)) < enough]
        for reason, names in [("identifiers", identifiers), ("too often empty", empty)]:
            if names:
                say(f"leaving out as {reason}: {listed(names, 20)}. To use one, name it in --predictors.")
        return [name for name in others if name not in empty]

    def _read(self, name: str, column: Column, rows: int | None = None) -> pd.Series:
        codes = [*self.args.missing, *column.missing]
        cells = without_codes(self.cells[name].iloc[:rows], codes)
        ...

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error
