"""One law around the experts' held-out predictions: their weights, the noise's pattern and its shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from ...families.base import Family
from .moments import Moments
from .outcome import Outcome

ROWS = (3_000, 100_000)  # the least and the most that are read, and between them a fifth of all
TUNED = 20  # about as many parameters were tuned on the held-out rows, which flatters a small source
MAX_LOG_PATTERN = 4.0
STEP = 1e-5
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
    variances : kinds × rows, which add to the linear predictor's variance with a factor each.
    features : rows × what the log of the noise may follow, each scaled so that its slope's prior is standard.
    """

    means: np.ndarray
    variances: np.ndarray
    features: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Covariates:
        return Covariates(self.means[:, rows], self.variances[:, rows], self.features[rows])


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
        pattern, mean = self._pattern(given), self.intercept + self.gain * (self.weights @ given.means)
        return Moments.of_source(mean, pattern * (self.factors @ given.variances), pattern * self.level)

    def _pattern(self, given: Covariates) -> np.ndarray:
        return np.exp((given.features @ self.slopes).clip(-MAX_LOG_PATTERN, MAX_LOG_PATTERN))

    def moved(self, shift: float) -> Stack:
        return replace(self, intercept=self.intercept + shift)

    @classmethod
    def of_base(cls, family: Family) -> Stack:
        return cls(family, np.eye(len(PRIOR_LOG_WEIGHTS))[-1], 0.0, 1.0, 1.0, np.zeros(3), np.zeros(0))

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
        added = 0.0 if known is None else known[rows]

        prior, start = np.where(present, PRIOR_LOG_WEIGHTS, -np.inf), np.zeros(len(present))
        if weights is None:
            start = _starting_logits(given, outcome, prior)
        pilot = (special.softmax(prior + start) if weights is None else weights) @ given.means
        base, level = float(given.means[-1, 0]), outcome.dispersion(pilot)
        unit = float(np.mean(outcome.working(pilot, level)[1])) ** -0.5
        sizes = np.cumsum([len(prior), 3, len(given.variances), len(family.shape)])

        def stack(theta: np.ndarray) -> Stack:
            """From parameters whose prior is standard normal."""
            logits, (intercept, log_gain, log_level), factors, shape, slopes = np.split(theta, sizes)
            gain = float(np.exp(GAIN_STD * log_gain))
            return cls(
                family.with_shape(shape),
                special.softmax(prior + WEIGHT_STD * logits) if weights is None else weights,
                float(base * (1 - gain) + INTERCEPT_STD * unit * intercept),
                gain,
                float(level * np.exp(LEVEL_MEAN + log_level)),
                np.exp(FACTOR_MEAN + FACTOR_STD * factors),
                slopes,
            )

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            at = stack(theta)
            moments, pattern, blend = at(given), at._pattern(given), at.weights @ given.means
            scores = Scores.of(at.family, outcome, moments, added, unit)
            by_logit = WEIGHT_STD * at.gain * at.weights * ((given.means - blend) @ scores.mean)
            by_pattern = scores.log_dispersion + scores.variance * moments.variance
            gradient = np.r_[
                by_logit if weights is None else np.zeros(len(prior)),
                INTERCEPT_STD * unit * scores.mean.sum(),
                GAIN_STD * at.gain * (blend - base) @ scores.mean,
                scores.log_dispersion.sum(),
                FACTOR_STD * at.factors * (given.variances @ (pattern * scores.variance)),
                scores.shape,
                np.where(abs(np.log(pattern)) < MAX_LOG_PATTERN, by_pattern, 0) @ given.features,
            ]
            return theta @ theta / 2 - scores.log_likelihood, theta - gradient

        theta = np.zeros(sizes[-1] + given.features.shape[1])
        theta[: len(prior)] = start / WEIGHT_STD
        bounds = np.full((len(theta), 2), (-8.0, 8.0))
        bounds[sizes[2] : sizes[3]] = -4, 4
        tolerance = TOLERANCE * np.sqrt(max(len(outcome) / ROWS[0], 1))  # as the gradient's own noise grows
        options = {"ftol": 0, "gtol": tolerance, "maxiter": 200}  # the loss's level depends on the units
        result = optimize.minimize(objective, theta, jac=True, bounds=bounds, options=options)
        mode = replace(stack(result.x), converged=result.status != 1, iterations=int(result.nit))
        return replace(mode, level=inflation * mode.level, factors=inflation * mode.factors)


@dataclass(frozen=True, eq=False)
class Scores:
    """The log likelihood's derivatives: by each row's moments, and by the family's shape."""

    log_likelihood: float
    mean: np.ndarray
    variance: np.ndarray
    log_dispersion: np.ndarray
    shape: list[float]

    @classmethod
    def of(
        cls, family: Family, outcome: Outcome, at: Moments, added: np.ndarray | float, unit: float
    ) -> Scores:
        """A predictive law is warped, cut at bounds and rounded in NumPy, so it has no graph.

        But rows are independent, so one finite difference gives every row's derivative.
        """

        def logs(law: Family = family, m: float = 0, v: float = 0, d: float = 0) -> np.ndarray:
            dist = law.predictive(
                at.mean + outcome.offset + m, at.variance + added + v, at.dispersion * (1 + d)
            )
            return outcome.weight * np.nan_to_num(dist.logpdf(outcome.y), nan=-1e3).clip(min=-1e3)

        here, shapes = logs(), family.shape + STEP * np.eye(len(family.shape))
        return cls(
            here.sum(),
            (logs(m=STEP * unit) - logs(m=-STEP * unit)) / (2 * STEP * unit),
            (logs(v=STEP * unit**2) - here) / (STEP * unit**2),
            (logs(d=STEP) - here) / STEP if family.has_dispersion else np.zeros(len(here)),
            [np.sum(logs(family.with_shape(shape)) - here) / STEP for shape in shapes],
        )


def _starting_logits(given: Covariates, outcome: Outcome, prior: np.ndarray) -> np.ndarray:
    """Weights inverse to the experts' squared errors. The base starts at its prior."""
    blend = special.softmax(prior) @ given.means
    residual, information = outcome.working(blend, 1.0)
    errors = np.square(residual + blend - given.means) @ (outcome.weight * information) + 1e-12
    return np.where(prior == 0, np.log(errors[np.isfinite(prior)].min() / errors).clip(-5, 0), 0)
