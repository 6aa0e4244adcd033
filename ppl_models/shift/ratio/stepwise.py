"""The default density ratio: a logistic regression that takes in terms while the evidence grows.

Each term's coefficients share a normal prior with a variance of their own, as in Tipping and Faul's fast
marginal likelihood maximisation. A term that stays out cannot blunt the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...data.design import with_intercept
from ...inference.newton import RowObjective, minimize
from ..clusters import Clusters, thinned
from .logistic import log_loss
from .terms import Fences, Term, candidates

FIRST_TERM_COST = np.log(10)  # the prior odds against any shift
LEAST_GAIN = 0.5
MAX_TERMS = 16
VARIANCES = np.geomspace(1e-5, 100, 29)
TRIES = 3  # the quick score can overrate a term with a few far rows
SEARCH_ROWS, SEARCH_CELLS = 10_000, 300_000  # of each population

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # standardized columns, 1 for the target, and weights


@dataclass(frozen=True, eq=False)
class StepwiseLogWeight:
    fences: Fences
    terms: list[Term]
    coefficients: list[np.ndarray]
    offset: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        z, total = self.fences(x), np.full(len(x), self.offset if self.terms else 0.0)
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total += term(z) @ coefficients
        return total


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior mode of some terms' coefficients, the intercept last, with Laplace's approximation."""

    terms: list[Term]
    variances: list[float]
    sizes: list[int]
    x: np.ndarray
    theta: np.ndarray
    covariance: np.ndarray
    evidence: float

    @classmethod
    def at_mode(cls, terms: list[Term], variances: list[float], rows: Rows, start: np.ndarray) -> Fit:
        """`start` may lack the last terms' coefficients."""
        z, *data = rows
        blocks = [term(z) for term in terms]
        x, sizes = np.hstack([z[:, :0], *blocks]), [block.shape[1] for block in blocks]
        prior, n = np.repeat(variances, sizes), len(x)
        objective = RowObjective(log_loss, x, data, np.append(1 / prior / n, 0))
        start = np.insert(start, -1, np.zeros(len(prior) + 1 - len(start)))
        theta = minimize(objective, start, floor=1e-2 / n).theta
        value, _, hessian = objective(theta)
        occam = np.linalg.slogdet(n * hessian)[1] + np.log(prior).sum()
        return cls(terms, variances, sizes, x, theta, np.linalg.inv(n * hessian), -n * value - occam / 2)

    def by_term(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.sizes, dtype=int))[:-1]

    def retuned(self, rows: Rows) -> Fit:
        """With each variance after a step of expectation maximization."""
        squares = self.by_term(self.theta**2 + np.diag(self.covariance))
        return self.at_mode(
            self.terms, [min(each.mean(), VARIANCES[-1]) for each in squares], rows, self.theta
        )


def fit_stepwise(
    x: np.ndarray, is_target: np.ndarray, weight: np.ndarray, owner: np.ndarray, clusters: Clusters
) -> StepwiseLogWeight:
    """For shuffled rows. `owner` is the table's column behind each column of x."""
    few = thinned(is_target, min(SEARCH_ROWS, max(SEARCH_CELLS // max(x.shape[1], 1), 1_000)))
    fences = Fences.fit(x[few], is_target[few])
    rows = fences(x[few]), is_target[few], weight[few]
    fit = Fit.at_mode([], [], rows, np.array([_prior_logit(rows)]))
    while len(fit.terms) < MAX_TERMS and (larger := _with_another_term(fit, rows, owner, clusters[few])):
        fit = larger.retuned(rows)
    if fit.terms and len(few) < len(x):
        before, rows = _prior_logit(rows), (fences(x), is_target, weight)
        start = np.append(fit.theta[:-1], fit.theta[-1] - before + _prior_logit(rows))
        fit = Fit.at_mode(fit.terms, fit.variances, rows, start)
    return StepwiseLogWeight(
        fences, fit.terms, fit.by_term(fit.theta), float(fit.theta[-1] - _prior_logit(rows))
    )


def _prior_logit(rows: Rows) -> float:
    return special.logit(np.average(rows[1], weights=rows[2]))


def _with_another_term(fit: Fit, rows: Rows, owner: np.ndarray, clusters: Clusters) -> Fit | None:
    z, is_target, weight = rows
    x = with_intercept(fit.x)
    chance = special.expit(x @ fit.theta)
    residual, root = weight * (is_target - chance), np.sqrt(weight * chance * (1 - chance))[:, None]
    x *= root
    proposals = []
    for term, cost in candidates(z, owner, residual):
        cost = max(cost, LEAST_GAIN) + (0 if fit.terms else FIRST_TERM_COST)
        # The likelihood of the new coefficients to second order, with the present ones integrated out.
        features = term(z)
        score, scaled = residual @ features, features * root
        shared = scaled.T @ x
        curvature, axes = np.linalg.eigh(scaled.T @ scaled - shared @ fit.covariance @ shared.T)
        gains = _gains(score @ axes, curvature)
        if gains.max() > cost:
            effect = clusters.design_effects(features, is_target, residual).max()
            gains = _gains(score @ axes / effect, curvature / effect)
        if gains.max() > cost:
            proposals.append((round(gains.max() - cost, 6), cost, term, VARIANCES[gains.argmax()]))
    for _, cost, term, variance in sorted(proposals, key=lambda each: -each[0])[:TRIES]:
        larger = Fit.at_mode([*fit.terms, term], [*fit.variances, variance], rows, fit.theta)
        if larger.evidence > fit.evidence + cost:
            return larger
    return None


def _gains(score: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The log Bayes factor for each of `VARIANCES`."""
    spread = VARIANCES[:, None] * curvature.clip(0)
    return np.sum(VARIANCES[:, None] * score**2 / (1 + spread) - np.log1p(spread), axis=1) / 2
