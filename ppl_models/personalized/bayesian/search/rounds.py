"""A forward and backward search for the shapes that the marginal likelihood supports."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ....core.notices import progress
from ....families.base import Family
from ....inference import laplace
from ....inference.dispersion import LOWEST, Dispersion
from ....inference.laplace import Laplace
from ....inference.working import Observed, fletcher_factor
from ....terms.expansion import Expansion, Part
from ....terms.features import Contrasts, Step
from .evidence import VARIANCES, Residuals, held_gain, useful_rank
from .library import Library
from .rules import Rules

MAX_ROUNDS = 6
MAX_WEIGHTS = 500
MIN_GAIN = 0.01  # nats a row, for another round
LEAST_LOG_ODDS = -0.5  # for a part to stay, so that none comes and goes in turn
SETTLED = 0.15  # a change in the log dispersion
MAX_NOISE = 100.0  # of one row, in the linear predictor
MAX_SQUARE = 9.0  # of a standardized residual, so that no part is chosen for an outlier


@dataclass(frozen=True, eq=False)
class Found:
    """The best model's residuals and dispersion, and the parts that lost, likeliest first."""

    state: Residuals
    dispersion: Dispersion
    runners_up: tuple[Part, ...] = ()
    rounds: int = 0

    @property
    def fit(self) -> Laplace:
        return self.state.fit


def search(
    terms: Expansion, family: Family, data: Observed, rules: Rules, sequence: np.ndarray | None, rounds: int
) -> Found:
    """Each round adds the candidates that pay their cost, refits, and drops the parts that no longer do."""
    found = _constant_slopes(terms, family, data, sequence)
    library = Library(data.inputs, rules)
    for number in progress(range(rounds if library.bins else 0), "Searching"):
        state, gained, losers = _add(found.state, library, reject=number > 1)
        found = (
            _refit(state, found.dispersion, library, data.weight, sequence)
            if gained
            else Found(state, found.dispersion)
        )
        runners_up = sorted([*losers, *found.runners_up], key=lambda part: -part.probability)
        found = replace(found, runners_up=tuple(runners_up), rounds=number + 1)
        if gained < max(1.0, MIN_GAIN * len(data)):
            break
    return found


def _constant_slopes(terms: Expansion, family: Family, data: Observed, sequence: np.ndarray | None) -> Found:
    terms = replace(terms, slope_variance=_collinear_variance(data.inputs.x))
    fit = laplace.fit(terms, family, data, tolerance=0.5)
    fit = _with_large_slopes_freed(fit)
    state, dispersion = Residuals.of(fit, sequence), Dispersion(float(np.log(data.dispersion[0])))
    for turn in range(3 if family.has_dispersion else 0):  # the mean and the dispersion in turn
        before = fit.data.dispersion * fit.noise
        dispersion, family, reweighed, fitted = _reweighed(
            state, dispersion, data.weight, with_shape=not turn
        )
        fit = fit.refit(5, 0.5, family=family, data=reweighed, fitted=fitted, noise=1.0)
        state = Residuals.of(fit, sequence)
        if abs(np.log(fit.data.dispersion * fit.noise / before).mean()) < SETTLED:
            break
    return Found(state, dispersion)


def design_effect(state: Residuals, part: Part, rules: Rules) -> float:
    """Differences between groups inflate a term's scores, but are the evidence for a part by group."""
    return 1.0 if rules.follows_group(part.basis) else float(state.inflation_in(part.basis)[part.term])


