"""Where each varying slope leaves the outcome alone.

A slope that varies turns the line about one value of its predictor: zero if the user's intercept is
constant, the mean if the average outcome is. Learning that value spares the intercept from copying
every part of every slope, in whatever units the predictor comes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .evidence import Residuals

PRIOR_VARIANCE = 9.0
MIN_COPIED_SHARE = 0.9
REACH, MAX_GROWTH = 3.0, 1.1  # beyond REACH standard deviations, only a jump goes far


@dataclass(frozen=True, eq=False)
class PivotDoubt:
    """For the varying `terms`, each pivot's variance, and the share of it that other parts cannot absorb."""

    terms: np.ndarray
    variances: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, state: Residuals) -> "PivotDoubt":
        terms, columns, _ = _deviations(state)
        fresh = columns - state.explained @ (state.explained.T @ columns)
        shares = np.square(fresh).sum(axis=0) / (np.square(columns).sum(axis=0) + 1e-300)
        return cls(terms, np.diag(_covariance(state, columns)).copy(), shares)

    def variance(self, deviations: np.ndarray) -> np.ndarray:
        """What the pivots add to the linear predictor's variance."""
        return deviations[:, self.terms] ** 2 @ (self.variances * self.shares)

    def probability_away(self, gaps: np.ndarray) -> np.ndarray:
        """That each pivot is not at a given value, `gaps` from its estimate: a Savage-Dickey ratio."""
        log_factor = (gaps[self.terms] ** 2 / self.variances + np.log(self.variances / PRIOR_VARIANCE)) / 2
        return expit(log_factor - np.log(len(gaps) + 1))


def move_pivots(state: Residuals, may_jump: bool) -> None:
    """One Gauss-Newton step, or a jump if the intercept's variation only copies the slopes'."""
    expansion, (terms, columns, level) = state.fit.expansion, _deviations(state)
    pivots = expansion.pivots
    if may_jump and len(terms) and level.any():
        penalty = (1 - MIN_COPIED_SHARE) * level @ level / (10 * PRIOR_VARIANCE)
        jump = np.linalg.solve(columns.T @ columns + penalty * np.eye(len(terms)), level @ columns)
        rest = np.sum((level - columns @ jump) ** 2) / (level @ level)
        if rest < 1 - MIN_COPIED_SHARE:
            pivots[terms] -= jump
            for part in expansion.parts:
                part.variance *= max(rest, 1e-4) if part.term == len(pivots) - 1 else 1
            return
    step = _covariance(state, columns) @ (state.residual @ columns + pivots[terms] / PRIOR_VARIANCE)
    # Unchecked, a pivot runs off until its slope's parts do the intercept's work, and no longer their own.
    reach = np.maximum(REACH, MAX_GROWTH * np.abs(pivots[terms]))
    pivots[terms] = (pivots[terms] - step).clip(-reach, reach)


def _deviations(state: Residuals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The varying slopes, their variation and the intercept's, in units of the noise."""
    fit = state.fit
    varying = {part.term for part in fit.expansion.parts} - {len(fit.expansion.pivots) - 1}
    terms = np.array(sorted(varying), dtype=int)
    deviations = fit.expansion.deviations(fit.rows, fit.mean) * state.scale[:, None]
    return terms, deviations[:, terms], deviations[:, -1]


def _covariance(state: Residuals, columns: np.ndarray) -> np.ndarray:
    information, rotation = np.linalg.eigh(state.information(columns))
    return rotation / (information.clip(min=0) + 1 / PRIOR_VARIANCE) @ rotation.T
