"""Splits of the source that imitate a shift, and weights that make their rows resemble the target's."""

import numpy as np
from scipy import linalg
from sklearn.metrics import pairwise_distances_argmin

FOLD_ROWS = 4_000  # the shifted folds use only this many rows
HELD_ROWS = 400
CLUSTERS = 15

Fold = tuple[np.ndarray, np.ndarray]  # the rows to train on, and the rows to predict


def random_folds(rows: int) -> list[Fold]:
    """Fifths of the shuffled rows. Many rows need fewer folds, and lose only the rows that are scored."""
    everything, size = np.arange(rows), min(-(-rows // 5), 2_000)
    starts = range(0, min(rows, 1_000), size)
    return [(np.delete(everything, np.s_[i : i + size]), everything[i : i + size]) for i in starts]


def shifted_folds(x: np.ndarray, relevance: np.ndarray) -> list[Fold]:
    """Hold out whole clusters, and each end of the two main directions among the relevant columns."""
    x = x[:FOLD_ROWS]
    cluster = pairwise_distances_argmin(x, x[: min(CLUSTERS, max(len(x) // 4, 1))])
    masks = [cluster % 3 == third for third in range(3)]
    left, singular, _ = linalg.svd((x - x.mean(axis=0)) * relevance, full_matrices=False)
    for position in (left * singular).T[:2].round(9):
        position *= (
            1 if position[np.flatnonzero(position)[:1]].sum() > 0 else -1
        )  # an SVD's signs are arbitrary
        masks += [position < np.quantile(position, 0.45), position > np.quantile(position, 0.55)]
    usable = [held for held in masks if held.any() and (~held).sum() >= 2]
    return [(np.flatnonzero(~held), np.flatnonzero(held)[:HELD_ROWS]) for held in usable]


def matching_weights(held: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Weights with sum 1 under which the novelty of the held-out rows is distributed like `wanted`."""
    grid = np.linspace(held.min(), held.max(), 30)

    def density(values: np.ndarray) -> np.ndarray:
        return np.exp(-2 * (grid[:, None] - values.clip(grid[0], grid[-1])) ** 2).mean(axis=1) + 1e-3

    # Every row keeps some weight, because the model may be asked about rows unlike the target's too.
    weights = np.interp(held, grid, density(wanted) / density(held)).clip(0.1, 10)
    return weights / weights.sum()
