"""Whether each coefficient varies, how much it might unseen, and with which covariates."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from . import kernels
from .evidence import Residuals, held_gain
from .expansion import Expansion, Part, Rows
from .laplace import Laplace
from .library import ROUGH_LANDMARKS, Library

# The prior on a variation's size, as its variance over one row's noise variance: log-uniform.
EFFECTS = np.logspace(-2.5, 1, 8)
MAX_FAINT_PARTS = 60
FAINT_INFORMATION = 0.02
KIN_LOG_ODDS = 1.5  # for a further shape along an axis that already moves the term
EXACT_TRIALS = 100
TERMS_AT_ONCE = 50
PROBE_ROWS = 300
GENEROSITY = 3.0  # few shapes stand in for all that were left out


def weigh_variation(state: Residuals, library: Library) -> tuple[np.ndarray, np.ndarray, list[Part]]:
    """Average over the simple shapes that the search left out, each by its posterior probability.

    Returns each term's probability of varying; terms × axes, the expected variance of what was left out;
    and the likeliest of those shapes as faint parts, whose prior variance is that expectation.
    """
    fit, terms = state.fit, np.arange(len(state.fit.expansion.pivots))
    doubts = np.zeros((len(terms), len(library.bins)))
    if not library.bins:
        return np.zeros(len(terms)), doubts, []
    # A size is an effect on the outcome, which a distant pivot would otherwise multiply.
    leverage = 1 + fit.expansion.pivots**2
    state = replace(state, levers=state.levers / np.sqrt(leverage))
    axes = np.argsort(-kernels.promise(state, library.bins).max(axis=1), kind="stable")[: kernels.MAX_AXES]
    shapes = [
        kernels.single(axis, fit.rows.coordinates.categorical) for axis in axes.tolist()
    ] + library.joint[-1:]
    bases = [library.basis((kernel, False), ROUGH_LANDMARKS) for kernel in shapes]
    variances = EFFECTS / np.mean(state.scale**2)
    batches = [terms[first : first + TERMS_AT_ONCE] for first in terms[::TERMS_AT_ONCE]]
    gains = np.concatenate([state.rough_gains(bases, batch, variances) for batch in batches], axis=-1)
    for part in fit.expansion.parts:
        gains[[part.basis.key == basis.key for basis in bases], :, part.term] = -1e3
    # Among thousands of rough gains the highest are too high.
    for b, term in _leading(logsumexp(gains, axis=1), EXACT_TRIALS):
        if gains[b, :, term].max() > 1:
            rank = state.rank(bases[b], term, 10 * variances[gains[b, :, term].argmax()])
            gains[b, :, term] = state.exact_gains(Part(bases[b], term, rank, 1, 0), variances)
    for part in fit.expansion.parts:
        gains[[set(basis.axes) <= set(part.basis.axes) for basis in bases], :, part.term] += KIN_LOG_ODDS
    left_out = logsumexp(gains, axis=(0, 1)) - np.log((len(library.bins) + 1) * len(variances))

    # The prior odds follow the share of the other terms that vary.
    varying = np.isin(terms, [part.term for part in fit.expansion.parts])
    others = varying.sum() - varying
    odds = np.log((others + 1) / (len(terms) + 1))
    chances = expit(left_out + odds) * softmax(gains, axis=(0, 1))
    doubts[:, axes] = np.einsum("bvj,v->jb", chances[: len(axes)], variances) / leverage[:, None]
    # A faint part's variance shrinks its leading feature as much as the average over all sizes does.
    precision = np.outer([basis.spectrum[0] for basis in bases], np.square(state.levers).sum(axis=0)) + 1e-9
    kept = np.sum(chances / (1 + 1 / (precision[:, None] * variances[:, None])), axis=1)
    information = GENEROSITY * kept / (1 - kept)
    expected = information / precision / leverage
    faint = [
        Part(bases[b], term, 1, float(expected[b, term]), 0.0)
        for b, term in _leading(information, MAX_FAINT_PARTS)
        if information[b, term] > FAINT_INFORMATION
    ]
    evidence = np.array([_held_evidence(fit, term) if varying[term] else -np.inf for term in terms.tolist()])
    return expit(np.maximum(evidence, left_out) + odds), doubts, faint


def _leading(values: np.ndarray, count: int) -> list[tuple[int, int]]:
    return [divmod(int(k), values.shape[1]) for k in np.argsort(-values, axis=None, kind="stable")[:count]]


def _held_evidence(fit: Laplace, term: int) -> float:
    """The log Bayes factor for a term's parts, together or any alone, less the cost of having chosen them."""
    own = [
        (part, np.arange(place.start, place.stop))
        for part, place in fit.expansion.placed()
        if part.term == term
    ]
    prior, evidence = fit.expansion.variances[fit.expansion.groups], []
    for group in [own, *([each] for each in own)]:
        weights = np.concatenate([place for _, place in group])
        gain = held_gain(fit.mean[weights], fit.root[weights] @ fit.root[weights].T, prior[weights])
        evidence.append(gain - sum(part.cost for part, _ in group))
    return max(evidence)


def covariate_effects(expansion: Expansion, weights: np.ndarray, rows: Rows, covariates: int) -> np.ndarray:
    """How far the coefficients move when each covariate takes another row's value (Sobol's total effect)."""
    rows, effects = rows[:PROBE_ROWS], np.zeros(covariates)
    sources = np.array([axis.source for axis in rows.coordinates.axes])
    before = expansion.deviations(rows, weights)
    for source in {sources[axis] for part in expansion.parts for axis in part.basis.axes}:
        moved = Rows(
            rows.x, np.where(sources == source, np.roll(rows.u, 1, axis=0), rows.u), rows.coordinates
        )
        moved.cache = {
            basis: each for basis, each in rows.cache.items() if source not in sources[list(basis.axes)]
        }
        effects[source] = np.sqrt(
            np.square(expansion.deviations(moved, weights) - before).sum(axis=1).mean() / 2
        )
    return effects
