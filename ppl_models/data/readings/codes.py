"""Codes for missing among the predictors, such as a 999 for "unknown"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..tables import Table
from .evidence import DECISIVE, MAX_ROWS, PlainFit, averaged, in_own_order, is_clear

MAX_CODES = 3  # at each end of a column
CODED_ROWS = 100  # of each candidate, that join the sample
MIN_USUAL_ROWS = 10  # fewer do not show a curve and its noise
EDGE = 0.2  # the share of a column's rows that show where its curve is heading
OWN_LEVEL = 1 / 3  # how far the rows with a gap may differ from the others, in the column's own effect
TURN = 0.1  # the chance that a curve turns within the gap, and so ends up anywhere


@dataclass(frozen=True)
class Apart:
    """The values beyond a gap, up to any next one. `side` is 1 above the others, and −1 below."""

    side: int
    values: tuple[float, ...]


def values_apart(values: np.ndarray) -> list[Apart]:
    """A few values at either end, beyond a gap that is wider than the others' range. Innermost first."""
    few = np.unique(values[:: len(values) // 1000 + 1])
    if len(few := few[np.isfinite(few)]) > 2 * MAX_CODES + 1:
        # The others span at least these two, which clears most columns without sorting them.
        low, high = few[MAX_CODES], few[-MAX_CODES - 1]
        if np.fmax.reduce(values) - high <= high - low >= low - np.fmin.reduce(values):
            return []
    distinct, found = np.unique(values[np.isfinite(values)]), []
    for side in (1, -1):
        ordered = side * distinct[::side]
        gaps = np.diff(ordered)
        # Codes at the other end do not count in the range, or −999 and 999 would hide each other.
        starts = [0, *(k + 1 for k in range(min(MAX_CODES, len(gaps))))]
        cuts = [
            k + 1
            for k in range(max(len(gaps) - MAX_CODES, 1), len(gaps))
            if any(
                _is_wider(min(gaps[k], gaps[start - 1] if start else np.inf), ordered[k] - ordered[start])
                for start in starts
                if start < k
            )
        ]
        found += [Apart(side, tuple((side * each).tolist())) for each in np.split(ordered, cuts)[1:]]
    return found


def find_codes(table: Table, outcomes: Sequence[np.ndarray]) -> dict[int, list[float]]:
    """By column, the values apart whose rows have the outcomes of a gap, and not of a number so far out.

    `outcomes` is the outcome alone, or an indicator for each of several classes.
    """
    candidates = [
        (j, apart)
        for j, column in enumerate(table.columns)
        if column.kind == "number"
        for apart in values_apart(table.values[:, j])
    ]
    if not candidates:
        return {}
    order = in_own_order(table, outcomes[0])
    coded = [order[np.isin(table.values[order, j], apart.values)][:CODED_ROWS] for j, apart in candidates]
    rows = np.unique(np.concatenate([order[:MAX_ROWS], *coded]))
    given, gaps = table.values[rows], table.values[rows]
    for j, apart in candidates:
        gaps[np.isin(given[:, j], apart.values), j] = np.nan
    fits = [PlainFit.of_ranks(replace(table, values=gaps), y[rows]) for y in outcomes]
    evidence = [
        averaged([_evidence(fit, j, given[:, j], gaps[:, j], apart) for fit in fits])
        for j, apart in candidates
    ]
    codes: dict[int, list[float]] = {}
    for (j, apart), own in zip(candidates, evidence, strict=True):
        # A questionnaire's columns share their codes, so one value is one hypothesis in all that allow it.
        shared = sum(
            each
            for (_, other), each in zip(candidates, evidence, strict=True)
            if each > -DECISIVE and set(other.values) & set(apart.values)
        )
        is_beyond_a_code = any(
            other.side == apart.side and other.values[0] in codes.get(j, ())
            for k, other in candidates
            if k == j
        )
        if is_clear(own) or (own > -DECISIVE and is_clear(shared)) or is_beyond_a_code:
            codes[j] = sorted([*codes.get(j, ()), *apart.values])
    return codes


def with_gaps_for(table: Table, codes: dict[int, list[float]]) -> Table:
    """The codes as missing values, here and in rows that are read like this table."""
    columns, values = list(table.columns), table.values.copy()
    for j, own in codes.items():
        values[np.isin(values[:, j], own), j] = np.nan
        span = float(np.nanmin(values[:, j])), float(np.nanmax(values[:, j]))
        columns[j] = replace(columns[j], missing=(*columns[j].missing, *map(repr, own)), span=span)
    return replace(table, columns=tuple(columns), values=values)


def _is_wider(gap: float, span: float) -> bool:
    return gap > span * (1 + 1e-6)  # even steps are no gap, in any units


def _evidence(fit: PlainFit, j: int, given: np.ndarray, gaps: np.ndarray, apart: Apart) -> float:
    """Rows with a gap are average in the column. At a number, its curve has gone on for some of the way."""
    values, term, rows = apart.side * given, fit.term(j), np.isin(given, apart.values)
    if (usual := np.isfinite(gaps)).sum() < MIN_USUAL_ROWS or not fit.noise:
        return 0.0
    inside = (values >= values[usual].min()) & (values < values[rows].min())
    edge = inside & (values >= np.quantile(values[inside], 1 - EDGE, method="higher"))
    edge &= values > values[inside].min()
    if not edge.any():
        return 0.0
    partial, centre = fit.y - fit.fitted + term, values[inside].mean()
    level, rise = (partial[each].mean() - partial[inside].mean() for each in (rows, edge))
    effect = term[usual].var()
    variance = (fit.noise + effect) / rows.sum() + fit.noise / inside.sum() + OWN_LEVEL**2 * effect
    # As multiples of the rise at the edge: from levelling off there, to a line all the way, evenly.
    reach = np.geomspace(1, (values[rows].mean() - centre) / (values[inside].max() - centre), 60)
    doubt = reach**2 * fit.noise * (1 / edge.sum() - 1 / inside.sum())
    goes_on = averaged(_log_normal(level - reach * rise, variance + doubt) + np.log(reach / reach.mean()))
    turns = _log_normal(level, variance + doubt[-1] + (reach[-1] * rise) ** 2)
    as_number = np.logaddexp(np.log1p(-TURN) + goes_on, np.log(TURN) + turns)
    return float(_log_normal(level, variance) - as_number)


def _log_normal(error: np.ndarray | float, variance: np.ndarray | float) -> np.ndarray:
    return -(error**2 / variance + np.log(variance)) / 2
