"""What a fit would have predicted without some of its rows, in closed form given its parts."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from ...data.tables import find_sites
from .expansion import BLOCK_ROWS
from .laplace import Laplace, spread_of

FOLDS = 10
CHANCE_TWINS = 0.1


def deal_folds(points: np.ndarray) -> np.ndarray:
    """Each shuffled row's fold. Equal rows share one, unless their values are so common as to meet by chance.

    A copy of a row would otherwise give its outcome away, and pass for something that was learned.
    """
    rows, log_chance = len(points), np.zeros(len(points))
    for values in points.T:
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        log_chance += np.log(np.bincount(codes) / rows)[codes]
    by_chance = log_chance > np.log(CHANCE_TWINS / rows)
    return pd.factorize(np.where(by_chance, rows + np.arange(rows), find_sites(points)[0]))[0] % FOLDS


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
    folds: np.ndarray

    @classmethod
    def of(cls, fit: Laplace, folds: np.ndarray | None = None) -> "Holdout":
        """For as many whole blocks of rows as have folds or, with none, for the first block."""
        folds = np.full(min(len(fit.y), BLOCK_ROWS), -1) if folds is None else folds
        outcome, precision, fitted = (each[: len(folds)] for each in (*fit.working(), fit.fitted))
        held_rows = [np.flatnonzero(folds[:BLOCK_ROWS] == k) for k in range(FOLDS)]
        residual, shifts = outcome - fitted, np.empty((len(fit.mean), FOLDS))
        (variance, leftover), by_fold = np.empty((2, len(fitted))), np.empty((FOLDS, len(fitted)))
        for place, block in islice(fit.rows.blocks(), -(-len(folds) // BLOCK_ROWS)):
            design = fit.expansion.design(block)
            spread = spread_of(design.copy(order="F"), fit.root)
            for k, held in enumerate(held_rows if place.start == 0 else []):
                among = np.diag((1 + 1e-9) / precision[held]) - spread[held] @ spread[held].T
                shifts[:, k] = fit.root @ (np.linalg.solve(among, residual[held]) @ spread[held])
            by_fold[:, place] = fitted[place] - (design @ shifts).T
            variance[place], leftover[place] = np.square(spread).sum(axis=1), fit.expansion.leftover(block)
        freedom = (1 - precision * variance).clip(min=1e-6)
        pull = np.tile(1 / freedom - 1, (FOLDS, 1))
        for k, held in enumerate(held_rows):
            pull[k, held] = 0
        return cls(
            outcome - residual / freedom,
            variance / freedom + leftover,
            by_fold - pull * (outcome - by_fold),
            folds,
        )

    @property
    def out_of_fold(self) -> np.ndarray:
        """Each row's linear predictor without its own fold."""
        return self.by_fold[self.folds, np.arange(len(self.folds))]

    def __add__(self, other: "Holdout") -> "Holdout":
        return Holdout(
            self.mean + other.mean, self.variance + other.variance, self.by_fold + other.by_fold, self.folds
        )
