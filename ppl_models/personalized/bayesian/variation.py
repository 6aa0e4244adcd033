"""Which coefficients vary: an average over every plausible modifier, and not a choice among them.

The parts that the search found beyond doubt keep their normal priors. Those near its threshold, on either
side, are in the model with their prior odds. Plain interactions have a horseshoe prior.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp

from ...inference import sandwich
from ...inference.averaging import Mixture, Sites, gains
from ...inference.laplace import Laplace
from ...terms.expansion import Part
from . import horseshoe
from .evidence import Residuals, held_gain
from .horseshoe import Horseshoe
from .modifiers import DECISIVE, Modifiers, owners
from .rules import Rules
from .search import Found, design_effect

PRIOR_ODDS = 1 / 3  # that a slope has plain interactions
MAX_COLLINEARITY = 9.0  # the factor on an interaction's squared standard error that its prior follows


@dataclass(frozen=True, eq=False)
class Variation:
    """`probabilities` says for each term that it varies."""

    fit: Laplace
    probabilities: np.ndarray
    horseshoe: Horseshoe


def average(
    fit: Laplace, modifiers: Modifiers, found: Found, rules: Rules, sequence: np.ndarray | None
) -> Variation:
    """`fit` has all the modifiers, at their starting variances."""
    places, keys = dict(fit.expansion.placed()), {part.key for part in modifiers.interactions}
    persistence = _persistence(found.state, None if sequence is None else sequence[: len(found.fit.data)])
    uneven = (
        sandwich.part_effects(fit, None, fit.residuals())
        if fit.family.may_be_overdispersed
        else [1.0] * len(places)
    )
    effects = {
        part: max(design_effect(found.state, part, rules), own)
        for part, own in zip(places, uneven, strict=True)
    }
    plain = [part for part in places if part.key in keys]
    judged = [part for part in places if part.key not in keys and not rules.is_curve(part.basis)]
    odds = {part: _log_odds(fit, part, places[part], effects[part], rules) for part in judged}
    uncertain = [part for part in judged if part.cost is not None and (part.fixed or odds[part] < DECISIVE)]
    final = {
        part: replace(part, probability=max(part.probability, float(expit(odds[part])))) for part in judged
    }
    by_term = np.full(fit.expansion.terms, -np.inf)
    for part in set(judged) - set(uncertain):
        by_term[part.term] = np.logaddexp(
            by_term[part.term],
            _log_odds(fit, part, places[part], effects[part] * persistence[part.term], rules),
        )
    errors = np.empty(0)
    if parts := plain + uncertain:
        sites, inflation = (
            Sites.of(fit, [places[part] for part in parts]),
            np.array([effects[part] for part in parts]),
        )
        errors = _standard_errors(sites, plain, inflation[: len(plain)])
        others = horseshoe.global_evidence(modifiers.likelihoods).sum(axis=1)
        sites, mixture = sites.propagated(
            lambda *cavity: _weigh(plain, errors, others, uncertain, *cavity), inflation[owners(parts)]
        )
        own_odds, term_odds = _odds_against_none(
            sites,
            parts,
            errors,
            inflation * persistence[[part.term for part in parts]],
            modifiers,
            fit.expansion.terms,
        )
        by_term, fit = np.logaddexp(by_term, term_odds), sites.posterior(fit)
        final |= _updated(
            plain, uncertain, mixture, own_odds, [final[part] for part in judged if part not in uncertain]
        )
    expansion = fit.expansion.with_parts(final.get(part, part) for part in places)
    positions = np.flatnonzero([part.key in keys for part in places])
    return Variation(replace(fit, expansion=expansion), expit(by_term), Horseshoe(positions, errors))


def _log_odds(fit: Laplace, part: Part, place: slice, effect: float, rules: Rules) -> float:
    """That a part of the fit is more than negligible, given all the others."""
    mean, covariance = fit.mean[place], fit.root[place] @ fit.root[place].T
    if part.cost is not None or not part.fixed:
        return held_gain(mean / np.sqrt(effect), covariance, part.variance) - (part.cost or 0)
    # It was specified, at even odds, or is one of the covariates' own lines. Its size is an interaction's.
    variances, rotation = np.linalg.eigh(covariance)
    information, score = (1 / variances - 1 / part.variance) / effect, mean @ rotation / variances / effect
    error = np.array([information.max() + 1e-12]) ** -0.5
    [evidence] = horseshoe.log_bayes_factors(horseshoe.likelihoods(error, owners([part]), information, score))
    return evidence if part.is_probable else evidence + np.log(PRIOR_ODDS / rules.is_covariate.sum())


def _standard_errors(sites: Sites, plain: list[Part], design_effects: np.ndarray) -> np.ndarray:
    owner, alone = owners(plain), np.array([part.variance for part in plain])
    information = np.bincount(owner, np.diag(sites.information)[: len(owner)]) / np.bincount(owner)
    return np.sqrt(design_effects / np.maximum(information, 1 / (MAX_COLLINEARITY * alone)))


def _weigh(
    plain: list[Part],
    errors: np.ndarray,
    others: np.ndarray,
    uncertain: list[Part],
    information: np.ndarray,
    score: np.ndarray,
) -> Mixture:
    """The plain interactions' weights come first. An uncertain part's have the components out and in."""
    count, owner = sum(part.rank for part in plain), owners(uncertain)
    variances, chances = np.zeros((2, len(horseshoe.SCALES), len(score)))
    if plain:
        own = horseshoe.weigh(errors, owners(plain), information[:count], score[:count], others)
        variances[:, :count], chances[:, :count] = own.variances, own.chances
    variances[1, count:] = np.array([part.variance / part.probability for part in uncertain])[owner]
    evidence = np.bincount(owner, gains(information[count:], score[count:], variances[1, count:]))
    included = expit(evidence - [part.cost for part in uncertain]).clip(min=1e-6)[owner]
    chances[:2, count:] = 1 - included, included
    return Mixture(variances, chances, information, score)


def _odds_against_none(
    sites: Sites,
    parts: list[Part],
    errors: np.ndarray,
    design_effects: np.ndarray,
    modifiers: Modifiers,
    terms: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds, against a constant coefficient, that it has each part alone; and by term, that it varies.

    Half of the prior odds of plain interactions are spread over single ones, and half go to all at once.
    """
    owner, term = owners(parts), np.array([part.term for part in parts])
    spare = np.array([part.term for part in modifiers.left_out], int)
    counts = np.bincount(np.append(term[: len(errors)], spare), minlength=terms)
    each_prior = np.log(PRIOR_ODDS / 2 / np.maximum(counts, 1))
    by_part, by_term = np.empty(len(parts)), np.full(terms, -np.inf)
    subsets = [np.flatnonzero(term[owner] == j) for j in np.unique(term)]
    for subset, (information, score) in zip(subsets, sites.cavities(subsets), strict=True):
        own, root = owner[subset], np.sqrt(design_effects[owner[subset]])
        information, score, j = information / np.outer(root, root), score / root**2, term[own[0]]
        plain, lines = own < len(errors), np.unique(own[own < len(errors)])
        for k in np.unique(own[~plain]):
            slab = np.array(parts[k].variance / parts[k].probability)
            by_part[k] = gains(*_diagonalized(information, score, own == k), slab).sum() - (
                parts[k].cost or 0
            )
        if plain.any():
            logs = horseshoe.likelihoods(
                errors[lines], np.searchsorted(lines, own[plain]), np.diag(information)[plain], score[plain]
            )
            by_part[lines] = horseshoe.log_bayes_factors(logs) + each_prior[j]
            unit = errors[own[plain]]
            together = _diagonalized(
                information[np.ix_(plain, plain)] * np.outer(unit, unit), score[plain] * unit
            )
            logs = horseshoe.likelihoods(np.array([counts[j] ** -0.5]), np.zeros(len(unit), int), *together)
            by_term[j] = horseshoe.log_bayes_factors(logs)[0] + np.log(PRIOR_ODDS / 2)
        by_term[j] = logsumexp([by_term[j], *by_part[np.unique(own)]])
    np.logaddexp.at(by_term, spare, horseshoe.log_bayes_factors(modifiers.likelihoods) + each_prior[spare])
    return by_part, by_term


