"""Which coefficients vary: an average over every plausible modifier, and not a choice among them.

The parts that the search found beyond doubt keep their normal priors. Those near its threshold, on either
side, are in the model with their prior odds. Plain interactions have a horseshoe prior.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from ....inference import sandwich
from ....inference.averaging import Mixture, Sites, gains
from ....inference.held_out import without_row
from ....inference.laplace import Laplace
from ....terms.expansion import Part
from ....terms.features import BLOCK_ROWS
from ..model import horseshoe
from ..model.horseshoe import Horseshoe
from ..search.rounds import Found, design_effect
from ..search.rules import Rules
from .modifiers import DECISIVE, Modifiers, owners
from .odds import odds_against_none, part_odds, persistence_effects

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
    effects = _design_effects(fit, found, rules)
    persistence = persistence_effects(found.state, sequence)

    plain = [part for part in places if part.key in keys]
    shapes = [part for part in places if part.key not in keys and not rules.is_curve(part.basis)]
    odds = {part: part_odds(fit, part, places[part], effects[part], rules) for part in shapes}
    uncertain = [part for part in shapes if part.cost is not None and (part.fixed or odds[part] < DECISIVE)]

    # The certain shapes keep their normal priors.
    final, by_term = {}, np.full(fit.expansion.terms, -np.inf)
    for part in (part for part in shapes if part not in uncertain):
        final[part] = replace(part, probability=max(part.probability, float(expit(odds[part]))))
        own = part_odds(fit, part, places[part], effects[part] * persistence[part.term], rules)
        by_term[part.term] = np.logaddexp(by_term[part.term], own)

    # The others are averaged over theirs.
    errors = np.empty(0)
    if mixed := plain + uncertain:
        sites = Sites.of(fit, [places[part] for part in mixed])
        inflation = np.array([effects[part] for part in mixed])
        errors = _standard_errors(sites, plain, inflation[: len(plain)])
        left_out = horseshoe.global_evidence(modifiers.likelihoods).sum(axis=1)
        weigh = partial(_weigh, plain, errors, left_out, uncertain)
        sites, mixture = sites.propagated(weigh, inflation[owners(mixed)])
        inflation = inflation * persistence[[part.term for part in mixed]]
        of_parts, of_terms = odds_against_none(sites, mixed, errors, inflation, modifiers, len(by_term))
        final |= _updated(plain, uncertain, mixture, of_parts, list(final.values()))
        by_term, fit = np.logaddexp(by_term, of_terms), sites.posterior(fit)

    expansion = fit.expansion.with_parts(final.get(part, part) for part in places)
    positions = np.flatnonzero([part.key in keys for part in places])
    return Variation(replace(fit, expansion=expansion), expit(by_term), Horseshoe(positions, errors))


def _design_effects(fit: Laplace, found: Found, rules: Rules) -> dict[Part, float]:
    """Each part's under clusters; or that of uneven noise (HC3), unless the search has weighed it already."""
    effects = {part: design_effect(found.state, part, rules) for part in fit.expansion.parts}
    if not fit.family.may_be_overdispersed:
        return effects
    residuals = sandwich.held_out_residuals(fit, fit.residuals(), without_row(fit, BLOCK_ROWS)[1])
    uneven = sandwich.part_effects(fit, None, residuals)
    pairs = zip(effects, uneven, strict=True)
    return effects | {part: max(effects[part], own) for part, own in pairs if part.cost is None}


def _standard_errors(sites: Sites, plain: list[Part], design_effects: np.ndarray) -> np.ndarray:
    owner, alone = owners(plain), np.array([part.variance for part in plain])
    information = np.bincount(owner, np.diag(sites.information)[: len(owner)]) / np.bincount(owner)
    return np.sqrt(design_effects / np.maximum(information, 1 / (MAX_COLLINEARITY * alone)))


def _weigh(
    plain: list[Part],
    errors: np.ndarray,
    left_out: np.ndarray,
    uncertain: list[Part],
    information: np.ndarray,
    score: np.ndarray,
) -> Mixture:
    """The plain interactions' weights come first. An uncertain part's have the components out and in."""
    count, owner = sum(part.rank for part in plain), owners(uncertain)
    variances, chances = np.zeros((2, len(horseshoe.SCALES), len(score)))
    if plain:
        own = horseshoe.weigh(errors, owners(plain), information[:count], score[:count], left_out)
        variances[:, :count], chances[:, :count] = own.variances, own.chances
    variances[1, count:] = np.array([part.variance / part.probability for part in uncertain])[owner]
    evidence = np.bincount(owner, gains(information[count:], score[count:], variances[1, count:]))
    included = expit(evidence - [part.cost for part in uncertain]).clip(min=1e-6)[owner]
    chances[:2, count:] = 1 - included, included
    return Mixture(variances, chances, information, score)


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
