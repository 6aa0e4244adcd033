"""Importance-weighted least squares."""

from typing import Any

import numpy as np
from scipy.special import softmax

from ..core.options import check_number
from ..data.sample import Data
from ..data.tables import shuffled_rows
from ..linear.line import least_squares
from ..linear.simple import LeastSquaresRegressor
from .base import RatioOption, ShiftAware

FLATTENINGS = np.linspace(0, 1, 6)


class ImportanceWeightedRegressor(ShiftAware, LeastSquaresRegressor):
    """Least squares with each source row weighted by (f_target / f_source)^flattening (IWLS, AIWLS).

    Parameters
    ----------
    flattening : float from 0 to 1, or "cv"
        0 is least squares and 1 is full weighting. "cv" chooses by importance-weighted log loss on
        held-out source rows, and needs no target labels.
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source).
    random_state : int, Generator or None
        For the folds of "cv".

    Attributes
    ----------
    coef_, intercept_, sigma_ : the line and its noise, in the user's units.
    flattening_ : the flattening used.
    """

    def __init__(
        self, *, flattening: float | str = 1.0, density_ratio: RatioOption = None, random_state: Any = 0
    ) -> None:
        self.flattening = flattening
        self.density_ratio = density_ratio
        self.random_state = random_state

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        x, log_weight = self.design_.matrix(table), self._log_weight(table)
        if self.flattening == "cv":
            order = shuffled_rows(table, y, np.random.default_rng(self.random_state))
            self.flattening_ = _choose_flattening(x, y, log_weight, np.array_split(order, min(5, len(y))))
        else:
            self.flattening_ = check_number("flattening, unless it is 'cv',", self.flattening, 0, 1)
        self._fit_weighted(x, y, _weights(self.flattening_ * log_weight))


def _weights(log_weight: np.ndarray) -> np.ndarray:
    return softmax(log_weight) * len(log_weight)


def _choose_flattening(
    x: np.ndarray, y: np.ndarray, log_weight: np.ndarray, folds: list[np.ndarray]
) -> float:
    if np.ptp(log_weight) == 0:
        return 0.0
    log_density = np.empty((len(FLATTENINGS), len(y)))
    for held in folds:
        x_kept, y_kept, kept_weight = (np.delete(array, held, axis=0) for array in (x, y, log_weight))
        for i, flattening in enumerate(FLATTENINGS):
            line = least_squares(x_kept, y_kept, _weights(flattening * kept_weight))
            log_density[i, held] = line.predictive(x[held]).logpdf(y[held])
    return float(FLATTENINGS[np.argmax(log_density @ _weights(log_weight))])
