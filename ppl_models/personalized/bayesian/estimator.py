"""The Bayesian personalized regressor and classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...base.estimator import Classifier, FamilyRegressor
from ...data.declarations import GroupColumn, Limits, Missing
from ...data.sample import Data
from ...data.tables import Table
from ...families.base import Family
from ...families.categorical import Categorical
from ...families.skewed import Skewed
from ...shift.base import RatioOption
from ..base import Covariates
from .base import BayesianPersonalized
from .model.law import Law

SHARED_DOC = """
    covariates : column names or numbers, or None
        The columns that the coefficients may depend on: numbers, dates or categories. The others are the
        predictors. With None, the predictors are the covariates too. Any column may have missing values.
    groups : a column's name, optional
        Subjects or clusters. They get random intercepts, and intervals allow for them. [] declares the rows
        independent.
    missing : "auto" or dict
        Each column's codes for a missing value, as in {"age": [99]}. Rows whose outcome is a declared code
        are left out. With a dict nothing else is inferred, so {} takes every value as given.
    vary : dictionary or False, optional
        Interactions that are in the model whatever the search finds, as in {"smokes": ["sex"]}. With False,
        every slope is constant and the covariates keep their own effects.
    periodic : dictionary, optional
        The period of each covariate that repeats, as in {"hour": 24}. A date's period is in days.
    priors : dictionary, optional
        PyMC distributions for average coefficients, as in {"smokes": pm.Normal.dist(0, 0.5)}.
    nonlinear : bool
        Whether to keep the remainder: curves in the predictors, and a forest where held-out rows show that
        it helps. It is part of each row's intercept, and changes no slope.
    inference : "laplace" or "nuts"
        "laplace" is a fast approximation: Laplace's, refined by variational steps and expectation
        propagation. "nuts" samples `to_pymc()`, which is the same model.
    density_ratio : DensityRatio, function or None
        How the target differs from the training rows. None estimates it from `X_target`.
    draws, chains : int
        The shape of the posterior draws.
    random_state : int, Generator or None

    Attributes
    ----------
    variation_probability_ : Series by term: the probability that the coefficient varies with the covariates.
    covariate_weights_ : Series by covariate: how far it moves the standardized coefficients.
    parts_ : data frame with the term, shape and covariates of each part that is more probable than not.
    remainder_share_ : the share of the lines' held-out squared error that the remainder removes.
    family_ : the fitted family, with its `link_name` and `ratio_name`.
    posterior_ : draws of the coefficients' averages over the training rows, and of the noise.
    converged_, n_iter_ : whether the fit settled or the chains mixed, and the rounds of the search.
    """


def _documented[Estimator: type](estimator: Estimator) -> Estimator:
    estimator.__doc__ = f"{(estimator.__doc__ or '').rstrip()}{SHARED_DOC}"
    return estimator


@_documented
class BayesianPersonalizedRegressor(BayesianPersonalized, FamilyRegressor):
    """Regression whose coefficients depend on each row's covariates, with credible intervals.

    Parameters
    ----------
    family : "auto", "gaussian", "t", "poisson", "negativebinomial", "gamma", "hurdle_gamma" or "beta"
        With "auto", slopes are in the outcome's units, and the noise has any skew and weight of tails.
        Otherwise coefficients are on the scale of the family's link.
    exposure : a column's name, optional
        Such as years at risk. The outcome's mean is proportional to it.
    bounds : "auto" or (low, high)
        The outcome's range, with None for an open end, as in (0, None). "auto" adopts an evident one.
    """

    def __init__(
        self,
        *,
        covariates: Covariates = None,
        family: str = "auto",
        exposure: str | int | None = None,
        bounds: Limits = "auto",
        groups: GroupColumn = None,
        missing: Missing = "auto",
        vary: Mapping[str, Sequence[str]] | bool | None = None,
        periodic: Mapping[str, float] | None = None,
        priors: Mapping[str, Any] | None = None,
        nonlinear: bool = True,
        inference: str = "laplace",
        density_ratio: RatioOption = None,
        draws: int = 500,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.covariates, self.family, self.exposure, self.groups = covariates, family, exposure, groups
        self.missing, self.bounds = missing, bounds
        self.vary, self.periodic, self.priors, self.nonlinear = vary, periodic, priors, nonlinear
        self.inference, self.density_ratio = inference, density_ratio
        self.draws, self.chains, self.random_state = draws, chains, random_state

    @property
    def row_weights_(self) -> np.ndarray:
        """Each training row's noise is `sigma / sqrt(weight)`."""
        return self.sigma_**2 / _noise_variances(self.law_, self.training_)  # type: ignore[operator]

    def _family(self, data: Data) -> Family:
        family = self._family_for(data, Skewed)
        for label, (_, rows, special) in zip(family.factor_labels, family.factors(data.y), strict=True):
            if label is None:
                self.left_out_ = tuple(sorted([*self.left_out_, *data.position[rows[special > 0]].tolist()]))
        return family

    def _sigma(self, law: Law, data: Data) -> float:
        return float(np.sqrt(np.average(_noise_variances(law, data.table), weights=data.weight)))


def _noise_variances(law: Law, table: Table) -> np.ndarray:
    means, _, dispersion = law.moments(table)
    return law.factors[0].family.predictive(means[0], 0 * means[0], dispersion / law.optimism).var()


@_documented
class BayesianPersonalizedClassifier(BayesianPersonalized, Classifier):
    """Logistic regression whose coefficients depend on each row's covariates, with credible intervals.

    With more than two classes, each coefficient is a class's log odds against the first.

    Parameters
    ----------
    """

    _takes_many_classes = True

    def __init__(
        self,
        *,
        covariates: Covariates = None,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        vary: Mapping[str, Sequence[str]] | bool | None = None,
        periodic: Mapping[str, float] | None = None,
        priors: Mapping[str, Any] | None = None,
        nonlinear: bool = True,
        inference: str = "laplace",
        density_ratio: RatioOption = None,
        draws: int = 500,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.covariates, self.groups, self.missing = covariates, groups, missing
        self.vary, self.periodic, self.priors, self.nonlinear = vary, periodic, priors, nonlinear
        self.inference, self.density_ratio = inference, density_ratio
        self.draws, self.chains, self.random_state = draws, chains, random_state

    @property
    def row_weights_(self) -> np.ndarray:
        """Classes have no noise that could differ between rows."""
        return np.ones(len(self.outcome_))

    def _family(self, data: Data) -> Family:
        if len(np.unique(data.y)) < len(self.classes_):
            raise ValueError(
                f"A class of the outcome {self.outcome_name_!r} has no row whose weight is above zero."
            )
        return Categorical.for_outcome(pd.Series(data.y))
