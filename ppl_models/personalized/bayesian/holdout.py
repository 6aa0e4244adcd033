"""What a fit would have predicted without some of its rows, in closed form given its parts."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from .expansion import BLOCK_ROWS
from .laplace import Laplace, spread_of

FOLDS = 10  # the shuffled rows are dealt to them in turn


@dataclass(frozen=True, eq=False)
class Holdout:
    """Each row's linear predictor and its variance without that row.

    `by_fold`, folds × rows, also goes without a fold's rows in the first block. A model of the residuals
    needs that for a fair test: a row pulls the fit toward itself, which pushes its neighbours' residuals
    the other way. For a row outside the fold, its own share of that pull is taken as unchanged.
    """

    mean: np.ndarray
    variance: np.ndarray
    by_fold: np.ndarray

    @classmethod
    def of(cls, fit: Laplace, blocks: int = 1) -> "Holdout":
        """For the first few blocks of rows."""
        outcome, precision, fitted = (each[: blocks * BLOCK_ROWS] for each in (*fit.working(), fit.fitted))
        folds = [np.arange(k, min(len(fitted), BLOCK_ROWS), FOLDS) for k in range(FOLDS)]
        residual, shifts = outcome - fitted, np.empty((len(fit.mean), FOLDS))
        (variance, leftover), by_fold = np.empty((2, len(fitted))), np.empty((FOLDS, len(fitted)))
        for place, block in islice(fit.rows.blocks(), blocks):
            design = fit.expansion.design(block)
            spread = spread_of(design.copy(order="F"), fit.root)
            for k, held in enumerate(folds if place.start == 0 else []):
                among = np.diag((1 + 1e-9) / precision[held]) - spread[held] @ spread[held].T
                shifts[:, k] = fit.root @ (np.linalg.solve(among, residual[held]) @ spread[held])
            by_fold[:, place] = fitted[place] - (design @ shifts).T
            variance[place], leftover[place] = np.square(spread).sum(axis=1), fit.expansion.leftover(block)
        freedom = (1 - precision * variance).clip(min=1e-6)
        pull = np.tile(1 / freedom - 1, (FOLDS, 1))
        for k, held in enumerate(folds):
            pull[k, held] = 0
        return cls(
            outcome - residual / freedom, variance / freedom + leftover, by_fold - pull * (outcome - by_fold)
        )

    @property
    def out_of_fold(self) -> np.ndarray:
        """Each row's linear predictor without its own fold."""
        rows = np.arange(len(self.mean))
        return self.by_fold[rows % FOLDS, rows]

    def __add__(self, other: "Holdout") -> "Holdout":
        return Holdout(self.mean + other.mean, self.variance + other.variance, self.by_fold + other.by_fold)
