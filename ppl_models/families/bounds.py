"""An outcome's bounds, and predictive distributions that keep within them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..data.readings.support import TIED_SHARE
from .distributions import FromQuantiles, Predictive, Rows, floats


@dataclass(frozen=True)
class Bounds:
    """What would pass a bound is spread over the margin inside it. With no margin, it is a mass there.

    No sample proves a bound, so a value beyond an inferred one keeps the share `leak` of its density.
    """

    low: float = -np.inf
    high: float = np.inf
    low_margin: float = 0.0
    high_margin: float = 0.0
    leak: float = 0.0

    @classmethod
    def declared(cls, low: float, high: float, y: np.ndarray) -> Bounds:
        return cls(low, high, _margin(y, low), _margin(-y, -high))

    @property
    def ends(self) -> tuple[float | None, float | None]:
        """As a user declares them."""
        low, high = (end + 0.0 if np.isfinite(end) else None for end in (self.low, self.high))
        return low, high

    def __bool__(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    def around(self, inner: Predictive, mean: np.ndarray | None = None) -> Predictive:
        return Bounded(inner, self, mean) if self else inner


def _margin(y: np.ndarray, low: float) -> float:
    if np.isinf(low) or np.mean(y == low) > TIED_SHARE:
        return 0.0
    return float(min(y[y > low].min() - low, y.std() / 100))


class Bounded(FromQuantiles):
    def __init__(self, inner: Predictive, bounds: Bounds, mean: np.ndarray | None) -> None:
        self.inner, self.bounds, self.known_mean = inner, bounds, mean
        self.floor, self.ceiling = bounds.low + bounds.low_margin, bounds.high - bounds.high_margin

    def __len__(self) -> int:
        return len(self.inner)

    def mean(self) -> np.ndarray:
        return super().mean() if self.known_mean is None else self.known_mean

    def is_mass(self, y: ArrayLike) -> np.ndarray:
        bounds, y = self.bounds, floats(y) + np.zeros(len(self))
        return ((y == bounds.low) & (bounds.low_margin == 0)) | (
            (y == bounds.high) & (bounds.high_margin == 0)
        )

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        bounds, y, density = self.bounds, floats(y), self.inner.logpdf(y)
        with np.errstate(divide="ignore"):
            if (low := (y < self.floor) | (y == bounds.low)).any():
                density = np.where(low, np.log(self._below / (bounds.low_margin or 1)), density)
            if (high := (y > self.ceiling) | (y == bounds.high)).any():
                density = np.where(high, np.log(self._above / (bounds.high_margin or 1)), density)
            if (outside := (y < bounds.low) | (y > bounds.high)).any():
                density = np.where(outside, np.log(bounds.leak) + self.inner.logpdf(y), density)
        return density

    def cdf(self, y: ArrayLike) -> np.ndarray:
        bounds, y, below = self.bounds, floats(y), self.inner.cdf(y)
        if (low := y < self.floor).any():
            below = np.where(low, self._below * _ramp(y - bounds.low, bounds.low_margin), below)
        if (high := y >= self.ceiling).any():
            below = np.where(high, 1 - self._above * _ramp(bounds.high - y, bounds.high_margin), below)
        return below

    def ppf(self, q: ArrayLike) -> np.ndarray:
        bounds, q, y = self.bounds, floats(q), self.inner.ppf(q)
        if (low := y < self.floor).any():
            y = np.where(low, bounds.low + bounds.low_margin * np.minimum(q / self._below, 1), y)
        if (high := y > self.ceiling).any():
            y = np.where(high, bounds.high - bounds.high_margin * np.minimum((1 - q) / self._above, 1), y)
        return y

    def __getitem__(self, rows: Rows) -> Predictive:
        return Bounded(
            self.inner[rows], self.bounds, None if self.known_mean is None else self.known_mean[..., rows]
        )

    @cached_property
    def _below(self) -> np.ndarray:
        return np.maximum(self.inner.cdf(self.floor), 1e-300)

    @cached_property
    def _above(self) -> np.ndarray:
        return np.maximum(1 - self.inner.cdf(self.ceiling), 1e-16)


def _ramp(distance: np.ndarray, margin: float) -> np.ndarray:
    return np.clip(distance / margin, 0, 1) if margin else np.zeros_like(distance)
