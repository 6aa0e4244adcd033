"""The monotone maps that took the skew out of a column or an outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...families import warped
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


class Unwarped(warped.Unwarped):
    """With the quadratures that gave those formats' means and scores."""

    crps = Predictive.crps

    def __init__(self, inner: Predictive, warp: Any) -> None:
        super().__init__(inner, warp)

    def __getitem__(self, rows: Rows) -> Predictive:
        return Unwarped(self.inner[rows], self.warp)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """By the trapezoid rule in u, where z = mean + std · sinh(u) makes heavy tails short."""
        center, width = self.inner.mean(), self.inner.std()
        middle, sums = self.warp.inverse(center), np.zeros((3, len(self)))
        for u in np.linspace(-8, 8, 65):
            z = center + width * np.sinh(u)
            weight, gap = self.inner.pdf(z) * np.cosh(u), self.warp.inverse(z) - middle
            sums += weight, weight * gap, weight * gap**2
        first, second = sums[1:] / sums[0]
        return middle + first, np.sqrt(second - first**2)
