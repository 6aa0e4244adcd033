"""The logistic density ratio of Chen et al. (2016, section 4.3), with its penalty chosen by evidence."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import minimize_scalar
from sklearn.exceptions import ConvergenceWarning

from ...core.graphs import Tensor, softplus
from ...core.notices import warn
from ...data.design import usable_scale
from ...inference.newton import RowObjective, minimize
from ..clusters import INDEPENDENT, Clusters

COLUMN_TEST_LEVEL = 0.001
FEW_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class LinearLogWeight:
    slopes: np.ndarray
    offset: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slopes + self.offset


class QuadraticLogWeight:
    """A logistic ratio in the columns and their squares, which also sees changes of spread."""

    def __init__(
        self,
        x: np.ndarray,
        is_target: np.ndarray,
        weight: np.ndarray,
        penalty: float | None,
        clusters: Clusters,
    ) -> None:
        squares = x**2
        self.center, self.scale = squares.mean(axis=0), usable_scale(squares.std(axis=0).round(9))
        self.line = fit_logistic(self._features(x), is_target, weight, penalty, clusters)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.line(self._features(x))

    def _features(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x, (x**2 - self.center) / self.scale])


def log_loss(logit: Tensor, is_target: Tensor, weight: Tensor) -> Tensor:
    return weight * (softplus(logit) - is_target * logit)


def fit_logistic(
    x: np.ndarray,
    is_target: np.ndarray,
    weight: np.ndarray,
    penalty: float | None = None,
    clusters: Clusters = INDEPENDENT,
    columns: int | None = None,
) -> LinearLogWeight:
    """For standardized x. Unless a penalty is given, the log weight is 0 where no shift is evident.

    A shift needs a Bayes factor of twice the number of `columns` behind x, since more columns give
    noise more room. That factor pools the columns, so a clear shift in any one of them counts too.
    """
    no_shift, least = LinearLogWeight(np.zeros(x.shape[1]), 0.0), np.log(2 * (columns or x.shape[1] or 1))
    share = np.average(is_target, weights=weight)
    smaller, centered = weight.sum() * min(share, 1 - share), x - weight @ x / weight.sum()
    score, information = (
        weight * (is_target - share) @ x,
        share * (1 - share) * (centered.T * weight) @ centered,
    )
    effects = (clusters if penalty is None else INDEPENDENT).design_effects(
        x, is_target, weight * (is_target - share)
    )
    score, information = score / effects, information / np.sqrt(np.outer(effects, effects))
    evident = penalty is not None or _one_column_has_moved(x, score, information, smaller)
    if penalty is None:
        penalty, log_bayes_factor = _evidence_penalty(score, information)
        if log_bayes_factor < least and not evident:
            return no_shift
    start = np.append(no_shift.slopes, special.logit(share))
    objective = RowObjective(log_loss, x, [is_target, weight], np.append(effects * penalty / len(x), 0))
    solution = minimize(objective, start)
    if not solution.converged:
        warn("The logistic density ratio did not converge. Give it a larger penalty.", ConvergenceWarning)
    if (
        not evident
        and smaller < FEW_ROWS
        and _laplace_log_bayes_factor(objective, start, solution.theta) < least
    ):
        return no_shift
    return LinearLogWeight(solution.theta[:-1], float(solution.theta[-1] - start[-1]))


def _evidence_penalty(score: np.ndarray, information: np.ndarray) -> tuple[float, float]:
    """The ridge penalty with the highest marginal likelihood, and its log Bayes factor over no shift.

    The likelihood is expanded to second order around no shift. That is accurate for weak shifts,
    where noise matters, and errs toward more penalty for strong ones.
    """
    curvature, axes = np.linalg.eigh(information)
    if not curvature.any():
        return np.inf, 0.0
    curvature, squared_score = np.maximum(curvature, 0), (score @ axes) ** 2

    def surprise(log_penalty: float) -> float:
        penalty = np.exp(log_penalty)
        return np.sum(np.log1p(curvature / penalty) - squared_score / (curvature + penalty)) / 2

    coarse = min(np.arange(-2, np.log(curvature[-1]) + 6), key=surprise)
    best = minimize_scalar(surprise, bounds=(coarse - 1, coarse + 1), options={"xatol": 1e-9})
    return float(np.exp(best.x)), float(-best.fun)


def _laplace_log_bayes_factor(objective: RowObjective, null: np.ndarray, mode: np.ndarray) -> float:
    """Expanded at the mode. With few rows, the expansion at no shift takes rare levels for a shift."""
    (at_null, _, null_hessian), (at_mode, _, hessian) = objective(null), objective(mode)
    occam = (
        np.linalg.slogdet(hessian)[1] - np.log(objective.penalty[:-1]).sum() - np.log(null_hessian[-1, -1])
    )
    return float(len(objective.x) * (at_null - at_mode) - occam / 2)


def _one_column_has_moved(x: np.ndarray, score: np.ndarray, information: np.ndarray, smaller: float) -> bool:
    z = np.abs(score) / usable_scale(np.sqrt(np.diag(information)))
    moved = np.flatnonzero(2 * special.ndtr(-z) * len(z) < COLUMN_TEST_LEVEL)
    # z is normal only if the smaller population has many rows for the column's kurtosis.
    return any(10 * np.mean(np.square(x[:, j] ** 2)) < smaller for j in moved)
