"""Which parts a model may have, and the prior odds of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....terms.expansion import Part
from ....terms.features import Basis, Step

EDGE_COST = 3.0


@dataclass(frozen=True, eq=False)
class Rules:
    """`sources` and `term_sources` are the columns behind each axis and each term, with −1 for an intercept.

    Attributes
    ----------
    slopes_vary : whether the search may vary a slope.
    specified : the pairs of a term and an axis that are in the model whatever the search finds.
    group_axes : the axes of covariates that are the group, or have so many levels that they act as one.
    is_searched, has_forest : whether anything may vary at all, and whether a forest may be added.
    """

    sources: np.ndarray
    term_sources: np.ndarray
    is_covariate: np.ndarray
    slopes_vary: bool = True
    specified: tuple[tuple[int, int], ...] = ()
    group_axes: tuple[int, ...] = ()
    is_searched: bool = True
    has_forest: bool = True

    def allows(self, term: int, axes: tuple[int, ...]) -> bool:
        """Slopes follow covariates, but not their own column. The level follows either kind alone."""
        source = self.term_sources[term % len(self.term_sources)]
        if source < 0:
            return len({self.is_covariate[axis] for axis in axes}) == 1
        return self.slopes_vary and all(self.is_covariate[k] and self.sources[k] != source for k in axes)

    def single_axes(self, terms: int) -> np.ndarray:
        """Axes × terms: `allows` for each axis alone."""
        source = np.resize(self.term_sources, terms)
        slopes = (
            (self.slopes_vary and self.is_searched)
            & self.is_covariate[:, None]
            & (self.sources[:, None] != source)
        )
        return slopes | (source < 0)

    def is_curve(self, basis: Basis) -> bool:
        return not self.is_covariate[basis.axes[0]]

    def follows_group(self, basis: Basis) -> bool:
        return any(axis in self.group_axes for axis in basis.axes)

    def cost(self, basis: Basis, term: int, parts: Sequence[Part], terms: int) -> float:
        """Minus a part's log prior odds: the choice of a term and of axes, cheaper among those in use."""

        def choice(item: int, used: set[int], among: int) -> float:
            return float(np.log(len(used)) / 2 if item in used else np.log(among))

        parts = [part for part in parts if part.is_probable]
        intercepts = range(len(self.term_sources) - 1, terms, len(self.term_sources))
        cost = 1 + choice(term, {*intercepts, *(part.term for part in parts)}, terms)
        if any(part.basis.key == basis.key for part in parts):
            return cost
        alike = self.is_covariate == self.is_covariate[basis.axes[0]]
        used, axes = {axis for part in parts for axis in part.basis.axes if alike[axis]}, alike.sum()
        cost += min(
            sum(choice(axis, used, axes) for axis in basis.axes), len(basis.axes) + float(np.log(axes))
        )
        return cost + (EDGE_COST * len(basis.edges) if isinstance(basis, Step) else 0)
