"""The estimator for robust bias-aware regression."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from ..base.description import Sections
from ..base.estimator import MIN_NOISE
from ..core.notices import number, warn
from ..core.options import check_choice, check_count, check_normal, check_number
from ..data.declarations import GroupColumn, group_column
from ..data.design import with_intercept
from ..data.sample import Data, evidence_weights
from ..data.tables import Table
from ..families.distributions import Predictive, normal
from ..inference.newton import RowObjective, minimize
from ..linear.description import equation, normal_law
from ..linear.evidence import gather
from ..linear.line import Line, Linear
from ..linear.prior import SlopePrior, shrunk_line
from ..linear.sandwich import t_over_normal
from ..linear.simple import least_squares, range_normal
from .base import RatioOption, ShiftAware
from .rba import moments, weighted_loss
from .weighted import ratio_in_words

MAX_LOG_RATIO = 60.0  # beyond it a prediction is the base, or a point, to machine precision


class RobustRegressor(ShiftAware, Linear):
    """Robust bias-aware regression (RBA): a line where the source is dense, the base where it is not.

    `alpha=0, max_ratio=None` is the method as published.

    Parameters
    ----------
    divergence : "kl" or "entropy"
        RBA-KLD, or RBA-DE, which has no base and widens without limit.
    alpha : float or "auto"
        The ridge penalty on M, for standardized data. "auto" grows with the columns, the noise and
        the shift, and shrinks with the rows. It spares what collinear columns explain together.
    max_ratio : float or None
        The cap on r = f_source / f_target. Without one, rows that are rare in the target get
        overconfident predictions.
    base : (mean, sd), a frozen SciPy normal, or a regressor, optional
        What to predict without evidence, in the outcome's units. A regressor needs
        `predict(X, return_std=True)`; a copy is fitted to the source. The default is equation 18.
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source). The default is the paper's,
        `DensityRatio("logistic")`.
    groups : name or position of a column, optional
        Each row's subject or cluster. It is no predictor, and new rows need not have it. [] declares the
        rows independent, so that none are suspected of being copies or one subject's.
    plug_in : bool or None
        Take M as known, as the paper does. None does so only for `alpha=0, max_ratio=None`.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    m_yx_, m_yy_ : the paper's M_y,x1 and M_yy, for standardized data.
    coef_, intercept_, coefficients_ : the line where r = 1, in the user's units. If the base is a
        regressor, it is the line nearest to those predictions in the training rows.
    alpha_ : the penalty used.
    converged_, n_iter_ : how the optimizer ended.
    """

    _ratio_method = "logistic"  # a sharper ratio only makes it fall back sooner
    plug_in: bool | None = None
    optimism_: float | None = None  # how far the variance in the training rows falls short of the noise's

    def __init__(
        self,
        *,
        divergence: str = "kl",
        alpha: float | str = "auto",
        max_ratio: float | None = 1.0,
        base: Any = None,
        density_ratio: RatioOption = None,
        groups: GroupColumn = None,
        plug_in: bool | None = None,
        max_iter: int = 100,
    ) -> None:
        self.divergence = divergence
        self.alpha = alpha
        self.max_ratio = max_ratio
        self.base = base
        self.density_ratio = density_ratio
        self.groups = groups
        self.plug_in = plug_in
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
        check_choice("divergence", self.divergence, ("kl", "entropy"))
        check_count("max_iter", self.max_iter, 1)
        check_choice("plug_in", False if self.plug_in is None else self.plug_in, (False, True))
        as_published = self.alpha == 0 and self.max_ratio is None
        plug_in = as_published if self.plug_in is None else self.plug_in
        self.base_ = self._fit_base(data)
        x, y = self.design_.matrix(data.table), self._standardized(data.y)
        # A Bayesian line through the same rows knows the noise, and how well they determine a line.
        evidence = gather(x, y, data.weight, data.group)
        prior = SlopePrior.fit(evidence)
        reference = shrunk_line(evidence, prior)
        r, base_mean, base_precision = self._ratio_and_base(data.table, data.log_ratio)
        columns = [y, r, base_mean, base_precision, data.weight]
        if self.alpha == "auto":
            self.alpha_ = _default_alpha(data, x.shape[1], reference.noise)
            axes = _penalized_axes(prior.axes, reference)
            m_yx = self._solve(x @ axes, columns)
            self.m_yx_ = np.append(axes @ m_yx[:-1], m_yx[-1])
        else:
            self.alpha_ = check_number("alpha", self.alpha, 0)
            self.m_yx_ = self._solve(x, columns)

        at_one = moments(x @ self.m_yx_[:-1] + self.m_yx_[-1], self.m_yy_, 1, base_mean, base_precision)
        if isinstance(self.base_, tuple):
            level = np.append(np.zeros(x.shape[1]), self.base_[0])
            theta = moments(self.m_yx_, self.m_yy_, 1, level, self.base_[1])[0]
        else:
            theta = np.linalg.lstsq(with_intercept(x), at_one[0])[0]
        self._set_coefficients(theta)
        self.line_ = Line(theta, reference.noise) if plug_in else reference
        if not plug_in:
            self.unshrunk_ = least_squares(evidence) if evidence.df else None
            self.sandwich_ = evidence.sandwich_errors(self._contrasts())
            variance = 1 / moments(0, self.m_yy_, r, base_mean, base_precision)[1]
            noise = reference.noise * t_over_normal(reference.df)
            self.optimism_ = max(noise**2 - float(np.average(variance, weights=data.weight)), 0)

    def _solve(self, x: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
        """M_y,x1 for these terms."""
        # M is symmetric, so |M|² counts M_y,x1 twice.
        penalty = self.alpha_ * np.append(np.full(x.shape[1] + 1, 2.0), 1)
        objective = RowObjective(weighted_loss, x, columns, penalty, (self.divergence,))
        size = 1 / max(float(np.median(columns[1])), 1)  # M and the objective both scale as 1 / r
        start = np.append(np.zeros(x.shape[1] + 1), size / 2)
        solution = minimize(objective, start, self.max_iter, floor=1e-14 * size)
        self.m_yy_, self.converged_, self.n_iter_ = (
            float(solution.theta[-1]),
            solution.converged,
            solution.iterations,
        )
        if not self.converged_:
            warn(
                f"RobustRegressor stopped after {self.n_iter_} Newton steps, short of its optimum. Raise "
                "max_iter, or alpha if a line can pass through every row.",
                ConvergenceWarning,
            )
        return solution.theta[:-1]

    def _predict(self, table: Table) -> Predictive:
        x = self.design_.matrix(table)
        r, base_mean, base_precision = self._ratio_and_base(table, self._log_weight(table))
        m = x @ self.m_yx_[:-1] + self.m_yx_[-1]
        mean, precision = moments(m, self.m_yy_, r, base_mean, base_precision)
        variance = 1 / precision
        if self.optimism_ is not None:
            # The line's error counts as far as the prediction rests on the line.
            share = np.minimum(r * (base_precision + 2 * self.m_yy_) / precision, 1)
            gap = moments(m, self.m_yy_, np.maximum(r, 1), base_mean, base_precision)[0] - self.line_.mean(x)
            error = gap**2 + self.line_.variance(x) * t_over_normal(self.line_.df) ** 2
            variance += share**2 * (self.optimism_ + error + self.design_.departs(table))
        return normal(mean, np.maximum(np.sqrt(variance), MIN_NOISE))

    def _fit_base(self, data: Data) -> Any:
        """A standardized (mean, precision), or a fitted regressor."""
        base = self.base
        if self.divergence == "entropy":
            if base is not None:
                raise ValueError("divergence='entropy' has no base distribution; leave base=None.")
            return 0.0, 0.0
        if hasattr(base, "fit"):
            weighs = data.is_weighted and has_fit_parameter(base, "sample_weight")
            weights = {"sample_weight": data.weight} if weighs else {}
            takes_groups = group_column(vars(base).get("groups")) is not None
            table = data.table if takes_groups else data.table.select(self.design_.positions)
            return clone(base).fit(table.as_given(), data.y, **weights)
        if base is None:
            base = range_normal(data.y)
        mean, std = check_normal("base", (base.mean(), base.std()) if hasattr(base, "logpdf") else base)
        return (mean - self.y_center_) / self.y_scale_, (self.y_scale_ / std) ** 2

    def _ratio_and_base(self, table: Table, log_weight: np.ndarray) -> tuple[np.ndarray, ...]:
        r = np.exp(np.clip(-log_weight, -MAX_LOG_RATIO, MAX_LOG_RATIO))
        if self.max_ratio is not None:
            r = np.minimum(r, check_number("max_ratio", self.max_ratio, 0, above=True))
        if isinstance(self.base_, tuple):
            return r, np.full(len(r), self.base_[0]), np.full(len(r), self.base_[1])
        if getattr(self.base_, "n_features_in_", len(self.design_.positions)) < len(table.columns):
            table = table.select(self.design_.positions)
        mean, std = self.base_.predict(table.as_given(), return_std=True)
        return r, (mean - self.y_center_) / self.y_scale_, np.maximum(std / self.y_scale_, MIN_NOISE) ** -2

    def _description(self) -> Sections:
        y, cap = self.outcome_name_, self.max_ratio
        model = [
            f"{y} ~ f(y | x) ∝ f0(y) · exp(−r · (M·y² + 2·m·y)), for standardized y and predictors",
            f"m = {equation(self.design_.names)}",
            "r = 1 / w" if cap is None else f"r = min(1 / w, {number(cap)})",
            ratio_in_words(self),
        ]
        if self.divergence == "entropy":
            base = "f0 is flat."
        elif isinstance(self.base_, tuple):
            mean, sd = self.y_center_ + self.y_scale_ * self.base_[0], self.y_scale_ / self.base_[1] ** 0.5
            base = f"f0 = {normal_law(mean, sd)}, in the units of {y}"
        else:
            base = f"f0 is the normal that a {type(self.base_).__name__} predicts from the same rows."
        fitting = [
            f"Robust bias-aware regression (Chen et al. 2016), by Newton's method in {self.n_iter_} steps.",
            f"M and the coefficients of m have the ridge penalty alpha = {number(self.alpha_)}.",
            *self._study_design(),
        ]
        if self.optimism_ is not None:
            fitting.append("Predictive variances include the error of the line, as far as they rest on it.")
        if self.unshrunk_:
            fitting.append(
                "The coefficients' intervals are those of least squares, stretched to the estimate."
            )
        return {"Model": model, "Priors": [base], "Fitting": [*fitting, self._interval_method()]}

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        terms = pd.Index(self.design_.coefficient_names, dtype=object, name="term")
        return {"m_yx": pd.Series(self.m_yx_, terms), "m_yy": self.m_yy_}


def _default_alpha(data: Data, terms: int, noise: float) -> float:
    """The penalty is slack in the d + 2 moment constraints, sized to their squared error.

    Without shift that error is on the scale of the noise variance. As the populations part, a line's
    residuals say less about the target, and the scale grows to the outcome's whole variance.
    """
    variance, rows = np.clip(noise**2, 1e-6, 1), evidence_weights(data.weight).sum()
    apart = 1 - np.average(np.exp(-np.abs(data.log_ratio)), weights=data.weight)
    return float((terms + 2) / (2 * rows) * (variance + (1 - variance) * apart) ** 2)


def _penalized_axes(axes: np.ndarray, reference: Line) -> np.ndarray:
    """The principal axes as columns, each stretched to the size that its slope clearly has, if over 1.

    A ridge would erase such a slope, as between a year and its square, whose difference hardly varies.
    """
    clear = (axes @ reference.theta[:-1]) ** 2 - 4 * reference.variance(axes, intercept=0)
    return axes.T * np.sqrt(np.maximum(clear, 1))