def _diagonalized(
    information: np.ndarray, score: np.ndarray, kept: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    spectrum, rotation = np.linalg.eigh(information[kept][:, kept])
    return spectrum, score[kept] @ rotation


def _updated(
    plain: list[Part], uncertain: list[Part], mixture: Mixture, log_odds: np.ndarray, others: list[Part]
) -> dict[Part, Part]:
    """Each with its posterior mean variance and its probability. A line beneath a probable shape has none."""
    first = np.searchsorted(owners(plain + uncertain), np.arange(len(log_odds)))
    variances, skews = np.sum(mixture.variances * mixture.chances, axis=0)[first], mixture.skewnesses(first)

    def updated(k: int, part: Part, chance: float) -> Part:
        variance, skewness = float(variances[k]), float(skews[k])
        return replace(part, fixed=True, variance=variance, probability=float(chance), skewness=skewness)

    shapes = {
        part: updated(k, part, mixture.chances[1, first[k]]) for k, part in enumerate(uncertain, len(plain))
    }
    shown = {
        (part.term, axis)
        for part in (*shapes.values(), *others)
        if part.is_probable
        for axis in part.basis.axes
    }
    chances = expit(log_odds[: len(plain)]) * [(part.term, *part.basis.axes) not in shown for part in plain]
    return shapes | {part: updated(k, part, chances[k]) for k, part in enumerate(plain)}


def _persistence(state: Residuals, sequence: np.ndarray | None) -> np.ndarray:
    """By term, the design effect of the autocorrelation that the level's parts in time have absorbed.

    A slow predictor times a function of time is much like another such function.
    """
    fit, expansion = state.fit, state.fit.expansion
    if sequence is None or fit.data.group is not None:
        return np.ones(expansion.terms)
    steps = np.sign(np.diff(fit.data.inputs.u[np.argsort(sequence, kind="stable")], axis=0))
    times = set(np.flatnonzero(np.abs(steps.sum(axis=0)) > 0.9 * np.abs(steps).sum(axis=0)).tolist())
    in_time = [
        part for part in expansion.parts if expansion.is_intercept(part.term) and times & {*part.basis.axes}
    ]
    residuals = fit.residuals() + fit.working.whitened(fit.sum_of(in_time))
    if not in_time or (runs := sandwich.clusters(fit, sequence, residuals)) is None:
        return np.ones(expansion.terms)
    together, apart = (np.square(sandwich.scores(fit, each, residuals)).sum(axis=0) for each in (runs, None))
    effects = np.maximum(together / (apart + 1e-300), 1)
    effects[expansion.intercepts] = 1
    return effects
