"""Noise of any skew and any weight of tails, added to the outcome's mean. This is `family="auto"`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import integrate, special

from .base import Family
from .bounds import Bounds
from .distributions import Affine, Predictive, Rows, StandardT, floats
from .gaussian import Gaussian
from .student_t import degrees_of_freedom, squared_scale

SKEW_SD = 0.3  # the prior standard deviation of the log of the stretch
LEAST_GAP = 0.03  # of the noise's scale: how near to a bound the mean may come
LEVELS = special.ndtr(np.linspace(-6, 6, 241))


class SkewT(Predictive):
    """Student's t with its right half stretched and its left shrunk (Fernández and Steel 1998), at mean 0."""

    def __init__(self, rows: int, df: float, stretch: float) -> None:
        self.t, self.stretch, self.left = StandardT(rows, df), stretch, 1 / (1 + stretch**2)
        self.mode = -(stretch - 1 / stretch) * 2 * df / (df - 1) * float(self.t.pdf(0))

    def __len__(self) -> int:
        return self.t.rows

    def mean(self) -> np.ndarray:
        return self.t.mean()

    def std(self) -> np.ndarray:
        return np.sqrt(self.t.var() * (self.stretch**2 - 1 + self.stretch**-2) - self.mode**2)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.t.logpdf(self._unstretched(y)) + np.log(2 * self.stretch * self.left)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        z = self._unstretched(y)
        tail = 2 * self.t.cdf(-np.abs(z))
        return np.where(z < 0, self.left * tail, 1 - (1 - self.left) * tail)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        q = floats(q)
        is_left = q < self.left
        z = self.t.ppf(np.where(is_left, q / self.left, (1 - q) / (1 - self.left)) / 2)
        return self.mode + z * np.where(is_left, 1 / self.stretch, -self.stretch)

    def __getitem__(self, rows: Rows) -> Predictive:
        return SkewT(len(self.t[rows]), self.t.df, self.stretch)

    def _unstretched(self, y: ArrayLike) -> np.ndarray:
        z = floats(y) - self.mode
        return z * np.where(z < 0, self.stretch, 1 / self.stretch)


def skew_t(variance: np.ndarray, dispersion: np.ndarray, shape: Any) -> tuple[SkewT, np.ndarray]:
    """The standard noise, and its scale with the variance of its location added."""
    df, stretch = degrees_of_freedom(shape), np.exp(SKEW_SD * shape[1])
    width = np.sqrt(squared_scale(variance, dispersion, df)) * 2 / (stretch + 1 / stretch)
    return SkewT(width.shape[-1], df, stretch), width


@dataclass(frozen=True, eq=False)
class Skewed(Family):
    """Skewed noise would pull a t's estimate of the mean toward the mode, so η is fitted by least squares."""

    bounds: Bounds = field(default_factory=Bounds)

    name, link_name = "auto", "identity"
    keeps_total = True

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        return cls(float(y.mean()), float(y.std(ddof=0)), (0.0, 0.0))

    @property
    def support(self) -> Bounds:
        return self.bounds

    def within(self, bounds: Bounds) -> Family:
        return replace(self, bounds=bounds)

    dist = staticmethod(Gaussian.dist)  # the skew t is only the predictive

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        noise, width = skew_t(variance, dispersion, self.shape)
        mean, width = np.broadcast_arrays(self.center + self.scale * mean, self.scale * width)
        if not self.bounds:
            return Affine(noise, mean, width)
        mean = self._within_bounds(mean, width)
        return self.bounds.around(Affine(noise, self._location(noise, mean, width), width), mean)

    def given_draws(self, etas: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Predictive:
        """A draw moves the noise before the bounds cut it, as the variance of η widens it there."""
        if not self.bounds:
            return self.distribution(etas, variances, dispersion)
        eta, draws = etas[0], (0, 1)
        noise, whole = skew_t(eta.var(draws) + variances[0].mean(draws), dispersion.mean(draws), self.shape)
        mean = self._within_bounds(self.center + self.scale * eta.mean(draws), self.scale * whole)
        location = self._location(noise, mean, self.scale * whole) + self.scale * (eta - eta.mean(draws))
        return self.bounds.around(
            Affine(noise, location, self.scale * skew_t(variances[0], dispersion, self.shape)[1])
        )

    def _within_bounds(self, mean: np.ndarray, width: np.ndarray) -> np.ndarray:
        low, high = self.bounds.low, self.bounds.high
        margin = np.minimum(LEAST_GAP * width, min(self.center - low, high - self.center) / 20)
        return np.clip(mean, low + margin, high - margin)

    def _location(self, noise: SkewT, mean: np.ndarray, width: np.ndarray) -> np.ndarray:
        """Where the noise must lie to have this mean once the bounds have cut its tails."""
        z = noise.ppf(LEVELS)
        short = integrate.cumulative_trapezoid(LEVELS, z, initial=0)  # E max(z − noise, 0)
        over = integrate.cumulative_trapezoid(1 - LEVELS[::-1], -z[::-1], initial=0)[::-1]  # and the reverse
        raised = lowered = np.zeros(mean.shape)
        for _ in range(3 if np.isfinite([self.bounds.low, self.bounds.high]).all() else 1):
            raised = np.interp((mean - self.bounds.low) / width + lowered, over[::-1], short[::-1])
            lowered = np.interp((self.bounds.high - mean) / width + raised, short, over)
        return mean + width * (lowered - raised)
