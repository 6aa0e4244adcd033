"""How the noise variance changes from row to row."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from sklearn.linear_model import BayesianRidge

from ...families.distributions import Predictive, student_t
from .expansion import Rows
from .laplace import MIN_VARIANCE, Laplace

MIN_ROWS = 100
ROWS_PER_FEATURE = 15
MAX_FEATURES = 100
MAX_RATIO = 15.0  # of a squared residual to its variance, so that no outlier steers the fit
LOG_RANGE = 4.0
TAILS = (4.0, 6.0, 10.0, 20.0, 100.0)
PRIOR_ROWS = 10


@dataclass(frozen=True, eq=False)
class NoiseShape:
    """A log-linear function of the predicted mean and, if `detailed`, of each term and numeric axis."""

    knots: np.ndarray
    detailed: bool
    slopes: np.ndarray
    offset: float = 0.0
    bounds: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def fit(cls, rows: Rows, mean: np.ndarray, squares: np.ndarray) -> "NoiseShape":
        """A gamma regression of squared residuals by Fisher scoring, with its penalty from the evidence."""
        knots = np.quantile(mean, [0.02, 0.2, 0.5, 0.8, 0.98])
        detailed = 2 * (rows.x.shape[1] + rows.u.shape[1]) < min(MAX_FEATURES, len(rows) / ROWS_PER_FEATURE)
        features = _features(rows, mean, knots, detailed)
        if len(rows) < MIN_ROWS or not squares.any():
            return cls(knots, detailed, np.zeros(features.shape[1]))
        squares, log_variance = squares / squares.mean(), np.zeros(len(rows))
        for _ in range(5):
            working = log_variance + (squares * np.exp(-log_variance)).clip(max=MAX_RATIO) - 1
            ridge = BayesianRidge(lambda_init=100, max_iter=30).fit(features, working)
            log_variance = ridge.predict(features).clip(-LOG_RANGE, LOG_RANGE)
        lowest, highest = np.quantile(log_variance, [0.005, 0.995])
        return cls(knots, detailed, ridge.coef_, float(ridge.intercept_), (float(lowest), float(highest)))

    def variance(self, rows: Rows, mean: np.ndarray) -> np.ndarray:
        features = _features(rows, mean, self.knots, self.detailed)
        return np.exp((features @ self.slopes + self.offset).clip(*self.bounds))


@dataclass(frozen=True, eq=False)
class Noise:
    """The outcome about its mean: Student's t, whose noise variance is `level` times the shape."""

    shape: NoiseShape
    level: float
    df: float

    @classmethod
    def fit(cls, fit: Laplace, relevance: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> "Noise":
        """The level and tails that best fit the first block's held-out moments, by each row's relevance."""
        place, rows = next(fit.rows.blocks())
        y = fit.working()[0][place]
        errors, assumed = y - mean, fit.noise / fit.weight[place]
        squares = errors**2 * assumed / (assumed + variance)
        shape = NoiseShape.fit(rows, mean, squares)
        start = max(float(squares.mean()), MIN_VARIANCE)
        noise = start * shape.variance(rows, mean)

        def loss(log_factor: float, df: float) -> float:
            dist = _student(mean, variance + np.exp(log_factor) * noise, df)
            return float(PRIOR_ROWS * log_factor**2 / 4 - relevance[place] @ dist.logpdf(y))

        # With few rows the noise's own uncertainty makes the tails heavy.
        most = max(len(fit.y) - fit.determined().sum(), min(TAILS))
        trials = [
            (optimize.minimize_scalar(loss, bounds=(-3, 3), args=(df,)), df) for df in TAILS if df <= most
        ]
        best, df = min(trials, key=lambda trial: trial[0].fun)
        return cls(shape, start * float(np.exp(best.x)), df)

    def predictive(self, rows: Rows, mean: np.ndarray, variance: np.ndarray) -> Predictive:
        return _student(mean, variance + self.level * self.shape.variance(rows, mean), self.df)


def _student(mean: np.ndarray, variance: np.ndarray, df: float) -> Predictive:
    return student_t(mean, np.sqrt(variance * (1 - 2 / df)), df)


def _features(rows: Rows, mean: np.ndarray, knots: np.ndarray, detailed: bool) -> np.ndarray:
    width = np.diff(knots) + (knots[-1] - knots[0]) / 20 + 1e-6
    ramps = 3 * ((mean[:, None] - knots[:-1]) / width).clip(0, 1)
    columns = [ramps, np.log(np.square(rows.x).mean(axis=1, keepdims=True) + 0.5)]
    if detailed:
        values = np.hstack([rows.x[:, :-1], np.nan_to_num(rows.u[:, ~rows.coordinates.categorical])]).clip(
            -3, 3
        )
        columns += [values, np.hypot(values, 0.5)]
    return np.hstack(columns)
