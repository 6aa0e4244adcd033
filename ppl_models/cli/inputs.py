"""A user's file as the columns that a model needs."""

import argparse
import re
import warnings
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from ..core.notices import listed, warn
from ..data.columns import DURATION_TYPES, TEXT, Column, without_codes
from ..data.ranges import check_percent, warn_of_far_rows
from ..data.tables import Table, read_table
from . import labels
from .cells import MISSING, categories, parse, shown_decimal
from .messages import say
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
            self.cells, implied, labelled, self.percent, self.shows_hours = read_sheet(
                path, expected, args.encoding, args.sheet
            )
        self.labels = {name: labels.by_code(each) for name, each in labelled.items()}
        self.no_answers: dict[str, list[str]] = {}  # the codes that were read as gaps for their labels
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

    def columns(self, columns: Sequence[Column | str], numbers: Container[str] = ()) -> pd.DataFrame:
        """Parsed columns. A model's `Column` gives the spellings and codes, and checks these rows' units.

        Those named in `numbers` are no categories, even if all their values have labels.
        """
        parsed = {}
        for column in [Column(each, hours=True) if isinstance(each, str) else each for each in columns]:
            name = self.find(column.name)
            with self._naming_the_file():
                parsed[column.name] = values = self._read(self.cells[name], column, column.name in numbers)
                check_percent(column, values, self._is_percent(name))
                warn_of_far_rows(column, values, str(self.path))
        return pd.DataFrame(parsed, self.cells.index)

    def table(self, frame: pd.DataFrame) -> Table:
        """Parsed columns for `fit`, so that the model remembers how this file wrote them."""
        table = read_table(frame)
        columns = [
            replace(
                column,
                percent=self._is_percent(column.name),
                hours=infer_dtype(frame[column.name]) not in DURATION_TYPES,
                missing=(*self._codes(column.name), *self.no_answers.get(column.name, ())),
                labels=tuple(self.labels.get(column.name, {}).items()),
            )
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
        words = _words(name)
        named = bool(re.fullmatch(f"{IDENTIFIER}|name", words))
        # A fault is reported if the column is used.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            values = self._read(self.cells[name].head(20_000), Column(name, hours=True)).dropna()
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

    def _read(self, raw: pd.Series, column: Column, is_number: bool = False) -> pd.Series:
        name, trained = str(raw.name), dict(column.labels)
        own, codes = self.labels.get(name, {}), [*self._codes(name), *column.missing]
        codes += [*labels.codes_named(codes, own or trained), *labels.labels_of(codes, trained)]
        cells = without_codes(_in_hours(raw) if self.shows_hours and column.hours else raw, codes)
        is_number |= column.span is not None
        if column.kind == "category" or (not is_number and labels.are_levels(own, cells)):
            names, known = labels.level_names(cells, own, column), set(map(key, column.levels))
            levels = [*column.levels, *(level for level in names.values() if key(level) not in known)]
            cells = labels.relabelled(cells, names)
            return categories(cells, levels, self._na_is_level(cells, raw, levels))
        # The model's column already has the missing codes among its own labels.
        new = {code: label for code, label in own.items() if trained.get(code) != label}
        cells = self._without_no_answers(labels.as_codes(cells, trained), new)
        parsed = parse(cells, self.decimal, self.args.dates)
        is_text = parsed.dtype == "category" and cells.dtype != "category"
        return categories(cells, na_is_level=True) if is_text and self._na_is_level(cells, raw) else parsed

    def _without_no_answers(self, cells: pd.Series, own: labels.Labels) -> pd.Series:
        """Among numbers, a label may mark a refusal, or only describe a value, as `8 or more` does."""
        name, where = str(cells.name), f"{self.path}: column {cells.name!r}"
        gaps = {} if self.args.as_given else labels.no_answers(own)
        self.no_answers[name] = list(gaps)
        used = {code: label for code, label in labels.in_use(own, cells).items() if label != code}
        if found := {code: label for code, label in used.items() if code in gaps}:
            warn(f"{where} has {labels.in_words(found)}, read as missing. --as-given keeps such numbers.")
        if not self.args.as_given and (kept := {code: used[code] for code in used if code not in gaps}):
            warn(
                f"{where} has {labels.in_words(kept)}, read as numbers. If one is no measurement, pass "
                f"--missing {name}=CODE."
            )
        return without_codes(cells, list(gaps))

    def _na_is_level(self, cells: pd.Series, raw: pd.Series, known: Sequence[str] = ()) -> bool:
        """NA may be North America. It is a gap only if the column has no other way to write one."""
        name, where = str(cells.name), f"{self.path}: column {cells.name!r}"
        if known or not cells.astype(TEXT).eq("NA").any():
            return False
        options = vars(self.args)
        if key(name) in map(key, options.get("categorical", ())):
            return True
        if raw.astype(TEXT).fillna("").eq("").any() and key(name) != key(options.get("outcome")):
            warn(f"{where} has blanks too, so its 'NA' is a level. If it is a gap, pass --missing {name}=NA.")
            return True
        warn(f"{where} has 'NA', read as missing. If it is a level, pass --categorical {name}.")
        return False

    def _codes(self, name: str) -> tuple[str, ...]:
        """What --missing names for this column, and the codes of any labels among that."""
        given = (each.rpartition("=") for each in self.args.missing)
        codes = [code for column, _, code in given if key(column) in ("", key(name))]
        return (*codes, *labels.codes_named(codes, self.labels.get(name, {})))

    def _is_percent(self, name: str) -> bool:
        text = self.cells[name].dropna().head(2000).astype(TEXT)
        return key(name) in self.percent or bool(text.str.endswith("%").any())

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error


def has_identifiers_name(name: str) -> bool:
    return bool(re.fullmatch(f"{IDENTIFIER}|{SUBJECT}|name", _words(name)))


def _in_hours(cells: pd.Series) -> pd.Series:
    hours = [cell / timedelta(hours=1) if isinstance(cell, timedelta) else cell for cell in cells]
    return pd.Series(hours, cells.index, object, cells.name)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#", name)).lower()
