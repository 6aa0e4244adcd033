"""Rows that are copies of others: groups with no variance within them."""

import numpy as np
import pandas as pd

from ..tables import Table, find_sites
from .evidence import MAX_ROWS, PlainFit, in_own_order, is_clear

RARE = 0.1  # the expected number of other rows like this one, were the columns independent
PURITY = 0.99  # the share of such groups that have no variance, if they are copies
NEIGHBOURS = 10  # on each side


def originals(table: Table, y: np.ndarray) -> np.ndarray:
    """For each row, the first row that it is a copy of, or itself.

    Rows that agree in their columns are a group, or else those that agree in their outcome. If most groups
    agree in the rest too, and far more often than their neighbours do, then equal rows are copies, but for
    those whose values are common enough to meet by chance.
    """
    itself, site = np.arange(len(y)), find_sites(table.values)[0]
    if site.max() == len(y) - 1:
        return itself
    kind, first = find_sites(np.column_stack([site, y]))
    if len(first) == len(y):
        return itself
    count, site, value = np.bincount(kind), site[first], pd.factorize(y[first])[0]
    if not any(uniform := [_are_mostly_uniform(group, count) for group in (site, value)]):
        return itself
    alike = len(first) * np.exp(sum(_log_share(values, count) for values in table.values[first].T))
    sharing = np.bincount(value)
    alone = np.full(len(first), np.mean(sharing == 1))
    rare = alike * (sharing[value] - alone) / len(first) < RARE
    if not (rare & (count > 1)).any():
        return itself
    rows = in_own_order(table[first], y[first])[:MAX_ROWS]
    fitted = PlainFit.of_ranks(table[first[rows]], y[first[rows]]).fitted
    by_site = _evidence(site, value, count, rows[np.argsort(fitted.round(9))], np.exp(-alike))
    by_value = _evidence(value, site, count, rows[np.lexsort([fitted.round(9), y[first[rows]]])], alone)
    are_copies = (uniform[0] and is_clear(by_site, 2)) or (uniform[1] and is_clear(by_value, 2))
    return np.where(rare[kind], first[kind], itself) if are_copies else itself


def _are_mostly_uniform(group: np.ndarray, count: np.ndarray) -> bool:
    kinds, size = np.bincount(group), np.bincount(group, count)
    return bool(np.mean(kinds[size > 1] == 1) > 0.5)


def _evidence(
    group: np.ndarray, held: np.ndarray, count: np.ndarray, rows: np.ndarray, alone: np.ndarray
) -> float:
    """That each group is one row and its copies, with the chance `alone`, and so holds one value.

    The arrays are by distinct row, which occurs `count` times. In `rows`, similar ones stand together.
    """
    kinds, total = np.bincount(group)[group], count.sum()
    anywhere = ((np.bincount(held, count)[held] - count + 1) / (total - count + 1))[rows]
    near = np.arange(len(rows))[:, None] + np.r_[-NEIGHBOURS:0, 1 : NEIGHBOURS + 1]
    others = rows[near.clip(0, len(rows) - 1)]
    weight = count[others] * (others != rows[:, None])
    nearby = np.sum(weight * (held[others] == held[rows, None]), axis=1) / weight.sum(axis=1).clip(1)
    copied, kinds = PURITY * alone[rows], kinds[rows]
    constant = np.log(1 - copied + copied / np.maximum(anywhere, nearby)) * (count[rows] > 1)
    return float(np.where(kinds == 1, constant, np.log1p(-copied) / kinds).sum())


def _log_share(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.log(np.bincount(codes, count) / count.sum())[codes]
