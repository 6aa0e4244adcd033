"""The estimator for robust bias-aware regression."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ..base.estimator import MIN_NOISE, Regressor
from ..core.notices import warn
from ..core.options import check_choice, check_count, check_normal, check_number
from ..data.sample import Data
from ..data.tables import Table
from ..families.distributions import Predictive, normal
from ..learners.newton import RowObjective, minimize
from ..linear.line import least_squares
from ..linear.simple import range_normal
from .base import RatioOption, ShiftAware
from .rba import moments, row_loss

MAX_LOG_RATIO = 60.0  # beyond it a prediction is the base, or a point, to machine precision


class RobustRegressor(ShiftAware, Regressor):
    """Robust bias-aware regression (RBA): a line where the source is dense, the base where it is not.

    `alpha=0, max_ratio=None` is the method as published.

    Parameters
    ----------
    divergence : "kl" or "entropy"
        RBA-KLD, or RBA-DE, which has no base and widens without limit.
    alpha : float or "auto"
        The ridge penalty on M, for standardized data. "auto" grows with the columns, the noise and
        the shift, and shrinks with the rows.
    max_ratio : float or None
        The cap on r = f_source / f_target. Without one, rows that are rare in the target get
        overconfident predictions.
    base : (mean, sd), a frozen SciPy normal, or a regressor, optional
        What to predict without evidence, in the outcome's units. A regressor needs
        `predict(X, return_std=True)`; a copy is fitted to the source. The default is equation 18.
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source). The default is the paper's,
        `DensityRatio("logistic")`.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    m_yx_, m_yy_ : the paper's M_y,x1 and M_yy, for standardized data.
    coef_, intercept_ : the line where r = 1, in the user's units. Absent if the base is a regressor.
    alpha_ : the penalty used.
    converged_, n_iter_ : how the optimizer ended.
    """

    _ratio_method = "logistic"  # a sharper ratio only makes it fall back sooner

    def __init__(
        self,
        *,
        divergence: str = "kl",
        alpha: float | str = "auto",
        max_ratio: float | None = 1.0,
        base: Any = None,
        density_ratio: RatioOption = None,
        max_iter: int = 100,
    ) -> None:
        self.divergence = divergence
        self.alpha = alpha
        self.max_ratio = max_ratio
        self.base = base
        self.density_ratio = density_ratio
        self.max_iter = max_iter

    def fallback(self, X: Any) -> np.ndarray:
        """How far each prediction has fallen back, from 0 to 1: the base's weight in its mean.

        The entropy form has no base. There it is the share of precision lost, 1 − r.
        """
        table = self._read(X)
        r, base_mean, base_precision = self._ratio_and_base(table, self._log_weight(table))
        if self.divergence == "entropy":
            return np.maximum(1 - r, 0)
        return base_precision / moments(0, self.m_yy_, r, base_mean, base_precision)[1]

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        check_choice("divergence", self.divergence, ("kl", "entropy"))
        check_count("max_iter", self.max_iter, 1)
        self.base_ = self._fit_base(table, y)
        x, log_weight = self.design_.matrix(table), self._log_weight(table)
        r, *base = self._ratio_and_base(table, log_weight)
        is_auto = self.alpha == "auto"
        self.alpha_ = _default_alpha(x, y, log_weight) if is_auto else check_number("alpha", self.alpha, 0)
        # M is symmetric, so |M|² counts M_y,x1 twice.
        penalty = self.alpha_ * np.append(np.full(x.shape[1] + 1, 2.0), 1)
        objective = RowObjective(row_loss, x, [y, r, *base], penalty, (self.divergence,))
        size = 1 / max(float(np.median(r)), 1)  # M and the objective both scale as 1 / r
        start = np.append(np.zeros(x.shape[1] + 1), size / 2)
        solution = minimize(objective, start, self.max_iter, floor=1e-14 * size)
        self.m_yx_, self.m_yy_ = solution.theta[:-1], float(solution.theta[-1])
        self.converged_, self.n_iter_ = solution.converged, solution.iterations
        if not self.converged_:
            warn(
                f"RobustRegressor stopped after {self.n_iter_} Newton steps, short of its optimum. Raise "
                "max_iter, or alpha if a line can pass through every row.",
                ConvergenceWarning,
            )
        if isinstance(self.base_, tuple):
            base_mean = np.append(np.zeros(x.shape[1]), self.base_[0])
            line, _ = moments(self.m_yx_, self.m_yy_, 1, base_mean, self.base_[1])
            line = self.design_.to_user_units(line, self.y_center_, self.y_scale_)
            self.coef_, self.intercept_ = line[:-1], float(line[-1])

    def _predict(self, table: Table) -> Predictive:
        m = self.design_.matrix(table) @ self.m_yx_[:-1] + self.m_yx_[-1]
        mean, precision = moments(m, self.m_yy_, *self._ratio_and_base(table, self._log_weight(table)))
        return normal(mean, np.maximum(precision**-0.5, MIN_NOISE))

    def _fit_base(self, table: Table, y: np.ndarray) -> Any:
        """A standardized (mean, precision), or a fitted regressor."""
        base = self.base
        if self.divergence == "entropy":
            if base is not None:
                raise ValueError("divergence='entropy' has no base distribution; leave base=None.")
            return 0.0, 0.0
        if hasattr(base, "fit"):
            return clone(base).fit(table.as_given(), self.outcome_)
        if base is None:
            base = range_normal(self.outcome_)
        mean, std = check_normal("base", (base.mean(), base.std()) if hasattr(base, "logpdf") else base)
        return (mean - self.y_center_) / self.y_scale_, (self.y_scale_ / std) ** 2

    def _ratio_and_base(self, table: Table, log_weight: np.ndarray) -> tuple[np.ndarray, ...]:
        r = np.exp(np.clip(-log_weight, -MAX_LOG_RATIO, MAX_LOG_RATIO))
        if self.max_ratio is not None:
            r = np.minimum(r, check_number("max_ratio", self.max_ratio, 0, above=True))
        if isinstance(self.base_, tuple):
            return r, np.full(len(r), self.base_[0]), np.full(len(r), self.base_[1])
        mean, std = self.base_.predict(table.as_given(), return_std=True)
        return r, (mean - self.y_center_) / self.y_scale_, np.maximum(std / self.y_scale_, MIN_NOISE) ** -2

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        terms = pd.Index(self.design_.coefficient_names, dtype=object, name="term")
        return {"m_yx": pd.Series(self.m_yx_, terms), "m_yy": self.m_yy_}


def _default_alpha(x: np.ndarray, y: np.ndarray, log_weight: np.ndarray) -> float:
    """The penalty is slack in the d + 2 moment constraints, sized to their squared error.

    Without shift that error is on the scale of the noise variance. As the populations part, a line's
    residuals say less about the target, and the scale grows to the outcome's whole variance.
    """
    step = max(len(y) // max(10_000, 20 * x.shape[1]), 1)
    noise = np.clip(least_squares(x[::step], y[::step]).noise ** 2, 1e-6, 1)
    apart = 1 - np.exp(-np.abs(log_weight)).mean()
    return float((x.shape[1] + 2) / (2 * len(y)) * (noise + (1 - noise) * apart) ** 2)
