"""Whether each coefficient varies, how much it might unseen, and with which covariates."""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from . import kernels
from .evidence import Residuals, held_gain
from .expansion import Expansion, Part, Rows
from .laplace import Laplace
from .search import ROUGH_LANDMARKS, Search

# The prior on a variation's size, as its variance over one row's noise variance: log-uniform.
EFFECTS = np.logspace(-2.5, 1, 8)
MAX_FAINT_PARTS = 60
FAINT_INFORMATION = 0.05
TERMS_AT_ONCE = 50
PROBE_ROWS = 300
FAINT = 1.0


def weigh_variation(search: Search) -> tuple[np.ndarray, np.ndarray, list[Part]]:
    """Average over the simple shapes that the search left out, each by its posterior probability.

    Returns each term's probability of varying; terms × axes, the expected variance of what was left out;
    and the likeliest of those shapes as faint parts, whose prior variance is that expectation.
    """
    fit, terms = search.fit, np.arange(len(search.expansion.pivots))
    doubts = np.zeros((len(terms), len(search.bins)))
    if not search.bins:
        return np.zeros(len(terms)), doubts, []
    state = Residuals.of(fit)
    axes = np.argsort(-kernels.promise(state, search.bins).max(axis=1), kind="stable")[: kernels.MAX_AXES]
    shapes = [kernels.single(axis, search.categorical) for axis in axes.tolist()] + search.joint[-1:]
    bases = [search.smooth(kernel, ROUGH_LANDMARKS) for kernel in shapes]
    variances = EFFECTS / np.mean(state.scale**2)
    batches = [terms[first : first + TERMS_AT_ONCE] for first in terms[::TERMS_AT_ONCE]]
    gains = np.concatenate([state.rough_gains(bases, batch, variances) for batch in batches], axis=-1)
    for part in fit.expansion.parts:
        gains[[getattr(part.basis, "kernel", None) == kernel for kernel in shapes], :, part.term] = -1e3
    left_out = logsumexp(gains, axis=(0, 1)) - np.log((len(search.bins) + 1) * len(variances))

    # The prior odds follow the share of the other terms that vary.
    varying = np.isin(terms, [part.term for part in fit.expansion.parts])
    others = varying.sum() - varying
    odds = np.log((others + 1) / (len(terms) - others + 1))
    expected = expit(left_out + odds) * np.einsum("bvj,v->bj", softmax(gains, axis=(0, 1)), variances)
    doubts[:, axes] = expected[: len(axes)].T
    information = expected * np.outer(
        [basis.spectrum[0] for basis in bases], np.square(state.levers).sum(axis=0)
    )
    leading = np.unravel_index(
        np.argsort(-information, axis=None, kind="stable")[:MAX_FAINT_PARTS], expected.shape
    )
    faint = [
        Part(bases[b], int(term), 1, FAINT * float(expected[b, term]), 0.0, faint=True)
        for b, term in zip(*leading, strict=True)
        if FAINT * information[b, term] > FAINT_INFORMATION
    ]
    evidence = np.array([_held_evidence(fit, term) if varying[term] else -np.inf for term in terms])
    return expit(np.maximum(evidence, left_out) + odds), doubts, faint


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
