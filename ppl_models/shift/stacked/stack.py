"""One law around the experts' held-out opinions: their weights, the noise's pattern and its shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from ...data.sample import evidence_weights
from ...families.base import Family
from .outcome import Outcome

ROWS = (3_000, 100_000)  # the least and the most that are read, and between them a fifth of all
TEMPERING, MAX_LOG_RATIO = 0.5, 3.0  # of the density ratio, by which the rows are weighted
PRIOR_LOG_WEIGHTS = np.array([0.0, 0.0, 0.0, 0.0, -3.0])
WEIGHT_STD = 1.4
MAX_LOG_PATTERN = 4.0
STEP = 1e-5
TOLERANCE = 0.3  # of the gradient, in nats for one prior standard deviation, with the least rows


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the law reads in each row.

    Attributes
    ----------
    means : the experts' linear predictors, experts × rows.
    variances : kinds × rows, which add to the linear predictor's variance with a factor each.
    cues : rows × what the log of the noise may follow, each scaled so that its slope's prior is standard.
    """

    means: np.ndarray
    variances: np.ndarray
    cues: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Evidence:
        return Evidence(self.means[:, rows], self.variances[:, rows], self.cues[rows])


@dataclass(frozen=True, eq=False)
class Stack:
    """η ~ N(intercept + gain · weights · means, pattern · factors · variances).

    The pattern is exp(cues · slopes). The family's dispersion is `level` times the pattern.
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

    def __call__(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The linear predictor's mean and variance, and the dispersion."""
        pattern = self._pattern(evidence)
        mean = self.intercept + self.gain * (self.weights @ evidence.means)
        return mean, pattern * (self.factors @ evidence.variances), pattern * self.level

    def _pattern(self, evidence: Evidence) -> np.ndarray:
        return np.exp((evidence.cues @ self.slopes).clip(-MAX_LOG_PATTERN, MAX_LOG_PATTERN))

    @classmethod
    def of_base(cls, family: Family) -> Stack:
        return cls(family, np.eye(len(PRIOR_LOG_WEIGHTS))[-1], 0.0, 1.0, 1.0, np.zeros(3), np.zeros(0))

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        outcome: Outcome,
        present: np.ndarray,
        weights: np.ndarray | None = None,
        known: np.ndarray | None = None,
    ) -> Stack:
        """The posterior mode, given held-out rows. Only the `present` experts count; `weights` fixes theirs.

        `known` is a further variance of each row's linear predictor.
        """
        rows = slice(np.clip(len(outcome) // 5, *ROWS))
        evidence, outcome, family = evidence[rows], outcome[rows], outcome.family
        weight = evidence_weights(
            outcome.weight * np.exp(TEMPERING * outcome.log_ratio.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))
        )
        added = 0.0 if known is None else known[rows]
        base = float(evidence.means[-1, 0])
        prior = np.where(present, PRIOR_LOG_WEIGHTS, -np.inf)
        first = special.softmax(prior) if weights is None else weights
        residual, information = outcome.working(first @ evidence.means, 1.0)
        errors = (
            np.square(residual + first @ evidence.means - evidence.means) @ (weight * information) + 1e-12
        )
        start = np.log(errors[present].min() / errors).clip(-5, 0) * (weights is None) * (prior == 0)
        pilot = (
            special.softmax(prior + start) @ evidence.means if weights is None else weights @ evidence.means
        )
        level = outcome.dispersion(pilot)
        unit = float(np.mean(outcome.working(pilot, level)[1])) ** -0.5
        sizes = np.cumsum([len(prior), 3, len(evidence.variances), len(family.shape)])

        def stack(theta: np.ndarray) -> Stack:
            logits, (intercept, gain, log_level), factors, shape, slopes = np.split(theta, sizes)
            gain = np.exp(0.1 * gain)
            return cls(
                family.with_shape(shape),
                special.softmax(prior + WEIGHT_STD * logits) if weights is None else weights,
                float(base * (1 - gain) + 0.3 * unit * intercept),
                float(gain),
                float(level * np.exp(log_level - 0.3)),
                np.exp(0.7 * factors - 0.4),
                slopes,
            )

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            at = stack(theta)
            mean, variance, dispersion = at(evidence)

            def logs(law: Family = at.family, m: float = 0, v: float = 0, d: float = 0) -> np.ndarray:
                dist = law.predictive(mean + outcome.offset + m, variance + added + v, dispersion * (1 + d))
                return weight * np.nan_to_num(dist.logpdf(outcome.y), nan=-1e3).clip(min=-1e3)

            # Rows are independent, so one difference gives every row's derivative.
            here = logs()
            by_mean = (logs(m=STEP * unit) - logs(m=-STEP * unit)) / (2 * STEP * unit)
            by_variance = (logs(v=STEP * unit**2) - here) / (STEP * unit**2)
            by_level = (logs(d=STEP) - here) / STEP if family.has_dispersion else 0 * here
            shapes = at.family.shape + STEP * np.eye(len(family.shape))
            blend, pattern = at.weights @ evidence.means, at._pattern(evidence)
            gradient = np.r_[
                WEIGHT_STD * at.gain * at.weights * ((evidence.means - blend) @ by_mean) * (weights is None),
                0.3 * unit * by_mean.sum(),
                0.1 * at.gain * (blend - base) @ by_mean,
                by_level.sum(),
                0.7 * at.factors * (evidence.variances @ (pattern * by_variance)),
                [np.sum(logs(family.with_shape(shape)) - here) / STEP for shape in shapes],
                ((by_level + by_variance * variance) * (abs(np.log(pattern)) < MAX_LOG_PATTERN))
                @ evidence.cues,
            ]
            return theta @ theta / 2 - here.sum(), theta - gradient

        theta = np.zeros(sizes[-1] + evidence.cues.shape[1])
        theta[: len(prior)] = start / WEIGHT_STD
        bounds = np.full((len(theta), 2), (-8.0, 8.0))
        bounds[sizes[2] : sizes[3]] = -4, 4
        tolerance = TOLERANCE * np.sqrt(max(len(outcome) / ROWS[0], 1))  # as the gradient's own noise grows
        options = {"ftol": 0, "gtol": tolerance, "maxiter": 200}  # the loss's level depends on the units
        result = optimize.minimize(objective, theta, jac=True, bounds=bounds, options=options)
        return replace(stack(result.x), converged=result.status != 1, iterations=int(result.nit))
