"""A forward and backward search for the parts that the marginal likelihood supports."""

import heapq

import numpy as np

from ...core.notices import progress
from .bases import Smooth
from .evidence import VARIANCES, Residuals, held_gain, useful_rank
from .expansion import Part
from .laplace import Laplace
from .library import Library, prior_cost
from .noise import NoiseShape
from .pivots import move_pivots

MAX_ROUNDS = 10
JOINT_ROUNDS = (0, 2)
MAX_WEIGHTS = 1000
MIN_GAIN = 0.0025  # nats a row, for another round
CARRIER_FREEDOM = 0.025  # parameters a row
CARRIER_SHARE = 0.2  # of the outcome's variance
CARRIER_SPREAD = 0.2  # its correlation with the size of the residuals
MAX_SQUARE = 9.0  # of a standardized residual, so that no part is chosen for an outlier


class Search:
    """Each round adds the candidates that pay their cost, refits, and drops the parts that no longer do."""

    def __init__(self, fit: Laplace) -> None:
        self.fit, self.rows, self.expansion = fit, fit.rows, fit.expansion
        self.library = Library(fit.rows)
        self.shape: NoiseShape | None = None
        self.rounds = 0

    def run(self) -> None:
        self.fit.update(20)
        self._reweigh(Residuals.of(self.fit))
        self.fit.update(5)
        for round_ in progress(range(MAX_ROUNDS if self.library.bins else 0), "Searching"):
            self.rounds = round_
            state = Residuals.of(self.fit)
            gained = self._add(state, self.library.candidates(state, self.rounds in JOINT_ROUNDS))
            if not gained:
                break
            self._refit()
            if self.rounds == 0:
                self._choose_carrier()
            if gained < max(1.0, MIN_GAIN * len(self.rows)) and self.rounds >= JOINT_ROUNDS[-1]:
                break

    def _add(self, state: Residuals, candidates: list[Part]) -> float:
        """Add the best candidate while one pays its cost. A gain is recomputed only when it leads."""
        queue = [(-np.inf, k, -1) for k in range(len(candidates))]
        gained, added = 0.0, 0
        best_of_term: dict[int, float] = {}
        while queue:
            loss, k, seen = heapq.heappop(queue)
            part = candidates[k]
            if seen >= 0 and -loss < best_of_term.get(part.term, 0) / 10:
                continue  # it can wait until the term's larger parts have settled
            if seen < added:
                exact = state.exact_gains(part)
                part.variance = float(VARIANCES[exact.argmax()])
                part.cost = prior_cost(part.basis, part.term, self.expansion, len(self.library.bins))
                if exact.max() > part.cost:
                    heapq.heappush(queue, (round(part.cost - exact.max(), 6), k, added))
                elif self.rounds > 1:
                    self.library.rejected.add((part.basis.key, part.term))
            else:
                best_of_term.setdefault(part.term, -loss)
                part.rank = min(part.rank, state.rank(part.basis, part.term, part.variance))
                state.absorb(part)
                self.expansion.parts.append(part)
                gained, added = gained - loss, added + 1
        return gained

    def _choose_carrier(self) -> None:
        """If one smooth part sets the outcome's level and spread, start again with shapes that follow it."""
        fit = self.fit
        levels = [
            (float(np.var(part.features(self.rows) @ fit.mean[place])), part, part.basis, place)
            for part, place in self.expansion.placed()
            if part.term == len(self.expansion.pivots) - 1 and isinstance(part.basis, Smooth)
        ]
        if not levels or fit.classification:
            return
        share, part, basis, place = max(levels, key=lambda each: each[0])
        # The carrier's weights are used as if known, which is harmless only if they are few.
        if share < CARRIER_SHARE or fit.determined()[place].sum() > CARRIER_FREEDOM * len(self.rows):
            return
        carrier = basis.as_carrier(fit.mean[place], self.rows)
        if (
            np.corrcoef(carrier.features(self.rows)[:, 0], np.abs(fit.working()[0] - fit.fitted))[0, 1]
            > CARRIER_SPREAD
        ):
            self.library.carrier, self.expansion.parts = carrier, [part]
            self.expansion.pivots[:] = 0
            fit.update(4, 0.5)

    def _refit(self) -> None:
        fit = self.fit
        allot_ranks(fit, min(MAX_WEIGHTS, 100 + len(self.rows) // 2))
        fit.update(4, 0.5)
        state = Residuals.of(fit)
        move_pivots(state, may_jump=self.rounds < 3)
        self.library.scanner.sharpen(state)
        self._reweigh(state)
        fit.update(4, 0.5)
        if self._prune():
            fit.update(2, 0.5)

    def _reweigh(self, state: Residuals) -> None:
        fit = self.fit
        if not fit.classification:
            squares = state.squares()
            self.shape = NoiseShape.fit(self.rows, fit.fitted, squares)
            variance = self.shape.variance(self.rows, fit.fitted)
            usual = np.mean(squares / variance) + 1e-300
            fit.weight = 1 / np.maximum(variance, squares / (usual * MAX_SQUARE))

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
