"""The candidates for each round of the search: many shapes screened roughly, and the best in full."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from ....core.threads import in_parallel
from ....terms.expansion import Part
from ....terms.features import UNRELATED, Basis, Inputs, Kernel, Process
from .evidence import MAX_LEVELS, VARIANCES, Residuals
from .rules import Rules
from .steps import Scanner

LENGTHS = (5.0, 1.5, 0.45)  # in standard deviations of a coordinate
LENGTH_STEP = 10 / 3
MAX_AXES, MAX_PAIRED, MAX_TERMS = 16, 6, 24
ROWS_PER_PAIRED_AXIS = 40
BINS = 6
MIN_GRID, ROWS_PER_GRID_VALUE = 8, 5
ROUGH_POINTS, POINTS = 40, 150
TRIALS, TRIALS_PER_TERM = 6, 5


class Library:
    """`rejected` holds what lost an exact trial."""

    def __init__(self, inputs: Inputs, rules: Rules) -> None:
        self.inputs, self.rules, self.scanner = inputs, rules, Scanner(inputs, rules)
        self.categorical, self.bins = inputs.coordinates.categorical, _binned(inputs)
        self.bases: dict[tuple[Kernel, int], Process] = {}
        self.rejected: set[Hashable] = set()

    def basis(self, kernel: Kernel, size: int) -> Process:
        if size > ROUGH_POINTS and (rough := self.basis(kernel, ROUGH_POINTS)).complete:
            return rough
        if (kernel, size) not in self.bases:
            self.bases[kernel, size] = Process.fit(kernel, self.inputs, size)
            self.inputs.features(self.bases[kernel, size])
        return self.bases[kernel, size]

    def single(self, axis: int) -> Process:
        return self.basis((self._factor(axis),), ROUGH_POINTS)

    def candidates(self, state: Residuals) -> list[Part]:
        expansion, screen = state.fit.expansion, self._screen(state)
        for part in expansion.parts:
            screen[list(part.basis.axes), part.term] += 2 * (part.is_probable)
        screen[:, expansion.intercepts] += 1
        screen[~self.rules.single_axes(expansion.terms)] = -np.inf
        ranked = np.argsort(-screen.max(axis=1), kind="stable")
        terms = np.argsort(-screen.max(axis=0), kind="stable")[:MAX_TERMS]
        intercepts = np.arange(expansion.width - 1, expansion.terms, expansion.width)
        candidates, numbers, used = [], [], {part.basis for part in expansion.parts}
        for covariates, own in [
            (True, np.union1d(terms[screen.max(axis=0)[terms] > -np.inf], intercepts)),
            (False, intercepts),
        ]:
            axes = ranked[self.rules.is_covariate[ranked] == covariates][:MAX_AXES].tolist()
            bases = in_parallel(
                lambda kernel: self.basis(kernel, ROUGH_POINTS), self._kernels(expansion.parts, axes)
            )
            candidates += self._leading(state, bases, own) if bases else []
            numbers += [
                axis for axis in axes if self.inputs.coordinates.axes[axis].kind in ("number", "angle")
            ]
            used |= set(bases)
        candidates += [Part(step, term, 1, 1) for step, term in self.scanner.proposals(state, terms, numbers)]
        used |= {part.basis for part in candidates}
        self.inputs.cache = {basis: each for basis, each in self.inputs.cache.items() if basis in used}
        return candidates

    def in_full(self, state: Residuals, part: Part) -> Part:
        """A process is tried on a few inducing points, and gets them all only once it leads."""
        if (
            not isinstance(part.basis, Process)
            or (full := self.basis(part.basis.kernel, POINTS)) is part.basis
        ):
            return part
        return Part(full, part.term, state.rank(full, part.term, 10 * part.variance), part.variance)

    def main_effects(self, state: Residuals, part: Part) -> list[Part]:
        """For a slope's part: the level's missing functions of its covariates and of its predictor."""
        expansion, rules = state.fit.expansion, self.rules
        if expansion.is_intercept(part.term):
            return []
        output, column = divmod(part.term, expansion.width)
        level, axes = (output + 1) * expansion.width - 1, self.inputs.coordinates.axes
        own = [
            k
            for k in np.flatnonzero(rules.sources == rules.term_sources[column]).tolist()
            if axes[k].kind == "number"
        ]
        present = {each.basis.key for each in state.parts if each.term == level}
        smooth = [self.single(axis) for axis in (*part.basis.axes, *own)]
        bases = {basis.key: basis for basis in (*smooth, part.basis)}.values()
        return [
            Part(basis, level, state.rank(basis, level, part.variance), part.variance)
            for basis in bases
            if basis.key not in present and not self._is_plain(basis)
        ]

    def _is_plain(self, basis: Basis) -> bool:
        """Whether the covariate's own contrasts, which the level always has, span it."""
        axis = self.inputs.coordinates.axes[basis.axes[0]]
        return len(basis.axes) == 1 and axis.kind not in ("number", "angle") and axis.levels <= MAX_LEVELS

    def _screen(self, state: Residuals) -> np.ndarray:
        """Axes × terms: the evidence for a coefficient in each bin, in standard errors above chance."""
        scores, masses = (
            state.by_row(state.term_columns * state.residual[:, None]),
            state.by_row(state.term_columns**2),
        )
        squares = np.array(
            [np.mean((each @ scores) ** 2 / (each @ masses + 1e-9), axis=0) for each in self.bins]
        )
        freedom = np.array([[each.shape[0]] for each in self.bins])
        usual = np.mean(state.residual**2) + 1e-300
        return (np.cbrt(squares / usual) - 1) * np.sqrt(4.5 * freedom)  # Wilson and Hilferty

    def _kernels(self, parts: Sequence[Part], axes: list[int]) -> list[Kernel]:
        """Each axis at three lengths, pairs, all together, and those in use rescaled or extended."""
        paired = axes[: min(MAX_PAIRED, len(self.inputs) // ROWS_PER_PAIRED_AXIS)]
        kernels: list[Kernel] = [(self._factor(axis, length),) for axis in axes for length in LENGTHS]
        kernels += [tuple(map(self._factor, pair)) for pair in combinations(sorted(paired), 2)]
        # Without this rival, one date's shock is fitted as a steep trend, and carried on to later dates.
        kernels += [((axis, UNRELATED),) for axis in axes if _on_grid(self.inputs.u[:, axis])]
        if len(paired) > 2:
            kernels += [tuple((axis, LENGTHS[0]) for axis in sorted(each)) for each in (paired, axes)]
        for kernel in [part.basis.kernel for part in parts if isinstance(part.basis, Process)]:
            if kernel[0][0] in axes:
                kernels += [kernel, *(_rescaled(kernel, step) for step in (LENGTH_STEP, 1 / LENGTH_STEP))]
                others = [axis for axis in paired if axis not in dict(kernel)] if len(kernel) < 4 else []
                kernels += [tuple(sorted([*kernel, self._factor(axis)])) for axis in others]
        return list(dict.fromkeys(kernels))

    def _factor(self, axis: int, length: float = LENGTHS[1]) -> tuple[int, float]:
        if self.inputs.coordinates.axes[axis].kind in ("binary", "gap"):
            return axis, LENGTHS[1]
        return axis, UNRELATED if self.categorical[axis] else length

    def _leading(self, state: Residuals, bases: list[Process], terms: np.ndarray) -> list[Part]:
        expansion, ranked = state.fit.expansion, []
        closed = self.rejected | {part.key for part in expansion.parts}
        by_group = [self.rules.follows_group(basis) for basis in bases]
        for basis, rough in zip(bases, state.rough_gains([*bases], terms, by_group), strict=True):
            for term, gain, best in zip(terms.tolist(), rough.max(axis=0), rough.argmax(axis=0), strict=True):
                if gain > 1 and (basis.key, term) not in closed and self.rules.allows(term, basis.axes):
                    worth = gain - self.rules.cost(basis, term, expansion.parts, expansion.terms)
                    ranked.append((worth, basis, term, 10 * VARIANCES[best]))
        leading: list[Part] = []
        for worth, basis, term, variance in sorted(ranked, key=lambda each: -each[0]):
            if worth < -2 or len(leading) == TRIALS + len(terms):
                break
            if sum(part.term == term for part in leading) < TRIALS_PER_TERM:
                leading.append(Part(basis, term, state.rank(basis, term, variance), variance))
        return leading


def _on_grid(values: np.ndarray) -> bool:
    """Whether many rows share each of some evenly spaced values, as they share dates in a panel."""
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    shared = MIN_GRID <= len(gaps) < len(values) / ROWS_PER_GRID_VALUE
    return shared and bool(gaps.std() < 0.7 * gaps.mean())  # at random places the two are equal


def _rescaled(kernel: Kernel, step: float) -> Kernel:
    return tuple(
        (k, length if length == UNRELATED else max(round(length * step, 4), 2 * UNRELATED))
        for k, length in kernel
    )


def _binned(inputs: Inputs) -> list[sparse.csr_array]:
    """For each axis, bins × rows indicators: a category's levels, or a number's quantile ranges."""
    indicators = []
    for values, categorical in zip(inputs.u.T, inputs.coordinates.categorical, strict=True):
        values = np.nan_to_num(values, nan=-1e9)
        bins = values if categorical else pd.Series(values).rank().to_numpy() * BINS // (len(values) + 1)
        codes = np.unique(bins, return_inverse=True)[1]
        indicators.append(sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))))
    return indicators
