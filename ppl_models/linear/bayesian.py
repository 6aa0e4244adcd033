"""Bayesian linear regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..base.description import Sections
from ..base.mean_draws import DrawsMeans
from ..base.model import TakesWeights
from ..core.notices import listed, number
from ..core.options import check_choice, check_count, check_normal, check_number
from ..data.declarations import GroupColumn
from ..data.design import Design
from ..data.sample import Data
from ..data.tables import Table
from ..families.distributions import Predictive, Rows, normal
from ..inference.draws import Draws
from ..inference.sampler import Stats
from .chains import sample_chains
from .conjugate import Diagonalized, diagonalize
from .description import MAX_TERMS, normal_law
from .evidence import Evidence, gather
from .graph import given_noise
from .line import LineRegressor
from .prior import SlopePrior
from .simple import least_squares

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

Normal = tuple[float, float]


class BayesianLinearRegressor(TakesWeights, DrawsMeans, LineRegressor):
    """Linear regression with normal priors on the coefficients (BLR).

    Parameters
    ----------
    inference : "exact" or "nuts"
        "exact" makes independent draws, and waits for no compiler. "nuts" samples every parameter of the same
        posterior with `pm.sample`.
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
        fixed at its maximum-likelihood estimate. The posterior is then normal, so its draws are exact.
    draws, tune, chains : int
        Draws and, for NUTS, tuning steps in each chain.
    random_state : int, Generator or None

    Attributes
    ----------
    coef_, intercept_, sigma_ : posterior means, in the user's units. `to_datatree()` has the draws.
    prior_ : the prior means and standard deviations of the slopes, in the user's units.
    """

    prior_: tuple[np.ndarray, np.ndarray] | None = None

    def __init__(
        self,
        *,
        inference: str = "exact",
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
        return pymc_model(
            data, design, self.groups_, self.outcome_name_, mean, root, noise, bool(self.plug_in)
        )

    def _fit(self, data: Data) -> None:
        check_choice("inference", self.inference, ("exact", "nuts"))
        check_choice("plug_in", self.plug_in, (False, True))
        for name, least in [("draws", 4), ("tune", 1), ("chains", 1)]:
            check_count(name, getattr(self, name), least)
        # A predictor that never varied has the effect that the user's prior gives it.
        given = np.isin(self.design_.names, list(self._given_priors()))
        scale = np.where(given, self._design_of_draws().scale, self.design_.scale)
        self.design_ = replace(self.design_, scale=scale)
        evidence, rng = self._evidence(data), np.random.default_rng(self.random_state)
        mean, root = self._prior(evidence)
        units = self.y_scale_ / self._design_of_draws().scale
        self.prior_ = mean[:-1] * units, np.linalg.norm(root[:-1], axis=1) * units
        problem = diagonalize(evidence, mean, root, self._noise_prior())
        if self.plug_in:
            known = least_squares(evidence, plug_in=True).noise
            grid, probability = np.log([known]), np.ones(1)
        else:
            grid, probability = problem.noise_posterior()
        # From quadrature, so that predictions have no Monte Carlo error.
        self._set_line(problem.line(np.exp(grid), probability))
        self.sigma_ = float(probability @ np.exp(grid) * self.y_scale_)

        if self.inference == "nuts" and not self.plug_in:
            noise, z, stats = sample_chains(
                problem, rng, draws=self.draws, tune=self.tune, chains=self.chains
            )
        else:
            levels = rng.random((self.chains, self.draws))
            noise = np.exp(np.interp(levels, probability.cumsum() - probability / 2, grid))
            z, stats = rng.standard_normal((*noise.shape, len(problem.gain))), Stats()
        self.posterior_ = self._in_user_units(problem, noise, z, stats)

    def _in_user_units(self, problem: Diagonalized, noise: np.ndarray, z: np.ndarray, stats: Stats) -> Draws:
        center, width = given_noise(noise, problem.gain, problem.projection)
        v = center + width * z
        theta = problem.mean + v @ problem.basis.T
        theta = self._design_of_draws().to_user_units(theta, self.y_center_, self.y_scale_)
        draws = {"coef": theta[..., :-1], "intercept": theta[..., -1]}
        intercept = v @ problem.rotation[-1]
        log_prior = {"coef": (intercept**2 - np.sum(v**2, axis=-1)) / 2, "intercept": -(intercept**2) / 2}
        if not self.plug_in:
            draws["sigma"] = noise * self.y_scale_
            log_prior["sigma"] = (np.log(2 / np.pi) - (noise / problem.noise_prior) ** 2) / 2
        names = {"predictor": self.design_.names}
        return Draws(draws, {"coef": ["predictor"]}, names, log_prior, stats)

    def _evidence(self, data: Data) -> Evidence:
        return gather(self.design_.matrix(data.table), self._standardized(data.y), data.weight, data.group)

    def _mean_draws(self, table: Table) -> np.ndarray:
        assert self.posterior_ is not None
        draws, design = self.posterior_.draws, self._design_of_draws()
        terms = design.center + design.scale * design.matrix(table)  # where a new level is the average one
        return draws["coef"] @ terms.T + draws["intercept"][..., None]

    def _likelihood(self, rows: Rows) -> Predictive:
        assert self.posterior_ is not None
        draws = self.posterior_.draws
        mean = draws["coef"] @ self.design_.terms(self.training_[rows]).T + draws["intercept"][..., None]
        noise = np.expand_dims(draws.get("sigma", self.sigma_), -1)
        return normal(mean, noise)

    def _description(self) -> Sections:
        assert self.posterior_ is not None
        chains, draws = self.posterior_.draws["intercept"].shape
        method = f"{chains * draws:,} independent draws from the exact posterior."
        if self.posterior_.stats:
            method = f"NUTS, in {chains} chains of {draws:,} draws after {self.tune:,} tuning steps."
        if design := self._study_design():
            design.append(
                "The likelihood of the coefficients is normal, with a widened CR2 sandwich as covariance."
            )
        return {"Model": self._equations(), "Priors": self._priors_in_words(), "Fitting": [method, *design]}

    def _priors_in_words(self) -> list[str]:
        names, given, lines = self.design_.names, self._given_priors(), []
        if self.prior_ is not None:  # earlier releases did not keep it
            laws = {name: normal_law(*own) for name, *own in zip(names, *self.prior_, strict=True)}
            lines = [
                f"b[{name}] ~ {laws[name]}" for j, name in enumerate(names) if j < MAX_TERMS or name in given
            ]
        if len(names) - len(given) > 1 and not self.plug_in:
            lines.append("The default priors of b are correlated: they are set on the principal components.")
        if self.intercept_prior is None:
            lines.append(f"mu at the predictors' means ~ {normal_law(self.y_center_, self.y_scale_)}")
        else:
            lines.append(f"intercept ~ {normal_law(*self.intercept_prior)}")
        if self.plug_in:
            return [*lines, f"sigma = {number(self.sigma_)}, its maximum-likelihood estimate"]
        return [*lines, f"sigma ~ HalfNormal({number(self._noise_prior() * self.y_scale_)})"]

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
