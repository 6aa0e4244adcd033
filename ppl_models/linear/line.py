"""A single line through standardized rows, what is uncertain about it, and the estimator around it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.validation import check_is_fitted

from ..base.estimator import Regressor
from ..core.threads import row_blocks
from ..data.declarations import GroupColumn
from ..data.tables import Table
from ..families.distributions import Predictive, normal, student_t, tail_probability
from .description import equation

LEAST_DF = 2.1  # a predictive distribution needs a variance


@dataclass(frozen=True, eq=False)
class Line:
    """`theta` holds the slopes and then the intercept. `regularized` marks a fit with too few rows.

    Its error is Student's t with `df`, and the scale root·rootᵀ. In directions outside the orthonormal rows
    of `seen`, of which the training rows say nothing, the scale is `unseen`. Without a `root` the line and
    its noise are taken as known.
    """

    theta: np.ndarray
    noise: float
    regularized: bool = False
    root: np.ndarray | None = None
    df: float = np.inf
    seen: np.ndarray | None = None
    unseen: float = 0.0

    def mean(self, x: np.ndarray) -> np.ndarray:
        return x @ self.theta[:-1] + self.theta[-1]

    def variance(self, x: np.ndarray, intercept: float = 1.0) -> np.ndarray:
        """The squared scale of the error in `mean`."""
        variance = np.zeros(len(x))
        for rows in row_blocks(*x.shape):
            if self.root is not None:
                variance[rows] = _squares(x[rows] @ self.root[:-1] + intercept * self.root[-1])
            if self.seen is not None:
                variance[rows] += self.unseen**2 * _squares(x[rows] - x[rows] @ self.seen.T @ self.seen)
        return variance

    def predictive(self, x: np.ndarray, extra: np.ndarray | float = 0.0) -> Predictive:
        scale = np.sqrt(self.noise**2 + self.variance(x) + extra)
        if np.isinf(self.df):
            return normal(self.mean(x), scale)
        df = max(self.df, LEAST_DF)  # with the same 90% interval
        return student_t(self.mean(x), scale * special.stdtrit(self.df, 0.95) / special.stdtrit(df, 0.95), df)


class Linear(Regressor):
    """
    Attributes
    ----------
    coef_, intercept_ : the line in the user's units.
    coefficients_ : both, by name.
    """

    _infers = False
    groups: GroupColumn = None
    plug_in: bool | None = False
    line_ = Line(np.empty(0), np.nan)
    unshrunk_: Line | None = None  # if the intervals of the coefficients are not those of `line_`
    sandwich_: tuple[np.ndarray, np.ndarray] | None = None  # the errors of `_contrasts`, and their df

    @property
    def coefficients_(self) -> pd.Series:
        return pd.Series([*self.coef_, self.intercept_], self.design_.coefficient_names, name="coefficient")

    def summary(self, confidence: float = 0.9) -> pd.DataFrame:
        """Each term's estimate and interval, in the user's units."""
        check_is_fitted(self)
        estimate, (lower, upper) = self.coefficients_, self._bounds(tail_probability(confidence))
        return pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}).rename_axis("term")

    def _bounds(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """Around the line, and far enough to hold an estimate that a penalty has moved off it."""
        line, design, estimate = self.unshrunk_ or self.line_, self.design_, self.coefficients_.to_numpy()
        if line.root is None:
            return estimate * np.nan, estimate * np.nan
        contrasts = self._contrasts()
        df: np.ndarray | float = line.df
        variance = np.append(
            line.variance(contrasts[:-1, :-1], intercept=0), line.variance(contrasts[-1:, :-1])
        )
        if self.sandwich_ is not None:
            error, df = self.sandwich_
            variance = error**2 + replace(line, root=None).variance(contrasts[:, :-1])
        error = np.sqrt(variance) / np.append(design.scale, 1)
        error[:-1][np.isinf(design.scale)] = np.inf  # nothing is known of a predictor that never varied
        margin = self.y_scale_ * error * abs(special.stdtrit(df, tail))
        center = design.to_user_units(line.theta, self.y_center_, self.y_scale_)
        return np.minimum(center - margin, estimate), np.maximum(center + margin, estimate)

    def _contrasts(self) -> np.ndarray:
        """A row for each standardized slope, and one for the line where every predictor is 0."""
        contrasts = np.eye(len(self.design_.scale) + 1)
        contrasts[-1, :-1] = -self.design_.center / self.design_.scale
        return contrasts

    def _study_design(self) -> list[str]:
        """For `describe`: the weights and the groups."""
        lines = [] if self.sample_weight_ is None else ["Rows are weighted by their sampling weights."]
        if self.groups_:
            columns = " and ".join(self.training_.names[j] for j in self.groups_.positions)
            lines.append(f"Rows are clustered by {columns}, in {len(self.groups_.keys):,} groups.")
        return lines

    def _interval_method(self) -> str:
        line = self.unshrunk_ or self.line_
        if line.root is None:
            return "The coefficients are taken as known, and have no intervals."
        if line.regularized:
            return "Intervals are the posterior's, under BayesianLinearRegressor's default priors."
        if self.sandwich_ is not None:
            return (
                f"Standard errors are the CR2 sandwich over {'groups' if self.groups_ else 'rows'}, and each "
                "interval is Student's t with Bell and McCaffrey's degrees of freedom."
            )
        return f"Intervals are Student's t with {line.df:,.0f} degrees of freedom."

    def _set_coefficients(self, theta: np.ndarray) -> None:
        theta = self.design_.to_user_units(theta, self.y_center_, self.y_scale_)
        self.coef_, self.intercept_ = theta[:-1], float(theta[-1])


class LineRegressor(Linear):
    """Predicts with `line_` alone. `sigma_` is its noise in the user's units."""

    def _set_line(self, line: Line) -> None:
        self.line_, self.sigma_ = line, line.noise * self.y_scale_
        self._set_coefficients(line.theta)

    def _predict(self, table: Table) -> Predictive:
        known = self.plug_in or self.line_.root is None
        return self.line_.predictive(self.design_.matrix(table), 0 if known else self.design_.departs(table))

    def _equations(self) -> list[str]:
        return [f"{self.outcome_name_} ~ Normal(mu, sigma)", f"mu = {equation(self.design_.names)}"]

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        coef = pd.Series(self.coef_, pd.Index(self.design_.names, dtype=object, name="predictor"))
        return {"coef": coef, "intercept": self.intercept_, "sigma": self.sigma_}


def _squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)
