"""Bayesian linear regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..base.model import TakesWeights
from ..core.notices import listed, warn
from ..core.options import check_choice, check_count, check_normal, check_number
from ..data.declarations import GroupColumn
from ..data.design import Design
from ..data.sample import Data
from ..families.distributions import Predictive, Rows, normal
from ..inference.draws import Draws
from ..inference.nuts import sample
from ..inference.sampler import Stats, mixed
from .conjugate import Diagonalized, diagonalize
from .evidence import Evidence, gather
from .line import LineRegressor
from .prior import SlopePrior
from .simple import least_squares

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

Normal = tuple[float, float]


class BayesianLinearRegressor(TakesWeights, LineRegressor):
    """Linear regression with normal priors on the coefficients (BLR).

    Parameters
    ----------
    inference : "nuts" or "exact"
        How the noise is drawn: by NUTS, or independently by quadrature. Given the noise, the coefficients
        are normal, so both give the same posterior.
    coef_prior : (mean, sd), or a dict of such pairs by predictor name
        In the user's units. The default is N(0, 1) on standardized principal components, and becomes a
        ridge with a learned scale as the columns crowd the rows.
    intercept_prior : (mean, sd)
        For the outcome where every predictor is 0. The default is N(mean(y), sd(y)) at the
        predictors' means.
    sigma_prior : float
        The scale of the noise's half-normal prior. The default is sd(y).
    groups : name or position of a column, optional
        Each row's subject or cluster. It is no predictor, and new rows need not have it. [] declares the
        rows independent, so that none are suspected of being copies or one subject's.
    plug_in : bool
        Equations 21 and 22 of Chen et al. (2016): N(0, 1) on standardized coefficients, and the noise
        fixed at its maximum-likelihood estimate.
    draws, tune, chains : int
        Draws and tuning steps in each chain.
    random_state : int, Generator or None

    Attributes
    ----------
    coef_, intercept_, sigma_ : posterior means, in the user's units. `to_datatree()` has the draws.
    """

    def __init__(
        self,
        *,
        inference: str = "nuts",
        coef_prior: Normal | Mapping[str, Normal] | None = None,
        intercept_prior: Normal | None = None,
        sigma_prior: float | None = None,
        groups: GroupColumn = None,
        plug_in: bool = False,
        draws: int = 1000,
        tune: int = 400,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.inference = inference
        self.coef_prior = coef_prior
        self.intercept_prior = intercept_prior
        self.sigma_prior = sigma_prior
        self.groups = groups
        self.plug_in = plug_in
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.random_state = random_state

    def coefficient_draws(self, X: Any = None) -> "xr.DataArray":
        """Joint draws, chain × draw × term. With X, chain × draw × row × term, the same in every row."""
        import xarray as xr

        check_is_fitted(self)
        assert self.posterior_ is not None
        theta = np.dstack([self.posterior_.draws["coef"], self.posterior_.draws["intercept"]])
        labels = {"chain": np.arange(len(theta)), "draw": np.arange(theta.shape[1])}
        draws = xr.DataArray(theta, {**labels, "term": self.design_.coefficient_names}, name="coefficient")
        return draws if X is None else draws.expand_dims({"row": self._read(X).row_labels.to_numpy()}, 2)

    def to_pymc(self) -> "pm.Model":
        """The model with its training rows, in the user's units, to sample or to extend."""
        from .export import pymc_model

        check_is_fitted(self)
        data = self._training_data()
        mean, root = self._prior(self._evidence(data))
        design = self._design_of_draws()
        mean = design.to_user_units(mean, self.y_center_, self.y_scale_)
        root = design.to_user_units(root.T, 0, self.y_scale_).T
        noise = self.sigma_ if self.plug_in else self._noise_prior() * self.y_scale_
        return pymc_model(data, design, self.outcome_name_, mean, root, noise, bool(self.plug_in))

    def _fit(self, data: Data) -> None:
        check_choice("inference", self.inference, ("nuts", "exact"))
        check_choice("plug_in", self.plug_in, (False, True))
        for name, least in [("draws", 4), ("tune", 1), ("chains", 1)]:
            check_count(name, getattr(self, name), least)
        # A predictor that never varied has the effect that the user's prior gives it.
        given = np.isin(self.design_.names, list(self._given_priors()))
        scale = np.where(given, self._design_of_draws().scale, self.design_.scale)
        self.design_ = replace(self.design_, scale=scale)
        evidence, rng = self._evidence(data), np.random.default_rng(self.random_state)
        problem = diagonalize(evidence, *self._prior(evidence), self._noise_prior())
        if self.plug_in:
            known = least_squares(evidence, plug_in=True).noise
            noise, sampler_stats = np.full((self.chains, self.draws), known), Stats()
            self._set_line(problem.line(np.array([known]), np.ones(1)))
        else:
            noise, sampler_stats = self._draw_noise(problem, rng)
            self.sigma_ = float(noise.mean() * self.y_scale_)

        v = rng.normal(*problem.given_noise(noise))
        theta = problem.mean + v @ problem.basis.T
        theta = self._design_of_draws().to_user_units(theta, self.y_center_, self.y_scale_)
        draws = {"coef": theta[..., :-1], "intercept": theta[..., -1]}
        intercept = v @ problem.rotation[-1]
        log_prior = {"coef": (intercept**2 - np.sum(v**2, axis=-1)) / 2, "intercept": -(intercept**2) / 2}
        if not self.plug_in:
            draws["sigma"] = noise * self.y_scale_
            log_prior["sigma"] = (np.log(2 / np.pi) - (noise / problem.noise_prior) ** 2) / 2
        names = {"predictor": self.design_.names}
        self.posterior_ = Draws(draws, {"coef": ["predictor"]}, names, log_prior, sampler_stats)

    def _evidence(self, data: Data) -> Evidence:
        return gather(self.design_.matrix(data.table), self._standardized(data.y), data.weight, data.group)

    def _draw_noise(self, problem: Diagonalized, rng: np.random.Generator) -> tuple[np.ndarray, Stats]:
        """Also sets the line, from quadrature, so that predictions have no Monte Carlo error."""
        grid, probability = problem.noise_posterior()
        self._set_line(problem.line(np.exp(grid), probability))
        if self.inference == "exact":
            levels = rng.random((self.chains, self.draws))
            return np.exp(np.interp(levels, probability.cumsum() - probability / 2, grid)), {}
        center, sizes = (
            float(probability @ grid),
            {"draws": self.draws, "tune": self.tune, "chains": self.chains},
        )
        scale = float(np.sqrt(probability @ (grid - center) ** 2))
        found, sampler_stats = sample(problem.value_and_slope, center, scale, **sizes, rng=rng)
        if not mixed(found, sampler_stats):
            warn(
                "NUTS has not shown that it converged, so its draws may be wrong. Use two or more chains, "
                "raise tune and draws, or use inference='exact'.",
                ConvergenceWarning,
            )
        return np.exp(found), sampler_stats

    def _likelihood(self, rows: Rows) -> Predictive:
        assert self.posterior_ is not None
        draws = self.posterior_.draws
        mean = draws["coef"] @ self.design_.terms(self.training_[rows]).T + draws["intercept"][..., None]
        noise = np.expand_dims(draws.get("sigma", self.sigma_), -1)
        return normal(mean, noise)

    def _design_of_draws(self) -> Design:
        """In it a constant predictor has the scale 1, so that its coefficient follows the prior."""
        return replace(self.design_, scale=np.nan_to_num(self.design_.scale, posinf=1))

    def _given_priors(self) -> dict[str, Normal]:
        names = self.design_.names
        given: Any = {} if self.coef_prior is None else self.coef_prior
        given = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"coef_prior names {listed(unknown)}, but the predictors are {listed(names, 20)}."
            )
        return {name: check_normal("coef_prior", pair) for name, pair in given.items()}

    def _prior(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """The mean and a root of the covariance of the standardized slopes and intercept."""
        design, given = self._design_of_draws(), self._given_priors()
        default = np.array([name not in given for name in design.names], bool)
        mean, root = np.zeros(len(default) + 1), np.eye(len(default) + 1)
        if not self.plug_in:
            root[:-1, :-1] = SlopePrior.fit(evidence, default).root()
        for j in np.flatnonzero(~default):
            mean[j], root[j, j] = np.array(given[design.names[j]]) * design.scale[j] / self.y_scale_
        if self.intercept_prior is not None:
            at_zero, std = check_normal("intercept_prior", self.intercept_prior)
            means = design.center / design.scale  # where the standardized intercept stands
            mean[-1] = (at_zero - self.y_center_) / self.y_scale_ + means @ mean[:-1]
            root[-1] = np.append(means @ root[:-1, :-1], std / self.y_scale_)
        return mean, root

    def _noise_prior(self) -> float:
        if self.sigma_prior is None:
            return 1.0
        return check_number("sigma_prior", self.sigma_prior, 0, above=True) / self.y_scale_
