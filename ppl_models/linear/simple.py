"""The two simplest models of Chen et al. (2016): the base distribution and least squares."""

import numpy as np
from scipy import linalg
from sklearn.utils import Tags

from ..base.description import Sections
from ..base.model import TakesWeights
from ..core.notices import warn
from ..core.options import check_choice
from ..data.declarations import GroupColumn
from ..data.sample import Data
from .description import normal_law
from .evidence import Evidence, gather
from .line import Line, LineRegressor
from .prior import SlopePrior, shrunk_line


def range_normal(y: np.ndarray) -> tuple[float, float]:
    """Equation 18: the mean and standard deviation that put the range of y within two deviations."""
    return float(y.min() + y.max()) / 2, float(np.ptp(y)) / 4


def least_squares(evidence: Evidence, plug_in: bool = False) -> Line:
    """Or, where a line could pass through every row, the posterior under the default priors."""
    if not evidence.df:
        return shrunk_line(evidence, SlopePrior.fit(evidence))
    theta, (rank, size) = evidence.inverse @ evidence.projection, evidence.factor.shape
    if plug_in:
        return Line(theta, evidence.training_error)
    seen = linalg.orth(evidence.factor[:, :-1].T, rcond=1e-13).T if rank < size else None
    root = evidence.noise * evidence.inverse
    return Line(theta, evidence.noise, root=root, df=evidence.df, seen=seen, unseen=1.0)


class BaselineRegressor(TakesWeights, LineRegressor):
    """One normal distribution for every row, spanning the training outcomes (BS, equation 18).

    Parameters
    ----------
    groups : name or position of a column, optional
        As in `LeastSquaresRegressor`. The range of the outcomes depends on neither groups nor weights.
    """

    def __init__(self, *, groups: GroupColumn = None) -> None:
        self.groups = groups

    def _fit(self, data: Data) -> None:
        mean, std = range_normal(self._standardized(data.y))
        self._set_line(Line(np.append(np.zeros(len(self.design_.names)), mean), std))

    def _description(self) -> Sections:
        return {
            "Model": [f"{self.outcome_name_} ~ {normal_law(self.intercept_, self.sigma_)}"],
            "Fitting": ["The training outcomes' range is the mean ± 2 sd (Chen et al. 2016, equation 18)."],
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class WeightedLine(LineRegressor):
    def _fit_weighted(self, data: Data, x: np.ndarray, weight: np.ndarray) -> None:
        check_choice("plug_in", self.plug_in, (False, True))
        evidence = gather(x, self._standardized(data.y), weight, data.group)
        self._set_line(least_squares(evidence, bool(self.plug_in)))
        self.sandwich_ = None if self.plug_in else evidence.sandwich_errors(self._contrasts())
        if self.line_.regularized:
            warn(
                f"{len(x)} rows cannot determine {x.shape[1] + 1} coefficients and the noise, so this is "
                "a ridge fit."
            )

    def _description(self) -> Sections:
        method = "Least squares."
        if self.line_.regularized:
            method = "Ridge regression, since the rows cannot determine the coefficients and the noise."
        elif self.plug_in:
            method = "Least squares, with sigma at its maximum-likelihood estimate."
        fitting = [method, *self._study_design(), self._interval_method()]
        return {"Model": self._equations(), "Fitting": fitting}


class LeastSquaresRegressor(TakesWeights, WeightedLine):
    """Least squares (LS), with Student's t for predictions and coefficients.

    With unequal weights or with groups, the errors are the CR2 sandwich. Where a line could pass through
    every row, it warns and fits ridge regression, with the default priors of `BayesianLinearRegressor`.

    Parameters
    ----------
    groups : name or position of a column, optional
        Each row's subject or cluster. It is no predictor, and new rows need not have it. [] declares the
        rows independent, so that none are suspected of being copies or one subject's.
    plug_in : bool
        Take the line and the maximum-likelihood noise as known, as Chen et al. (2016) do.

    Attributes
    ----------
    coef_, intercept_, sigma_ : the line and its noise, in the user's units.
    """

    def __init__(self, *, groups: GroupColumn = None, plug_in: bool = False) -> None:
        self.groups = groups
        self.plug_in = plug_in

    def _fit(self, data: Data) -> None:
        self._fit_weighted(data, self.design_.matrix(data.table), data.weight)
