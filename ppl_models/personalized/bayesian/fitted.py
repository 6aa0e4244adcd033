"""A fitted model on the standardized scale: its means and variances for new rows."""

from dataclasses import dataclass

import numpy as np

from .bases import Box
from .coordinates import Coordinates
from .expansion import Expansion, Rows
from .laplace import spread_of
from .noise import Noise
from .pivots import PivotDoubt

MANY_LEVELS = 500


@dataclass(eq=False)
class Fitted:
    """The weights are N(mean, root rootᵀ), where `root` is upper triangular.

    `doubts`, terms × axes, is the variance of the variation that the data could neither show nor rule
    out. `probabilities` and `effects` are by term and by covariate. `powers` are those of the rows'
    inverse noise variances and density ratios in their weights.
    """

    coordinates: Coordinates
    expansion: Expansion
    mean: np.ndarray
    root: np.ndarray
    noise: Noise | None
    pivot_doubt: PivotDoubt
    doubts: np.ndarray
    probabilities: np.ndarray
    effects: np.ndarray
    powers: tuple[float, float]
    rounds: int

    def moments(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The linear predictor's mean and variance."""
        expansion, (mean, variance) = self.expansion, np.empty((2, len(rows)))
        for place, block in rows.blocks():
            design = expansion.design(block)
            mean[place] = design @ self.mean
            variance[place] = np.square(spread_of(design, self.root)).sum(axis=1) + expansion.leftover(block)
            variance[place] += self.pivot_doubt.variance(expansion.deviations(block, self.mean))
            variance[place] += np.sum(self._unseen(block) * (block.x - expansion.pivots) ** 2, axis=1)
        return mean, variance

    def variation_probabilities(self, zero: np.ndarray) -> np.ndarray:
        """For the intercept where the terms are `zero`, which a slope moves unless that is its pivot."""
        slopes, own = self.probabilities[:-1], self.probabilities[-1]
        moved = slopes[self.pivot_doubt.terms] * self.pivot_doubt.probability_away(
            self.expansion.pivots[:-1] - zero
        )
        return np.append(slopes, 1 - (1 - own) * np.prod(1 - moved))

    def slope_variances(self, rows: Rows) -> np.ndarray:
        """Rows × predictor terms."""
        expansion, variances = self.expansion, np.empty((len(rows), rows.x.shape[1] - 1))
        constants = expansion.constants(self.root.T).T[:-1]
        unspanned = expansion.slope_variance * (1 - np.square(expansion.directions).sum(axis=1)).clip(min=0)
        for place, block in rows.blocks():
            variances[place] = self._unseen(block)[:, :-1] + unspanned
            for term, spread in enumerate(constants):
                for part, weights in expansion.placed():
                    if part.term == term:
                        spread = spread + part.features(block) @ self.root[weights]
                        variances[place, term] += part.leftover(block)
                variances[place, term] += np.square(spread).sum(axis=-1)
        return variances

    def crowded_categories(self) -> list[int]:
        """The covariates whose levels matter, but for a good share of the rows have no weights."""
        sources = set()
        for part in self.expansion.parts:
            if part.chosen and part.basis.shape == "levels" and len(part.basis.axes) == 1:
                axis = self.coordinates.axes[part.basis.axes[0]]
                if axis.levels > MANY_LEVELS and part.basis.spectrum[: part.rank].sum() < 0.8:
                    sources.add(axis.source)
        return sorted(sources)

    def _unseen(self, rows: Rows) -> np.ndarray:
        """Rows × terms: variation that was left out, and what steps and a carrier may do on new ground."""
        novelty = self.coordinates.novelty(rows.u)
        variances = novelty @ self.doubts.T
        beyond = np.where(np.isnan(rows.u), 0, novelty)
        for part in self.expansion.parts:
            if isinstance(part.basis, Box):
                reach = beyond[:, list(part.basis.axes)].max(axis=1)
                variances[:, part.term] += part.variance * part.basis.spectrum * reach
            elif carrier := part.basis.carrier:
                variances[:, part.term] += part.variance * novelty[:, list(carrier.axes)].max(axis=1)
        return variances
