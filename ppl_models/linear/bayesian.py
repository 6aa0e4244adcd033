"""Bayesian linear regression, sampled with NUTS or in the closed form of Chen et al. (2016)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import linalg, stats

from ..core.notices import listed
from ..core.options import check_choice, check_count, check_normal, check_number
from ..core.threads import row_blocks
from ..data.sample import Data
from ..data.tables import Table
from ..families.distributions import Predictive, Rows, normal, student_t
from ..learners.posterior import Posterior
from ..learners.sampler import sample_nuts
from .conjugate import Diagonalized, diagonalize, given_noise, pack, pymc_model
from .line import Line, LineRegressor, least_squares, triangular_factor

Normal = tuple[float, float]


class BayesianLinearRegressor(LineRegressor):
    """Linear regression with normal priors on the coefficients (BLR).

    Parameters
    ----------
    inference : "nuts" or "exact"
        "nuts" samples the coefficients and the noise in PyMC. "exact" is equations 21 and 22, with
        the noise fixed at its least-squares estimate.
    coef_prior : (mean, sd), or a dict of such pairs by predictor name
        In the user's units. The default is N(0, 1) on standardized data.
    intercept_prior : (mean, sd)
        For the outcome where every predictor is 0. The default is N(mean(y), sd(y)) at the
        predictors' means.
    sigma_prior : float
        The scale of the noise's half-normal prior. The default is sd(y).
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
        draws: int = 1000,
        tune: int = 400,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.inference = inference
        self.coef_prior = coef_prior
        self.intercept_prior = intercept_prior
        self.sigma_prior = sigma_prior
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.random_state = random_state

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        check_choice("inference", self.inference, ("nuts", "exact"))
        for name, least in [("draws", 4), ("tune", 1), ("chains", 1)]:
            check_count(name, getattr(self, name), least)
        prior_mean, prior_root = self._prior()
        x = self.design_.matrix(table)
        factor = triangular_factor(x, y)
        noise = least_squares(x, y, factor=factor).noise
        problem = diagonalize(factor, prior_mean, prior_root)
        infer = self._sample if self.inference == "nuts" else self._solve
        v, sigma, sampler_stats = infer(problem, prior_mean, noise, np.random.default_rng(self.random_state))

        theta = self.design_.to_user_units(prior_mean + v @ problem.basis.T, self.y_center_, self.y_scale_)
        density = stats.norm.logpdf(v @ problem.rotation.T)
        draws = {"coef": theta[..., :-1], "intercept": theta[..., -1]}
        log_prior = {"coef": density[..., :-1], "intercept": density[..., -1]}
        if sigma is not None:
            draws["sigma"] = sigma * self.y_scale_
            log_prior["sigma"] = stats.halfnorm.logpdf(sigma / self._sigma_prior())
        names = {"predictor": self.design_.names}
        self.posterior_ = Posterior(draws, {"coef": ["predictor"]}, names, log_prior, sampler_stats)

    def _solve(
        self, problem: Diagonalized, prior_mean: np.ndarray, noise: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
        center, width = given_noise(problem.gain, problem.projection, noise)
        self._set_line(Line(prior_mean + problem.basis @ center, noise))
        self.covariance_root_, self.df_ = problem.basis * width, np.inf
        return rng.normal(center, width, (self.chains, self.draws, len(center))), None, {}

    def _sample(
        self, problem: Diagonalized, prior_mean: np.ndarray, noise: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
        count = len(prior_mean)
        size, data = pack(problem, len(self.outcome_), noise, self._sigma_prior())
        draws, sampler_stats = sample_nuts(
            pymc_model, (size,), {"data": data}, draws=self.draws, tune=self.tune, chains=self.chains, rng=rng
        )
        sigma = noise * np.exp(draws["log_noise"])
        center, width = given_noise(problem.gain, problem.projection, sigma[..., None])
        v = center + width * draws["whitened"][..., :count]
        flat, variance = v.reshape(-1, count), sigma.ravel() ** 2
        center = flat.mean(axis=0)
        self._set_line(Line(prior_mean + problem.basis @ center, float(np.sqrt(variance.mean()))))
        root = linalg.qr((flat - center) / np.sqrt(len(flat)), mode="raw")[1]
        self.covariance_root_ = problem.basis @ root.T
        # Given the noise, a prediction is normal. Averaged over an inverse-gamma variance with the
        # draws' two moments it is Student's t, so predicting needs no draws × rows array.
        self.df_ = 4 + 2 / max(float(variance.var() / variance.mean() ** 2), 1e-8)
        return v, sigma, sampler_stats

    def _predict(self, table: Table) -> Predictive:
        x, root = self.design_.matrix(table), self.covariance_root_
        variance = np.full(len(x), self.line_.noise**2)
        for rows in row_blocks(*x.shape):
            variance[rows] += np.square(x[rows] @ root[:-1] + root[-1]).sum(axis=1)
        if np.isinf(self.df_):
            return normal(self.line_.mean(x), np.sqrt(variance))
        return student_t(self.line_.mean(x), np.sqrt(variance * (1 - 2 / self.df_)), self.df_)

    def _likelihood(self, rows: Rows) -> Predictive:
        assert self.posterior_ is not None
        draws = self.posterior_.draws
        mean = draws["coef"] @ self.design_.terms(self.training_[rows]).T + draws["intercept"][..., None]
        return normal(mean, np.expand_dims(draws.get("sigma", self.sigma_), -1))

    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and a root of the covariance of the standardized slopes and intercept."""
        design, names = self.design_, self.design_.names
        mean, root = np.zeros(len(names) + 1), np.eye(len(names) + 1)
        given: Any = {} if self.coef_prior is None else self.coef_prior
        given = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"coef_prior names {listed(unknown)}, but the predictors are {listed(names, 20)}."
            )
        for j, name in enumerate(names):
            if name in given and np.isfinite(design.scale[j]):
                prior = np.array(check_normal("coef_prior", given[name]))
                mean[j], root[j, j] = prior * design.scale[j] / self.y_scale_
        if self.intercept_prior is not None:
            at_zero, std = check_normal("intercept_prior", self.intercept_prior)
            lever = design.center / design.scale  # the standardized intercept stands at the predictors' means
            mean[-1] = (at_zero - self.y_center_) / self.y_scale_ + lever @ mean[:-1]
            root[-1] = np.append(lever * np.diag(root)[:-1], std / self.y_scale_)
        return mean, root

    def _sigma_prior(self) -> float:
        if self.sigma_prior is None:
            return 1.0
        return check_number("sigma_prior", self.sigma_prior, 0, above=True) / self.y_scale_
