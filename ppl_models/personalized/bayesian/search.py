"""A forward and backward search for the parts that the marginal likelihood supports."""

import heapq
from dataclasses import replace

import numpy as np

from ...core.notices import progress
from ...families.base import Family
from ...inference.dispersion import LOWEST, Dispersion
from ...inference.laplace import Laplace
from ...terms.expansion import Part
from ...terms.features import Contrasts
from .evidence import VARIANCES, Residuals, held_gain, useful_rank
from .library import Library
from .rules import Rules

MAX_ROUNDS = 6
MAX_WEIGHTS = 500
MIN_GAIN = 0.01  # nats a row, for another round
SETTLED = 0.15  # a change in the log dispersion
MAX_NOISE = 100.0  # of one row, in the linear predictor
MAX_SQUARE = 9.0  # of a standardized residual, so that no part is chosen for an outlier


class Search:
    """Each round adds the candidates that pay their cost, refits, and drops the parts that no longer do.

    `log_odds` holds the posterior log odds of each part in use, and of each that lost in the last round.
    """

    def __init__(self, fit: Laplace, rules: Rules, sequence: np.ndarray | None) -> None:
        self.fit, self.rules, self.sequence, self.expansion = fit, rules, sequence, fit.expansion
        self.library, self.dispersion, self.weight = (
            Library(fit.inputs, rules),
            Dispersion(float(np.log(fit.dispersion[0]))),
            fit.weight,
        )
        self.log_odds: dict[Part, float] = {}
        self.rounds = 0

    def run(self, rounds: int = MAX_ROUNDS) -> Residuals:
        self.expansion.slope_variance = _collinear_variance(self.fit.inputs.x)
        self.fit.update(20, 0.5)
        if free_large_slopes(self.fit):
            self.fit.update(20, 0.5)
        state = Residuals.of(self.fit, self.sequence)
        for k in range(3 if self.fit.family.has_dispersion else 0):  # the mean and the dispersion in turn
            before = self.fit.dispersion * self.fit.noise
            self._reweigh(state, first=not k)
            self.fit.update(5, 0.5)
            state = Residuals.of(self.fit, self.sequence)
            if abs(np.log(self.fit.dispersion * self.fit.noise / before).mean()) < SETTLED:
                break
        for self.rounds in progress(range(rounds if self.library.bins else 0), "Searching"):  # noqa: B020
            gained = self._add(state, self.library.candidates(state))
            state = self._refit(state) if gained else state
            if gained < max(1.0, MIN_GAIN * len(self.fit.y)):
                break
        return state

    def _inflation(self, state: Residuals, part: Part) -> float:
        """Differences between groups inflate a term's scores, but are the evidence for a part by group."""
        return (
            1.0 if self.rules.follows_group(part.basis) else float(state.inflation_in(part.basis)[part.term])
        )

    def _add(self, state: Residuals, candidates: list[Part]) -> float:
        """Add the best candidate while one pays its cost. A gain is recomputed only when it leads."""
        queue = [(-np.inf, k, -1) for k in range(len(candidates))]
        gained, added, parts = 0.0, 0, self.expansion.parts
        best_of_term: dict[int, float] = {}
        self.log_odds = {part: odds for part, odds in self.log_odds.items() if part in parts}
        while queue:
            loss, k, seen = heapq.heappop(queue)
            part = candidates[k]
            if seen >= 0 and -loss < best_of_term.get(part.term, 0) / 10:
                continue  # it can wait until the term's larger parts have settled
            if seen < added:
                exact = state.exact_gains(part, self._inflation(state, part))
                part.variance = float(VARIANCES[exact.argmax()])
                part.cost = self.rules.cost(part.basis, part.term, parts, self.expansion.terms)
                self.log_odds[part] = float(exact.max() - part.cost)
                if exact.max() > part.cost:
                    heapq.heappush(queue, (round(part.cost - exact.max(), 6), k, added))
                elif self.rounds > 1:
                    self.library.rejected.add((part.basis.key, part.term))
            elif (full := self.library.in_full(state, part)) is not part:
                del self.log_odds[part]
                candidates[k] = full
                heapq.heappush(queue, (-np.inf, k, -1))
            elif main_effects := self.library.main_effects(state, part):
                # A slope must beat the curves that it could stand in for. They are pruned like any part.
                for effect in main_effects:
                    effect.cost = self.rules.cost(effect.basis, effect.term, parts, self.expansion.terms)
                    state.absorb(effect)
                    parts.append(effect)
                heapq.heappush(queue, (loss, k, added))
                gained, added = gained + 1e-9, added + 1
            else:
                best_of_term.setdefault(part.term, -loss)
                part.rank = min(part.rank, state.rank(part.basis, part.term, part.variance))
                state.absorb(part)
                parts.append(part)
                gained, added = gained - loss, added + 1
        self.log_odds = {part: odds for part, odds in self.log_odds.items() if part in parts or odds < 0}
        return gained

    def _refit(self, state: Residuals) -> Residuals:
        fit = self.fit
        self._reweigh(state)
        shrunk = np.mean(state.residual**2) + 1e-12 if fit.family.may_be_overdispersed else 1
        allot_ranks(fit, min(MAX_WEIGHTS, 100 + len(fit.y) // 2), 1 / shrunk)
        fit.update(4, 0.5)
        state = Residuals.of(fit, self.sequence)
        moved = self.library.scanner.sharpen(state)
        if self._prune(state) or moved:
            fit.update(2, 0.5)
            state = Residuals.of(fit, self.sequence)
        return state

    def _reweigh(self, state: Residuals, first: bool = False) -> None:
        """Learn the dispersion from the leave-one-out moments, and count outliers for less."""
        fit = self.fit
        if not fit.family.has_dispersion:
            return
        root, freedom = fit.solved.root[0], (1 - state.leverages()).clip(min=1e-6)
        noise = np.mean(state.residual**2 / freedom) + 1e-12
        fit.fitted = (fit.solved.outcome - state.residual) / root
        mean = fit.offset + (fit.solved.outcome - state.residual / freedom) / root
        variance = (1 / freedom - 1) * noise / root**2

        def density(family: Family, dispersion: np.ndarray) -> np.ndarray:
            return family.distribution(mean, variance + fit.blur, dispersion).logpdf(fit.y)

        known = density, fit.inputs, mean[0], self.weight
        self.dispersion = replace(
            self.dispersion, level=max(self.dispersion.level + np.log(fit.noise * noise), LOWEST)
        )
        if first:
            self.dispersion, fit.family = self.dispersion.with_shape(fit.family, *known)
        self.dispersion = self.dispersion.refitted(fit.family, *known, steps=3)
        fit.dispersion, fit.noise = self.dispersion(fit.inputs, fit.eta[0]), 1.0
        score, root = fit.family.derivatives(fit.y, fit.eta, fit.dispersion)
        squares = (score[0] / root[0, 0]) ** 2 / (1 + fit.blur * root[0, 0] ** 2)
        fit.weight = self.weight / np.maximum(squares / (MAX_SQUARE * squares.mean() + 1e-300), 1)

    def _prune(self, state: Residuals) -> bool:
        """Drop, worst first, the parts that no longer pay their cost."""
        mean, covariance = self.fit.mean, self.fit.root @ self.fit.root.T
        placed = [(part, place) for part, place in self.expansion.placed() if part.cost is not None]
        count = len(self.expansion.parts)

        def worth(part: Part, place: slice) -> float:
            discounted = mean[place] / np.sqrt(self._inflation(state, part))
            self.log_odds[part] = held_gain(discounted, covariance[place, place], part.variance) - (
                part.cost or 0
            )
            return self.log_odds[part] + 0.5

        for _, k in sorted((value, k) for k, each in enumerate(placed) if (value := worth(*each)) < 0):
            part, place = placed[k]
            if worth(part, place) < 0:
                slopes = np.linalg.lstsq(covariance[place, place], covariance[place])[0].T
                mean, covariance = mean - slopes @ mean[place], covariance - slopes @ covariance[place]
                self.expansion.parts.remove(part)
                self.library.rejected.add((part.basis.key, part.term))
        if len(self.expansion.parts) < count:
            for part, place in placed:
                if part in self.expansion.parts:
                    worth(part, place)
        return len(self.expansion.parts) < count


def _collinear_variance(x: np.ndarray) -> float:
    """A start for the slopes' prior that admits collinear terms, such as a year and its square."""
    if not 2 < x.shape[1] < min(len(x) / 5, 200):
        return 1 / x.shape[1]
    spectrum = np.linalg.eigvalsh(x.T @ x / len(x))
    return float(1 / x.shape[1] / spectrum[spectrum > 1e-10].min())


def free_large_slopes(fit: Laplace) -> bool:
    """Keep the slopes' shared prior as wide as the noise warrants, and give evidently large ones their own.

    Otherwise idle predictors would shrink the slopes that matter. Returns whether any prior has changed.
    """
    expansion, terms = fit.expansion, fit.expansion.terms
    noise = fit.weight.sum() / fit.information()[expansion.width - 1]
    least = max(expansion.least_slope_variance, min(noise, MAX_NOISE) / (3 * expansion.width))
    variance = np.square(fit.root[:terms]).sum(axis=1)
    determined = (1 - variance / expansion.prior_variances[:terms]).clip(min=1e-9)
    large = fit.mean[:terms] ** 2 / (determined * variance) > 4 + 2 * np.log(terms)
    large &= np.isnan(expansion.own_variances) & (determined < 0.97)
    expansion.own_variances[large] = np.maximum(9 * (fit.mean[:terms] / determined)[large] ** 2, least)
    expansion.least_slope_variance = least
    return bool(large.any() or least > expansion.slope_variance)


def allot_ranks(fit: Laplace, budget: int, scale: float = 1.0) -> None:
    """Give each part the features that `scale` times the rows can inform, or the best within the budget."""
    parts = [part for part in fit.expansion.parts if not isinstance(part.basis, Contrasts)]
    mass = scale * fit.information()
    informations = [part.basis.spectrum * part.variance * mass[part.term] for part in parts]
    ordered = np.sort(np.concatenate([[0], *informations]))[::-1]
    floor = ordered[min(budget, len(ordered) - 1)] * (1 + 1e-6)
    for part, information in zip(parts, informations, strict=True):
        part.rank = useful_rank(information, floor)
