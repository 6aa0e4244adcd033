"""A forest on a fit's residuals, with a weight that held-out folds have checked."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ...core.threads import row_blocks
from ...shift.forest import Forest
from .bases import averaged
from .expansion import Rows
from .holdout import Holdout

TREES = 100
FOLD_TREES, SMALL_FOLD_TREES, SMALL = 10, 40, 500  # among few rows, the trees' scatter would sway the verdict
COLUMN_SHARE = 0.5
PRIOR_WEIGHT, PRIOR_STD = 0.9, 0.3  # given that the forest finds anything
HOPELESS = -1000.0  # the log Bayes factor times the rows tested, at which any gain left to find is slight
CURVATURE_FLOOR = 0.05  # so that a small error in a probability near 0 is no leap in its logit


@dataclass(frozen=True, eq=False)
class Trees:
    forest: Forest
    weight: float
    classification: bool

    def step(self, rows: Rows, mean: np.ndarray) -> np.ndarray:
        """What to add to the linear predictor `mean`.

        A value beyond the training range counts as missing: the last date's residuals are no forecast.
        """
        coordinates, axes = rows.coordinates, list(range(rows.u.shape[1]))
        known = Rows(rows.x, np.where(coordinates.novelty(rows.u) > 0, np.nan, rows.u), coordinates)
        residuals = [
            averaged(lambda points: self.forest.predict(points)[0], known[block], axes)
            for block in row_blocks(len(rows), TREES)
        ]
        return self.weight * np.concatenate(residuals) / _scale(mean, self.classification)


@dataclass(frozen=True, eq=False)
class Trial:
    """The forest's weight, which is 0 unless the Bayes factor is against that, and each row's held-out step.

    `excess` is the mean deviance that the steps lose by having fewer trees than the final forest.
    """

    weight: float
    steps: np.ndarray
    excess: float


@dataclass(frozen=True, eq=False)
class Grower:
    """The rows that trees grow on, with no missing values, and each one's relevance to the target."""

    points: np.ndarray
    y: np.ndarray
    relevance: np.ndarray
    classification: bool
    rng: np.random.Generator

    def grow(self, mean: np.ndarray, weight: float) -> Trees:
        forest = Forest.fit(self.points, self._residual(mean)[0], TREES, self.rng, COLUMN_SHARE)
        return Trees(forest, weight, self.classification)

    def trial(self, holdout: Holdout, may_give_up: bool) -> Trial:
        """Grow a few trees without each fold, and see how well they predict its residuals."""
        steps, products, squares, scatter = np.zeros((4, len(self.y)))
        count = SMALL_FOLD_TREES if len(self.y) < SMALL else FOLD_TREES
        for fold, mean in enumerate(holdout.by_fold[: holdout.folds.max() + 1]):
            held, (residual, curvature) = holdout.folds == fold, self._residual(mean)
            forest = Forest.fit(self.points[~held], residual[~held], count, self.rng, COLUMN_SHARE)
            by_tree = forest.mean[forest.leaves(self.points[held])] / _scale(mean[held], self.classification)
            steps[held] = by_tree.mean(axis=0)
            products[held] = residual[held] * steps[held]
            scatter[held] = curvature[held] * by_tree.var(axis=0, ddof=1) * (1 / count - 1 / TREES)
            squares[held] = curvature[held] * steps[held] ** 2 - scatter[held]
            weight, evidence = weigh(self.relevance * products, self.relevance @ squares)
            if may_give_up and evidence * np.count_nonzero(holdout.folds <= fold) < HOPELESS:
                break
        if evidence <= 0:
            weight = 0.0
        return Trial(weight, weight * steps, weight**2 * float(np.average(scatter, weights=self.relevance)))

    def deviance(self, mean: np.ndarray) -> float:
        losses = -2 * log_expit((2 * self.y - 1) * mean) if self.classification else (self.y - mean) ** 2
        return float(np.average(losses, weights=self.relevance))

    def _residual(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the outcome's scale, with the loss's curvature in the linear predictor."""
        if self.classification:
            return self.y - expit(mean), expit(mean) * expit(-mean)
        return self.y - mean, np.ones(len(mean))


def weigh(products: np.ndarray, squares: float) -> tuple[float, float]:
    """The posterior mean of the residuals' slope on the steps, and its log Bayes factor against 0."""
    if squares <= 0:
        return 0.0, 0.0
    slope, variance = products.sum() / squares, products @ products / squares**2 + 1e-12
    total = variance + PRIOR_STD**2
    evidence = (
        max(slope, 0) ** 2 / variance - (slope - PRIOR_WEIGHT) ** 2 / total + np.log(variance / total)
    ) / 2
    return float(max(PRIOR_WEIGHT + (slope - PRIOR_WEIGHT) * PRIOR_STD**2 / total, 0)), float(evidence)


def _scale(mean: np.ndarray, classification: bool) -> np.ndarray | float:
    return expit(mean) * expit(-mean) + CURVATURE_FLOOR if classification else 1.0
