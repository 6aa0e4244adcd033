"""The Bayesian personalized regressor and classifier."""

import numpy as np
from scipy import special

from ...base.estimator import Classifier, Regressor
from ...data.tables import Table
from ...families.distributions import Predictive, averaged_logit, normal
from ...shift.outliers import far_outcomes, gross_outcomes
from .base import BayesianPersonalized
from .coordinates import Coordinates

SHARED_DOC = """

    Each coefficient is a constant plus a few parts: smooth functions of one or several covariates,
    random effects of a category's levels, and steps. The marginal likelihood chooses the parts and
    their sizes, so there is nothing to tune. `fit(X, y, X_target=)` adapts to rows like `X_target`.

    Parameters
    ----------
    covariates : column names or numbers, or None
        The columns that the coefficients may depend on: numbers, dates or categories, with or without
        missing values. The others are the predictors. With None, the predictors are the covariates too.
    nonlinear : bool
        Whether to add a remainder, a function of all the columns, where held-out rows show that a line in
        the predictors misses something. It is part of each row's intercept, and changes no slope.
    inference : "laplace" or "nuts"
        "laplace" fixes the parts' sizes at their mode, and the posterior is then normal. "nuts" samples
        the weights, the sizes and the noise in PyMC. Both use the same parts.
    density_ratio : DensityRatio, function or None
        How the target differs from the training rows. None estimates it from `X_target`.
    draws, chains : int
        The shape of `posterior_`.
    random_state : int, Generator or None

    Attributes
    ----------
    variation_probability_ : Series by term: the probability that the coefficient varies with the covariates.
    covariate_weights_ : Series by covariate: how far it moves the standardized coefficients.
    parts_ : data frame with the term, shape and covariates of each part that the search chose.
    remainder_share_ : the share of the lines' held-out loss that the remainder removes; 0 if there is none.
    posterior_ : draws of the coefficients' averages over the training rows, and of the noise.
    converged_, n_iter_ : whether the fit settled or the chains mixed, and the rounds of the search.
    """


def _documented[Estimator: type](estimator: Estimator) -> Estimator:
    estimator.__doc__ = f"{estimator.__doc__}{SHARED_DOC}"
    return estimator


@_documented
class BayesianPersonalizedRegressor(BayesianPersonalized, Regressor):
    """Linear regression whose coefficients depend on each row's covariates, with credible intervals."""

    def _sound_rows(self, table: Table, y: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not far_outcomes(y).any():
            return order, y
        covariates = self._covariate_table(table)[order]
        coordinates = Coordinates.fit(covariates)
        x = np.hstack([self.design_.matrix(table)[order], coordinates.filled(coordinates.read(covariates))])
        if not (gross := gross_outcomes(x, y[order])).any():
            return order, y
        return order[~gross], self._leave_out(order[gross], table.row_labels)

    def _predict(self, table: Table) -> Predictive:
        rows, noise = self._rows(table), (self.remainder_ or self.fitted_).noise
        assert noise is not None
        return noise.predictive(rows, *self._moments(table, rows))

    def _likelihood(self, rows: slice) -> Predictive:
        mean, spread = self._drawn_predictor(rows), 1 / self.row_weights_[rows]
        if noise := self.remainder_ and self.remainder_.noise:
            spread = noise.shape.variance(self._rows(self.training_[rows]), mean.mean(axis=(0, 1)))
        sigma = self._drawn_sigma()[..., None] * np.sqrt(spread)
        return normal(self.y_center_ + self.y_scale_ * mean, self.y_scale_ * sigma)


@_documented
class BayesianPersonalizedClassifier(BayesianPersonalized, Classifier):
    """Logistic regression whose coefficients depend on each row's covariates, with credible intervals."""

    def _logit(self, table: Table) -> np.ndarray:
        return averaged_logit(*self._moments(table, self._rows(table)))

    def _likelihood(self, rows: slice) -> "_Bernoulli":
        return _Bernoulli(self._drawn_predictor(rows))


class _Bernoulli:
    def __init__(self, logit: np.ndarray) -> None:
        self.logit = logit

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        return special.log_expit((2 * y - 1) * self.logit)

    def rvs(self, random_state: np.random.Generator) -> np.ndarray:
        return random_state.binomial(1, special.expit(self.logit))
