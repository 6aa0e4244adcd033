"""What a fit would have said of its own rows without them, in closed form from its working regression."""

import numpy as np
from scipy import linalg

from ..terms import group_effects
from .laplace import Laplace, posterior_root


def without_row(fit: Laplace, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the first rows' linear predictors, each without its own row."""
    variance = fit.variances(count)
    rows = slice(variance.shape[1])
    # Each linear predictor is treated as if it were the only one.
    variance /= (1 - variance * fit.working[rows].information).clip(min=1e-6)
    leftover = np.hstack([fit.expansion.leftover(block) for _, block in fit.data.inputs.blocks(count)])
    return fit.eta[:, rows] - variance * fit.scores()[:, rows], variance + leftover


def without_fold(fit: Laplace, fold: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """Folds × outputs × rows: `without_row`'s means, `alone`, without that fold's rows too.

    A model of the residuals needs that for a fair test: a row draws the fit toward itself, which pushes
    its neighbours' residuals the other way. Only the first block's rows are left out by fold.
    """
    inputs, group, outputs, count = fit.data.inputs, fit.data.group, fit.expansion.outputs, len(fold)
    rows, block = next(inputs.blocks())
    residual, by_fold = fit.residuals()[:, rows].ravel(), []
    spread, grouped = fit.spread(rows, block, fit.working.root[..., rows])
    for k in range(fold.max() + 1):
        left_out = (fold == k) & (np.arange(count) < rows.stop)
        held = np.flatnonzero(np.tile(left_out[rows], outputs))
        own, by_group = spread[held], grouped[:, held]
        if len(own) < len(fit.mean) or group is not None:
            free = (1 + 1e-9) * np.eye(len(own)) - own @ own.T - (by_group.T @ by_group).toarray()
            held_residual = np.linalg.solve(free, residual[held])
            step = fit.root @ (held_residual @ own)
        else:
            free = (1 + 1e-9) * np.eye(len(fit.mean)) - own.T @ own
            step = fit.root @ np.linalg.solve(free, residual[held] @ own)
        shift = fit.expansion.predictor(inputs, step, count)
        if group is not None:
            effects = fit.effect_root.T @ (by_group @ held_residual - fit.effect_design @ step)
            shift += effects.reshape(-1, outputs)[group[:count]].T
        by_fold.append(np.where(left_out, fit.eta[:, :count], alone) - shift)
    return np.array(by_fold)


def by_fold(fit: Laplace, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of what the terms add to each row's one linear predictor, without its fold.

    A fold holds whole groups, and their effects are left out.
    """
    terms, group = fit.expansion, fit.data.group
    design, variance = np.empty((len(fold), terms.size)), np.empty(len(fold))
    for rows, block in fit.data.inputs.blocks():
        design[rows], variance[rows] = terms.design(block, block.x), terms.leftover(block)[0]
    mean, root = design @ fit.mean, fit.working.root
    effect = fit.effects.mean[group, 0] if fit.effects else 0.0
    residual = fit.working.outcome[0] - root[0, 0] * (mean + effect)
    information = fit.equations.gram[:-1, :-1] / fit.noise - fit.effect_design.T @ fit.effect_design
    for k in np.unique(fold):
        own = design[held := np.flatnonzero(fold == k)]
        working = root[0, 0, held, None] * own
        left = information - working.T @ working
        if group is not None:
            indicators = group_effects.indicators(group[held], fit.effect_root.shape[0], root[..., held])
            explained = (fit.effect_root @ indicators)[np.unique(group[held])] @ working
            left += explained.T @ explained
        left_root = posterior_root(left, terms.prior_variances)
        spread = linalg.blas.dtrmm(1.0, left_root, own.T, trans_a=True, overwrite_b=True).T
        mean[held] -= spread @ (residual[held] @ working @ left_root)
        variance[held] += np.einsum("ij,ij->i", spread, spread)
    return mean, variance
