"""Gross outcomes, such as a 9999 for "unknown", which would set a model's scale and pull on its mean."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from ..data.design import with_intercept

MIN_GAP = 5.0  # as a ratio of distances from the median
SURPRISE = 7.0  # minus the log probability that the tail itself leaves such a gap
MIN_TAIL, MAX_TAIL = 5, 20
MAX_SHARE, MAX_CODE_SHARE = 0.02, 0.2
SAMPLE_ROWS, ROWS_PER_LEVEL = 4000, 3


def far_outcomes(y: np.ndarray) -> np.ndarray:
    """A few values, or many of one or two codes, beyond a gap that the tail below it does not explain.

    In a Pareto tail, k times the log ratio of the kth value to the next is exponential, and the mean of
    the later ones is Hill's (1975) estimate. So a long tail stays: the mean would be wrong without it.
    """
    distance = np.abs(y - np.median(y))
    logs = -np.sort(-np.log(distance[distance > 0]))
    most = max(int(MAX_CODE_SHARE * len(y)), 1)
    for k in np.flatnonzero(-np.diff(logs[: most + 1]) > np.log(MIN_GAP))[::-1] + 1:
        tail = logs[k : k + min(MAX_TAIL, len(y) // 3) + 1]
        few = k <= max(MAX_SHARE * len(y), 2) or len(np.unique(logs[:k])) <= 2
        if (
            few
            and len(tail) > MIN_TAIL
            and k * (logs[k - 1] - logs[k]) > SURPRISE * np.mean(tail[:-1] - tail[-1])
        ):
            return distance > np.exp((logs[k - 1] + logs[k]) / 2)
    return np.zeros(len(y), bool)


def gross_outcomes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which of the shuffled rows have a far outcome that neither a line nor a group in x explains."""
    gross = far_outcomes(y)
    if gross.any():
        far, usual = np.flatnonzero(gross), np.flatnonzero(~gross)[:SAMPLE_ROWS]
        x, y = with_intercept(x), y - y[usual].mean()  # x may have no columns
        line = Ridge().fit(x[usual], y[usual]).predict(x[far])
        # Values that repeat exactly look like a code, unless the whole of their group has them.
        grouped = _chance_of_far(x, gross) > np.where(pd.Series(y[far]).duplicated(keep=False), 0.85, 0.3)
        gross[far] = ~grouped & (np.abs(y[far] - line) > np.abs(y[far]) / 2)
    return gross


def _chance_of_far(x: np.ndarray, far: np.ndarray) -> np.ndarray:
    """For each far row, how often others are far if they are near it, or share its level in a column."""
    sampled = min(len(x), SAMPLE_ROWS)
    forest = RandomForestRegressor(50, max_depth=6, max_samples=sampled, oob_score=True, random_state=0)
    chance = forest.fit(x, far).oob_prediction_[far]
    for column in x.T:
        level = pd.factorize(column)[0]
        if level.max() < len(x) / ROWS_PER_LEVEL:
            chance = np.maximum(chance, ((np.bincount(level, far) - 1) / np.bincount(level))[level[far]])
    return chance
