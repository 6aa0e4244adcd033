"""Monotone maps that take the skew out of a column or an outcome."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..families.distributions import Predictive, Rows

SKEW_EVIDENCE = 3.0  # nats by which a logarithm must beat the straight line


@dataclass(frozen=True, eq=False)
class Warp:
    """A standardized log(sign · v + shift), continued by its tangents outside `low` and `high`.

    The tangents give it the whole line as domain and range, and keep a warped t's moments finite.
    With `low == high` it is straight. Fields that are arrays warp one column each.
    """

    sign: np.ndarray
    shift: np.ndarray
    low: np.ndarray
    high: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __call__(self, v: ArrayLike) -> np.ndarray:
        u = self.sign * v + self.shift
        inside = u.clip(self.low, self.high)
        return (self.sign * (np.log(inside) + u / inside - 1) - self.center) / self.scale

    def inverse(self, z: ArrayLike) -> np.ndarray:
        log = self.sign * (self.center + self.scale * z)
        inside = log.clip(np.log(self.low), np.log(self.high))
        return self.sign * (np.exp(inside) * (1 + log - inside) - self.shift)

    def slope(self, v: ArrayLike) -> np.ndarray:
        return 1 / (self.scale * (self.sign * v + self.shift).clip(self.low, self.high))


def straight() -> Warp:
    return Warp(*np.array([1.0, 1, 1, 1, 0, 1]))


def warp_columns(x: np.ndarray) -> Warp:
    """For each column, the warp under which it is closest to normal."""
    chosen = []
    for values in x.T:
        options = _candidates(values)
        chosen.append(_best(options, np.log(options.slope(values[:, None])).sum(axis=0)))
    return Warp(*np.transpose(chosen))


def warp_outcome(x: np.ndarray, y: np.ndarray) -> Warp:
    """The warp under which a Bayesian ridge regression on x gives y the most evidence."""
    options, (rows, columns) = _candidates(y), x.shape
    z = options(y[:, None])
    basis, singular, _ = linalg.svd(x - x.mean(axis=0), full_matrices=False)
    along = (basis.T @ z) ** 2
    across = np.maximum((z**2).sum(axis=0) - along.sum(axis=0), 0)
    variance = 1 + np.geomspace(1e-3, 1e4, 29)[:, None] * singular**2 / columns  # prior × direction
    evidence = -(rows - 1) * np.log(1 / variance @ along + across) - np.log(variance).sum(axis=1)[:, None]
    return Warp(*_best(options, evidence.max(axis=0) / 2 + np.log(options.slope(y[:, None])).sum(axis=0)))


def _candidates(values: np.ndarray) -> Warp:
    """The straight line, then logarithms of each strength from either end of standardized values."""
    options = [astuple(straight())]
    for sign in (1, -1) if len(np.unique(values)) > 2 else ():
        edge = (sign * values).min()
        gaps = sign * values - edge
        # A pole any closer would win by piling density on the rows that tie at the edge.
        closest = max(np.quantile(gaps[gaps > 0], max(0.05, np.mean(gaps == 0) / 2)), 1e-4)
        for low in closest * 2 ** np.arange(np.log2(10 / closest)):
            logs = sign * np.log(gaps + low)
            options.append((sign, low - edge, low, gaps.max() + low, logs.mean(), logs.std()))
    return Warp(*np.transpose(options))


def _best(options: Warp, evidence: np.ndarray) -> np.ndarray:
    return np.array(astuple(options))[:, np.argmax(evidence + SKEW_EVIDENCE * (options.low == options.high))]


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
