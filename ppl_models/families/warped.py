"""A skew t on a scale that takes the skew out of the outcome. This is ShiftRegressor's `family="auto"`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from .base import Family
from .bounds import Bounds
from .discrete import Rounded
from .distributions import Affine, FromQuantiles, Predictive, Rows, floats
from .skewed import skew_t
from .two_part import Special, TwoPart

SKEW_EVIDENCE = 3.0  # nats by which a logarithm must beat the straight line
SPIKE_SHARE, MIN_SPIKE = 0.05, 5
MIN_DISTINCT = 10  # besides a spike


@dataclass(frozen=True)
class Warp:
    """A standardized log(sign · v + shift), continued by its tangents outside `low` and `high`.

    The tangents give it the whole line as domain and range, and keep a warped t's moments finite.
    With `low == high` it is straight.
    """

    sign: float = 1.0
    shift: float = 1.0
    low: float = 1.0
    high: float = 1.0
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def best(cls, x: np.ndarray, y: np.ndarray) -> "Warp":
        """The warp under which a Bayesian ridge regression on x gives a standardized y the most evidence."""
        options, (rows, columns) = _candidates(y), x.shape
        z = np.column_stack([warp(y) for warp in options])
        z -= z.mean(axis=0)
        basis, singular, _ = linalg.svd(x - x.mean(axis=0), full_matrices=False)
        along = (basis.T @ z) ** 2
        across = np.maximum((z**2).sum(axis=0) - along.sum(axis=0), 1e-12)
        variance = 1 + np.geomspace(1e-3, 1e4, 29)[:, None] * singular**2 / columns  # prior × direction
        evidence = -(rows - 1) * np.log(1 / variance @ along + across) - np.log(variance).sum(axis=1)[:, None]
        evidence = evidence.max(axis=0) / 2 + [np.log(warp.slope(y)).sum() for warp in options]
        evidence[0] += SKEW_EVIDENCE
        return options[evidence.argmax()]

    def __call__(self, v: ArrayLike) -> np.ndarray:
        u = self.sign * floats(v) + self.shift
        inside = u.clip(self.low, self.high)
        return (self.sign * (np.log(inside) + u / inside - 1) - self.center) / self.scale

    def inverse(self, z: ArrayLike) -> np.ndarray:
        log = self.sign * (self.center + self.scale * floats(z))
        inside = log.clip(np.log(self.low), np.log(self.high))
        return self.sign * (np.exp(inside) * (1 + log - inside) - self.shift)

    def slope(self, v: ArrayLike) -> np.ndarray:
        return 1 / (self.scale * (self.sign * floats(v) + self.shift).clip(self.low, self.high))


def _candidates(values: np.ndarray) -> list[Warp]:
    """The straight line, then logarithms of each strength from either end of standardized values."""
    options = [Warp()]
    for sign in (1.0, -1.0) if len(np.unique(values)) > 2 else ():
        edge = float((sign * values).min())
        gaps = sign * values - edge
        # A pole any closer would win by piling density on the rows that tie at the edge.
        closest = max(np.quantile(gaps[gaps > 0], max(0.05, np.mean(gaps == 0) / 2)), 1e-4)
        for low in (closest * 2 ** np.arange(np.log2(10 / closest))).tolist():
            logs = sign * np.log(gaps + low)
            options.append(Warp(sign, low - edge, low, float(gaps.max()) + low, logs.mean(), logs.std()))
    return options


class Unwarped(FromQuantiles):
    """The distribution of y, where `warp(y)` follows `inner`."""

    def __init__(self, inner: Predictive, warp: Warp) -> None:
        self.inner, self.warp = inner, warp

    def __len__(self) -> int:
        return len(self.inner)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.logpdf(self.warp(y)) + np.log(self.warp.slope(y))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.cdf(self.warp(y))

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.warp.inverse(self.inner.ppf(q))

    def __getitem__(self, rows: Rows) -> Predictive:
        return Unwarped(self.inner[rows], self.warp)


@dataclass(frozen=True, eq=False)
class Warped(Family):
    """η is the mean of the warped outcome. A `whole` outcome is rounded."""

    warp: Warp = field(default_factory=Warp)
    bounds: Bounds = field(default_factory=Bounds)
    whole: bool = False

    name, link_name = "auto", "warp"

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        noise, width = skew_t(variance, dispersion, self.shape)
        dist: Predictive = Affine(noise, mean, width)
        if self.warp.low != self.warp.high:
            dist = Unwarped(dist, self.warp)
        dist = self.bounds.around(Affine(dist, self.center, self.scale))
        return Rounded(dist) if self.whole else dist
