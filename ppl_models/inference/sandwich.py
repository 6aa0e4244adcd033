"""Design effects: how far sampling weights, clusters, autocorrelation and uneven noise widen a posterior."""

import numpy as np
from scipy import linalg

from .clusters import unit_scores
from .laplace import Laplace

BLOCKS = 25  # of consecutive rows, which count as clusters under autocorrelation
LEADING = 6
MAX_LEVERAGE = 0.7  # a level's only row has no residual to enlarge
AUTOCORRELATED = 3.0  # standard errors


def clusters(
    fit: Laplace, sequence: np.ndarray | None, residuals: np.ndarray | None = None
) -> np.ndarray | None:
    """The groups; or runs of rows, if the residuals are autocorrelated along the rows' `sequence`."""
    if fit.data.group is not None or sequence is None:
        return fit.data.group
    order = np.argsort(sequence, kind="stable")
    residuals = (fit.residuals() if residuals is None else residuals)[0, order].clip(-3, 3)
    residuals -= residuals.mean()
    if residuals[1:] @ residuals[:-1] * np.sqrt(len(order)) <= AUTOCORRELATED * (residuals @ residuals):
        return None
    return order.argsort() * min(BLOCKS, len(order) // 10 + 2) // len(order)


def scores(fit: Laplace, cluster: np.ndarray | None, residuals: np.ndarray | None = None) -> np.ndarray:
    """Independent units × terms: each one's score for the constants, corrected for what the fit absorbed."""
    by_row = _by_row(fit, residuals)
    if cluster is None:
        return by_row / np.sqrt(max(1 - fit.freedom / fit.fitted.size, 0.2))
    return unit_scores(by_row, cluster, parameters=2)


def design_effects(fit: Laplace, cluster: np.ndarray | None) -> np.ndarray:
    """For each term, the variance of its score over what the model expects, and at least 1."""
    expected = fit.information()
    if fit.data.group is not None:
        expected -= np.square(fit.effect_design[:, : len(expected)]).sum(axis=0)
    return np.maximum(np.square(scores(fit, cluster)).sum(axis=0) / (expected + 1e-9), 1)


def widened_root(
    fit: Laplace, cluster: np.ndarray | None, residuals: np.ndarray, variance: np.ndarray, weighted: bool
) -> np.ndarray:
    """The posterior's root, with the sandwich for the constants and design effects for the parts.

    Single rows count with their held-out residuals (HC3), from the first rows' held-out `variance`. A
    sandwich of few units, or of plain rows of classes, is trusted only as far as it departs from the model by
    more than its own noise (Ledoit and Wolf 2004). So the constants' covariance R Rᵀ becomes
    R (I + trust · excess) Rᵀ, where excess is the sandwich's meat less I. Only sampling weights narrow it.
    """
    expansion, terms, root = fit.expansion, fit.expansion.terms, fit.root.copy()
    own = root[:terms, :terms]
    uneven = cluster is None and fit.family.may_be_overdispersed  # a class's noise follows from its mean
    held = held_out_residuals(fit, residuals, variance)
    score = (_by_row(fit, held) if uneven else scores(fit, cluster, residuals)) @ own
    excess = score.T @ score + own.T @ (own / expansion.prior_variances[:terms, None]) - np.eye(terms)
    noise = np.square(np.square(score).sum(axis=1)).sum()
    trust = max(1 - noise / (np.square(excess).sum() + 1e-12), 0)
    if (uneven or weighted or cluster is not None) and len(score) > 2 * terms:
        trust = 1.0
    factors, rotation = np.linalg.eigh(np.eye(terms) + trust * excess)
    factors = factors.clip(min=0.5 if weighted and cluster is None else 1)
    root[:terms, :terms] = linalg.rq(own @ rotation * np.sqrt(factors), mode="r")
    for (part, place), effect in zip(expansion.placed(), part_effects(fit, cluster, residuals), strict=True):
        # A part cannot be less certain than its prior.
        share = min(np.square(root[place, place]).sum() / (part.rank * part.variance), 1)
        root[:, place] *= np.sqrt(1 / (share + (1 - share) / (1 + trust * max(effect - 1, 0))))
    return root


def _by_row(fit: Laplace, residuals: np.ndarray | None) -> np.ndarray:
    return (fit.scores(residuals).T[:, :, None] * fit.data.inputs.x[:, None]).reshape(len(fit.data), -1)


def held_out_residuals(fit: Laplace, residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Those that the rows would have outside the fit, given the first rows' held-out `variance`."""
    held, rows = residuals.copy(), slice(variance.shape[1])
    information = fit.working[rows].information
    held[:, rows] *= np.minimum(1 + variance * information, 1 / (1 - MAX_LEVERAGE))
    return held


def part_effects(fit: Laplace, cluster: np.ndarray | None, residuals: np.ndarray) -> list[float]:
    """The design effect of each part's leading features."""
    effects, score, masses = [], fit.scores(residuals), fit.working.information
    rows, block = next(fit.data.inputs.blocks())
    unit = np.arange(len(block)) if cluster is None else cluster[rows]
    for part in fit.expansion.parts:
        output, column = divmod(part.term, fit.expansion.width)
        columns = block.features(part.basis)[:, : min(part.rank, LEADING)] * block.x[:, [column]]
        found = sum(np.square(np.bincount(unit, each * score[output, rows])).sum() for each in columns.T)
        effects.append(found / (masses[output, rows] @ np.square(columns).sum(axis=1) + 1e-300))
    return effects
