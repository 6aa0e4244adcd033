"""An outcome that is either special, such as exactly 0 or far from all others, or follows a usual family."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .base import Family
from .bernoulli import Bernoulli
from .bounds import Bounds
from .distributions import Predictive, Rows, floats, student_t

SPECIAL_DF = 4.0
SPECIAL_SPREAD = 15 * np.pi / 64  # half the mean distance between two draws of that t


@dataclass(frozen=True)
class Special:
    """The outcomes from `low` to `high`: one exact value if `width` is 0, and otherwise a t about it."""

    value: float
    width: float
    low: float
    high: float
    bounds: Bounds = Bounds()  # noqa: RUF009

    @classmethod
    def exactly(cls, value: float) -> Special:
        return cls(value, 0.0, value, value)

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, usual: float) -> Special:
        """About some far values, whose mean it keeps. Only one that repeats is exact."""
        mean = float(np.average(values, weights=weights))
        if len(values) > 1 and np.ptp(values) == 0:
            return cls.exactly(float(values[0]))
        width = np.hypot(values.std() / np.sqrt(2), (mean - usual) / 10 / np.sqrt(len(values)))
        return cls(mean, float(width), float(values.min()), float(values.max()))

    def holds(self, y: ArrayLike) -> np.ndarray:
        return (self.low <= floats(y)) & (floats(y) <= self.high)

    @property
    def spread(self) -> Predictive:
        about = student_t(np.array([self.value]), self.width, SPECIAL_DF)
        return self.bounds.around(about) if self.width else about


class Spliced(Predictive):
    """The special outcomes with the probability `chance`, and otherwise the usual ones."""

    def __init__(self, usual: Predictive, special: Special, chance: np.ndarray) -> None:
        self.usual, self.special, self.chance = usual, special, chance.clip(1e-12, 1 - 1e-12)

    def __len__(self) -> int:
        return len(self.usual)

    def mean(self) -> np.ndarray:
        return self.usual.mean() + self.chance * (self.special.value - self.usual.mean())

    def std(self) -> np.ndarray:
        between = self.chance * (self.special.value - self.usual.mean()) ** 2
        return np.sqrt(
            (1 - self.chance) * (self.usual.var() + between) + self.chance * self.special.spread.var()
        )

    def is_mass(self, y: ArrayLike) -> np.ndarray:
        return self.usual.is_mass(y) | (self.special.holds(y) & (self.special.width == 0))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        usual = np.log1p(-self.chance) + self.usual.logpdf(y)
        if self.special.width:
            return np.logaddexp(usual, np.log(self.chance) + self.special.spread.logpdf(y))
        special = np.logaddexp(np.log(self.chance), np.where(self.usual.is_mass(y), usual, -np.inf))
        return np.where(self.special.holds(y), special, usual)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        special = self.special.spread.cdf(y) if self.special.width else floats(y) >= self.special.value
        return (1 - self.chance) * self.usual.cdf(y) + self.chance * special

    def ppf(self, q: ArrayLike) -> np.ndarray:
        # The two parts hardly overlap, so the special one takes one stretch of the probabilities.
        q = floats(q)
        within = (q - (1 - self.chance) * self.usual.cdf(self.special.value)) / self.chance
        usual = self.usual.ppf(np.clip((q - self.chance * (within > 0)) / (1 - self.chance), 0, 1))
        special = self.special.spread.ppf(within.clip(1e-9, 1 - 1e-9))
        return np.where((within >= 0) & (within <= 1), special, usual)

    def crps(self, y: ArrayLike) -> np.ndarray:
        # A mixture scores its parts' average, less a share of ∫ (one cdf − the other)², which is `apart`.
        value, spread = self.special.value, self.special.spread
        apart, special = self.usual.crps(np.full(len(self), value)), np.abs(floats(y) - value)
        if self.special.width:
            special = spread.crps(y)
            apart -= SPECIAL_SPREAD * self.special.width
        return (1 - self.chance) * (self.usual.crps(y) - self.chance * apart) + self.chance * special

    def __getitem__(self, rows: Rows) -> Predictive:
        return Spliced(self.usual[rows], self.special, self.chance[..., rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoPart(Family):
    """The usual family's linear predictors come first. The last is the log odds of a special outcome."""

    usual: Family
    special: Special
    typical_exposure: float | None = None  # its log, where the chance of a zero follows the exposure

    @classmethod
    def around(cls, usual: Family, special: Special) -> TwoPart:
        return cls(usual.center, usual.scale, usual.shape, usual=usual, special=special)

    @property
    def link_name(self) -> str:  # type: ignore[override]
        return self.usual.link_name

    @property
    def ratio_name(self) -> str | None:  # type: ignore[override]
        return self.usual.ratio_name

    @property
    def outputs(self) -> int:
        return self.usual.outputs + 1

    @property
    def support(self) -> Bounds:
        """The usual outcomes' bounds, but for one that the special outcomes pass."""
        usual, special = self.usual.support, self.special
        low, high = (usual.low if usual.low <= special.low else -np.inf), usual.high
        return Bounds(low, high if high >= special.high else np.inf)

    def within(self, bounds: Bounds) -> Family:
        special = replace(self.special, bounds=bounds) if self.special.width else self.special
        return replace(self, usual=self.usual.within(bounds), special=special)

    def factors(self, y: np.ndarray) -> list[tuple[Family, np.ndarray, np.ndarray]]:
        is_special = self.special.holds(y)
        rows = np.flatnonzero(~is_special)
        usual = [(family, rows[own], values) for family, own, values in self.usual.factors(y[rows])]
        return [*usual, (Bernoulli(), np.arange(len(y)), is_special.astype(float))]

    @property
    def factor_labels(self) -> list[str | None]:
        return [*self.usual.factor_labels, "zero" if self.special == Special.exactly(0.0) else None]

    def with_exposure(self, log_exposure: np.ndarray) -> Family:
        typical = float(np.log(np.mean(np.exp(log_exposure)))) if self.factor_labels[-1] == "zero" else None
        return replace(self, usual=self.usual.with_exposure(log_exposure), typical_exposure=typical)

    def offsets(self, log_exposure: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The odds against a zero are proportional to the exposure, and the amounts make up the rest."""
        offsets = np.zeros(means.shape)
        offsets[:-1] = self.usual.offsets(log_exposure, means[:-1], variances[:-1])
        if self.typical_exposure is not None:
            offsets[-1] = self.typical_exposure - log_exposure
            typical, own = (
                Bernoulli().predictive(eta, variances[-1], np.ones(1)).log_probabilities()[0]
                for eta in (means[-1], means[-1] + offsets[-1])
            )
            offsets[0] += typical - own
        return offsets

    def with_factors(self, fitted: list[Family]) -> Family:
        return replace(self, usual=self.usual.with_factors(fitted[:-1]), shape=fitted[0].shape)

    def distribution(self, means: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Spliced:
        chance = Bernoulli().predictive(means[-1], variances[-1], dispersion).probabilities()[1]
        return Spliced(self.usual.distribution(means[:-1], variances[:-1], dispersion), self.special, chance)

    def given_draws(self, etas: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Spliced:
        chance = Bernoulli().predictive(etas[-1], variances[-1], dispersion).probabilities()[1]
        return Spliced(self.usual.given_draws(etas[:-1], variances[:-1], dispersion), self.special, chance)

    def expected(self, eta: np.ndarray) -> np.ndarray:
        usual = self.usual.expected(eta[:-1])
        return usual + Bernoulli().inverse_link(eta[-1]) * (self.special.value - usual)
