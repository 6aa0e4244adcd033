"""A regressor's predictive spread, from the residuals of held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..base.estimator import MIN_NOISE
from ..families.distributions import Predictive, student_t

DEGREES_OF_FREEDOM = (3.0, 4.0, 6.0, 10.0, 30.0, 1000.0)


@dataclass(frozen=True, eq=False)
class Spread:
    """Student-t noise, stretched in rows that have some `extra` variance beside the `typical`."""

    scale: float
    df: float
    typical: float

    @classmethod
    def fit(cls, residuals: np.ndarray, extra: np.ndarray) -> "Spread":
        count, typical = len(residuals), float(np.mean(residuals**2)) + MIN_NOISE**2
        sizes = np.abs(residuals) / np.sqrt(1 + extra / typical)
        fits = [(_t_scale(sizes, df), df) for df in DEGREES_OF_FREEDOM]
        scale, df = max(fits, key=lambda fit: student_t(np.zeros(count), *fit).logpdf(sizes).sum())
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


def _t_scale(sizes: np.ndarray, df: float) -> float:
    """The scale of highest likelihood, by EM."""
    squares = sizes**2 + MIN_NOISE**2
    variance = squares.mean()
    for _ in range(30):
        variance = np.mean(squares * (df + 1) / (df + squares / variance))
    return float(np.sqrt(variance))
