"""Predictive distributions: one for each row, with SciPy's method names.

Arguments broadcast against the rows on their last axis: `cdf(y)` takes a value for each row, and
`cdf(grid[:, None])` gives grid × rows.
"""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

Rows = slice | np.ndarray

# The trapezoid rule over normal scores, whose levels reach far into both tails.
SCORES = np.linspace(-6, 6, 49)
LEVELS, LEVEL_WEIGHTS = special.ndtr(SCORES), special.softmax(-(SCORES**2) / 2)
TAIL = 1e-5
MAX_SUMMED = 200  # among more values than this, the steps are too small to matter


class Predictive(ABC):
    """The distribution of the outcome in each row, noise included. `dist[rows]` selects rows."""

    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @abstractmethod
    def std(self) -> np.ndarray: ...

    @abstractmethod
    def logpdf(self, y: ArrayLike) -> np.ndarray: ...

    @abstractmethod
    def cdf(self, y: ArrayLike) -> np.ndarray: ...

    @abstractmethod
    def ppf(self, q: ArrayLike) -> np.ndarray: ...

    @abstractmethod
    def __getitem__(self, rows: Rows) -> Predictive: ...

    def __len__(self) -> int:
        return self.mean().shape[-1]

    def __repr__(self) -> str:
        return f"<Predictive distribution of {len(self):,} rows>"

    def var(self) -> np.ndarray:
        return self.std() ** 2

    def median(self) -> np.ndarray:
        return self.ppf(0.5)

    def is_mass(self, y: ArrayLike) -> np.ndarray:
        """Where `pdf(y)` is the probability of exactly y, and no density."""
        return np.zeros(np.broadcast_shapes(np.shape(y), (len(self),)), bool)

    def pdf(self, y: ArrayLike) -> np.ndarray:
        return np.exp(self.logpdf(y))

    def interval(self, confidence: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The equal-tailed interval, as lower and upper bounds."""
        tail = tail_probability(confidence)
        return self.ppf(tail), self.ppf(1 - tail)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> np.ndarray:
        """One draw a row; `size=k` gives k × rows; a tuple is the whole shape, as in SciPy."""
        shape = self.mean().shape
        if size is not None:
            shape = size if isinstance(size, tuple) else (size, *shape)
        return self.ppf(np.random.default_rng(random_state).uniform(1e-300, 1, shape))

    def crps(self, y: ArrayLike) -> np.ndarray:
        """The continuous ranked probability score, ∫ (cdf(z) − 1{z ≥ y})² dz, by quadrature."""
        lower, center, upper = self.ppf(np.array([[0.25], [0.5], [0.75]]))
        if self.is_mass(center + 0.5).all():
            return crps_on_integers(self, y)
        if self.is_mass(np.array([lower, center, upper])).any():
            return crps_from_quantiles(self, y)
        width = (upper - lower) / 4
        # Under z = center + width·sinh(u) the integrand is smooth between the edges, and heavy tails
        # become short.
        at_y = np.arcsinh((floats(y) - center) / width)
        left, right = np.minimum(at_y, 0), np.maximum(at_y, 0)
        total = np.zeros(at_y.shape)
        for start, stop in [(left - 8, left), (left, right), (right, right + 8)]:
            for node, weight in zip(*special.roots_sh_legendre(24), strict=True):
                u = start + (stop - start) * node
                gap = self.cdf(center + width * np.sinh(u)) - (u > at_y)
                total += weight * (stop - start) * gap**2 * width * np.cosh(u)
        return total


def crps_from_quantiles(dist: Predictive, y: ArrayLike) -> np.ndarray:
    total = 0.0
    for level, weight in zip(LEVELS, LEVEL_WEIGHTS, strict=True):
        gap = dist.ppf(level) - floats(y)
        total = total + 2 * weight * gap * ((gap > 0) - level)
    return floats(total)


def crps_on_integers(dist: Predictive, y: ArrayLike) -> np.ndarray:
    low, high = dist.ppf(TAIL), dist.ppf(1 - TAIL)
    y = floats(y) + np.zeros(len(dist))
    total = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    wide = high - low > MAX_SUMMED
    if wide.any():
        total[..., wide] = crps_from_quantiles(dist[wide], y[..., wide])
    for step in range(int(np.max((high - low)[~wide], initial=0))):
        rows = ~wide & (low + step < high)
        value = low[rows] + step
        below, above = dist[rows].cdf(value), np.clip(value + 1 - y[..., rows], 0, 1)
        total[..., rows] += above * (1 - below) ** 2 + (1 - above) * below**2
    return total


class FromQuantiles(Predictive):
    """For distributions whose quantiles are cheap: their moments and scores are integrals of those."""

    def mean(self) -> np.ndarray:
        return self._moments[0]

    def std(self) -> np.ndarray:
        return self._moments[1]

    def crps(self, y: ArrayLike) -> np.ndarray:
        return crps_from_quantiles(self, y)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation."""
        median, first, second = self.median(), 0.0, 0.0
        for level, weight in zip(LEVELS, LEVEL_WEIGHTS, strict=True):
            gap = self.ppf(level) - median
            first, second = first + weight * gap, second + weight * gap**2
        return median + first, np.sqrt(np.maximum(second - first**2, 0))

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.moments()


class FromSciPy(Predictive):
    law_name: ClassVar[str]

    @property
    def law(self) -> Any:
        from scipy import stats  # it takes as long to import as a command takes to predict

        return getattr(stats, self.law_name)

    def __init__(self, *parameters: ArrayLike) -> None:
        self.parameters = np.broadcast_arrays(*map(floats, parameters))

    def __len__(self) -> int:
        return self.parameters[0].shape[-1]

    def mean(self) -> np.ndarray:
        return self.law.mean(*self.parameters)

    def std(self) -> np.ndarray:
        return self.law.std(*self.parameters)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.law.logpdf(y, *self.parameters)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.law.cdf(y, *self.parameters)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.law.ppf(q, *self.parameters)

    def __getitem__(self, rows: Rows) -> Predictive:
        part = copy.copy(self)
        part.parameters = tuple(each[..., rows] for each in self.parameters)
        return part


@dataclass(frozen=True, eq=False, repr=False)
class StandardNormal(Predictive):
    """N(0, 1) in every row. `normal` gives it a location and a scale."""

    rows: int

    def mean(self) -> np.ndarray:
        return np.zeros(self.rows)

    def std(self) -> np.ndarray:
        return np.ones(self.rows)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return -0.5 * (floats(y) ** 2 + np.log(2 * np.pi))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return special.ndtr(y)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return special.ndtri(floats(q))

    def crps(self, y: ArrayLike) -> np.ndarray:
        return y * (2 * self.cdf(y) - 1) + 2 * self.pdf(y) - 1 / np.sqrt(np.pi)

    def __getitem__(self, rows: Rows) -> Predictive:
        return StandardNormal(np.broadcast_to(0, self.rows)[rows].size)


@dataclass(frozen=True, eq=False, repr=False)
class StandardT(Predictive):
    """Student's t with `df` > 2 in every row. `student_t` gives it a location and a scale."""

    rows: int
    df: float

    def mean(self) -> np.ndarray:
        return np.zeros(self.rows)

    def std(self) -> np.ndarray:
        return np.full(self.rows, np.sqrt(self.df / (self.df - 2)))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        kernel = -(self.df + 1) / 2 * np.log1p(floats(y) ** 2 / self.df)
        return kernel - special.betaln(0.5, self.df / 2) - np.log(self.df) / 2

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return special.stdtr(self.df, y)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return np.copysign(special.stdtrit(self.df, floats(q)), floats(q) - 0.5)  # stdtrit gives +inf at 0

    def crps(self, y: ArrayLike) -> np.ndarray:
        # Jordan, Krüger and Lerch (2019), "Evaluating probabilistic forecasts with scoringRules".
        z, df = floats(y), self.df
        constant = np.sqrt(df) * np.exp(special.betaln(0.5, df - 0.5) - 2 * special.betaln(0.5, df / 2))
        return z * (2 * self.cdf(z) - 1) + 2 * (self.pdf(z) * (df + z**2) - constant) / (df - 1)

    def __getitem__(self, rows: Rows) -> Predictive:
        return StandardT(np.broadcast_to(0, self.rows)[rows].size, self.df)


class Affine(Predictive):
    """The distribution of `loc + scale · inner`."""

    def __init__(self, inner: Predictive, loc: ArrayLike, scale: ArrayLike) -> None:
        self.inner = inner
        self.loc, self.scale, _ = np.broadcast_arrays(floats(loc), floats(scale), np.empty(len(inner)))

    def __len__(self) -> int:
        return self.loc.shape[-1]

    def mean(self) -> np.ndarray:
        return self.loc + self.scale * self.inner.mean()

    def std(self) -> np.ndarray:
        return self.scale * self.inner.std()

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.logpdf(self._standardize(y)) - np.log(self.scale) * ~self.is_mass(y)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.inner.cdf(self._standardize(y))

    def ppf(self, q: ArrayLike) -> np.ndarray:
        return self.loc + self.scale * self.inner.ppf(q)

    def is_mass(self, y: ArrayLike) -> np.ndarray:
        return self.inner.is_mass(self._standardize(y))

    def crps(self, y: ArrayLike) -> np.ndarray:
        return self.scale * self.inner.crps(self._standardize(y))

    def __getitem__(self, rows: Rows) -> Predictive:
        return Affine(self.inner[rows], self.loc[..., rows], self.scale[..., rows])

    def _standardize(self, y: ArrayLike) -> np.ndarray:
        return (floats(y) - self.loc) / self.scale


def normal(loc: np.ndarray, scale: ArrayLike) -> Predictive:
    return Affine(StandardNormal(loc.shape[-1]), loc, scale)


def student_t(loc: np.ndarray, scale: ArrayLike, df: float) -> Predictive:
    return Affine(StandardT(loc.shape[-1], df), loc, scale)


def tail_probability(confidence: float) -> float:
    if not 0 <= confidence <= 1:
        raise ValueError(f"An interval's probability lies between 0 and 1, such as 0.9, not {confidence}.")
    return (1 - confidence) / 2


def floats(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, dtype=float)
