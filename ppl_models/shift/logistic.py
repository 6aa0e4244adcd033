"""The logistic density ratio of Chen et al. (2016, section 4.3), with its penalty chosen by evidence."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special
from scipy.optimize import minimize_scalar
from sklearn.exceptions import ConvergenceWarning

from ..core.design import usable_scale
from ..core.graphs import Tensor, softplus
from ..core.newton import RowObjective, minimize
from ..core.notices import warn

COLUMN_TEST_LEVEL = 0.001


@dataclass(frozen=True, eq=False)
class LinearLogWeight:
    slopes: np.ndarray
    offset: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slopes + self.offset


class QuadraticLogWeight:
    """A logistic ratio in the columns and their squares, which also sees changes of spread."""

    def __init__(self, x: np.ndarray, is_target: np.ndarray, penalty: float | None) -> None:
        squares = x**2
        self.center, self.scale = squares.mean(axis=0), usable_scale(squares.std(axis=0).round(9))
        self.line = fit_logistic(self._features(x), is_target, penalty)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.line(self._features(x))

    def _features(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x, (x**2 - self.center) / self.scale])


def log_loss(logit: Tensor, is_target: Tensor) -> Tensor:
    return softplus(logit) - is_target * logit


def fit_logistic(x: np.ndarray, is_target: np.ndarray, penalty: float | None = None) -> LinearLogWeight:
    """For centred x. The log weight is 0 everywhere if no penalty is given and no shift is evident."""
    penalty = evidence_penalty(x, is_target) if penalty is None else penalty
    slopes = np.zeros(x.shape[1])
    if np.isinf(penalty):
        return LinearLogWeight(slopes, 0.0)
    prior_log_odds = special.logit(is_target.mean())
    objective = RowObjective(log_loss, x, [is_target], np.append(slopes + penalty / len(x), 0))
    solution = minimize(objective, np.append(slopes, prior_log_odds))
    if not solution.converged:
        warn("The logistic density ratio did not converge. Give it a larger penalty.", ConvergenceWarning)
    return LinearLogWeight(solution.theta[:-1], float(solution.theta[-1] - prior_log_odds))


def evidence_penalty(x: np.ndarray, is_target: np.ndarray, columns: int | None = None) -> float:
    """The ridge penalty with the highest marginal likelihood, or infinity if noise explains the gap.

    The likelihood is expanded to second order around no shift. That is accurate for weak shifts,
    where noise matters, and errs toward more penalty for strong ones. A shift needs a Bayes factor
    of twice the number of `columns` behind x, since more columns give noise more room.
    """
    share = is_target.mean()
    score, information = (is_target - share) @ x, share * (1 - share) * (x.T @ x)
    varies = np.diag(information) > 0
    if not varies.any():
        return np.inf
    curvature, axes = linalg.eigh(information)
    curvature, squared_score = np.maximum(curvature, 0), (score @ axes) ** 2

    def surprise(log_penalty: float) -> float:
        penalty = np.exp(log_penalty)
        return np.sum(np.log1p(curvature / penalty) - squared_score / (curvature + penalty)) / 2

    grid = np.arange(-2, np.log(curvature[-1]) + 6)
    coarse = min(grid, key=surprise)
    best = minimize_scalar(surprise, bounds=(coarse - 1, coarse + 1), options={"xatol": 1e-9})
    # The evidence pools all columns, and can miss a shift in one of many.
    largest_z = np.max(np.abs(score[varies]) / np.sqrt(np.diag(information)[varies]))
    one_column = 2 * special.ndtr(-largest_z) * varies.sum() < COLUMN_TEST_LEVEL
    evident = -best.fun > np.log(2 * (columns or varies.sum()))
    return float(np.exp(best.x)) if evident or one_column else np.inf
