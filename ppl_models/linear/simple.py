"""The two simplest models of Chen et al. (2016): the base distribution and least squares."""

import numpy as np
from sklearn.utils import Tags

from ..core.notices import warn
from ..data.sample import Data
from .line import Line, LineRegressor, least_squares


def range_normal(y: np.ndarray) -> tuple[float, float]:
    """Equation 18: the mean and standard deviation that put the range of y within two deviations."""
    return float(y.min() + y.max()) / 2, float(np.ptp(y)) / 4


class BaselineRegressor(LineRegressor):
    """One normal distribution for every row, spanning the training outcomes (BS, equation 18)."""

    def _fit(self, data: Data) -> None:
        y = self._standardized(data.y)
        mean, std = range_normal(y)
        self._set_line(Line(np.append(np.zeros(len(self.design_.names)), mean), std))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class LeastSquaresRegressor(LineRegressor):
    """Least squares with the maximum-likelihood noise (LS).

    Where a line could pass through every row, it warns and fits ridge regression, with the penalty
    and noise from leave-one-out error.

    Attributes
    ----------
    coef_, intercept_, sigma_ : the line and its noise, in the user's units.
    """

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        self._fit_weighted(self.design_.matrix(table), y, None)

    def _fit_weighted(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> None:
        self._set_line(least_squares(x, y, weights))
        if self.line_.regularized:
            warn(
                f"{len(x)} rows cannot determine {x.shape[1] + 1} coefficients and the noise, so this is "
                "a ridge fit with the noise from leave-one-out error."
            )
