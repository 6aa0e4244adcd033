"""A single line through standardized rows: its least-squares fit, and the estimator around it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.linear_model import RidgeCV

from ..base.estimator import MIN_NOISE, Regressor
from ..core.threads import row_blocks
from ..data.tables import Table
from ..families.distributions import Predictive, normal


@dataclass(frozen=True, eq=False)
class Line:
    """`theta` holds the slopes and then the intercept. `regularized` marks a fit with too few rows."""

    theta: np.ndarray
    noise: float
    regularized: bool = False

    def mean(self, x: np.ndarray) -> np.ndarray:
        return x @ self.theta[:-1] + self.theta[-1]

    def predictive(self, x: np.ndarray) -> Predictive:
        return normal(self.mean(x), self.noise)


class LineRegressor(Regressor):
    """
    Attributes
    ----------
    coef_, intercept_, sigma_ : the line and its noise in the user's units.
    coefficients_ : `coef_` and `intercept_` by name.
    """

    @property
    def coefficients_(self) -> pd.Series:
        return pd.Series([*self.coef_, self.intercept_], self.design_.coefficient_names, name="coefficient")

    def _set_line(self, line: Line) -> None:
        self.line_ = line
        theta = self.design_.to_user_units(line.theta, self.y_center_, self.y_scale_)
        self.coef_, self.intercept_, self.sigma_ = theta[:-1], float(theta[-1]), line.noise * self.y_scale_

    def _predict(self, table: Table) -> Predictive:
        return self.line_.predictive(self.design_.matrix(table))

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        coef = pd.Series(self.coef_, pd.Index(self.design_.names, dtype=object, name="predictor"))
        return {"coef": coef, "intercept": self.intercept_, "sigma": self.sigma_}


def triangular_factor(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """R in the QR decomposition of the weighted [x 1 y]: all that a normal likelihood needs of the rows."""
    width = x.shape[1] + 2
    factor = np.empty((0, width))
    for rows in row_blocks(len(x), width, cells=max(100_000, 20 * width**2)):
        stacked = np.empty((len(factor) + len(y[rows]), width), order="F")
        stacked[: len(factor)], block = factor, stacked[len(factor) :]
        block[:, :-2], block[:, -2], block[:, -1] = x[rows], 1, y[rows]
        if weights is not None:
            block *= np.sqrt(weights[rows, None])
        factor = linalg.qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
    return factor


def least_squares(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, factor: np.ndarray | None = None
) -> Line:
    """The maximum-likelihood line and noise, for weights with mean 1. Pass `factor` if it is at hand.

    With under two rows a coefficient, the noise is the expected error in a new row. With weights that
    leave fewer rows than coefficients, it is the unweighted error.
    """
    factor = triangular_factor(x, y, weights) if factor is None else factor
    theta, _, rank, _ = linalg.lstsq(factor[:, :-1], factor[:, -1], cond=1e-13)
    rows, squares = len(y), np.sum((factor[:, :-1] @ theta - factor[:, -1]) ** 2)
    if squares < rows * MIN_NOISE**2 and rank >= len(np.unique(np.c_[x, y][: 20 * rank], axis=0)):
        return _ridge(x, y, weights)
    line = Line(theta, max(float(np.sqrt(squares / rows)), MIN_NOISE))
    # The maximum-likelihood noise collapses as the coefficients use up the rows.
    if weights is not None and rows**2 / (weights @ weights) < rank + 1:
        return Line(theta, max(line.noise, float(np.sqrt(np.mean((y - line.mean(x)) ** 2)))))
    if 2 * rank > rows:
        spare = max(rows - rank, 1)
        return Line(theta, line.noise * np.sqrt(rows / spare * (1 + rank / max(spare - 1, 1))))
    return line


def _ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Line:
    """Where a line passes through every row, leave-one-out error gives both the penalty and the noise."""
    weights = None if weights is None else np.maximum(weights, 1e-8)
    ridge = RidgeCV(alphas=np.geomspace(1e-2, 1e5, 29)).fit(x, y, sample_weight=weights)
    noise = max(float(np.sqrt(-ridge.best_score_)), MIN_NOISE)
    return Line(np.append(ridge.coef_, ridge.intercept_), noise, regularized=True)
