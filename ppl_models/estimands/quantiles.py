"""A population's distribution function, by the same correction as its mean, and its quantiles from that."""

from collections.abc import Iterator

import numpy as np

from ..data.design import usable_scale
from .transfer import Transfer

DONORS = 20
GRID = 4_000


def subgroup_quantiles(transfer: Transfer, levels: np.ndarray, confidence: float) -> Iterator[np.ndarray]:
    """For each subgroup, levels × (estimate, se, lower, upper, doubt), with Woodruff's interval."""
    y, population, beyond = transfer.data.y, transfer.population, transfer.extrapolation
    own, theirs = _plausible_outcomes(y, transfer.held_out[:, 0], transfer.predicted[:, 0])
    seen = np.concatenate([y, theirs.ravel()])
    grid = np.unique(np.sort(seen)[np.linspace(0, len(seen) - 1, GRID).round().astype(int)])
    y, own, theirs = (np.searchsorted(grid[:-1], each) for each in (y[:, None], own, theirs))

    def mass(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        count = cells.shape[1]
        return np.bincount(cells.ravel(), np.repeat(weights / count, count), len(grid))

    for k, subgroup in enumerate(transfer.subgroups()):
        rows, weights, size = subgroup.rows, subgroup.weights, population.weight[subgroup.rows].sum()
        masses = mass(theirs[rows], population.weight[rows] / size) + mass(y, weights) - mass(own, weights)
        # Negative weights can make the function fall. Sorting its values is its monotone rearrangement.
        cdf = np.sort(np.cumsum(masses))
        at = _inverse(cdf, levels)
        errors, predicted = _below(y, at) - _below(own, at), _below(theirs[rows], at)
        doubt = beyond.remoteness[k] * np.sqrt(levels * (1 - levels))
        unexplained = transfer.balancing.unexplained(errors)
        se, half = transfer.margins(subgroup, errors, unexplained, predicted, doubt, confidence)
        estimate, stretch = grid[at], half / usable_scale(se)
        further = stretch * np.hypot(beyond.overshoot[k], beyond.drift[k])
        down = np.hypot(estimate - grid[_inverse(cdf, levels - half)], further)
        up = np.hypot(grid[_inverse(cdf, levels + half)] - estimate, further)
        width = (down + up) / 2 / usable_scale(stretch)
        doubt = np.maximum(width * doubt / usable_scale(se), beyond.overshoot[k])
        yield np.column_stack([estimate, width, estimate - down, estimate + up, doubt])


def _plausible_outcomes(
    y: np.ndarray, held_out: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each source and each target row, the outcomes of other source rows with a like prediction.

    Each is moved by the difference in prediction, unless it is a common value such as 0 or a small count.
    None moves past a common value at either end, which is a floor or a ceiling.
    """
    order, count = np.argsort(held_out, kind="stable"), min(DONORS, len(y) - 1)
    _, value, ties = np.unique(y, return_inverse=True, return_counts=True)
    moves = ties[value] < max(3, len(y) / 50)
    floor = y.min() if y.min() == 0 or not moves[y.argmin()] else -np.inf
    bounds = floor, np.inf if moves[y.argmax()] else y.max()

    def given(means: np.ndarray, donors: np.ndarray) -> np.ndarray:
        move = (means[:, None] - held_out[donors]) * moves[donors]
        outcomes = y[donors] + (move.round() if np.all(y == y.round()) else move)
        return outcomes.clip(*bounds)

    rank = np.argsort(order)
    others = (rank - count // 2).clip(0, len(y) - count - 1)[:, None] + np.arange(count)
    first = (np.searchsorted(held_out[order], predicted) - count // 2).clip(0, len(y) - count)
    return given(held_out, order[others + (others >= rank[:, None])]), given(
        predicted, order[first[:, None] + np.arange(count)]
    )


def _inverse(cdf: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.searchsorted(cdf, np.clip(levels, 1e-9, 1) - 1e-12).clip(max=len(cdf) - 1)


def _below(cells: np.ndarray, at: np.ndarray) -> np.ndarray:
    return np.column_stack([np.mean(cells <= each, axis=1) for each in at])
