"""The column that becomes the group when the user names none."""

import argparse
from collections.abc import Sequence

import pandas as pd

from ..data.readings.evidence import is_clear
from ..data.readings.subjects import evidence_of_subjects
from ..data.tables import read_table
from .inputs import Input, has_identifiers_name

MIN_REPEATED_SHARE = 0.1
SERIAL = r"\S*\d\S*"  # as P0042


def proposed_group(
    source: Input, covariates: Sequence[str], identifiers: list[str], args: argparse.Namespace
) -> str | None:
    subjects = [name for name in covariates if source.identifies(name)]
    plain = [name for name in identifiers if _is_plain_identifier(source, name, args)]
    return _repeating(source, subjects) or _repeating(source, plain)


def is_evident(group: pd.Series, X: pd.DataFrame, y: pd.Series) -> bool:
    """Whether the outcomes favour the group, by the test that the models make of hidden subjects."""
    known = group.notna() & y.notna()
    if not 1 < group[known].nunique() < known.sum():
        return False
    subject = pd.factorize(group[known], sort=True)[0]
    outcome = read_table(y[known].to_frame()).values[:, 0]
    return is_clear(evidence_of_subjects(read_table(X[known]), outcome, subject, subject[:, None]))


def _is_plain_identifier(source: Input, name: str, args: argparse.Namespace) -> bool:
    """Most rows have it, and its name says so, or else its serial numbers if --predictors did not omit it."""
    if len(cells := source.filled(name)) <= len(source.cells) / 2:
        return False
    if has_identifiers_name(name):
        return True
    is_text = not pd.api.types.is_numeric_dtype(cells)
    return args.predictors is None and is_text and bool(cells.astype(str).str.fullmatch(SERIAL).all())


def _repeating(source: Input, identifiers: list[str]) -> str | None:
    """The identifier of subjects or clusters: of those that repeat, the one with the most such values."""
    counts = {name: source.filled(name).value_counts() for name in identifiers}
    repeats = {
        name: (count > 1).sum()
        for name, count in counts.items()
        if len(count) > 1
        and count[count > 1].sum() >= MIN_REPEATED_SHARE * len(source.cells)
        # Free text may be mostly distinct too, and its repeats, such as "none", are no subjects.
        and (count.max() <= 3 * count.median() or len(count) < count.sum() / 2)
    }
    return max(repeats, key=repeats.__getitem__, default=None)
