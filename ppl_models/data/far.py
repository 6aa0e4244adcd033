"""Values that lie far from all others, such as a 9999 for "unknown" or a very large claim."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from .tables import Table

MIN_GAP = 5.0  # as a ratio of distances from the median
SURPRISE = 7.0  # minus the log probability that the tail itself leaves such a gap
MIN_TAIL, MAX_TAIL = 5, 20
MAX_SHARE, MAX_CODE_SHARE = 0.02, 0.2
SAMPLE_ROWS = 4000
MIN_ROWS, MIN_DISTINCT, MAX_CODES = 30, 4, 3
VERY_FAR, BEYOND_ANY_DESIGN = 20.0, 2000.0  # times the range of the other values
MAX_DESIGN_LEVELS, MIN_LEVEL_SHARE = 12, 0.05
SPELLED_AS_CODE = r"[789]|9+[5-8]|(\d)\1+|9+\.9+"  # 9, 98, 777, 99.9


def far_outcomes(y: np.ndarray) -> np.ndarray:
    """A few values, or many of one or two codes, beyond a gap that the tail below it does not explain.

    In a Pareto tail, k times the log ratio of the kth value to the next is exponential, and the mean of
    the later ones is Hill's (1975) estimate. So a long tail is not far.
    """
    distance = np.abs(y - np.median(y))
    logs = -np.sort(-np.log(distance[distance > 0]))
    most = max(int(MAX_CODE_SHARE * len(y)), 1)
    for k in np.flatnonzero(-np.diff(logs[: most + 1]) > np.log(MIN_GAP))[::-1] + 1:
        tail = logs[k : k + min(MAX_TAIL, len(y) // 3) + 1]
        few = k <= max(MAX_SHARE * len(y), 2) or len(np.unique(logs[:k])) <= 2
        gap = k * (logs[k - 1] - logs[k])
        if few and len(tail) > MIN_TAIL and gap > SURPRISE * np.mean(tail[:-1] - tail[-1]):
            return distance > np.exp((logs[k - 1] + logs[k]) / 2)
    return np.zeros(len(y), bool)


def unexplained_far_outcomes(table: Table, y: np.ndarray) -> np.ndarray:
    """The far outcomes, unless a line through the other rows or a value of one column accounts for them."""
    far = far_outcomes(y)
    if not far.any():
        return far
    frame = pd.DataFrame(table.values)
    x = ((frame - frame.mean()) / frame.std()).fillna(0).assign(one=1.0).to_numpy()
    usual, centred = np.flatnonzero(~far), y - y[~far].mean()
    usual = usual[:: -(-len(usual) // SAMPLE_ROWS)]
    line = x[far] @ np.linalg.lstsq(x[usual], centred[usual], rcond=1e-8)[0]
    explained = np.abs(centred[far] - line) < np.abs(centred[far]) / 2
    for column, values in zip(table.columns, x.T, strict=False):
        # How often the other rows of the same level, or as far out in the column, are far too.
        ways = [pd.Series(far).groupby(values).agg(["sum", "size"])]
        if column.kind != "category":
            ways += [ways[0].cumsum(), ways[0][::-1].cumsum()]
        for counts in ways:
            share = (counts["sum"] - 1) / counts["size"]
            explained |= share.loc[values[far]].to_numpy() > 0.6
    if (
        explained.any()
        and (
            beyond := np.abs(y - np.median(y)) > MIN_GAP * np.abs(y - np.median(y))[far][explained].max()
        ).any()
    ):
        return beyond
    return far if explained.mean() < 0.5 else np.zeros_like(far)


def heaped_code(y: np.ndarray) -> np.ndarray:
    """The rows of one value at either end that lies far from all others, however many rows have it."""
    for side in (1, -1):
        values = side * y
        if (
            (heap := values == values.max()).sum() > 1
            and y[heap][0] != 0
            and len(set(y[~heap][:SAMPLE_ROWS])) > 1
        ):
            rest = values[~heap]
            if values.max() - rest.max() > MIN_GAP * np.ptp(rest):
                return heap
    return np.zeros(len(y), bool)


def codes_in(table: Table) -> dict[int, list[float]]:
    """By column, a few values at either end that lie far from the others and are no measurements."""
    found = {}
    for j, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
        if column.kind != "number" or not column.span or len(values) < MIN_ROWS:
            continue
        codes: list[float] = []
        sample = np.append(values[:: -(-len(values) // SAMPLE_ROWS)], column.span)
        sample = sample[np.isfinite(sample)]
        for side in (1, -1, 1):
            others = sample[~np.isin(sample, codes)]
            opposite = (side * others).min(initial=np.inf)
            can_spare = len(np.unique(others)) > MIN_DISTINCT + 1 and opposite < 0
            if can_spare and re.fullmatch(SPELLED_AS_CODE, f"{-opposite:g}"):
                others = others[side * others > opposite]  # or -999 and 999 would hide each other
            far = side * _highest_apart(side * others, side * values)
            if len(far) and _are_codes(far, others[~np.isin(others, far)], len(values)):
                codes += np.unique(far).tolist()
        if codes:
            found[j] = sorted(set(codes))
    return found


def _highest_apart(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    distinct = np.unique(sample)
    for count in range(1, min(MAX_CODES, len(distinct) - MIN_DISTINCT) + 1):
        top, gap = distinct[-count - 1], distinct[-count] - distinct[-count - 1]
        if gap > top - distinct[0] and gap > MIN_GAP * sample[sample <= top].std():
            return values[(values > top + gap / 2) & (values <= distinct[-1])]
    return values[:0]


def _are_codes(far: np.ndarray, others: np.ndarray, rows: int) -> bool:
    """Real values stand apart too, as the top of the doses 0, 1, 10, 100 and 1000 does.

    So the less they are written like codes, the farther they must lie.
    """
    distinct = np.unique(far)
    if len(distinct) > MAX_CODES or not far.all():
        return False
    repeated = len(far) > len(distinct)
    if far.max() < 0 <= others.min() or all(re.fullmatch(SPELLED_AS_CODE, f"{abs(x):g}") for x in distinct):
        least = 0 if repeated else MIN_GAP
    elif len(np.unique(others)) < MAX_DESIGN_LEVELS and len(far) > MIN_LEVEL_SHARE * rows:
        least = BEYOND_ANY_DESIGN
    else:
        least = MIN_GAP if repeated else VERY_FAR
    return bool(max(far.min() - others.max(), others.min() - far.max()) > least * np.ptp(others))


def with_gaps_for(table: Table, codes: dict[int, list[float]]) -> Table:
    """The codes as missing values, here and in rows that are read like this table."""
    columns, values = list(table.columns), table.values.copy()
    for j, own in codes.items():
        values[np.isin(values[:, j], own), j] = np.nan
        span = float(np.nanmin(values[:, j])), float(np.nanmax(values[:, j]))
        columns[j] = replace(columns[j], missing=(*columns[j].missing, *map(repr, own)), span=span)
    return replace(table, columns=tuple(columns), values=values)
