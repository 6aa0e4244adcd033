"""A forest on a fit's residuals, with a weight that held-out folds have checked."""

from dataclasses import dataclass

import numpy as np

from ....data.folds import deal_folds
from ....inference.held_out import without_fold
from ....inference.laplace import Laplace
from ....terms.features import BLOCK_ROWS, KEPT_BLOCKS, Inputs
from ....terms.forest import Forest, Growth, missing_beyond

MIN_ROWS, MAX_ROWS = 50, KEPT_BLOCKS * BLOCK_ROWS
FOLDS, TREES_PER_FOLD = 10, 10
GROWTH = Growth(column_share=0.75, min_leaf=1, max_rows=MAX_ROWS)
PRIOR_WEIGHT, PRIOR_STD = 0.75, 0.3  # given that the forest finds anything
HOPELESS = -1000.0  # the log Bayes factor times the rows tested, at which any gain left to find is slight
PART_LOG_ODDS = 0.4  # the more parts a table has needed, the likelier it is that some were missed
INFORMATION_FLOOR = 0.3  # of its mean, so that a small error in a probability near 0 is no leap in its logit


@dataclass(frozen=True, eq=False)
class Remainder:
    """The forest reads the `axes` in that order."""

    forest: Forest
    axes: np.ndarray
    weight: float

    def mean(self, inputs: Inputs) -> np.ndarray:
        """Outputs × rows."""
        return self.weight * self.forest.predict(_cells(inputs, self.axes)).T


def find_remainder(
    fit: Laplace, alone: np.ndarray, relevance: np.ndarray, rng: np.random.Generator
) -> tuple[Remainder, np.ndarray] | None:
    """With the first rows' linear predictors from folds that did not see them; None if it does not help."""
    inputs, count = fit.data.inputs[:MAX_ROWS], min(len(fit.data), MAX_ROWS)
    if count < MIN_ROWS or not inputs.u.shape[1]:
        return None
    # Axes go by what they hold, so that the order of the columns cannot change a tree.
    axes = np.argsort(rng.normal(size=count) @ np.nan_to_num(inputs.u), kind="stable")
    cells, y, dispersion = _cells(inputs, axes), fit.data.y[:count], fit.data.dispersion[:count]
    fold = deal_folds(None, count, FOLDS)
    by_fold = without_fold(fit, fold, alone)
    root = fit.family.derivatives(y, fit.eta[:, :count], dispersion)[1]
    # Rows count alike whatever their dispersion, as they do in a squared error.
    information = np.square(root).sum(axis=1) * dispersion
    information = np.maximum(information, INFORMATION_FLOOR * information.mean())
    weight, counted = fit.data.weight[:count] * information.mean(axis=0), relevance[:count] * information
    forests, (residuals, steps, scatter, eta) = [], np.zeros((4, *information.shape))
    for k, without in enumerate(by_fold):
        held, residual = (
            fold == k,
            fit.family.derivatives(y, without, dispersion)[0] * dispersion / information,
        )
        forests.append(
            Forest.grow(cells, residual.T, weight * ~held, rng, trees=TREES_PER_FOLD, growth=GROWTH)
        )
        by_tree = forests[-1].each_tree(cells[held])
        residuals[:, held], eta[:, held], steps[:, held] = (
            residual[:, held],
            without[:, held],
            by_tree.mean(axis=0).T,
        )
        # What the steps lose by having fewer trees than the whole forest.
        scatter[:, held] = by_tree.var(axis=0, ddof=1).T / TREES_PER_FOLD * (1 - 1 / len(by_fold))
        slope, evidence = weigh(
            (counted * residuals * steps).sum(axis=0), np.sum(counted * (steps**2 - scatter))
        )
        log_odds = evidence + PART_LOG_ODDS * sum(part.is_probable for part in fit.expansion.parts)
        if log_odds * np.count_nonzero(fold <= k) < HOPELESS:
            return None
    if not slope or log_odds <= 0:
        return None
    return Remainder(Forest.join(forests), axes, slope), eta + slope * steps


def weigh(products: np.ndarray, squares: float) -> tuple[float, float]:
    """The posterior mean of the residuals' slope on the steps, and its log Bayes factor against 0."""
    if squares <= 0:
        return 0.0, 0.0
    slope, variance = products.sum() / squares, products @ products / squares**2 + 1e-12
    total = variance + PRIOR_STD**2
    evidence = max(slope, 0) ** 2 / variance - (slope - PRIOR_WEIGHT) ** 2 / total + np.log(variance / total)
    return float(max(PRIOR_WEIGHT + (slope - PRIOR_WEIGHT) * PRIOR_STD**2 / total, 0)), float(evidence / 2)


def _cells(inputs: Inputs, axes: np.ndarray) -> np.ndarray:
    """A value beyond the training range counts as missing: the last date's residuals are no forecast."""
    return missing_beyond(inputs.u, inputs.coordinates.lowest, inputs.coordinates.highest)[:, axes]
