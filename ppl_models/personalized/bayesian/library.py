"""The candidates for each round of the search: many shapes screened roughly, and the best in full."""

import numpy as np

from . import kernels
from .bases import Basis, Box, Kernel, Key, Smooth
from .evidence import VARIANCES, Residuals
from .expansion import Expansion, Part, Rows
from .steps import Scanner

MAX_PAIRED, MAX_TERMS = 8, 24
ROWS_PER_PAIRED_AXIS = 40
ROUGH_LANDMARKS, LANDMARKS = 64, 300
TRIALS, TRIALS_PER_TERM = 16, 8
EDGE_COST = 3.0


class Library:
    """`joint` holds the kernels learned over many axes, and `rejected` what lost an exact trial."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.scanner, self.bins = rows, Scanner(rows), kernels.binned(rows)
        self.bases: dict[tuple[Key, int], Smooth] = {}
        self.joint: list[Kernel] = []
        self.carrier: Smooth | None = None
        self.rejected: set[tuple[object, int]] = set()

    def basis(self, key: Key, size: int) -> Smooth:
        if size > ROUGH_LANDMARKS and (rough := self.basis(key, ROUGH_LANDMARKS)).complete:
            return rough
        if (key, size) not in self.bases:
            kernel, carried = key
            if carried:
                self.bases[key, size] = self.basis((kernel, False), size).carried(self.carrier, self.rows)
            else:
                self.bases[key, size] = Smooth.fit(kernel, self.rows.u, self.rows.coordinates, size)
        return self.bases[key, size]

    def candidates(self, state: Residuals, learn_joint: bool) -> list[Part]:
        parts, promise = state.fit.expansion.parts, kernels.promise(state, self.bins)
        for part in parts:
            promise[list(part.basis.axes), part.term] += 2
        promise[:, -1] += 1
        axes = np.argsort(-promise.max(axis=1), kind="stable")[: kernels.MAX_AXES].tolist()
        terms = np.argsort(-promise.max(axis=0), kind="stable")[:MAX_TERMS]
        paired = axes[: min(MAX_PAIRED, len(self.rows) // ROWS_PER_PAIRED_AXIS)]
        if learn_joint and len(paired) > 1:
            self.joint.append(kernels.joint_kernel(state, axes, terms))
        bases = [self.basis(key, ROUGH_LANDMARKS) for key in self._keys(parts, axes, paired)]
        candidates = self._leading(state, bases, terms)
        candidates += self._joint_candidates(state, parts + candidates)
        numbers = [axis for axis in axes if not self.rows.coordinates.categorical[axis]]
        candidates += [
            Part(box, term, 1, 1, 0) for box, term in self.scanner.proposals(state, terms, numbers)
        ]
        wanted = {*bases, *(part.basis for part in parts + candidates)}
        self.rows.cache = {basis: features for basis, features in self.rows.cache.items() if basis in wanted}
        return candidates

    def _joint_candidates(self, state: Residuals, present: list[Part]) -> list[Part]:
        """A few landmarks say too little about many axes, so the intercept always tries these in full."""
        term = self.rows.x.shape[1] - 1
        taken = {part.basis.key for part in present if part.term == term}
        bases = [
            self.basis((kernel, False), LANDMARKS) for kernel in self.joint if (kernel, False) not in taken
        ]
        return [Part(basis, term, state.rank(basis, term, 1.0), 1.0, 0) for basis in bases]

    def _keys(self, parts: list[Part], axes: list[int], paired: list[int]) -> list[Key]:
        categorical = self.rows.coordinates.categorical
        keys = [(kernel, False) for kernel in kernels.simple_kernels(axes, paired, categorical) + self.joint]
        # Without this rival, one date's shock is fitted as a steep trend, and carried on to later dates.
        shocks = [((axis, kernels.UNRELATED),) for axis in axes if kernels.on_grid(self.rows.u[:, axis])]
        keys += [(kernel, False) for kernel in shocks]
        if self.carrier:
            keys += [(kernel, True) for kernel in kernels.simple_kernels(paired, [], categorical) + shocks]
        for part in parts:
            if isinstance(part.basis, Smooth):
                kernel, carried = part.basis.key
                keys += [
                    (each, carried) for each in [kernel, *kernels.neighbours(kernel, paired, categorical)]
                ]
        return list(dict.fromkeys(keys))

    def _leading(self, state: Residuals, bases: list[Smooth], terms: np.ndarray) -> list[Part]:
        parts, ranked = state.fit.expansion.parts, []
        closed = self.rejected | {(part.basis.key, part.term) for part in parts}
        for basis, rough in zip(bases, state.rough_gains(bases, terms), strict=True):
            for term, gain, best in zip(terms.tolist(), rough.max(axis=0), rough.argmax(axis=0), strict=True):
                if gain > 1 and (basis.key, term) not in closed:
                    worth = gain - prior_cost(basis, term, state.fit.expansion, len(self.bins))
                    ranked.append((worth, basis.key, term, 10 * VARIANCES[best]))
        leading: list[Part] = []
        for worth, key, term, variance in sorted(ranked, key=lambda each: -each[0]):
            if worth < -2 or len(leading) == TRIALS + len(terms):
                break
            if sum(part.term == term for part in leading) < TRIALS_PER_TERM:
                basis = self.basis(key, LANDMARKS)
                leading.append(Part(basis, term, state.rank(basis, term, variance), variance, 0))
        return leading


def prior_cost(basis: Basis, term: int, expansion: Expansion, axes: int) -> float:
    """Minus a part's log prior odds: the choice of a term and of axes, cheaper among those in use."""
    parts, terms = expansion.parts, len(expansion.pivots)

    def choice(item: int, used: set[int], among: int) -> float:
        return float(np.log(len(used)) / 2 if item in used else np.log(among))

    cost = 1 + choice(term, {terms - 1, *(part.term for part in parts)}, terms)
    if any(part.basis.key == basis.key for part in parts):
        return cost
    used = {axis for part in parts for axis in part.basis.axes}
    cost += min(sum(choice(axis, used, axes) for axis in basis.axes), len(basis.axes) + float(np.log(axes)))
    return cost + (EDGE_COST * len(basis.edges) if isinstance(basis, Box) else 0)
