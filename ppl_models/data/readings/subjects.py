"""Subjects that no column names, and that the measurements which their rows share give away."""

from itertools import combinations, islice

import numpy as np
import pandas as pd

from ..groups import MIN_SUBJECTS, Groups
from ..tables import Table, find_sites, shuffled_rows
from .evidence import MAX_ROWS, PlainFit, is_clear

MIN_ROWS_EACH, MAX_ROWS_EACH = 1.5, 50  # the second is of those that join a sample
SCREENED_ROWS, MAX_TIED_COLUMNS, MAX_CANDIDATES = 20_000, 30, 3


def find_subjects(table: Table, y: np.ndarray) -> Groups | None:
    """Rows with the same values of one or two measurements, if a random intercept for them fits better."""
    proposed = ((positions, _subjects(table.values[:, positions])) for positions in _screened(table))
    candidates = dict(islice(((key, each) for key, each in proposed if each is not None), MAX_CANDIDATES))
    if not candidates:
        return None
    evidence = {
        positions: evidence_of_subjects(table, y, subject, table.values[:, positions])
        for positions, subject in candidates.items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return Groups.fit(table, best) if is_clear(evidence[best], len(evidence)) else None


def evidence_of_subjects(table: Table, y: np.ndarray, subject: np.ndarray, keys: np.ndarray) -> float:
    """For a random intercept. `keys` has the values that tell each row's subject, as rows × columns."""
    rows = np.arange(len(y)) if len(y) <= MAX_ROWS else _whole_subjects(table, y, subject, keys)
    fit = PlainFit.of_ranks(table[rows], y[rows])
    return fit.evidence_of_groups(pd.factorize(subject[rows])[0]) if fit.noise else 0.0


def _screened(table: Table) -> list[tuple[int, ...]]:
    """Columns and pairs worth a look at all rows: one for each way to group them, the finest first.

    It counts pairs of tied rows, whose shares a sample keeps though it breaks up the subjects.
    """
    values = table.values
    if len(values) > SCREENED_ROWS:
        values = values[np.random.default_rng(0).choice(len(values), SCREENED_ROWS, replace=False)]
    numbers = [j for j, column in enumerate(table.columns) if column.kind != "category"]
    codes = {j: pd.factorize(values[:, j], use_na_sentinel=False)[0] for j in numbers}
    share = len(values) / len(table)
    ties = {j: _ties(codes[j]) for j in numbers if _are_many(codes[j])}
    ties = {j: count for j, count in ties.items() if count > share**2 * len(table) / 2}
    tied = sorted(ties, key=ties.__getitem__)[:MAX_TIED_COLUMNS]
    found: dict[int, tuple[int, ...]] = {ties[j]: (j,) for j in tied[::-1] if _is_irregular(values[:, j])}
    for j, k in combinations(tied, 2):
        both = _ties(pd.factorize(codes[j] * len(values) + codes[k])[0])
        if both > ties[j] / 5 and both not in found and (share < 1 or _tie_together(codes[j], codes[k])):
            found[both] = min(j, k), max(j, k)
    return [found[count] for count in sorted(found)]


def _subjects(values: np.ndarray) -> np.ndarray | None:
    """Each row's subject, if these one or two columns could tell subjects apart."""
    codes = [pd.factorize(each, use_na_sentinel=False)[0] for each in values.T]
    if not (_is_irregular(values[:, 0]) if len(codes) == 1 else _tie_together(*codes)):
        return None
    subject = codes[0] if len(codes) == 1 else find_sites(values)[0]
    return subject if _are_many(subject) and subject.max() < len(subject) / MIN_ROWS_EACH else None


def _whole_subjects(table: Table, y: np.ndarray, subject: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The rows of a sample of subjects, which follows their values and not the order of the rows."""
    member = np.empty(subject.max() + 1, int)
    member[subject] = np.arange(len(subject))
    order = np.random.default_rng(0).permutation(np.lexsort(keys[member].T))
    taken = np.minimum(np.bincount(subject), MAX_ROWS_EACH)[order].cumsum() <= MAX_ROWS
    rows = np.flatnonzero(np.isin(subject, order[taken]))
    rows = rows[shuffled_rows(table[rows], y[rows], np.random.default_rng(0))]
    return rows[pd.Series(rows).groupby(subject[rows]).cumcount() < MAX_ROWS_EACH]


def _ties(codes: np.ndarray) -> int:
    counts = np.bincount(codes)
    return int(counts @ (counts - 1))


def _are_many(codes: np.ndarray) -> bool:
    """Many values, and none as common as the 0 of an amount."""
    counts = np.bincount(codes)
    return len(counts) >= MIN_SUBJECTS and int(counts.max()) < len(codes) / 5


def _is_irregular(values: np.ndarray) -> bool:
    """Whether the values are measured so finely, for their number, that rounding cannot have tied them."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]))
    steps = gaps / gaps.min()
    return bool(np.median(steps) > 10 and len(np.unique(steps.round(3))) > 0.9 * len(steps))


def _tie_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns have far fewer pairs of values than close dependence alone would leave."""
    pairs = len(pd.unique(first * len(first) + second))
    if pairs >= 2.5 * (max(first.max(), second.max()) + 1):
        return False
    (one, times), (other, more) = (
        np.unique(np.bincount(each), return_counts=True) for each in (first, second)
    )
    unrelated = times @ -np.expm1(-np.outer(one, other) / len(first)) @ more
    return bool(pairs < unrelated / MIN_ROWS_EACH)
