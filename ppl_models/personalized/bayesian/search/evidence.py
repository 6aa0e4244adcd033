"""What a part adds to the log marginal likelihood, given all the others."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from ....inference import sandwich
from ....inference.averaging import gains
from ....inference.laplace import Laplace, posterior_root
from ....terms.expansion import Part, times
from ....terms.features import Basis, Contrasts

VARIANCES = np.logspace(-7, 1.5, 18)
MIN_INFORMATION = 0.4
PROBES = 7
MAX_LEVELS = 12


def held_gain(mean: np.ndarray, covariance: np.ndarray, variance: float) -> float:
    """What the model would lose without some weights: the Savage-Dickey ratio of densities at zero."""
    root = posterior_root(covariance / variance, 1e16)
    return float(np.square(mean @ root).sum() / variance / 2 - np.log(np.diag(root)).sum())


def useful_rank(information: np.ndarray, floor: float = 0.0) -> int:
    """How many features the data can inform, given each one's ratio of prior to sampling variance."""
    return max(1, int((information > max(floor, min(MIN_INFORMATION, information[0] / 50))).sum()))


@dataclass(frozen=True, eq=False)
class Residuals:
    """A fit's working rows. Their precision is I − groupedᵀ grouped − explained explainedᵀ.

    A term's scores count for less by its design effect, in `inflation`. `tried` holds each part's
    information from its last trial, and how many columns `explained` had then.
    """

    fit: Laplace
    term_columns: np.ndarray
    grouped: sparse.csr_array | None
    explained: np.ndarray
    inflation: np.ndarray
    residual: np.ndarray
    parts: tuple[Part, ...]  # those of the fit, and any added since
    tried: dict[tuple[Basis, int, int], tuple[np.ndarray, int]] = field(default_factory=dict)
    along: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Laplace, sequence: np.ndarray | None) -> Residuals:
        inflation = sandwich.design_effects(fit, sandwich.clusters(fit, sequence))
        inflation[fit.expansion.intercepts] = 1
        explained, grouped = fit.spread(slice(None), fit.data.inputs, fit.working.root)
        columns, outcome = fit.working.columns(fit.data.inputs.x), fit.working.outcome.ravel()
        by_group = grouped.tocsr() if grouped.nnz else None
        state = cls(fit, columns, by_group, explained, inflation, outcome, fit.expansion.parts)
        return replace(state, residual=state.unexplained(outcome))

    def inflation_in(self, basis: Basis) -> np.ndarray:
        """By term, the design effect of its variation in this basis.

        Groups have trends of their own, so a treatment of whole groups seems to vary with time even where
        their intercepts leave its constant no design effect.
        """
        for axis in set(basis.axes) - set(self.along):
            self.along[axis] = self._design_effects(axis)
        return np.max([self.inflation, *(self.along[axis] for axis in basis.axes)], axis=0)

    def _design_effects(self, axis: int) -> np.ndarray:
        fit, outputs = self.fit, self.fit.expansion.outputs
        found, expected = np.zeros((2, fit.expansion.terms))
        if (
            self.grouped is None
            or fit.data.group is None
            or fit.data.inputs.coordinates.axes[axis].levels > MAX_LEVELS
        ):
            return found
        rows, count = len(self.residual), len(np.unique(fit.data.group))
        by_group = sparse.csr_array((np.ones(rows), (np.tile(fit.data.group, outputs), np.arange(rows))))
        for feature in Contrasts.fit(axis, fit.data.inputs).features(fit.data.inputs).T:
            columns = self.term_columns * np.tile(feature, outputs)[:, None]
            sums, mass = by_group @ (columns * self.residual[:, None]), by_group @ np.square(columns)
            # What the groups have in common is the evidence, and no noise.
            found += np.square(sums - mass * sums.sum(axis=0) / (mass.sum(axis=0) + 1e-300)).sum(axis=0)
            expected += mass.sum(axis=0) - np.square(self.grouped @ columns).sum(axis=0)
        found[fit.expansion.intercepts] = 0
        return found * count / max(count - 2, 1) / (expected + 1e-9)

    def unexplained(self, columns: np.ndarray) -> np.ndarray:
        left = columns - self.explained @ (self.explained.T @ columns)
        return left if self.grouped is None else left - self.grouped.T @ (self.grouped @ columns)

    def leverages(self) -> np.ndarray:
        own = np.einsum("ij,ij->i", self.explained, self.explained)
        return own if self.grouped is None else own + self.grouped.power(2).sum(axis=0)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Working rows summed to the rows that they stand for."""
        outputs = self.fit.expansion.outputs
        return values if outputs == 1 else values.reshape(outputs, -1, *values.shape[1:]).sum(axis=0)

    def rough_gains(self, bases: list[Basis], terms: np.ndarray, by_group: list[bool]) -> np.ndarray:
        """Bases × variances × terms, as if each basis's columns were orthogonal given the model.

        A column's information is its mean squared product with the residuals of a few outcomes that are
        drawn from the model. That costs the same however many weights the model has.
        """
        fit, rng = self.fit, np.random.default_rng(0)
        noise = rng.choice([-1.0, 1.0], (len(self.residual), PROBES))
        prior = fit.expansion.prior_variances
        # What the weights' prior adds to such residuals, in the posterior's coordinates.
        from_prior = fit.root.T @ (rng.normal(size=(len(prior), PROBES)) / np.sqrt(prior)[:, None])
        probes = self.unexplained(noise) + self.explained[:, : len(prior)] @ from_prior
        outcomes = np.column_stack([self.residual, probes]).astype(np.float32)
        columns = self.term_columns[:, terms, None].astype(np.float32)
        weighted, rough = self.by_row((columns * outcomes[:, None]).reshape(len(noise), -1)), []
        for basis, is_evidence in zip(bases, by_group, strict=True):
            products = weighted.T @ fit.data.inputs.features(basis).astype(np.float32)
            products = products.astype(float).reshape(len(terms), PROBES + 1, -1)
            information = np.square(products[:, 1:]).mean(axis=1) * (1 + 2 / PROBES)
            inflation = 1.0 if is_evidence else self.inflation[terms, None]
            rough.append(
                gains(information, products[:, 0] / np.sqrt(inflation), VARIANCES[:, None, None]).sum(axis=-1)
            )
        return np.array(rough)

    def exact_gains(self, part: Part, inflation: float) -> np.ndarray:
        columns, key = self.columns(part), (part.basis, part.term, part.rank)
        known, count = self.tried.get(key) or (self._information(columns), 0)
        overlap = self.explained[:, count:].T @ columns
        self.tried[key] = known - overlap.T @ overlap, self.explained.shape[1]
        information, rotation = np.linalg.eigh(self.tried[key][0])
        return gains(
            information, self.residual @ columns @ rotation / np.sqrt(inflation), VARIANCES[:, None]
        ).sum(axis=1)

    def with_part(self, part: Part) -> Residuals:
        """With a new part, but without refitting the others' variances."""
        columns = self.columns(part)
        fresh = self.unexplained(columns)
        root = posterior_root(columns.T @ fresh, part.variance)
        residual = self.residual - fresh @ (root @ (self.residual @ columns @ root))
        explained = np.vstack([self.explained.T, root.T @ fresh.T]).T
        return replace(self, residual=residual, explained=explained, parts=(*self.parts, part))

    def without(self, part: Part, place: slice) -> np.ndarray:
        """The residual with a part's fit put back."""
        return self.residual + self.columns(part) @ self.fit.mean[place]

    def columns(self, part: Part) -> np.ndarray:
        return times(part.features(self.fit.data.inputs), self.term_columns[:, part.term])

    def rank(self, basis: Basis, term: int, variance: float) -> int:
        return useful_rank(basis.spectrum * variance * np.square(self.term_columns[:, term]).sum())

    def _information(self, columns: np.ndarray) -> np.ndarray:
        sums = np.zeros((0, columns.shape[1])) if self.grouped is None else self.grouped @ columns
        return columns.T @ columns - sums.T @ sums
