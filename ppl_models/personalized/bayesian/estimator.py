"""The Bayesian personalized estimators: reading rows, and answering in the user's units."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ...core.design import with_intercept
from ...core.distributions import Predictive, averaged_logit, normal, tail_probability
from ...core.estimator import Classifier, Regressor
from ...core.notices import listed, warn
from ...core.options import check_choice, check_count
from ...core.posterior import Posterior
from ...core.tables import Table, shuffled_rows
from ...shift.base import RatioOption, ShiftAware
from ...shift.outliers import far_outcomes, gross_outcomes, warn_of_gross
from ..base import Covariates, PerRowModel
from .coordinates import Coordinates
from .draws import approximate, sample
from .expansion import Rows
from .remainder import Remainder, find_remainder
from .training import train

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


class BayesianPersonalized(PerRowModel, ShiftAware):
    remainder_: Remainder | None

    def __init__(
        self,
        *,
        covariates: Covariates = None,
        nonlinear: bool = True,
        inference: str = "laplace",
        density_ratio: RatioOption = None,
        draws: int = 500,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.covariates = covariates
        self.nonlinear = nonlinear
        self.inference = inference
        self.density_ratio = density_ratio
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "nonlinear" not in state:  # saved in format 1
            state = {**state, "nonlinear": False, **({"remainder_": None} if "fitted_" in state else {})}
        super().__setstate__(state)

    def without_remainder(self) -> Self:
        """The model that `nonlinear=False` would have fitted: its intercepts follow the covariates alone."""
        check_is_fitted(self)
        lines = copy.copy(self)
        lines.nonlinear, lines.remainder_ = False, None
        return lines

    def coefficient_interval(self, X: Any, confidence: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper bounds of each coefficient's credible interval, shaped like `coefficients`."""
        width, table = -special.ndtri(tail_probability(confidence)), self._read(X)
        rows, design = self._rows(table), self.design_
        # The user's intercept is the prediction where every predictor is 0.
        at_zero = np.broadcast_to(np.append(-design.center / design.scale, 1), rows.x.shape)
        intercept = self.fitted_.moments(Rows(at_zero, rows.u, rows.coordinates))[1]
        theta, doubt = self._theta_and_doubt(table, rows)
        variances = np.column_stack([self.fitted_.slope_variances(rows) / design.scale**2, intercept + doubt])
        center = self._coefficient_frame(theta, table)
        margin = width * self.y_scale_ * np.sqrt(variances)
        return center - margin, center + margin

    @property
    def variation_probability_(self) -> pd.Series:
        check_is_fitted(self)
        probabilities = self.fitted_.variation_probabilities(-self.design_.center / self.design_.scale)
        probabilities[:-1] *= np.isfinite(self.design_.scale)
        return pd.Series(probabilities, self.design_.coefficient_names, name="variation_probability")

    @property
    def covariate_weights_(self) -> pd.Series:
        check_is_fitted(self)
        return pd.Series(self.fitted_.effects, self.covariate_names_, name="weight", copy=True)

    @property
    def remainder_share_(self) -> float:
        check_is_fitted(self)
        return self.remainder_.share if self.remainder_ else 0.0

    @property
    def parts_(self) -> pd.DataFrame:
        check_is_fitted(self)
        axes, described = self.fitted_.coordinates.axes, []
        for part in self.fitted_.expansion.parts:
            if part.chosen:
                names = dict.fromkeys(self.covariate_names_[axes[k].source] for k in part.basis.axes)
                described.append((self.design_.coefficient_names[part.term], part.basis.shape, tuple(names)))
        return pd.DataFrame(described, columns=["term", "shape", "covariates"])

    @property
    def posterior_(self) -> Posterior:  # type: ignore[override]
        check_is_fitted(self)
        draws = self.draws_
        average = self.design_.to_user_units(
            self.fitted_.expansion.constants(draws.weights), self.y_center_, self.y_scale_
        )
        values = {"average_coefficient": average}
        if isinstance(self, Regressor):
            values["sigma"] = self._drawn_sigma() * self.y_scale_
        return Posterior(
            values,
            {"average_coefficient": ["term"]},
            {"term": self.design_.coefficient_names},
            stats=draws.stats,
        )

    def _fit(self, table: Table, y: np.ndarray) -> None:
        check_choice("nonlinear", self.nonlinear, (True, False))
        check_choice("inference", self.inference, ("laplace", "nuts"))
        shape = check_count("draws", self.draws, 4), check_count("chains", self.chains, 1)
        rng = np.random.default_rng(self.random_state)
        order, y = self._sound_rows(table, y, shuffled_rows(table, y, rng))
        covariates = self._covariate_table(table)[order]
        coordinates = Coordinates.fit(covariates)
        rows = Rows(
            with_intercept(self.design_.matrix(table))[order], coordinates.read(covariates), coordinates
        )
        log_weight, classification = self._log_weight(table)[order], isinstance(self, Classifier)
        self.fitted_, fit = train(
            rows, y[order], log_weight, classification, len(covariates.columns), np.zeros(len(order))
        )
        # A row that was left out gets a noise as large as its outcome.
        self.n_iter_, self.row_weights_ = self.fitted_.rounds, fit.noise / np.maximum(y**2, 1)
        self.row_weights_[order] = fit.weight
        if self.inference == "laplace":
            self.draws_, self.converged_ = approximate(fit, *shape, rng), fit.converged
            advice = "The parts' sizes did not settle, so the intervals may be off."
        else:
            self.draws_ = sample(fit, *shape, rng)
            self.fitted_.mean, self.fitted_.root = self.draws_.normal()
            self.converged_ = self.draws_.mixed()
            advice = "The chains cannot be shown to have mixed. Use two or more chains, and more draws."
        self.remainder_ = find_remainder(fit, table, order, log_weight, rng) if self.nonlinear else None
        if not self.converged_:
            warn(advice, ConvergenceWarning)
        if crowded := [self.covariate_names_[source] for source in self.fitted_.crowded_categories()]:
            warn(
                f"{listed(crowded)} has more levels than the model has room for. The rarest get the pooled "
                "effect, with wide intervals. Grouping them, or using fewer predictors, makes room."
            )

    def _sound_rows(self, table: Table, y: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shuffled rows less any with a gross outcome, and y standardized by those that remain."""
        return order, y

    def _rows(self, table: Table) -> Rows:
        coordinates = self.fitted_.coordinates
        u = coordinates.read(self._covariate_table(table))
        return Rows(with_intercept(self.design_.matrix(table)), u, coordinates)

    def _theta(self, table: Table) -> np.ndarray:
        return self._theta_and_doubt(table, self._rows(table))[0]

    def _theta_and_doubt(self, table: Table, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and the variance that the remainder adds to their intercept."""
        theta = self.fitted_.expansion.coefficients(rows, self.fitted_.mean)
        if not self.remainder_:
            return theta, np.zeros(len(theta))
        step, doubt = self.remainder_.moments(table, np.einsum("ij,ij->i", theta, rows.x))
        theta[:, -1] += step
        # It may stand in for an error in a slope, so its whole size is in doubt.
        return theta, doubt + step**2

    def _moments(self, table: Table, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.fitted_.moments(rows)
        if not self.remainder_:
            return mean, variance
        step, doubt = self.remainder_.moments(table, mean)
        return mean + step, variance * self.remainder_.uncorrected(table) + doubt

    def _drawn_predictor(self, rows: slice) -> np.ndarray:
        """The linear predictor of some training rows: chain × draw × row."""
        line = self.draws_.weights @ self.fitted_.expansion.design(self._rows(self.training_[rows])).T
        return line + self.remainder_.held_out[rows] if self.remainder_ else line

    def _drawn_sigma(self) -> np.ndarray:
        return self.draws_.sigma * np.sqrt(1 - self.remainder_share_)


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
        warn_of_gross(self.outcome_name_, table.row_labels[np.sort(order[gross])])
        return order[~gross], self._standardize_by(order[~gross])

    def _predict(self, table: Table) -> Predictive:
        rows, noise = self._rows(table), (self.remainder_ or self.fitted_).noise
        assert noise is not None
        return noise.predictive(rows, *self._moments(table, rows))

    def _likelihood(self, rows: slice) -> Predictive:
        sigma = self._drawn_sigma()[..., None] / np.sqrt(self.row_weights_[rows])
        return normal(self.y_center_ + self.y_scale_ * self._drawn_predictor(rows), self.y_scale_ * sigma)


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
