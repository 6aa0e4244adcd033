"""The estimates of the linear predictor that the shift models stack. They fail in different ways."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.threads import in_parallel
from ...data.folds import deal_folds
from ...families.base import Family
from ...terms.boosting import boost
from ...terms.forest import Forest, Growth
from .drift import regional_error
from .inputs import Inputs
from .outcome import Outcome
from .process import Process

FOLDS, FOREST_FOLDS = 10, 5
FOREST_ROWS, MIN_TREES, MAX_TREES = 300_000, 30, 150  # the rows are those of all trees together
GROWTH = Growth(column_share=0.6, min_leaf=3, cuts=3)
MIN_BOOSTED_ROWS = 2_000
FOREST_SHRINKAGE = 0.03  # toward the average, so that no leaf claims a rate of 0


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each expert's linear predictor, and the warped process's posterior variance."""

    warped: np.ndarray
    plain: np.ndarray
    forest: np.ndarray
    boosted: np.ndarray
    base: np.ndarray
    variance: np.ndarray

    @property
    def means(self) -> np.ndarray:
        """Experts × rows."""
        return np.array([self.warped, self.plain, self.forest, self.boosted, self.base])

    @property
    def pilot(self) -> np.ndarray:
        """A fixed blend, for what must be read before the weights are known."""
        return (self.forest + 2 * self.boosted) / 3

    @property
    def disagreement(self) -> np.ndarray:
        return np.var([self.warped, self.plain, self.forest], axis=0)


@dataclass(frozen=True, eq=False)
class Experts:
    """There is no `plain` process if nothing is warped. `boosted` trees add to the warped process."""

    family: Family
    warped: Process
    plain: Process | None
    forest: Forest
    boosted: Forest | None
    average: float

    @classmethod
    def fit(
        cls, inputs: Inputs, outcome: Outcome, rng: np.random.Generator
    ) -> tuple[Experts, Predictions, float]:
        """The experts, their predictions of each row without its fold, and the error in held-out regions."""
        family, fold, z = outcome.family, deal_folds(outcome.group, len(outcome), FOLDS), inputs.warped

        def fit_warped() -> tuple[Process, np.ndarray, np.ndarray, float]:
            process, fit = Process.fit(z, outcome, freedom=1)
            return process, *process.held_out(fit, z, fold), regional_error(fit)

        def fit_plain() -> tuple[Process | None, np.ndarray | None]:
            if inputs.plain is z and family.plain is family:
                return None, None
            process, fit = Process.fit(inputs.plain, replace(outcome, family=family.plain), freedom=0.5)
            return process, process.held_out(fit, inputs.plain, fold)[0]

        jobs: list[Any] = [fit_warped, lambda: _forest(z, outcome, fold % FOREST_FOLDS, rng), fit_plain]
        fitted = in_parallel(lambda job: job(), jobs)
        (warped, mean, variance, regional), (forest, rates), (plain, plain_mean) = fitted
        boosted, added = _boosted(z, outcome, mean, fold % 2, rng)
        experts = cls(family, warped, plain, forest, boosted, outcome.average())
        return experts, experts._linked(mean, variance, plain_mean, rates, added), regional

    def __call__(self, inputs: Inputs) -> Predictions:
        mean, variance = self.warped.moments(inputs.warped)
        plain = self.plain.predict(inputs.plain) if self.plain else None
        added = self.boosted.predict(inputs.warped)[:, 0] if self.boosted else np.zeros(len(mean))
        return self._linked(mean, variance, plain, self.forest.predict(inputs.warped)[:, 0], added)

    @property
    def present(self) -> np.ndarray:
        """Which of `Predictions.means` are experts of their own, and no copies of the warped process."""
        return np.array([True, self.plain is not None, True, self.boosted is not None, True])

    def _linked(
        self,
        warped: np.ndarray,
        variance: np.ndarray,
        plain: np.ndarray | None,
        rates: np.ndarray,
        added: np.ndarray,
    ) -> Predictions:
        """All on the scale of the linear predictor."""
        family, base = self.family, np.full(len(warped), self.warped.base)
        if plain is None:
            plain = warped
        elif family.plain is not family:
            plain = family.link(family.response(family.plain.expected(plain[None])))
            plain = plain.clip(warped - 1, warped + 1)  # near its pole, the warp magnifies any error
        if family.link_name == "logit":
            rates = rates.clip(0, 1)  # those that allow for an offset can pass these
        with np.errstate(divide="ignore"):
            forest = family.link(rates + FOREST_SHRINKAGE * (self.average - rates))
        forest = np.where(np.isfinite(forest), forest, base)
        return Predictions(warped, plain, forest, warped + added, base, variance)


def _forest(
    x: np.ndarray, outcome: Outcome, fold: np.ndarray, rng: np.random.Generator
) -> tuple[Forest, np.ndarray]:
    """Also its held-out rates."""
    trees = FOREST_FOLDS * (np.clip(FOREST_ROWS // len(x), MIN_TREES, MAX_TREES) // FOREST_FOLDS)
    rates, weight = outcome.rates()
    forest = Forest.grow(x, rates[:, None], weight, rng, trees=trees, fold=fold, growth=GROWTH)
    return forest, forest.held_out(x, fold)[:, 0]


def _boosted(
    x: np.ndarray, outcome: Outcome, eta: np.ndarray, fold: np.ndarray, rng: np.random.Generator
) -> tuple[Forest | None, np.ndarray]:
    """Trees for what `eta` leaves, and what they add to each row without its fold."""
    if len(x) < MIN_BOOSTED_ROWS:
        return None, np.zeros(len(x))
    dispersion = outcome.dispersion(eta)

    def working(rows: np.ndarray, so_far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residual, information = (own := outcome[rows]).working(eta[rows] + so_far, dispersion)
        return residual, information * own.weight

    return boost(x, working, fold, rng)
