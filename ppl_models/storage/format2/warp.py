"""The monotone maps that took the skew out of a column or an outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...families.distributions import Predictive, Rows


@dataclass(frozen=True, eq=False)
class Warp:
    """A standardized log(sign · v + shift), continued by its tangents outside `low` and `high`."""

    sign: Any = 1.0
    shift: Any = 1.0
    low: Any = 1.0
    high: Any = 1.0
    center: Any = 0.0
    scale: Any = 1.0

    def __call__(self, v: ArrayLike) -> np.ndarray:
        u = self.sign * np.asarray(v) + self.shift
        inside = np.clip(u, self.low, self.high)
        return (self.sign * (np.log(inside) + u / inside - 1) - self.center) / self.scale

    def inverse(self, z: np.ndarray) -> np.ndarray:
        log = self.sign * (self.center + self.scale * z)
        inside = np.clip(log, np.log(self.low), np.log(self.high))
        return self.sign * (np.exp(inside) * (1 + log - inside) - self.shift)

    def slope(self, v: ArrayLike) -> np.ndarray:
        return 1 / (self.scale * np.clip(self.sign * np.asarray(v) + self.shift, self.low, self.high))


class Unwarped(Predictive):
    """The distribution of y, where `warp(y)` follows `inner`."""

    def __init__(self, inner: Predictive, warp: Warp) -> None:
        self.inner, self.warp = inner, warp

    def __len__(self) -> int:
        return len(self.inner)

    def mean(self) -> np.ndarray:
        return self._moments[0]

    def std(self) -> np.ndarray:
        return self._moments[1]

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.logpdf(self.warp(y)) + np.log(self.warp.slope(y))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.cdf(self.warp(y))

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.warp.inverse(self.inner.ppf(q))

    def __getitem__(self, rows: Rows) -> Predictive:
        return Unwarped(self.inner[rows], self.warp)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """By the trapezoid rule in u, where z = mean + std · sinh(u) makes heavy tails short."""
        center, width = self.inner.mean(), self.inner.std()
        middle, sums = self.warp.inverse(center), np.zeros((3, len(self)))
        for u in np.linspace(-8, 8, 65):
            z = center + width * np.sinh(u)
            weight, gap = self.inner.pdf(z) * np.cosh(u), self.warp.inverse(z) - middle
            sums += weight, weight * gap, weight * gap**2
        first, second = sums[1:] / sums[0]
        return middle + first, np.sqrt(second - first**2)
