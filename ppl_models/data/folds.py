"""Which rows stay together, and the folds that keep them so."""

import numpy as np
import pandas as pd

from .groups import MIN_SUBJECTS, Groups
from .readings.copies import originals
from .readings.subjects import find_subjects
from .tables import Table, shuffled_rows

Split = tuple[np.ndarray, np.ndarray]  # the rows to train on, and the rows to predict


def units(
    table: Table, y: np.ndarray, group: np.ndarray | None = None, original: np.ndarray | None = None
) -> np.ndarray:
    """A code for each row, which copies and the rows of a named or an evident group share."""
    original = originals(table, y) if original is None else original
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
