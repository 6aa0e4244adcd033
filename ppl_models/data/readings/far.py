"""Outcomes that lie far from all others, such as a 9999 for "unknown" or a very large claim."""

import numpy as np
from scipy import special

from ..tables import Table
from .codes import values_apart
from .evidence import MAX_ROWS, STRONG, PlainFit, averaged, in_own_order, is_clear

MIN_GAP = 5.0  # as a ratio of distances from the median
MAX_SHARE = 0.2
MIN_TAIL, MAX_TAIL = 5, 20
GAP_DENSITY = 0.1  # of the logarithm of that ratio, for a part that has nothing to do with the rest
LOG_ODDS = np.array([-2.8, -1.4, -0.7, -0.35, 0.35, 0.7, 1.4, 2.8])[:, None]  # for a standard deviation


def far_part(table: Table, y: np.ndarray, has_slopes: bool = True) -> np.ndarray:
    """The rows beyond a gap, from the outermost gap inward, until the columns account for some.

    Slopes would leave out what a column does to the part's chance or size, so there it may do nothing. A
    model that only predicts learns that chance, and needs no part only if the plain fit reaches the rows.
    """
    far, centred = np.zeros(len(y), bool), y - np.median(y)
    gaps = gaps_in_tail(y)
    for side in (1, -1):
        for gap in gaps:
            rows = (side * centred > gap) & ~far
            if rows.any() and _have_a_cause(table, y, rows, np.abs(centred) < gap, has_slopes):
                break
            far |= rows
    return far


def gaps_in_tail(y: np.ndarray) -> list[float]:
    """Distances from the median, greatest first, at which there is a gap that the tail below would not leave.

    In a Pareto tail, k times the log ratio of the kth value to the next is exponential, and the mean of
    the later ones is Hill's (1975) estimate. So a long tail is not far.
    """
    distance = np.abs(y - np.median(y))
    logs, gaps = -np.sort(-np.log(distance[distance > 0])), []
    for k in np.flatnonzero(-np.diff(logs[: max(int(MAX_SHARE * len(y)), 1) + 1]) > np.log(MIN_GAP)) + 1:
        tail = logs[k : k + min(MAX_TAIL, len(y) // 3) + 1]
        rate = k * len(tail) / (np.sum(tail - tail[-1]) + 1)  # the 1 is a prior, for a tail of ties
        if len(tail) > MIN_TAIL and is_clear(np.log(GAP_DENSITY / rate) + rate * (logs[k - 1] - logs[k])):
            gaps.append(float(np.exp((logs[k - 1] + logs[k]) / 2)))
    return gaps


def heaped(y: np.ndarray) -> np.ndarray:
    """The rows of a few repeated values far from all others, whatever their share or cause."""
    heap = np.zeros(len(y), bool)
    for apart in values_apart(y):
        values, rows = apart.side * y, np.isin(y, apart.values)
        rest = values[values < values[rows].min()]
        is_far = values[rows].min() - rest.max() > MIN_GAP * np.ptp(rest)
        if is_far and rows.sum() > len(apart.values) and 0 not in apart.values:  # zeros have their own part
            heap |= rows
    return heap


def chance_has_a_cause(table: Table, rows: np.ndarray) -> bool:
    """Whether these rows gather at a level of some column, or toward one of its ends.

    Strong evidence is enough: to take an effect for chance would hide it.
    """
    evidence, prior = 0.0, 1 / (len(table.columns) + 1)
    for column, values in zip(table.columns, table.values.T, strict=True):
        levels, size = np.unique(values, return_counts=True)
        among = np.bincount(np.searchsorted(levels, values[rows]), minlength=len(levels))
        share, odds = size / len(rows), 2 * LOG_ODDS
        at_level = (among * odds - rows.sum() * np.log1p(share * np.expm1(odds)))[:, size > 1]
        ways = [averaged(at_level)] if at_level.size else []
        if column.kind != "category" or not ways:
            tilt = LOG_ODDS * special.ndtri(share.cumsum() - share / 2)
            ways.append(averaged(tilt @ among - rows.sum() * np.log(np.exp(tilt) @ share)))
        evidence += np.logaddexp(np.log1p(-prior), np.log(prior) + averaged(ways))
    return bool(evidence > STRONG)


def _have_a_cause(table: Table, y: np.ndarray, rows: np.ndarray, usual: np.ndarray, has_slopes: bool) -> bool:
    order = in_own_order(table, y)
    order = order[(rows | usual)[order]]
    far, others = order[rows[order]][:MAX_ROWS], order[usual[order]][:MAX_ROWS]
    if chance_has_a_cause(table[order], rows[order]) and (has_slopes or _are_foreseen(table, rows, order)):
        return True
    if has_slopes and PlainFit.of_ranks(table[far], y[far]).evidence > STRONG:
        return True
    line = _line(table.values[others], y[others], table.values[far])
    return bool(np.mean(np.abs(y[far] - line) < np.abs(y[far] - y[others].mean()) / 2) >= 0.5)


def _are_foreseen(table: Table, rows: np.ndarray, order: np.ndarray) -> bool:
    """Whether the plain fit takes these rows for far, more likely than not."""
    order = order[: MAX_ROWS + np.flatnonzero(rows[order])[:MIN_TAIL][-1]]  # with some of them, however rare
    chance = rows[order].mean() + PlainFit.of(table[order], 1.0 * rows[order]).fitted
    return bool(chance[rows[order]].mean() > 0.5)


def _line(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Far from its rows, a smooth fit is a line."""
    whole = np.ma.masked_invalid(np.vstack([x, new]))
    whole = whole / np.abs(whole).max(axis=0)
    whole = ((whole - whole[: len(x)].mean(axis=0)) / whole[: len(x)].std(axis=0)).filled(0)
    return y.mean() + whole[len(x) :] @ np.linalg.lstsq(whole[: len(x)], y - y.mean(), rcond=1e-8)[0]
