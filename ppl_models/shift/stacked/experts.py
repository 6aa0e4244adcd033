"""The estimates of the linear predictor that the shift models stack. They fail in different ways."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.threads import in_parallel, row_blocks
from ...data.folds import deal_folds
from ...families.base import Family
from ...terms.boosting import boost
from ...terms.forest import Forest, Growth
from .inputs import Inputs
from .outcome import Outcome
from .process import Process

EXPERTS = ("warped process", "plain process", "forest", "boosting", "base")
FOLDS, FOREST_FOLDS = 10, 5
PROCESS_ROWS = (30_000, 100_000)  # the least and the most that it reads, and between them a tenth of all
FOREST_ROWS, MIN_TREES, MAX_TREES = 300_000, 30, 150  # the rows are those of all trees together
GROWTH = Growth(column_share=0.6, min_leaf=3, cuts=3)
MIN_BOOSTED_ROWS = 2_000
FOREST_SHRINKAGE = 0.03  # toward the average, so that no leaf claims a rate of 0


@dataclass(frozen=True, eq=False)
class Opinions:
    """Each expert's linear predictor, experts × rows, and the warped process's posterior variance."""

    means: np.ndarray
    variance: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Opinions:
        return Opinions(self.means[:, rows], self.variance[rows])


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
    def fit(cls, inputs: Inputs, outcome: Outcome, rng: np.random.Generator) -> tuple[Experts, Opinions]:
        """The experts, and their opinions of each row without having seen its fold."""
        family, fold = outcome.family, deal_folds(outcome.group, len(outcome), FOLDS)
        count = np.clip(len(outcome) // 10, *PROCESS_ROWS)
        first, rest, z = slice(count), slice(count, None), inputs.warped
        trees = FOREST_FOLDS * (np.clip(FOREST_ROWS // len(z), MIN_TREES, MAX_TREES) // FOREST_FOLDS)
        rates, weight = outcome.rates()

        def grow() -> Forest:
            return Forest.grow(
                z, rates[:, None], weight, rng, trees=trees, fold=fold % FOREST_FOLDS, growth=GROWTH
            )

        jobs: list[Any] = [lambda: Process.fit(z[first], outcome[first], fold[first], freedom=1), grow]
        if inputs.plain is not z or family.plain is not family:
            plain_outcome = replace(outcome[first], family=family.plain)
            jobs.append(lambda: Process.fit(inputs.plain[first], plain_outcome, fold[first], freedom=0.5))
        (warped, mean, variance), forest, *second = in_parallel(lambda job: job(), jobs)

        def whole(held: np.ndarray, process: Process, x: np.ndarray) -> np.ndarray:
            blocks = in_parallel(lambda rows: process.predict(x[rest][rows]), row_blocks(len(x[rest]), 10))
            return np.concatenate([held, *blocks])

        mean, plain, plain_mean = whole(mean, warped, z), None, None
        if second:
            plain, plain_mean = second[0][0], whole(second[0][1], second[0][0], inputs.plain)
        boosted, added = None, np.zeros(len(z))
        if len(z) >= MIN_BOOSTED_ROWS:
            dispersion = outcome.dispersion(mean)

            def working(rows: np.ndarray, so_far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                residual, information = (own := outcome[rows]).working(mean[rows] + so_far, dispersion)
                return residual, information * own.weight

            boosted, added = boost(z, working, fold % 2, rng)
        experts = cls(family, warped, plain, forest, boosted, outcome.average())
        means = experts._means(mean, plain_mean, forest.held_out(z, fold % FOREST_FOLDS), added)
        return experts, Opinions(means, np.append(variance, np.full(len(z[rest]), variance.mean())))

    def __call__(self, inputs: Inputs) -> Opinions:
        mean, variance = self.warped.moments(inputs.warped)
        plain = self.plain.predict(inputs.plain) if self.plain else None
        added = self.boosted.predict(inputs.warped)[:, 0] if self.boosted else np.zeros(len(mean))
        return Opinions(self._means(mean, plain, self.forest.predict(inputs.warped), added), variance)

    def _means(
        self, warped: np.ndarray, plain: np.ndarray | None, rates: np.ndarray, added: np.ndarray
    ) -> np.ndarray:
        family, base = self.family, self.warped.base
        if plain is not None and family.plain is not family:
            plain = family.link(family.response(family.plain.expected(plain[None])))
            plain = plain.clip(warped - 1, warped + 1)  # near its pole, the warp magnifies any error
        with np.errstate(divide="ignore"):
            forest = family.link(rates[:, 0] + FOREST_SHRINKAGE * (self.average - rates[:, 0]))
        forest = np.where(np.isfinite(forest), forest, base)
        return np.array(
            [warped, warped if plain is None else plain, forest, warped + added, np.full(len(warped), base)]
        )
