"""A forward and backward search for the parts that the marginal likelihood supports."""

import heapq
from dataclasses import replace

import numpy as np

from ...core.notices import progress
from . import kernels
from .bases import Basis, Box, Kernel, Smooth
from .evidence import VARIANCES, Residuals, held_gain, useful_rank
from .expansion import Part
from .laplace import Laplace
from .noise import NoiseShape
from .steps import Scanner

MAX_ROUNDS = 12
JOINT_ROUNDS = (0, 3)
MAX_PAIRED, MAX_TERMS = 8, 24
ROUGH_LANDMARKS, LANDMARKS = 64, 300
TRIALS, PER_TERM = 16, 8
COST = 1
MAX_WEIGHTS = 1000
EDGE_COST = 3.0
NOISE_POWER = (
    0.5  # halfway between equal weights, which are robust, and inverse variances, which are efficient
)
PIVOT_VARIANCE = 4.0


class Search:
    """Each round screens many shapes roughly, tries the best exactly, refits, and drops what has lost."""

    def __init__(self, fit: Laplace) -> None:
        self.fit, self.rows, self.expansion = fit, fit.rows, fit.expansion
        self.scanner, self.bins = Scanner(fit.rows), kernels.binned(fit.rows)
        self.categorical = fit.rows.coordinates.categorical
        self.bases: dict[tuple[Kernel, int], Smooth] = {}
        self.joint: list[Kernel] = []
        self.rejected: set[tuple[Kernel, int]] = set()
        self.pivot_variances = np.zeros(len(fit.expansion.pivots))
        self.shape: NoiseShape | None = None
        self.rounds = 0

    def run(self) -> None:
        self.fit.update(20)
        self._reweigh(Residuals.of(self.fit))
        self.fit.update(5)
        for self.rounds in progress(range(MAX_ROUNDS if self.bins else 0), "Searching"):
            state = Residuals.of(self.fit)
            gained = self._add(state, self._candidates(state))
            if self.expansion.parts:
                self._refit()
            if gained < max(1.0, len(self.rows) / 1000) and (self.rounds >= JOINT_ROUNDS[-1] or not gained):
                break

    def smooth(self, kernel: Kernel, size: int) -> Smooth:
        if size > ROUGH_LANDMARKS and (rough := self.smooth(kernel, ROUGH_LANDMARKS)).complete:
            return rough
        if (kernel, size) not in self.bases:
            self.bases[kernel, size] = Smooth.fit(kernel, self.rows.u, self.rows.coordinates, size)
        return self.bases[kernel, size]

    def _candidates(self, state: Residuals) -> list[Part]:
        parts, promise = self.expansion.parts, kernels.promise(state, self.bins)
        for part in parts:
            promise[list(part.basis.axes), part.term] += 2
        promise[:, -1] += 1
        axes = np.argsort(-promise.max(axis=1), kind="stable")[: kernels.MAX_AXES].tolist()
        terms = np.argsort(-promise.max(axis=0), kind="stable")[:MAX_TERMS]
        paired = axes[: min(MAX_PAIRED, len(self.rows) // 40)]
        held = [(part.basis.kernel, part.term) for part in parts if isinstance(part.basis, Smooth)]
        if self.rounds in JOINT_ROUNDS and len(paired) > 1:
            residual = state.residual.copy()
            for part, place in self.expansion.placed():
                if isinstance(part.basis, Smooth) and len(part.basis.axes) > 1:
                    residual += state.columns(part) @ self.fit.mean[place]
            self.joint.append(kernels.joint_kernel(state, residual, axes, terms))
        shapes = kernels.simple_kernels(axes, paired, self.categorical) + self.joint
        for kernel, _ in held:
            shapes += [kernel, *kernels.neighbours(kernel, paired, self.categorical)]

        bases = [self.smooth(kernel, ROUGH_LANDMARKS) for kernel in dict.fromkeys(shapes)]
        ranked = []
        for basis, rough in zip(bases, state.rough_gains(bases, terms), strict=True):
            for term, gain, best in zip(terms.tolist(), rough.max(axis=0), rough.argmax(axis=0), strict=True):
                if gain > 1 and (basis.kernel, term) not in [*held, *self.rejected]:
                    ranked.append((gain - self._cost(basis, term), basis.kernel, term, VARIANCES[best]))
        ranked.sort(key=lambda each: -each[0])
        chosen, per_term = {}, dict.fromkeys(terms.tolist(), 0)
        for worth, kernel, term, variance in ranked:
            if worth > -2 and per_term[term] < PER_TERM and len(chosen) < TRIALS + len(terms):
                per_term[term] += 1
                chosen[kernel, term] = 10 * variance

        candidates = []
        for (kernel, term), variance in chosen.items():
            basis = self.smooth(kernel, LANDMARKS)
            candidates.append(Part(basis, term, state.rank(basis, term, variance), variance, 0))
        numbers = [axis for axis in axes if not self.categorical[axis]]
        candidates += [
            Part(box, term, 1, 1, 0) for box, term in self.scanner.proposals(state, terms, numbers)
        ]
        wanted = {self.smooth(kernel, ROUGH_LANDMARKS) for kernel in shapes} | {
            part.basis for part in parts + candidates
        }
        self.rows.cache = {basis: each for basis, each in self.rows.cache.items() if basis in wanted}
        return candidates

    def _cost(self, basis: Basis, term: int) -> float:
        """Minus the log prior odds: the choice of a term and of axes, cheaper among those in use."""
        parts, terms = self.expansion.parts, len(self.expansion.pivots)

        def choice(item: object, used: set, among: int) -> float:
            return float(np.log(len(used)) / 2 if item in used else np.log(among))

        cost = 1 + choice(term, {terms - 1, *(part.term for part in parts)}, terms)
        if any(part.basis == basis for part in parts):
            return COST * cost
        used = {axis for part in parts for axis in part.basis.axes}
        cost += min(
            sum(choice(axis, used, len(self.bins)) for axis in basis.axes),
            len(basis.axes) + np.log(len(self.bins)),
        )
        return COST * cost + (EDGE_COST * len(basis.edges) if isinstance(basis, Box) else 0)

    def _add(self, state: Residuals, candidates: list[Part]) -> float:
        """Add the best candidate while one pays its cost. A gain is recomputed only when it leads."""
        queue = [(-np.inf, k, -1) for k in range(len(candidates))]
        gained, added, best_of_term = 0.0, 0, {}
        while queue:
            loss, k, seen = heapq.heappop(queue)
            part = candidates[k]
            if seen < added:
                exact = state.exact_gains(part)
                part.variance, part.cost = float(VARIANCES[exact.argmax()]), self._cost(part.basis, part.term)
                if exact.max() > part.cost:
                    heapq.heappush(queue, (round(part.cost - exact.max(), 6), k, added))
                elif isinstance(part.basis, Smooth) and self.rounds > 1:
                    self.rejected.add((part.basis.kernel, part.term))
            elif -loss > best_of_term.setdefault(part.term, -loss) / 10:
                part.rank = min(part.rank, state.rank(part.basis, part.term, part.variance))
                state.absorb(part)
                self.expansion.parts.append(part)
                gained, added = gained - loss, added + 1
        return gained

    def _refit(self) -> None:
        fit = self.fit
        allot_ranks(fit, min(MAX_WEIGHTS, 100 + len(self.rows) // 2))
        fit.update(4, 0.5)
        state = Residuals.of(fit)
        self._move_pivots(state)
        self.scanner.sharpen(state)
        self._reweigh(state)
        fit.update(4, 0.5)
        if self._prune():
            fit.update(2, 0.5)

    def _reweigh(self, state: Residuals) -> None:
        fit = self.fit
        if not fit.classification:
            self.shape = NoiseShape.fit(self.rows, fit.fitted, state.squares())
            fit.weight = self.shape.variance(self.rows, fit.fitted) ** -NOISE_POWER

    def _move_pivots(self, state: Residuals) -> None:
        """One Gauss-Newton step. It changes `state` to match, roughly."""
        pivots = self.expansion.pivots
        terms = sorted({part.term for part in self.expansion.parts} - {len(pivots) - 1})
        columns = self.expansion.deviations(self.rows, self.fit.mean)[:, terms] * state.scale[:, None]
        covariance = np.linalg.inv(state.information(columns) + np.eye(len(terms)) / PIVOT_VARIANCE)
        pivots[terms] -= covariance @ (state.residual @ columns + pivots[terms] / PIVOT_VARIANCE)
        self.pivot_variances[terms] = np.diag(covariance)

    def _prune(self) -> bool:
        """Drop, worst first, the parts that no longer pay their cost."""
        mean, covariance = self.fit.mean, self.fit.root @ self.fit.root.T
        placed, count = self.expansion.placed(), len(self.expansion.parts)

        def worth(part: Part, place: slice) -> float:
            return held_gain(mean[place], covariance[place, place], part.variance) - part.cost + 0.5

        for _, k in sorted((value, k) for k, each in enumerate(placed) if (value := worth(*each)) < 0):
            part, place = placed[k]
            if worth(part, place) < 0:
                slopes = np.linalg.solve(covariance[place, place], covariance[place]).T
                mean, covariance = mean - slopes @ mean[place], covariance - slopes @ covariance[place]
                self.expansion.parts.remove(part)
        return len(self.expansion.parts) < count


def allot_ranks(fit: Laplace, budget: int) -> None:
    """Give each part the features that the data can inform, or the best of them within the budget."""
    expansion, precision = fit.expansion, fit.working()[1]
    informations = [
        part.basis.spectrum * part.variance * (precision @ expansion.lever(fit.rows, part.term) ** 2)
        for part in expansion.parts
    ]
    ordered = np.sort(np.concatenate([[0], *informations]))[::-1]
    floor = ordered[min(budget, len(ordered) - 1)] * (1 + 1e-6)
    for part, information in zip(expansion.parts, informations, strict=True):
        part.rank = useful_rank(information, floor)
