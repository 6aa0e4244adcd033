"""The posterior odds that a coefficient varies, and that it has each part."""

import numpy as np
from scipy.special import logsumexp

from ....inference import sandwich
from ....inference.averaging import Sites, gains
from ....inference.laplace import Laplace
from ....terms.expansion import Part
from ..model import horseshoe
from ..search.evidence import Residuals, held_gain
from ..search.rules import Rules
from .modifiers import Modifiers, owners

PRIOR_ODDS = 1 / 3  # that a slope has plain interactions


def part_odds(fit: Laplace, part: Part, place: slice, effect: float, rules: Rules) -> float:
    """The log odds that a part of the fit is more than negligible, given all the others."""
    mean, covariance = fit.mean[place], fit.root[place] @ fit.root[place].T
    if part.cost is not None or not part.fixed:
        return held_gain(mean / np.sqrt(effect), covariance, part.variance) - (part.cost or 0)
    # It was specified, at even odds, or is one of the covariates' own lines. Its size is an interaction's.
    variances, rotation = np.linalg.eigh(covariance)
    information, score = (1 / variances - 1 / part.variance) / effect, mean @ rotation / variances / effect
    error = np.array([information.max() + 1e-12]) ** -0.5
    [evidence] = horseshoe.log_bayes_factors(horseshoe.likelihoods(error, owners([part]), information, score))
    return evidence if part.is_probable else evidence + np.log(PRIOR_ODDS / rules.is_covariate.sum())


def odds_against_none(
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


def persistence_effects(state: Residuals, sequence: np.ndarray | None) -> np.ndarray:
    """By term, the design effect of the autocorrelation that the level's parts in time have absorbed.

    A slow predictor times a function of time is much like another such function.
    """
    fit, expansion = state.fit, state.fit.expansion
    if sequence is None or fit.data.group is not None:
        return np.ones(expansion.terms)
    sequence = sequence[: len(fit.data)]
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
