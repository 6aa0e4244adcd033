"""The probability that each coefficient varies, from the parts in the model and those left out."""

import numpy as np
from scipy.special import expit, logsumexp

from ...inference import sandwich
from ...inference.laplace import Laplace
from ...terms.expansion import Part
from .evidence import Residuals, gains, held_gain
from .interactions import Unresolved, effect_variances, weigh_interactions
from .search import Search

MAX_CURVES, CURVE_RANK = 24, 4


def weigh_variation(
    search: Search, state: Residuals, fit: Laplace
) -> tuple[np.ndarray, list[Part], Unresolved]:
    """Also the faint parts and the unresolved interactions. `fit` is the search's model on all the rows."""
    expansion, rules, persistence = fit.expansion, search.rules, _persistence(search)
    is_level = np.array([expansion.is_intercept(term) for term in range(expansion.terms)])
    # An interaction is judged with the curves that it could stand in for, shown or not.
    curves = _curves(search) if rules.slopes_vary and not is_level.all() else []
    sample = _with_parts(search.fit, curves)
    wider = Residuals.of(sample, None)
    wider.inflation = state.inflation * persistence
    whole = sample if fit is search.fit else _with_parts(fit, curves)
    log_odds, faint, unresolved = weigh_interactions(wider, whole, rules, ~is_level)
    for part, odds_of_part in search.log_odds.items():
        if not rules.is_curve(part.basis) and part.cost is not None:
            discounted = (odds_of_part + part.cost) / persistence[part.term] - part.cost
            log_odds[part.term] = np.logaddexp(log_odds[part.term], discounted)
    for part in expansion.parts:
        if part.cost is None:
            own = _specified_odds(fit, part, state.inflation_in(part.basis)) - part.faint * np.log(
                2 * rules.is_covariate.sum()
            )
            log_odds[part.term], part.faint = (
                np.logaddexp(log_odds[part.term], own),
                bool(part.faint and own < 0),
            )
    return expit(log_odds), faint, unresolved


def _persistence(search: Search) -> np.ndarray:
    """By term, the design effect of the autocorrelation that the level's parts in time have absorbed.

    A slow predictor times a function of time is much like another such function.
    """
    fit, sequence = search.fit, search.sequence
    expansion, none = fit.expansion, np.ones(fit.expansion.terms)
    if sequence is None or fit.group is not None:
        return none
    steps = np.sign(np.diff(fit.inputs.u[np.argsort(sequence, kind="stable")], axis=0))
    times = set(np.flatnonzero(np.abs(steps.sum(axis=0)) > 0.9 * np.abs(steps).sum(axis=0)).tolist())
    in_time = [
        part for part in expansion.parts if expansion.is_intercept(part.term) and times & {*part.basis.axes}
    ]
    residuals = fit.residuals() + fit.solved.whitened(fit.sum_of(in_time))
    if not in_time or (runs := sandwich.clusters(fit, sequence, residuals)) is None:
        return none
    together, apart = (np.square(sandwich.scores(fit, each, residuals)).sum(axis=0) for each in (runs, None))
    effects = np.maximum(together / (apart + 1e-300), 1)
    effects[expansion.width - 1 :: expansion.width] = 1
    return effects


def _curves(search: Search) -> list[Part]:
    """The first few features of each axis, with a prior that hardly shrinks them. Covariates come first."""
    expansion, axes = search.expansion, search.fit.inputs.coordinates.axes
    wanted = [
        k
        for k in np.argsort(~search.rules.is_covariate, kind="stable").tolist()
        if axes[k].kind in ("number", "angle")
    ][: min(MAX_CURVES, len(search.fit.y) // (5 * CURVE_RANK))]
    variance, bases = float(effect_variances(search.fit)[-1]), [search.library.single(k) for k in wanted]
    return [
        Part(
            basis,
            level,
            min(len(basis.spectrum), CURVE_RANK),
            variance,
            fixed=True,
        )
        for basis in bases
        for level in range(expansion.width - 1, expansion.terms, expansion.width)
    ]


def _with_parts(fit: Laplace, parts: list[Part]) -> Laplace:
    wider = fit.copy()
    wider.expansion.parts += parts
    wider.update(0)
    return wider


def _specified_odds(fit: Laplace, part: Part, inflation: np.ndarray) -> float:
    """At even prior odds, with the prior on its size that other interactions have."""
    place = dict(fit.expansion.placed())[part]
    covariance = fit.root[place] @ fit.root[place].T
    if not part.fixed:
        return held_gain(fit.mean[place], covariance, part.variance)
    variances, rotation = np.linalg.eigh(covariance)
    information = (1 / variances - 1 / part.variance).clip(min=0) / inflation[part.term]
    score = fit.mean[place] @ rotation / variances / inflation[part.term]
    effects = effect_variances(fit)
    return float(logsumexp(gains(information, score, effects)) - np.log(len(effects)))
