"""A skew t on a scale that takes the skew out of the outcome. This is ShiftRegressor's `family="auto"`."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from ..data.readings.far import chance_has_a_cause
from ..data.tables import read_table
from .base import Family
from .bounds import Bounds
from .discrete import Rounded
from .distributions import Affine, FromQuantiles, Predictive, Rows, floats
from .gaussian import Gaussian
from .skewed import skew_t
from .two_part import Special, TwoPart

SKEW_EVIDENCE, SKEW_GAIN = 5.0, 0.005  # nats, and nats a row, by which a logarithm must beat the line
SPIKE_SHARE, SPIKE_RATIO = 0.05, 5  # of the rows, and to the count of each value nearby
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
    def best(cls, x: np.ndarray, y: np.ndarray) -> Warp:
        """The warp under which a Bayesian ridge regression on x gives a standardized y the most evidence."""
        options, (rows, columns) = _candidates(y), x.shape
        z = np.column_stack([warp(y) for warp in options])
        z -= z.mean(axis=0)
        basis, singular, _ = linalg.svd(x - x.mean(axis=0), full_matrices=False)
        along = (basis.T @ z) ** 2
        across = np.maximum((z**2).sum(axis=0) - along.sum(axis=0), 1e-12)
        variance = 1 + np.geomspace(1e-3, 1e4, 29)[:, None] * singular**2 / columns  # prior × direction
        evidence = -(rows - 1) * np.log(1 / variance @ along + across) - np.log(variance).sum(axis=1)[:, None]
        return _likeliest(options, y, evidence.max(axis=0) / 2)

    @classmethod
    def to_normal(cls, values: np.ndarray) -> Warp:
        """The warp under which standardized values are closest to normal."""
        options = _candidates(values)
        if len(options) == 1:
            return cls()
        return _likeliest(options, values, -len(values) * np.log([values.std(), *np.ones(len(options) - 1)]))

    @property
    def is_straight(self) -> bool:
        return self.low == self.high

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


def _likeliest(options: list[Warp], values: np.ndarray, evidence: np.ndarray) -> Warp:
    """Given the evidence for the values as each option warps them."""
    evidence = evidence + [np.log(warp.slope(values)).sum() for warp in options]
    evidence[0] += max(SKEW_EVIDENCE, SKEW_GAIN * len(values))
    return options[evidence.argmax()]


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
    """η is the mean of the warped outcome, which is fitted by least squares between `fences`.

    A `whole` outcome is rounded.
    """

    bounds: Bounds = field(default_factory=Bounds)
    whole: bool = False
    warp: Warp = field(default_factory=Warp)
    fences: tuple[float, float] = (-np.inf, np.inf)

    name = "auto"
    dist = staticmethod(Gaussian.dist)  # the skew t is only the predictive

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        """A spike, such as the zeros of an amount, gets a part of its own."""
        values, counts = np.unique(y, return_counts=True)
        top = int(counts.argmax())
        beside = np.delete(counts[max(top - 2, 0) : top + 3], min(top, 2)).max(initial=0)
        if counts[top] >= max(SPIKE_SHARE * len(y), SPIKE_RATIO * beside) and len(values) > MIN_DISTINCT:
            return TwoPart.around(cls.for_outcome(y[y != values[top]]), Special.exactly(float(values[top])))
        whole = (values % 1 == 0).all() and np.median(np.diff(values)) == 1 and len(values) <= len(y) / 2
        return cls(float(y.mean()), float(y.std(ddof=0)), (0.0, 0.0), whole=bool(whole))

    @property
    def support(self) -> Bounds:
        return self.bounds

    def within(self, bounds: Bounds) -> Family:
        if self.whole:  # or rounding could pass them
            bounds = replace(bounds, low=float(np.ceil(bounds.low)), high=float(np.floor(bounds.high)))
        return replace(self, bounds=bounds)

    def suited_to(self, x: np.ndarray, y: np.ndarray) -> Family:
        if not np.ptp(y):
            return self
        warp = Warp.best(x, super().response(y))
        warped = warp(super().response(y))
        low, high = np.quantile(warped, [0.05, 0.95]).tolist()
        low, high = (low - (high - low) / 2, high + (high - low) / 2) if high > low else (-np.inf, np.inf)
        # A heavy tail would pull on the rows near it, but outcomes that the columns account for are no tail.
        low, high = (
            side * np.inf if beyond.any() and chance_has_a_cause(read_table(x), beyond) else fence
            for side, fence, beyond in [(-1, low, warped < low), (1, high, warped > high)]
        )
        return replace(self, warp=warp, fences=(low, high))

    @property
    def link_name(self) -> str:  # type: ignore[override]
        return "identity" if self.warp.is_straight else "warp"

    @property
    def plain(self) -> Family:
        return self if self.link_name == "identity" else replace(self, warp=Warp(), fences=(-np.inf, np.inf))

    def response(self, y: np.ndarray) -> np.ndarray:
        return self.warp(super().response(y))

    def expected(self, eta: np.ndarray) -> np.ndarray:
        """Without noise."""
        return self.center + self.scale * self.warp.inverse(eta[0])

    def statistics(self, y: np.ndarray) -> np.ndarray:
        return self.response(y).clip(*self.fences)[None]

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        noise, width = skew_t(np.zeros(1), dispersion + variance, self.shape)
        dist: Predictive = Affine(noise, mean, width)
        if self.link_name == "warp":
            dist = Unwarped(dist, self.warp)
        dist = self.bounds.around(Affine(dist, self.center, self.scale))
        return Rounded(dist) if self.whole else dist
