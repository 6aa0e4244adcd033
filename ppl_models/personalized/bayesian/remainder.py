"""What a line in the predictors leaves out: smooth bends over all the columns, and then a forest."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.tables import Table
from .coordinates import Coordinates
from .expansion import BLOCK_ROWS, Rows
from .fitted import Fitted
from .holdout import Holdout, deal_folds
from .laplace import Laplace
from .noise import Noise
from .training import train
from .trees import Grower, Trees
from .weighting import importance

MIN_ROWS = 50
FOREST_BLOCKS = 5
MIN_SHARE, MAX_SHARE = 0.005, 1 - 1e-6  # a perfect fit keeps some noise


@dataclass(frozen=True, eq=False)
class Remainder:
    """`share` is the part of the line's held-out loss that it removes, and `noise` is what then remains.

    `held_out` moves each training row's fitted line to the prediction from folds that did not see it.
    """

    coordinates: Coordinates
    bends: Fitted | None
    trees: Trees | None
    noise: Noise | None
    share: float
    held_out: np.ndarray

    def moments(self, table: Table, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its mean and variance in rows whose linear predictor is `line`."""
        rows = _rows(self.coordinates, table)
        mean, variance = self.bends.moments(rows) if self.bends else np.zeros((2, len(rows)))
        return mean + (self.trees.step(rows, line + mean) if self.trees else 0), variance

    def uncorrected(self, table: Table) -> np.ndarray:
        """The share of the line's variance that stands. Among familiar rows, its errors are corrected too."""
        return 1 - self.share * (1 - self.coordinates.novelty(self.coordinates.read(table)).max(axis=1))


def find_remainder(
    line: Laplace, table: Table, order: np.ndarray, log_weight: np.ndarray, rng: np.random.Generator
) -> Remainder | None:
    """None unless held-out rows favour one. The line's rows, and their log weights, are `table[order]`."""
    held_out, sample = np.zeros(len(table)), slice(FOREST_BLOCKS * BLOCK_ROWS)
    table, classification = table[order], line.classification
    coordinates = Coordinates.fit(table)
    if len(table) < MIN_ROWS or not coordinates.axes:
        return None
    # Axes go by what they hold, so that the order of the columns cannot change a tree.
    signatures = rng.normal(size=len(table)) @ coordinates.filled(coordinates.read(table))
    coordinates = coordinates.arranged(np.argsort(signatures, kind="stable"))
    rows, relevance = _rows(coordinates, table), importance(log_weight[sample])
    grower = Grower(coordinates.filled(rows.u[sample]), line.y[sample], relevance, classification, rng)
    holdout = plain = Holdout.of(line, deal_folds(table.values[sample]))
    trial, before = grower.trial(holdout, may_give_up=True), grower.deviance(plain.out_of_fold)
    if not trial.weight:
        return None

    offset = np.append(plain.mean, line.fitted[sample.stop :])
    bends, fit = train(rows, line.y, log_weight, classification, len(table.columns), offset)
    if any(part.chosen for part in bends.expansion.parts):
        bent = plain + Holdout.of(fit, plain.folds)
        if grower.deviance(bent.out_of_fold) < before:
            holdout, trial = bent, grower.trial(bent, may_give_up=False)

    mean, first = holdout.out_of_fold + trial.steps, slice(BLOCK_ROWS)
    share = min(1 - (grower.deviance(mean) - trial.excess) / before, MAX_SHARE)
    if share < MIN_SHARE:
        return None
    variance = holdout.variance - share * plain.variance
    noise = None if classification else Noise.fit(line, relevance, mean[first], variance[first])
    trees = grower.grow(holdout.mean, trial.weight) if trial.weight else None
    found = Remainder(coordinates, None if holdout is plain else bends, trees, noise, share, np.empty(0))
    held_out[order[sample]] = mean - line.fitted[sample]
    if len(table) > sample.stop:
        held_out[order[sample.stop :]] = found.moments(table[sample.stop :], offset[sample.stop :])[0]
    return replace(found, held_out=held_out)


def _rows(coordinates: Coordinates, table: Table) -> Rows:
    """Every column is a covariate, and the intercept is the only term."""
    return Rows(np.ones((len(table), 1)), coordinates.read(table), coordinates)
