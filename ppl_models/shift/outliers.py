"""Gross outcomes, such as a 9999 for "unknown", which would set a model's scale and pull on its mean."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from ..core.notices import listed, warn
from .folds import FOLD_ROWS
from .warp import warp_columns, warp_outcome

FAR = 3.0  # widths of the middle 90% beyond its ends: 11.5 standard deviations of a normal
GAP, MAX_SHARE = 3.0, 0.02
MAX_FAR_ROWS = 200
GROUPED = 0.2  # how far above chance a far row must be recognized


def fences(values: np.ndarray, widths: float) -> np.ndarray:
    """Some widths of the middle 90% beyond each of its ends. Half a width is 3.3 deviations of a normal."""
    low, high = np.quantile(values, [0.05, 0.95])
    margin = widths * (high - low) if high > low else np.ptp(values)
    return np.array([low - margin, high + margin])


def far_outcomes(y: np.ndarray) -> np.ndarray:
    """A few values beyond a clear gap. A long tail has none, and the mean would be wrong without it."""
    distance = np.abs(y - np.median(y))
    largest = -np.sort(-distance)[: max(int(MAX_SHARE * len(y)), 1) + 1]
    beyond_gap = largest[:-1][largest[:-1] > GAP * largest[1:]].min(initial=np.inf)
    return (distance >= beyond_gap) & _outside(y, fences(y, FAR))


def gross_outcomes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which shuffled rows lie far from the rest, in a way that no skew, line or group in x explains."""
    gross = far_outcomes(y)
    if not gross.any():
        return gross
    usual = np.flatnonzero(~gross)[:FOLD_ROWS]
    if not np.ptp(y[usual]) or _form_a_group(x[gross][:MAX_FAR_ROWS], x[usual]):
        return np.zeros_like(gross)
    y = (y - y[usual].mean()) / y[usual].std()
    warped = warp_outcome(warp_columns(x[usual])(x[usual]), y, usual)(y)
    line = Ridge().fit(x[usual], y[usual]).predict(x)
    return gross & _outside(warped, fences(warped, 1.0)) & (np.abs(y - line) > np.abs(y) / 2)


def warn_of_gross(outcome: str, rows: pd.Index) -> None:
    warn(
        f"The outcome {outcome!r} is far from all others in rows {listed(rows)}, and no column explains it. "
        "The mean is fitted without them. Check them for errors, and for codes such as 9999."
    )


def _form_a_group(far: np.ndarray, usual: np.ndarray) -> bool:
    """Whether the other far rows tell each far row from the usual ones."""
    is_far = np.arange(len(far) + len(usual)) < len(far)
    forest = RandomForestRegressor(30, max_depth=6, oob_score=True, random_state=0)
    chances = forest.fit(np.vstack([far, usual]), is_far).oob_prediction_
    return bool(chances[is_far].mean() > is_far.mean() + GROUPED)


def _outside(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return (values < bounds[0]) | (values > bounds[1])
