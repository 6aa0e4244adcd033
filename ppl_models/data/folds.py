"""Which rows stay together, and the folds that keep them so."""

import numpy as np
import pandas as pd
from scipy import special

from .groups import MIN_SUBJECTS, Groups, find_subjects
from .tables import Table, find_sites, shuffled_rows

RARE = 0.1  # the expected number of rows like this one, were the columns independent
SURPRISE = 1e-3

Split = tuple[np.ndarray, np.ndarray]  # the rows to train on, and the rows to predict


def originals(table: Table, y: np.ndarray) -> np.ndarray:
    """For each row, the first row that it is a copy of, or itself.

    Equal rows are copies if their values are too rare to meet by chance, and if rows with equal columns
    share their outcome far more often than replicates of one design point would.
    """
    itself, site = np.arange(len(y)), find_sites(table.values)[0]
    if site.max() == len(y) - 1:
        return itself
    kind, first = find_sites(np.column_stack([site, y]))
    log_share = [_log_share(values) for values in (*table.values[first].T, y[first])]
    rare = (np.sum(log_share, axis=0) < np.log(RARE / len(first)))[kind]
    earlier = pd.Series(site).groupby(site).cumcount().to_numpy()
    later, is_copy = rare & (earlier > 0), rare & (first[kind] != itself)
    if not is_copy.any():
        return itself
    by_chance = np.mean(1 - (1 - np.exp(log_share[-1])[kind][later]) ** earlier[later])
    # The cube root allows for outcomes that the columns predict well.
    surprise = special.bdtrc(is_copy.sum() - 1, later.sum(), np.cbrt(by_chance))
    return np.where(is_copy, first[kind], itself) if surprise < SURPRISE else itself


def units(table: Table, y: np.ndarray, group: np.ndarray | None = None) -> np.ndarray:
    """A code for each row, which copies and the rows of a named or an evident group share."""
    original = originals(table, y)
    if group is None:
        distinct = np.unique(original)
        subjects: Groups | None = find_subjects(table[distinct], y[distinct])
        group = subjects.training_codes(table) if subjects else original
    return pd.factorize(group[original])[0]


def forecast_units(table: Table, unit: np.ndarray | None, covariates: list[int]) -> np.ndarray:
    """The groups, or without any, the rows of one date: its own effect says nothing of later dates."""
    if unit is not None:
        return pd.factorize(unit)[0]
    for j in covariates:
        if table.columns[j].kind == "date":
            dates = pd.factorize(table.values[:, j], use_na_sentinel=False)[0]
            if np.bincount(dates).max() <= len(table) / MIN_SUBJECTS:
                return dates
    return np.arange(len(table))


def deal_folds(unit: np.ndarray | None, rows: int, count: int) -> np.ndarray:
    """Each row's fold, for rows in random order. With fewer units than `count` there are fewer folds."""
    return (np.arange(rows) if unit is None else pd.factorize(unit)[0]) % count


def splits(
    table: Table,
    y: np.ndarray,
    count: int,
    rng: np.random.Generator,
    unit: np.ndarray | None = None,
    stratified: bool = False,
) -> list[Split]:
    """Folds of rows in any order. Rows of one `unit` share a fold; `stratified` spreads each class evenly."""
    order = shuffled_rows(table, y, rng)
    if stratified:
        order = order[np.argsort(y[order], kind="stable")]
    fold = np.empty(len(y), int)
    fold[order] = deal_folds(None if unit is None else unit[order], len(y), count)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(fold.max() + 1)]


def _log_share(values: np.ndarray) -> np.ndarray:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.log(np.bincount(codes) / len(codes))[codes]
