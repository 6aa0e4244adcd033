"""Each coefficient in the user's units is a linear function of the weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ....inference.latent import skewed
from ....terms.features import Inputs
from ..model.factor import Factor
from ..model.law import LEFTOVER, LEVEL, Law


@dataclass(frozen=True, eq=False)
class Term:
    """A coefficient: `shift` plus `loadings` times the standardized coefficients of one factor.

    `index` is its own place among those, and `source` its column in the table, or −1 for an intercept.
    """

    name: str
    factor: int
    index: int
    source: int
    loadings: np.ndarray
    shift: float


def terms_of(law: Law, classes: Sequence[object] = ()) -> list[Term]:
    design, terms = law.encoder.design, []
    for k, (factor, label) in enumerate(zip(law.factors, law.whole.factor_labels, strict=True)):
        family, expansion = factor.family, factor.latent.expansion
        for index in range(expansion.terms if label is not None else 0):
            output, column = divmod(index, expansion.width)
            loadings, shift = np.zeros((expansion.outputs, expansion.width)), 0.0
            if expansion.is_intercept(index):  # the line's value where every predictor is 0
                loadings[output] = np.append(-design.center / design.scale, 1)
                shift = family.center + family.scale * float(factor.latent.origin[output])
            else:
                loadings[output, column] = 1 / design.scale[column]
            suffix = f"class {classes[output + 1]}" if expansion.outputs > 1 else label
            name = design.coefficient_names[column] + (f": {suffix}" if suffix else "")
            source = int(law.encoder.term_sources[column])
            terms.append(Term(name, k, index, source, family.scale * loadings.ravel(), shift))
    return terms


class Leftover(NamedTuple):
    """A variation that no weight carries: its `sd` in each row. Rows at one of its `points` share a draw."""

    sd: np.ndarray
    points: np.ndarray
    key: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Values:
    """A term's values in some rows, or averages of them: `shift + design @ weights[places]`.

    To that come the `leftovers`, and in an intercept the effect of each row's `group`.
    """

    term: Term
    shift: np.ndarray
    places: np.ndarray
    design: np.ndarray
    leftovers: tuple[Leftover, ...] = ()
    group: np.ndarray | None = None

    @classmethod
    def in_rows(
        cls,
        factor: Factor,
        term: Term,
        inputs: Inputs,
        forest: np.ndarray | None = None,
        group: np.ndarray | None = None,
    ) -> Values:
        """Given the rows' `forest`, an intercept includes that, the curves and a known group's effect."""
        expansion, own = factor.latent.expansion, np.flatnonzero(term.loadings)
        places, design = [own], [np.broadcast_to(term.loadings[own], (len(inputs), len(own)))]
        shift, leftovers = np.full(len(inputs), term.shift), []
        placed = expansion.placed()[: len(expansion.parts) - (factor.curves if forest is None else 0)]
        for number, (part, place) in enumerate(placed):
            if loading := term.loadings[part.term]:
                places.append(np.arange(place.start, place.stop))
                design.append(loading * part.features(inputs))
                if (variance := part.leftover(inputs)).any():
                    leftovers.append(
                        Leftover(
                            loading * np.sqrt(variance), inputs.u[:, part.basis.axes], (LEFTOVER, number)
                        )
                    )
        if forest is None or term.source >= 0:
            return cls(term, shift, np.concatenate(places), np.hstack(design), tuple(leftovers))
        # The forest may stand in for an error in a slope, so its whole size is uncertain.
        step = factor.family.scale * forest[term.index // expansion.width]
        leftovers += [Leftover(step, inputs.u, (LEVEL, term.index))] if factor.remainder else []
        known = group if factor.latent.effects else None
        return cls(term, shift + step, np.concatenate(places), np.hstack(design), tuple(leftovers), known)

    @classmethod
    def average(cls, factor: Factor, term: Term) -> Values:
        """Over the population of the training rows."""
        design = (term.loadings[factor.latent.expansion.owners] * factor.averages)[None]
        places = np.flatnonzero(design)
        return cls(term, np.array([term.shift]), places, design[:, places])

    def combined(self, shares: np.ndarray) -> Values:
        """Averages or differences of the rows, for `shares` that are results × rows.

        Of the leftover variance, what all the rows of one sign have in common stays.
        """
        common = [np.where(side, self._leftover, np.inf).min(axis=1) for side in (shares > 0, shares < 0)]
        sd = np.sqrt(np.nan_to_num(common, posinf=0).sum(axis=0))
        leftover = Leftover(sd, np.arange(len(sd))[:, None], (LEVEL, self.term.index))
        return Values(self.term, shares @ self.shift, self.places, shares @ self.design, (leftover,))

    def mean(self, law: Law) -> np.ndarray:
        factor = law.factors[self.term.factor]
        return self.shift + self.design @ factor.latent.mean[self.places] + self._group_moments(factor)[0]

    def quantiles(self, law: Law, levels: list[float]) -> np.ndarray:
        """Levels × values, from the first three moments."""
        sd = np.sqrt(self.variance(law))
        third = law.factors[self.term.factor].latent.third_moments(self.design, self.places)
        return self.mean(law) + sd * skewed(special.ndtri(levels)[:, None], third / (sd**3 + 1e-300))

    def variance(self, law: Law) -> np.ndarray:
        factor = law.factors[self.term.factor]
        root, design, (_, of_group, determined) = (
            factor.latent.root[self.places],
            self.design,
            self._group_moments(factor),
        )
        if self.group is not None:  # the group's effect makes up for an error in the common level
            is_level = factor.latent.expansion.owners[self.places] == self.term.index
            design = design - np.outer(
                determined, factor.family.scale * is_level * factor.averages[self.places]
            )
        if len(design) < len(root):
            return np.square(design @ root).sum(axis=1) + self._leftover + of_group
        return np.einsum("ij,ij->i", design @ (root @ root.T), design).clip(min=0) + self._leftover + of_group

    def draws(self, law: Law, weights: np.ndarray) -> np.ndarray:
        """Draws × values, given the draws of the factor's weights. Equal rows get equal draws."""
        k, factor = self.term.factor, law.factors[self.term.factor]
        draws = self.shift + weights[:, self.places] @ self.design.T
        for sd, points, key in self.leftovers:
            draws += sd * law.noise_by_site(points, k, *key)
        if self.group is not None:
            output = self.term.index // factor.latent.expansion.width
            draws += factor.family.scale * law.group_effects(k, self.group, weights)[output]
        return draws

    @property
    def _leftover(self) -> np.ndarray:
        return sum((each.sd**2 for each in self.leftovers), np.zeros(len(self.shift)))

    def _group_moments(self, factor: Factor) -> np.ndarray:
        """The mean and variance of a known group's effect, and the share of it that its rows determine."""
        if self.group is None or not (effects := factor.latent.effects):
            return np.zeros((3, 1))
        mean, variance = (
            each[self.term.index // factor.latent.expansion.width] for each in effects.moments(self.group)
        )
        scale = factor.family.scale
        return np.array(
            [scale * mean, scale**2 * variance * (self.group >= 0), 1 - variance / effects.prior_variance]
        )
