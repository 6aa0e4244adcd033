"""A predictive distribution for a regressor that gives only its predictions."""

import numpy as np
import pandas as pd
from scipy import optimize

from ...data.folds import deal_folds
from ...families.distributions import StandardT, student_t
from .pointwise import regression_scores
from .truth import Truth

FOLDS = 10
MAX_FITTED_ROWS = 5_000


def scores_by_residuals(
    prediction: np.ndarray, truth: Truth, unit: np.ndarray, weight: np.ndarray
) -> pd.DataFrame:
    """Scores under a Student t about each held-out prediction, fitted to the residuals of other units."""
    order = np.random.default_rng(0).permutation(len(truth))
    fold, residual = deal_folds(unit[order], len(order), FOLDS), truth.y - prediction
    if fold.max() == 0:
        raise ValueError("A regressor without return_std needs two or more independent rows to score.")
    blocks = []
    for k in range(fold.max() + 1):
        others, rows = order[fold != k][:MAX_FITTED_ROWS], order[fold == k]
        scale, df = _fit_t(residual[others], weight[others], least=1e-6 * (truth.y.std() or 1))
        blocks.append(regression_scores(student_t(prediction[rows], scale, df), truth[rows]).set_axis(rows))
    scores = pd.concat(blocks).sort_index()
    if (truth.y % 1).any():
        return scores
    # On whole numbers the t is rounded, or it would earn a high density by peaking on the commonest.
    return scores.assign(is_mass=1.0, log_loss=scores["cell_loss"])


def _fit_t(residual: np.ndarray, weight: np.ndarray, least: float) -> tuple[float, float]:
    unit = max(np.average(np.abs(residual), weights=weight), least)

    def loss(logs: np.ndarray) -> float:
        noise = StandardT(len(residual), 2 + np.exp(logs[1]))
        return logs[0] - np.average(noise.logpdf(residual / unit / np.exp(logs[0])), weights=weight)

    # The floor under the scale keeps a run of exact hits from passing for an infinite density.
    log_scale, log_excess = optimize.minimize(loss, [0, 2], bounds=[(-3, 2), (-1.6, 5)]).x
    return unit * np.exp(log_scale), 2 + np.exp(log_excess)
