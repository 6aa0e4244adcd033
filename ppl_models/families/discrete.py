"""Predictive distributions on the whole numbers. Their `logpdf` is a log mass."""

import numpy as np
from numpy.typing import ArrayLike

from .distributions import (
    LEVEL_WEIGHTS,
    LEVELS,
    FromQuantiles,
    FromSciPy,
    Predictive,
    Rows,
    crps_on_integers,
    floats,
)

NEAR = 3  # whole numbers on each side of the median


class OnIntegers(FromQuantiles):
    def is_mass(self, y: ArrayLike) -> np.ndarray:
        return np.ones(np.broadcast_shapes(np.shape(y), (len(self),)), bool)

    def crps(self, y: ArrayLike) -> np.ndarray:
        return crps_on_integers(self, y)


class Counts(FromSciPy, OnIntegers):
    """The negative binomial with this mean, and the variance mean + excess · mean²."""

    law_name = "nbinom"

    def __init__(self, mean: np.ndarray, excess: np.ndarray) -> None:
        # SciPy's quantile search does not return for means near the largest whole float.
        mean, excess = np.clip(mean, 1e-8, 1e12), np.maximum(excess, 1e-7)
        super().__init__(1 / excess, 1 / (1 + excess * mean))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.law.logpmf(y, *self.parameters)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return np.maximum(super().ppf(q), 0)


class Rounded(OnIntegers):
    """The nearest whole number to a continuous outcome. Other values get the mass of the nearest."""

    def __init__(self, inner: Predictive) -> None:
        self.inner = inner

    def __len__(self) -> int:
        return len(self.inner)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        y = np.round(floats(y))
        mass = self.inner.cdf(y + 0.5) - self.inner.cdf(y - 0.5)
        if (mass > 1e-10).all():
            return np.log(mass)
        # Far in a tail the difference is lost to rounding.
        return np.where(mass > 1e-10, np.log(np.maximum(mass, 1e-10)), self.inner.logpdf(y))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.cdf(np.floor(floats(y)) + 0.5)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return np.ceil(self.inner.ppf(q) - 0.5) + 0.0

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """By the masses near the median, and by the unrounded quantiles further out."""
        median, first, second = self.median(), -NEAR, NEAR**2
        for step in range(-NEAR, NEAR):
            above = 1 - self.cdf(median + step)
            first, second = first + above, second + (2 * step + 1) * above
        for level, weight in zip(LEVELS, LEVEL_WEIGHTS, strict=True):
            gap = self.inner.ppf(level) - median
            near = gap.clip(-NEAR, NEAR)
            first, second = first + weight * (gap - near), second + weight * (gap**2 - near**2)
        return median + first, np.sqrt(np.maximum(second - first**2, 1e-12))

    def __getitem__(self, rows: Rows) -> Predictive:
        return Rounded(self.inner[rows])
