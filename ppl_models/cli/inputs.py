"""A user's file as the columns that a model needs."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.notices import listed
from ..data.columns import Column
from . import say
from .cells import MISSING, Spelling, categories, parse, usual_decimal
from .sheets import key, read_sheet

IDENTIFIER_WORDS = {"id", "ids", "uuid", "guid", "key", "fips", "barcode", "identifier", "unnamed", "#"}
IDENTIFIER_NAMES = {"index", "idx", "row", "no", "nr", "name", "obs"}
NUMBERING_WORDS = {"no", "nr", "num", "number", "code", "ref"}
MAX_EMPTY_SHARE = 0.1


class Input:
    """One table. Only the columns in use are parsed, so a fault elsewhere stops nothing."""

    def __init__(self, path: Path, expected: Sequence[str], args: argparse.Namespace) -> None:
        self.path, self.skip_incomplete = path, args.skip_incomplete
        with self._naming_the_file():
            self.cells = read_sheet(path, expected, args.encoding, args.sheet)
        self.spelling = Spelling(args.decimal or usual_decimal(self.cells), args.dates)

    def has(self, name: str) -> bool:
        return key(name) in map(key, self.cells.columns)

    def find(self, names: Sequence[str]) -> list[str]:
        """The file's own spelling of each name."""
        found = []
        for name in names:
            matches = [each for each in self.cells if key(each) == key(name)]
            if name not in matches and len(matches) != 1:
                problem = "more than one column" if matches else "no column"
                raise ValueError(f"{self.path} has {problem} {name!r}. It has {listed(self.cells, 40)}.")
            found.append(name if name in matches else matches[0])
        return found

    def columns(self, names: Sequence[str], categorical: Sequence[str] = ()) -> pd.DataFrame:
        """In a column that the user calls categorical, NA may be a level, as for North America."""
        return self.columns_like(
            [Column(name, "category", ("NA",)) if name in categorical else Column(name) for name in names]
        )

    def columns_like(self, columns: Sequence[Column]) -> pd.DataFrame:
        """Parsed columns, with the names and levels spelled as in `columns`."""
        parsed = {}
        for column, own in zip(columns, self.find([column.name for column in columns]), strict=True):
            with self._naming_the_file():
                is_category, cells = column.kind == "category", self.cells[own]
                parsed[column.name] = (
                    categories(cells, column.levels) if is_category else parse(cells, self.spelling)
                )
        return pd.DataFrame(parsed, self.cells.index)

    def complete(self, frame: pd.DataFrame, required: Sequence[str]) -> pd.DataFrame:
        """The rows that have every required value."""
        gaps = frame[list(required)].isna()
        incomplete = gaps.any(axis=1)
        if incomplete.any():
            name = gaps.sum().idxmax()
            where = f"column {name!r} has missing values in rows {listed(frame.index[gaps[name]])}"
            if incomplete.all():
                raise ValueError(f"{self.path}: no row is complete, and {where}.")
            if not self.skip_incomplete:
                raise ValueError(f"{self.path}: {where}. Fill them in, or pass --skip-incomplete.")
            say(f"{self.path}: leaving out incomplete rows {listed(frame.index[incomplete])}.")
        return frame[~incomplete]

    def identifiers(self, used: Sequence[str]) -> list[str]:
        return [name for name in self.cells if key(name) not in map(key, used) and self._identifies(name)]

    def predictors(self, args: argparse.Namespace, taken: Sequence[str]) -> list[str]:
        """Those that the user named, or else all columns that are not taken, dropped or identifiers."""
        excluded = [*taken, *self.find(args.drop)]
        if args.predictors is not None:
            return [name for name in self.find(args.predictors) if name not in excluded]
        reasons = {"identifiers": self.identifiers([*excluded, *args.categorical])}
        others = [name for name in self.cells if name not in [*excluded, *reasons["identifiers"]]]
        if self.skip_incomplete:
            reasons["too often empty"] = [
                name for name in others if self._blank(name).mean() > MAX_EMPTY_SHARE
            ]
        for reason, names in reasons.items():
            if names:
                say(f"leaving out as {reason}: {listed(names, 20)}. To use one, name it in --predictors.")
        return [name for name in others if name not in reasons.get("too often empty", ())]

    def _blank(self, name: str) -> pd.Series:
        return self.cells[name].astype("string").fillna("").str.lower().isin(MISSING)

    def _identifies(self, name: str) -> bool:
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#", name)]
        if IDENTIFIER_WORDS & set(words) or key(name) in IDENTIFIER_NAMES:
            return True
        cells = self.cells[name].head(20_000)
        if (distinct := cells.nunique()) < 10 or distinct < len(cells) / 2:
            return False
        try:
            values = parse(cells, self.spelling).dropna()
        except ValueError:
            return False  # reported if the column is used
        if isinstance(values.dtype, pd.CategoricalDtype):
            return True
        if not pd.api.types.is_numeric_dtype(values) or not values.is_unique or (values % 1 != 0).any():
            return False
        # Distinct whole numbers that are named as a numbering, sorted, or too dense to be distinct by chance.
        crowded = len(values) ** 2 / (2 * (np.ptp(values.to_numpy(dtype=float)) + 1)) > 4.9
        numbered = key(name).endswith("id") or bool(NUMBERING_WORDS & set(words))
        return bool(numbered or crowded or values.is_monotonic_increasing or values.is_monotonic_decreasing)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error
