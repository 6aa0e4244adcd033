"""Each coefficient in the user's units is a linear function of the weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...terms.features import Inputs
from .factor import Factor
from .law import Law


@dataclass(frozen=True, eq=False)
class Term:
    """A coefficient: `shift` plus `lever` times the standardized coefficients of one factor.

    `index` is its own place among those, and `source` its column in the table, or −1 for an intercept.
    """

    name: str
    factor: int
    index: int
    source: int
    lever: np.ndarray
    shift: float


def terms_of(law: Law, classes: Sequence[object] = ()) -> list[Term]:
    design, terms = law.encoder.design, []
    for k, (factor, label) in enumerate(zip(law.factors, law.whole.factor_labels, strict=True)):
        family, expansion = factor.family, factor.latent.expansion
        for index in range(expansion.terms if label is not None else 0):
            output, column = divmod(index, expansion.width)
            lever, shift = np.zeros((expansion.outputs, expansion.width)), 0.0
            if expansion.is_intercept(index):  # the line's value where every predictor is 0
                lever[output] = np.append(-design.center / design.scale, 1)
                shift = family.center + family.scale * float(factor.latent.origin[output])
            else:
                lever[output, column] = 1 / design.scale[column]
            suffix = f"class {classes[output + 1]}" if expansion.outputs > 1 else label
            name = design.coefficient_names[column] + (f": {suffix}" if suffix else "")
            source = int(law.encoder.term_sources[column])
            terms.append(Term(name, k, index, source, family.scale * lever.ravel(), shift))
    return terms


@dataclass(frozen=True, eq=False)
class Values:
    """A term's values in some rows, or averages of them: `shift + design @ weights[places]`.

    `plain` holds the features of the unresolved interactions, and `leftover` a further, independent variance.
    """

    term: Term
    shift: np.ndarray
    places: np.ndarray
    design: np.ndarray
    plain: np.ndarray
    leftover: np.ndarray

    @classmethod
    def in_rows(
        cls,
        factor: Factor,
        term: Term,
        inputs: Inputs,
        own_level: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Values:
        """Given each row's `own_level` from the factor, the intercept includes that and the curves."""
        expansion, own = factor.latent.expansion, np.flatnonzero(term.lever)
        places, design = [own], [np.broadcast_to(term.lever[own], (len(inputs), len(own)))]
        shift, leftover = np.full(len(inputs), term.shift), np.zeros(len(inputs))
        for part, place in expansion.placed()[: len(expansion.parts) - factor.curves * (own_level is None)]:
            if lever := term.lever[part.term]:
                places.append(np.arange(place.start, place.stop))
                design.append(lever * part.features(inputs))
                leftover += lever**2 * part.leftover(inputs)
        if own_level is not None and term.source < 0:
            step, variance = (each[term.index // expansion.width] for each in own_level)
            shift, leftover = shift + factor.family.scale * step, leftover + factor.family.scale**2 * variance
        plain = np.hstack([inputs.u[:, :0], *(inputs.features(basis) for basis in factor.unresolved.bases)])
        return cls(term, shift, np.concatenate(places), np.hstack(design), plain, leftover)

    @classmethod
    def average(cls, factor: Factor, term: Term) -> Values:
        """Over the population of the training rows."""
        expansion = factor.latent.expansion
        owners = [np.arange(expansion.terms), *(np.full(part.rank, part.term) for part in expansion.parts)]
        design = (term.lever[np.concatenate(owners)] * factor.averages)[None]
        places, plain = np.flatnonzero(design), np.zeros((1, factor.unresolved.variances.shape[1]))
        return cls(term, np.array([term.shift]), places, design[:, places], plain, np.zeros(1))

    def combined(self, shares: np.ndarray) -> Values:
        """Averages or differences of the rows, for `shares` that are results × rows.

        Of the leftover variance, what all the rows of one sign have in common stays.
        """
        common = [np.where(side, self.leftover, np.inf).min(axis=1) for side in (shares > 0, shares < 0)]
        leftover = np.nan_to_num(common, posinf=0).sum(axis=0)
        return Values(
            self.term, shares @ self.shift, self.places, shares @ self.design, shares @ self.plain, leftover
        )

    def mean(self, law: Law) -> np.ndarray:
        return self.shift + self.design @ law.factors[self.term.factor].latent.mean[self.places]

    def variance(self, law: Law) -> np.ndarray:
        factor = law.factors[self.term.factor]
        root = factor.latent.root[self.places]
        if len(self.shift) < len(root):
            variance = np.square(self.design @ root).sum(axis=1)
        else:
            variance = np.einsum("ij,ij->i", self.design @ (root @ root.T), self.design).clip(min=0)
        return variance + self.plain**2 @ (self.term.lever**2 @ factor.unresolved.variances) + self.leftover

    def draws(self, law: Law, weights: np.ndarray) -> np.ndarray:
        """Draws × values, given the draws of the factor's weights. Equal rows get equal draws."""
        term, variances = self.term, law.factors[self.term.factor].unresolved.variances
        draws, unresolved = (
            self.shift + weights[:, self.places] @ self.design.T,
            np.zeros((law.draws, variances.shape[1])),
        )
        for index in np.flatnonzero(term.lever * variances.any(axis=1)).tolist():
            noise = law.noise(term.factor, index).standard_normal(unresolved.shape)
            unresolved += term.lever[index] * np.sqrt(variances[index]) * noise
        draws += unresolved @ self.plain.T
        if self.leftover.any():
            distinct, site = np.unique(self.leftover.astype(np.float32), return_inverse=True)
            noise = law.noise(term.factor, term.index, 0).standard_normal((law.draws, len(distinct)))
            draws += np.sqrt(self.leftover) * noise[:, site]
        return draws
