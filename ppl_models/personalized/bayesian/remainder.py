"""What a line in the predictors leaves out: smooth bends over all the columns, and then a forest."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from ...core.tables import Table
from .coordinates import Coordinates
from .expansion import BLOCK_ROWS, Rows
from .fitted import Fitted
from .holdout import Holdout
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

    `held_out` is its value in each training row, from trees that did not see the row.
    """

    coordinates: Coordinates
    bends: Fitted | None
    trees: Trees
    noise: Noise | None
    share: float
    held_out: np.ndarray

    def moments(self, table: Table, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its mean and variance in rows whose linear predictor is `line`."""
        rows = _rows(self.coordinates, table)
        mean, variance = self.bends.moments(rows) if self.bends else np.zeros((2, len(rows)))
        return mean + self.trees.step(rows, line + mean), variance

    def uncorrected(self, table: Table) -> np.ndarray:
        """The share of the line's variance that stands. Among familiar rows, its errors are corrected too."""
        return 1 - self.share * (1 - self.coordinates.novelty(self.coordinates.read(table)).max(axis=1))


def find_remainder(
    line: Laplace, table: Table, order: np.ndarray, log_weight: np.ndarray, rng: np.random.Generator
) -> Remainder | None:
    """None unless held-out rows favour one. The line's rows, and their log weights, are `table[order]`."""
    held_out = np.zeros(len(table))
    table, classification, sample = table[order], line.classification, slice(FOREST_BLOCKS * BLOCK_ROWS)
    coordinates = Coordinates.fit(table)
    if len(table) < MIN_ROWS or not coordinates.axes:
        return None
    # Axes go by what they hold, so that the order of the columns cannot change a tree.
    signatures = rng.normal(size=len(table)) @ coordinates.filled(coordinates.read(table))
    coordinates = coordinates.arranged(np.argsort(signatures, kind="stable"))
    rows, relevance = _rows(coordinates, table), importance(log_weight[sample])
    grower = Grower(coordinates.filled(rows.u[sample]), line.y[sample], relevance, classification, rng)
    holdout = plain = Holdout.of(line, FOREST_BLOCKS)
    trial = grower.trial(holdout.by_fold, may_give_up=True)
    if trial.evidence <= 0:
        return None

    offset = np.append(plain.mean, line.fitted[sample.stop :])
    bends, fit = train(rows, line.y, log_weight, classification, len(table.columns), offset)
    if bent := any(part.chosen for part in bends.expansion.parts):
        holdout += Holdout.of(fit, FOREST_BLOCKS)
        trial = grower.trial(holdout.by_fold, may_give_up=False)

    mean, first = holdout.out_of_fold + trial.steps, slice(BLOCK_ROWS)
    share = float(
        np.clip(
            1 - (_deviance(grower, mean) - trial.excess) / _deviance(grower, plain.out_of_fold), 0, MAX_SHARE
        )
    )
    if share < MIN_SHARE:
        return None
    variance = holdout.variance - share * plain.variance
    noise = None if classification else Noise.fit(line, relevance, mean[first], variance[first])
    trees = grower.grow(holdout.mean, trial.weight)
    found = Remainder(coordinates, bends if bent else None, trees, noise, share, held_out)
    held_out[order[sample]] = mean - plain.out_of_fold
    if len(table) > sample.stop:
        held_out[order[sample.stop :]] = found.moments(table[sample.stop :], offset[sample.stop :])[0]
    return found


def _rows(coordinates: Coordinates, table: Table) -> Rows:
    """Every column is a covariate, and the intercept is the only term."""
    return Rows(np.ones((len(table), 1)), coordinates.read(table), coordinates)


def _deviance(rows: Grower, mean: np.ndarray) -> float:
    losses = -2 * log_expit((2 * rows.y - 1) * mean) if rows.classification else (rows.y - mean) ** 2
    return float(losses.mean())
