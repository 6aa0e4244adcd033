"""The plain interactions that the search left out: how likely each is, and how large it could still be."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, softmax

from ...core.threads import row_blocks
from ...inference.laplace import Laplace
from ...terms.expansion import Part, times
from ...terms.features import Contrasts, Step
from .evidence import MAX_LEVELS, Residuals, gains
from .rules import Rules

# The prior on a variation's size, as its variance over one row's noise variance: log-uniform.
EFFECTS = np.logspace(-2.5, 1, 8)
MAX_PROJECTED = 600
WIDE = 20.0  # a prior variance, in squared standard errors, that hardly shrinks
MIN_SHARE, MAX_FAINT_PARTS = 0.05, 40


@dataclass(frozen=True, eq=False)
class Unresolved:
    """Weights with mean 0 that widen the coefficients' intervals: terms × the bases' features."""

    bases: tuple[Contrasts, ...]
    variances: np.ndarray


def effect_variances(fit: Laplace) -> np.ndarray:
    return EFFECTS * len(fit.y) / fit.information()[fit.expansion.width - 1]


def weigh_interactions(
    state: Residuals, fit: Laplace, rules: Rules, terms: np.ndarray
) -> tuple[np.ndarray, list[Part], Unresolved]:
    """For the `terms` that are True, in the fit to all rows, given the `state` of the search's rows.

    Returns each term's log odds of a plain interaction; the likeliest of them as faint parts, shrunk as
    their posterior probability says; and a variance that reaches each one's unshrunk estimate and error.
    """
    expansion, axes = fit.expansion, fit.inputs.coordinates.axes
    wanted = [k for k in np.flatnonzero(rules.is_covariate).tolist() if axes[k].levels <= MAX_LEVELS]
    bases = [Contrasts.fit(axis, state.fit.inputs) for axis in wanted]
    allowed = rules.single_axes(expansion.terms)[wanted] & (fit.information() > 0) & terms
    open_ = allowed.copy()
    for part in expansion.parts:
        if not isinstance(part.basis, Step):  # a line may still run beneath a step
            open_[np.isin(wanted, part.basis.axes), part.term] = False
    variances = effect_variances(fit)
    # A term's prior odds of varying follow the share of the terms that do.
    varying = len({part.term for part in expansion.parts if not part.fixed})
    prior = np.log(
        min((varying + 1) / (expansion.terms + 1), 0.5) / max(rules.is_covariate.sum(), 1) / len(EFFECTS)
    )
    log_odds, faint, spare = np.full((len(bases) + 1, expansion.terms), -np.inf), [], []
    scores, masses = _sums(fit, bases)
    for b, (basis, score, mass) in enumerate(zip(bases, scores, masses, strict=True)):
        shown = np.flatnonzero(open_[b])[: MAX_PROJECTED // len(bases) + 1]
        information, inflation = mass.copy(), state.inflation_in(basis)[:, None]
        information[shown] *= _unexplained_shares(state, basis, shown)
        score, information = score / inflation, information / inflation
        # The two indicators of one contrast would count its evidence twice.
        free = 1 - 1 / len(basis.spectrum) if axes[basis.axis].kind == "category" else 1.0
        evidence = free * gains(information, score, variances)
        log_odds[b] = np.where(open_[b], logsumexp(evidence, axis=0) + prior, -np.inf)
        typical = information.mean(axis=1) + 1e-300
        kept = np.sum(softmax(evidence, axis=0) / (1 + 1 / (typical * variances[:, None])), axis=0)
        share = (expit(log_odds[b]) * kept).clip(max=0.999)
        faint += [
            (
                share[term],
                Part(
                    basis,
                    term,
                    len(basis.spectrum),
                    share[term] / (1 - share[term]) / typical[term],
                    fixed=True,
                    faint=True,
                ),
            )
            for term in np.flatnonzero(share > MIN_SHARE).tolist()
        ]
        share = np.where(share > MIN_SHARE, share, 0)[:, None]
        precision = information + mass / WIDE / inflation + 1 / variances[-1]
        # For a chosen part, add what its prior shrank away, and the error of having chosen its shape.
        chosen = np.array(
            [allowed[b, term] and (term, basis.axis) not in rules.specified for term in range(len(terms))]
        )
        alone = mass / inflation + 1 / variances[-1]
        shrunk_away = chosen[:, None] * (score**2 / precision + 0.5) / alone
        unshrunk = (1 - share) / precision + ((1 - share) * score / precision) ** 2
        spare.append(np.where(open_[b, :, None], unshrunk, shrunk_away))
    faint.sort(key=lambda each: -each[0])
    parts = [part for _, part in faint[:MAX_FAINT_PARTS]]
    return (
        logsumexp(log_odds, axis=0),
        parts,
        Unresolved(tuple(bases), np.hstack([np.empty((expansion.terms, 0)), *spare])),
    )


def _sums(fit: Laplace, bases: list[Contrasts]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each basis, terms × features: the scores, and the information that they would have alone."""
    pulls, masses = fit.pulls(), np.square(fit.solved.root).sum(axis=1)
    ends = np.cumsum([len(basis.spectrum) for basis in bases], dtype=int)
    sums = np.zeros((2, fit.expansion.outputs, fit.expansion.width, ends.max(initial=0)))
    for rows in row_blocks(len(fit.y), sum(sums.shape[2:])) if bases else ():
        block = fit.inputs[rows]
        features = np.hstack([basis.features(block) for basis in bases])
        sums[0] += (pulls[:, None, rows] * block.x.T) @ features
        sums[1] += (masses[:, None, rows] * block.x.T**2) @ features**2
    scores, information = (
        np.split(each.reshape(fit.expansion.terms, -1), ends, axis=1)[:-1] for each in sums
    )
    return scores, information


def _unexplained_shares(state: Residuals, basis: Contrasts, terms: np.ndarray) -> np.ndarray:
    """Terms × features: how much of each column's information the rest of the model leaves."""
    features = state.fit.inputs.features(basis)
    columns = np.hstack(
        [
            features[:, :0].repeat(state.fit.expansion.outputs, 0),
            *(times(features, state.levers[:, term]) for term in terms),
        ]
    )
    explained = np.square(state.explained.T @ columns).sum(axis=0)
    if state.grouped is not None:
        explained += np.square(state.grouped @ columns).sum(axis=0)
    return (
        (1 - explained / (np.square(columns).sum(axis=0) + 1e-300))
        .clip(min=0)
        .reshape(len(terms), features.shape[1])
    )
