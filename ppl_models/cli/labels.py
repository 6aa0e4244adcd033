"""Value labels, as in Stata and SPSS: names for the levels of a category, or notes on a few numbers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..core.notices import listed
from ..data.columns import TEXT, Column
from .cells import MISSING, PLAIN
from .sheets import key

type Labels = dict[str, str]  # by code, in the codes' order

NO_ANSWER = (
    r"\b(refus\w*|declined|missing|unknown|inap\w*|skipped|dk|n/?a|niu|(don.?t|do not|can.?t) (know|say)"
    r"|no (answer|response|data)|non.?response|prefer not"
    r"|not (applicable|answered|asked|ascertained|available|in universe|known|recorded|reported|stated))\b"
)


def by_code(labels: Mapping[Any, str]) -> Labels:
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    return {_code(code): labels[code].strip() or _code(code) for code in codes}


def codes_named(names: Sequence[str], labels: Labels) -> list[str]:
    """A number is always a code, even if it is another code's label."""
    keys = {key(name) for name in names if not re.fullmatch(PLAIN, name)}
    return [code for code, label in labels.items() if key(label) in keys]


def labels_of(codes: Sequence[str], labels: Labels) -> list[str]:
    found = (labels[code] for code in map(_code, codes) if code in labels)
    return [label for label in found if not re.fullmatch(PLAIN, label)]


def no_answers(labels: Labels) -> Labels:
    """The labels that say that a value is no measurement."""
    return {code: label for code, label in labels.items() if re.search(NO_ANSWER, key(label))}


def in_use(labels: Labels, cells: pd.Series) -> Labels:
    found = set(map(_code, cells.dropna().unique())) if labels else set()
    return {code: label for code, label in labels.items() if code in found}


def are_levels(labels: Labels, cells: pd.Series) -> bool:
    """Whether every value has a label, and most say more than their number, as those of a scale do not."""
    used, answers = in_use(labels, cells), labels.keys() - no_answers(labels).keys()
    is_scale = sum(labels[code] == code for code in answers) > len(answers) / 2
    return bool(used) and len(used) == cells.nunique() and not is_scale


def in_words(labels: Labels) -> str:
    return listed([f"{code} = {label}" for code, label in labels.items()])


def level_names(cells: pd.Series, own: Labels, column: Column) -> Labels:
    """The level for each code, whether this file has the labels, or the model's column, or both."""
    trained, known = dict(column.labels), set(map(key, column.levels))
    if not own and not trained:
        return {}
    if not own:
        names = _distinct(trained)
        found = {_code(value) for value in cells.dropna().unique() if key(value) not in MISSING}
        if not set(map(key, found)) <= set(map(key, trained.values())):
            return names
        if found <= names.keys() and any(names[code] != code for code in found):
            raise ValueError(
                f"column {cells.name!r} may hold codes or their labels, which were {in_words(trained)} in "
                "training. Give it the labels in a Stata or SPSS file."
            )
        return {}
    if trained:
        shared = set(map(key, own.values())) & set(map(key, trained.values()))
        if not shared and own.keys() & trained.keys():
            raise ValueError(
                f"column {cells.name!r} has the labels {in_words(own)}, but in training they were "
                f"{in_words(trained)}. Label it the same way in both."
            )
        unlabelled = {code: name for code, name in _distinct(trained).items() if code not in own}
        return _distinct(own) | unlabelled
    if known & set(map(key, own.values())):  # training had the labels as text
        return own
    return {} if known & own.keys() else _distinct(own)


def relabelled(cells: pd.Series, names: Labels) -> pd.Series:
    """Categories in the order of their codes. A value without a name stays as it is."""
    if not names:
        return cells
    levels = {value: names.get(_code(value), _code(value)) for value in cells.dropna().unique()}
    order = dict.fromkeys([*names.values(), *sorted(levels.values())])
    return cells.astype(object).map(levels).astype(pd.CategoricalDtype(list(order)))


def as_codes(cells: pd.Series, labels: Labels) -> pd.Series:
    """For a number whose labels a file wrote out, as `Highest` for 10."""
    if not labels or cells.dtype.kind != "O":
        return cells
    codes = {key(label): code for code, label in _distinct(labels).items()}
    return cells.astype(object).mask(
        (found := cells.astype(TEXT).map(key, na_action="ignore").map(codes)).notna(), found
    )


def _distinct(labels: Labels) -> Labels:
    """Two codes with one label are still two levels."""
    counts = Counter(map(key, labels.values()))
    return {code: label if counts[key(label)] == 1 else f"{label} ({code})" for code, label in labels.items()}


def _code(value: Any) -> str:
    """One spelling for 1, 1.0, 01 and 1,0."""
    return re.sub(r"^(-?)0*(\d+)(?:[.,]0*)?$", r"\1\2", str(value).strip())
