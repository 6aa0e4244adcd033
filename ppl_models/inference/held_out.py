"""What a fit would have said of its own rows without them, in closed form from its working regression."""

import numpy as np

from .laplace import Laplace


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