def _add(state: Residuals, library: Library, reject: bool) -> tuple[Residuals, float, list[Part]]:
    """Add the best candidate while one pays its cost. Also returns their gain, and the losers.

    This is lazy greedy selection (Minoux 1978): a gain is recomputed only when it leads. The queue holds
    minus each candidate's net gain, its number, and how many parts had been added when it was scored, or −1.
    """
    rules, terms, candidates = library.rules, state.fit.expansion.terms, library.candidates(state)
    queue, gained, added, losers = [(-np.inf, k, -1) for k in range(len(candidates))], 0.0, 0, []
    best_of_term: dict[int, float] = {}
    while queue:
        loss, k, seen = heapq.heappop(queue)
        part = candidates[k]
        if seen >= 0 and -loss < best_of_term.get(part.term, 0) / 10:
            continue  # it can wait until the term's larger parts have settled
        if seen < added:
            exact = state.exact_gains(part, design_effect(state, part, rules))
            cost = rules.cost(part.basis, part.term, state.parts, terms)
            part = candidates[k] = replace(part, variance=float(VARIANCES[exact.argmax()]), cost=cost)
            if exact.max() > cost:
                heapq.heappush(queue, (round(cost - exact.max(), 6), k, added))
                continue
            losers.append(replace(part, probability=float(expit(exact.max() - cost))))
            if reject:
                library.rejected.add(part.key)
        elif (full := library.in_full(state, part)) is not part:
            candidates[k] = full
            heapq.heappush(queue, (-np.inf, k, -1))
        elif main_effects := library.main_effects(state, part):
            # A slope must beat the curves that it could stand in for. They are pruned like any part.
            for effect in main_effects:
                cost = rules.cost(effect.basis, effect.term, state.parts, terms)
                state = state.with_part(replace(effect, cost=cost))
            heapq.heappush(queue, (loss, k, added))
            gained, added = gained + 1e-9, added + 1
        else:
            best_of_term.setdefault(part.term, -loss)
            rank = min(part.rank, state.rank(part.basis, part.term, part.variance))
            state, gained, added = state.with_part(replace(part, rank=rank)), gained - loss, added + 1
    return state, gained, losers


