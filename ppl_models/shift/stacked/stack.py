"""One law around the experts' held-out predictions: their weights, the noise's pattern and its shape."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import optimize, special

from ...core.graphs import Graph, Tensor, compiled, pt
from ...families.base import Family
from .likelihood import ends_of, log_predictive
from .moments import Moments
from .outcome import Outcome

ROWS = (3_000, 100_000)  # the least and the most that are read, and between them a fifth of all
TUNED = 20  # about as many parameters were tuned on the held-out rows, which flatters a small source
MAX_LOG_PATTERN = 4.0
VARIANCES = 3  # the kinds in `Covariates.variances`
TOLERANCE = 0.3  # of the gradient, in nats for one prior standard deviation, with the least rows

# The normal priors. The intercept's is in units of the noise, and all others are of logarithms.
PRIOR_LOG_WEIGHTS = np.array([0.0, 0.0, 0.0, 0.0, -3.0])
WEIGHT_STD, INTERCEPT_STD, GAIN_STD = 1.4, 0.3, 0.1
LEVEL_MEAN, FACTOR_MEAN, FACTOR_STD = -0.3, -0.4, 0.7


@dataclass(frozen=True, eq=False)
class Covariates:
    """What the stack reads in each row.

    Attributes
    ----------
    means : the experts' linear predictors, experts × rows.
    variances : the process's, the experts' disagreement and the gaps', 3 × rows. Each gets a factor.
    features : rows × what the log of the noise may follow, each scaled so that its slope's prior is standard.
    """

    means: np.ndarray
    variances: np.ndarray
    features: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Covariates:
        return Covariates(self.means[:, rows], self.variances[:, rows], self.features[rows])

    @property
    def process_variance(self) -> np.ndarray:
        return self.variances[0]

    def without_gaps(self) -> Covariates:
        return replace(self, variances=self.variances * [[1], [1], [0]])


@dataclass(frozen=True, eq=False)
class Stack:
    """η ~ N(intercept + gain · weights · means, pattern · factors · variances).

    The pattern is exp(features · slopes). The family's dispersion is `level` times the pattern.
    """

    family: Family
    weights: np.ndarray
    intercept: float
    gain: float
    level: float
    factors: np.ndarray
    slopes: np.ndarray
    converged: bool = True
    iterations: int = 0

    def __call__(self, given: Covariates) -> Moments:
        return Moments.of_source(*self.moments(given))

    def moments(self, given: Covariates) -> tuple[Tensor, Tensor, Tensor]:
        """η's mean and variance, and the dispersion. It serves arrays and PyTensor's variables alike."""
        pattern = np.e ** (given.features @ self.slopes).clip(-MAX_LOG_PATTERN, MAX_LOG_PATTERN)
        mean = self.intercept + self.gain * (self.weights @ given.means)
        return mean, pattern * (self.factors @ given.variances), pattern * self.level

    def moved(self, shift: float) -> Stack:
        return replace(self, intercept=self.intercept + shift)

    @classmethod
    def fit(
        cls,
        given: Covariates,
        outcome: Outcome,
        present: np.ndarray,
        weights: np.ndarray | None = None,
        known: np.ndarray | None = None,
    ) -> Stack:
        """The posterior mode, given held-out rows. Only the `present` experts count; `weights` fixes theirs.

        `known` is a further variance of each row's linear predictor.
        """
        inflation = 1 + min(TUNED / outcome.weight.sum(), 1)  # as in Akaike's final prediction error
        rows = slice(np.clip(len(outcome) // 5, *ROWS))
        given, outcome, family = given[rows], outcome[rows], outcome.family
        added, ends = np.zeros(len(outcome)) if known is None else known[rows], ends_of(family, outcome.y)

        # Each parameter is its prior's centre, plus its prior's scale times a standard normal θ.
        if weights is None:
            logits = np.where(present, PRIOR_LOG_WEIGHTS, -np.inf)
            logit_std, start = WEIGHT_STD, _starting_logits(given, outcome, logits)
        else:
            logits, logit_std, start = np.log(weights + 1e-300), 0.0, np.zeros(len(weights))
        pilot = special.softmax(logits + start) @ given.means
        level = outcome.dispersion(pilot)
        unit = float(np.mean(outcome.working(pilot, level)[1])) ** -0.5
        free = np.zeros(len(family.shape) + given.features.shape[1])
        center = np.r_[logits, 0, 0, np.log(level) + LEVEL_MEAN, [FACTOR_MEAN] * VARIANCES, free]
        scale = np.r_[[logit_std] * len(logits), INTERCEPT_STD * unit, GAIN_STD, 1, [FACTOR_STD] * VARIANCES]
        scale = np.append(scale, free + 1)

        graph = _log_likelihood(type(family), len(family.shape), bool((ends[0] < ends[1]).any()))
        data = given.means, given.variances, given.features, ends, outcome.weight, outcome.offset, added

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            with np.errstate(all="ignore"):  # a trial step may go far
                value, gradient, *_ = graph(center + scale * theta, *data)
            return theta @ theta / 2 - value, theta - scale * np.nan_to_num(gradient)

        theta = np.append(start / WEIGHT_STD, np.zeros(len(center) - len(start)))
        bounds = np.full((len(theta), 2), (-8.0, 8.0))
        bounds[-len(free) or len(theta) :][: len(family.shape)] = -4, 4
        tolerance = TOLERANCE * np.sqrt(max(len(outcome) / ROWS[0], 1))  # as the gradient's own noise grows
        options = {"ftol": 0, "gtol": tolerance, "maxiter": 200}  # the loss's level depends on the units
        result = optimize.minimize(objective, theta, jac=True, bounds=bounds, options=options)
        with np.errstate(all="ignore"):
            _, _, shape, shares, intercept, gain, level, factors, slopes = graph(
                center + scale * result.x, *data
            )
        mode = shares, float(intercept), float(gain), inflation * float(level), inflation * factors, slopes
        return cls(family.with_shape(shape), *mode, result.status != 1, int(result.nit))


@compiled
def _log_likelihood(kind: type[Family], shapes: int, censored: bool) -> Graph:
    """Of unconstrained parameters and the rows: its value, its gradient, the shape and the stack's fields."""
    parameters, weight, offset, known = pt.dvectors(4)
    means, variances, features, ends = pt.dmatrices(4)
    edges = np.cumsum([0, len(PRIOR_LOG_WEIGHTS), 3, VARIANCES, shapes]).tolist()
    logits, line, factors, shape, slopes = (parameters[a:b] for a, b in pairwise([*edges, None]))
    gain, base = pt.exp(line[1]), means[-1, 0]  # the gain turns the line about the base
    shares = pt.exp(logits) / pt.exp(logits).sum()
    fields = shares, line[0] + base * (1 - gain), gain, pt.exp(line[2]), pt.exp(factors), slopes
    mean, variance, dispersion = Stack(Family(), *fields).moments(Covariates(means, variances, features))
    logs = log_predictive(kind, censored, ends, mean + offset, variance + known, dispersion, shape)
    value = weight @ pt.switch(logs > -1e3, logs, -1e3)
    inputs = [parameters, means, variances, features, ends, weight, offset, known]
    return inputs, [value, pt.grad(value, parameters), shape, *fields]


def _starting_logits(given: Covariates, outcome: Outcome, prior: np.ndarray) -> np.ndarray:
    """Weights inverse to the experts' squared errors. The base starts at its prior."""
    blend = special.softmax(prior) @ given.means
    residual, information = outcome.working(blend, 1.0)
    errors = np.square(residual + blend - given.means) @ (outcome.weight * information) + 1e-12
    return np.where(prior == 0, np.log(errors[np.isfinite(prior)].min() / errors).clip(-5, 0), 0)
