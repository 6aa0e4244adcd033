"""The linear predictor at which an outcome has a given mean."""

from collections.abc import Callable

import numpy as np

from ...families.base import Family
from .moments import Moments
from .outcome import Outcome

ROWS = 30_000


def in_the_large(held: Moments, outcome: Outcome) -> float:
    """The shift of the linear predictor that makes the predictions average to the outcome's mean."""
    held, outcome, family = held[:ROWS], outcome[:ROWS], outcome.family

    def average(shift: np.ndarray, rows: np.ndarray) -> np.ndarray:
        law = family.predictive(held.mean + outcome.offset + shift, held.variance, held.dispersion)
        return np.average(law.mean(), weights=outcome.weight, keepdims=True)

    wanted = np.average(outcome.y, weights=outcome.weight, keepdims=True)
    return solve(family, average, wanted, np.zeros(1)).item()


def level_variance(held: Moments, outcome: Outcome) -> float:
    """How far the sandwich variance of that shift exceeds the variance of a level under the model.

    It does where the mean rests on a long tail, or on a few rows of much weight.
    """
    held, outcome, family = held[:ROWS], outcome[:ROWS], outcome.family
    eta, information = held.mean + outcome.offset, outcome.working(held.mean, held.dispersion.mean())[1]
    step = 0.01 / np.sqrt(information.max() + 1)
    mean, moved = (family.predictive(at, held.variance, held.dispersion).mean() for at in (eta, eta + step))
    slope = outcome.weight @ (moved - mean) / step
    sandwich = np.sum(np.square(outcome.weight * (outcome.y - mean))) / max(slope**2, 1e-300)
    return float(np.clip(sandwich - 1 / (outcome.weight @ information), 0, 1))


def location_for(
    family: Family, wanted: np.ndarray, eta: np.ndarray, variance: np.ndarray, dispersion: np.ndarray
) -> np.ndarray:
    """The linear predictor, starting from `eta`, at which the outcome has the mean `wanted`."""
    return solve(
        family, lambda at, rows: family.predictive(at, variance[rows], dispersion[rows]).mean(), wanted, eta
    )


def solve(
    family: Family,
    mean: Callable[[np.ndarray, np.ndarray], np.ndarray],
    wanted: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """Where `mean(at, rows)` is `wanted` in each row, by secants on the link's scale."""
    goal, slope, at = linked(family, wanted), np.ones(len(start)), start.copy()
    gap = goal - linked(family, mean(at, np.arange(len(at))))
    for _ in range(12):
        if not len(rows := np.flatnonzero(abs(gap) > 1e-4)):
            break
        step = gap[rows] / slope[rows]
        at[rows] += step
        left = goal[rows] - linked(family, mean(at[rows], rows))
        slope[rows], gap[rows] = ((gap[rows] - left) / step).clip(0.01, 3), left
    return at


def linked(family: Family, mean: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.nan_to_num(family.link(family.response(mean)), neginf=-1e3, posinf=1e3)
