"""Where target rows leave the region that the source covers."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..data.design import expand, term_names, usable_scale
from ..data.tables import Table
from ..shift.ratio.recoding import MAX_LEVELS, Recoding, level_codes, pool

MAX_NEIGHBOUR_ROWS = 3_000
MARGIN = 0.2  # standard deviations: dense rows in few columns would otherwise make any small gap count


def all_terms(source: Table, target: Table) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Both tables as matrices without gaps, in the user's units, and the names of their columns."""
    pooled, is_target = pool(source, target)
    recoded = Recoding.fit(pooled)(pooled)
    terms, names = [expand(recoded, recoded.columns)], term_names(recoded.columns)
    for column, values in zip(pooled.columns, pooled.values.T, strict=True):
        if len(column.levels) > MAX_LEVELS:
            # Without a shift, new levels are as frequent in the target as single rows' are in the source.
            codes = level_codes(values, len(column.levels))
            terms.append(np.bincount(codes, 1 - is_target)[codes] == 1 - is_target)
            names.append(f"{column.name}[(new)]")
    x = np.column_stack(terms) if len(terms) > 1 else terms[0]
    return x[: len(source)], x[len(source) :], names


def standardized(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / usable_scale(np.std(x - x[0], axis=0))


def beyond_support(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How much further from the source a target row is than 99.5% of source rows are from the others.

    It is in the source's standard deviations, and 0 inside. Distance is measured twice: to the nearest
    rows, and past the range of any one column.
    """
    if not source.shape[1]:
        return np.zeros(len(target))
    center, varies = source.mean(axis=0), np.ptp(source, axis=0) > 0
    moved = np.abs(target - source[0]).max(axis=0)
    scale = usable_scale(np.where(varies, source.std(axis=0), moved / 10))
    source, target = (source - center) / scale, (target - center) / scale
    # A tree gains nothing on a few thousand rows.
    nearest = NearestNeighbors(n_neighbors=min(3, len(source) - 1), algorithm="brute").fit(source)
    apart = nearest.kneighbors()[0].mean(axis=1)
    far = nearest.kneighbors(target)[0].mean(axis=1) - np.quantile(apart, 0.995)
    ordered = np.sort(source, axis=0)

    def excess(rows: np.ndarray, trimmed: int) -> np.ndarray:
        return np.maximum(ordered[trimmed] - rows, rows - ordered[-1 - trimmed]).max(axis=1).clip(0)

    return (np.maximum(far, excess(target, 0) - np.quantile(excess(source, 1), 0.995)) - MARGIN).clip(0)
