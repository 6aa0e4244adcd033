"""A regressor's predictive spread, from the residuals of held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from ...base.estimator import MIN_NOISE
from ...families.distributions import Predictive, student_t
from ...families.student_t import degrees_of_freedom


@dataclass(frozen=True, eq=False)
class Spread:
    """Student-t noise, stretched in rows that have some `extra` variance beside the `typical`."""

    scale: float
    df: float
    typical: float

    @classmethod
    def fit(cls, residuals: np.ndarray, extra: np.ndarray) -> Spread:
        count, typical = len(residuals), float(np.mean(residuals**2)) + MIN_NOISE**2
        sizes = np.abs(residuals) / np.sqrt(1 + extra / typical)
        scale, df = _fit_t(sizes + MIN_NOISE)
        # Residuals need not be shaped like any t. Keep the share of them inside the 90% interval within
        # a standard error of 90%.
        error = np.sqrt(0.9 * 0.1 / count)
        levels = np.minimum(0.9 * (1 + 1 / count) + np.array([-error, error]), 1)
        lower, upper = np.quantile(sizes, levels) / special.stdtrit(df, 0.95)
        scale = np.clip(scale, lower, upper if count >= 100 else np.inf)
        # Few residuals leave the scale itself uncertain, and they also chose the settings.
        df = max(1 / (1 / df + 1 / count), 2.1)
        return cls(max(float(scale * np.sqrt(count / (count - 2))), MIN_NOISE), df, typical)

    def around(self, mean: np.ndarray, extra: np.ndarray) -> Predictive:
        return student_t(mean, self.scale * np.sqrt(1 + extra / self.typical), self.df)


def _fit_t(sizes: np.ndarray) -> tuple[float, float]:
    """The scale and the degrees of freedom at their posterior mode, under the t family's prior."""

    def loss(values: np.ndarray) -> float:
        noise = student_t(np.zeros(len(sizes)), np.exp(values[0]), degrees_of_freedom(values[1:]))
        return float(values[1] ** 2 / 2 - noise.logpdf(sizes).sum()) / len(sizes)

    found = optimize.minimize(loss, [np.log(np.median(sizes)), 0], bounds=[(-30, 30), (-4, 4)]).x
    return float(np.exp(found[0])), float(degrees_of_freedom(found[1:]))