def _refit(
    state: Residuals,
    dispersion: Dispersion,
    library: Library,
    weight: np.ndarray,
    sequence: np.ndarray | None,
) -> Found:
    fit, noise = state.fit, np.mean(state.residual**2) + 1e-12 if state.fit.family.may_be_overdispersed else 1
    parts = with_ranks(state.parts, fit.information() / noise, min(MAX_WEIGHTS, 100 + len(fit.data) // 2))
    changes: dict[str, Any] = {"terms": fit.expansion.with_parts(parts)}
    if fit.family.has_dispersion:
        dispersion, _, data, fitted = _reweighed(state, dispersion, weight)
        changes |= {"data": data, "fitted": fitted, "noise": 1.0}
    state = Residuals.of(fit := fit.refit(4, 0.5, **changes), sequence)
    dropped = _unprofitable(state, library.rules)
    library.rejected |= {part.key for part in dropped}
    keys, placed = {part.key for part in dropped}, fit.expansion.placed()
    parts = [library.scanner.sharpened(state, part, place) for part, place in placed if part.key not in keys]
    if dropped or any(isinstance(part.basis, Step) for part in parts):
        state = Residuals.of(fit.refit(2, 0.5, terms=fit.expansion.with_parts(parts)), sequence)
    return Found(state, dispersion, tuple(dropped))


def _reweighed(
    state: Residuals, dispersion: Dispersion, weight: np.ndarray, with_shape: bool = False
) -> tuple[Dispersion, Family, Observed, np.ndarray]:
    """The dispersion that the leave-one-out moments show, and the rows under it, with outliers counting less.

    Last comes the linear predictor, less its offset.
    """
    fit, family, data = state.fit, state.fit.family, state.fit.data
    root, freedom = fit.working.root[0], (1 - state.leverages()).clip(min=1e-6)
    fitted = (fit.working.outcome - state.residual) / root
    noise = np.mean(state.residual**2 / freedom) / fletcher_factor(fitted, family, data) + 1e-12
    mean = data.offset + (fit.working.outcome - state.residual / freedom) / root
    variance = (1 / freedom - 1) * noise / root**2

    def density(family: Family, values: np.ndarray) -> np.ndarray:
        return family.distribution(mean, variance + data.leftover, values).logpdf(data.y)

    known = density, data.inputs, fitted[0], weight
    dispersion = replace(dispersion, level=max(dispersion.level + np.log(fit.noise * noise), LOWEST))
    if with_shape:
        dispersion, family = dispersion.with_shape(family, *known)
    dispersion = dispersion.refitted(family, *known, steps=3)
    values = dispersion(data.inputs, fitted[0])
    score, root = family.derivatives(data.y, data.offset + fitted, values)
    squares = (score[0] / root[0, 0]) ** 2 / (1 + data.leftover * root[0, 0] ** 2)
    capped = weight / np.maximum(squares / (MAX_SQUARE * squares.mean() + 1e-300), 1)
    return dispersion, family, replace(data, dispersion=values, weight=capped), fitted


def _unprofitable(state: Residuals, rules: Rules) -> list[Part]:
    """The parts that no longer pay their cost, dropped one after another from the worst."""
    mean, covariance = state.fit.mean, state.fit.root @ state.fit.root.T
    placed, dropped = (
        [(part, place) for part, place in state.fit.expansion.placed() if part.cost is not None],
        [],
    )

    def log_odds(part: Part, place: slice) -> float:
        discounted = mean[place] / np.sqrt(design_effect(state, part, rules))
        return held_gain(discounted, covariance[place, place], part.variance) - (part.cost or 0)

    for _, k in sorted(
        (odds, k) for k, each in enumerate(placed) if (odds := log_odds(*each)) < LEAST_LOG_ODDS
    ):
        part, place = placed[k]
        if (odds := log_odds(part, place)) < LEAST_LOG_ODDS:
            slopes = np.linalg.lstsq(covariance[place, place], covariance[place])[0].T
            mean, covariance = mean - slopes @ mean[place], covariance - slopes @ covariance[place]
            dropped.append(replace(part, probability=float(expit(odds))))
    return dropped


def _collinear_variance(x: np.ndarray) -> float:
    """A start for the slopes' prior that admits collinear terms, such as a year and its square."""
    if not 2 < x.shape[1] < min(len(x) / 5, 200):
        return 1 / x.shape[1]
    spectrum = np.linalg.eigvalsh(x.T @ x / len(x))
    return float(1 / x.shape[1] / spectrum[spectrum > 1e-10].min())


def _with_large_slopes_freed(fit: Laplace) -> Laplace:
    """The slopes' shared prior as wide as the noise warrants, and evidently large ones with their own.

    Otherwise idle predictors would shrink the slopes that matter. A slope that is no longer evident once
    it is free has a monotone likelihood, as of an arm with no events, and keeps a prior of its size.
    """
    lines = fit.expansion
    noise = fit.data.weight.sum() / fit.information()[lines.width - 1]
    least = max(lines.least_slope_variance, min(noise, MAX_NOISE) / (3 * lines.width))
    slopes, determined, is_evident = _unshrunk(fit)
    large = is_evident & np.isnan(lines.own_variances) & (determined < 0.97)

    def freed(sd: np.ndarray) -> Laplace:
        variances = np.where(large, np.maximum(sd**2, least), lines.own_variances)
        terms = replace(lines, own_variances=variances, least_slope_variance=least)
        return fit.refit(20, 0.01 if large.any() else 0.5, terms=terms)

    still = _unshrunk(found := freed(3 * slopes))[2]
    return found if still[large].all() else freed(np.where(still, 3 * slopes, slopes))


def _unshrunk(fit: Laplace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each constant without its prior, the share of it that the rows determine, and whether it is evident."""
    terms = fit.expansion.terms
    variance = np.square(fit.root[:terms]).sum(axis=1)
    determined = (1 - variance / fit.expansion.prior_variances[:terms]).clip(min=1e-9)
    is_evident = fit.mean[:terms] ** 2 / (determined * variance) > 4 + 2 * np.log(terms)
    return fit.mean[:terms] / determined, determined, is_evident


def with_ranks(parts: Sequence[Part], information: np.ndarray, budget: int) -> list[Part]:
    """Each with the features that its term's `information` can inform, or the best within the budget."""
    ratios = {
        part: part.basis.spectrum * part.variance * information[part.term]
        for part in parts
        if not isinstance(part.basis, Contrasts)
    }
    ordered = np.sort(np.concatenate([[0], *ratios.values()]))[::-1]
    floor = ordered[min(budget, len(ordered) - 1)] * (1 + 1e-6)
    return [
        replace(part, rank=useful_rank(ratios[part], floor)) if part in ratios else part for part in parts
    ]
