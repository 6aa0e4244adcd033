"""Pareto-smoothed importance sampling (Vehtari and others, 2024), for many sets of weights at once.

It agrees with ArviZ's `psislw`, which takes the sets one at a time and half a second to import.
"""

import numpy as np
from scipy import special

MAX_PARETO_K = 0.7
MIN_TAIL = 5


def pareto_limit(draws: int) -> float:
    """The largest k at which this many draws give a stable average."""
    return min(1 - 1 / np.log10(max(draws, 11)), MAX_PARETO_K)


@np.errstate(all="ignore")
def smoothed_log_weights(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalized log weights, sets × draws, and each set's Pareto k: NaN if it has no tail to fit."""
    sets, draws = log_weights.shape
    count, k = int(min(draws / 5, 3 * np.sqrt(draws))), np.full(sets, np.nan)
    log_weights = np.subtract(log_weights, log_weights.max(axis=1, keepdims=True), order="C")
    if count >= MIN_TAIL:
        each = np.arange(sets)[:, None]
        largest = np.argpartition(log_weights, -count - 1)[:, -count - 1 :]
        largest = largest[each, np.argsort(log_weights[each, largest])]
        cutoff, tail = np.split(np.exp(log_weights[each, largest]), [1], axis=1)
        shape, scale = _fit_pareto(tail - cutoff)
        quantiles = -special.boxcox1p(-np.arange(0.5, count) / count, -shape)
        smoothed, k = np.log(cutoff + scale * quantiles).clip(max=0), shape[:, 0]
        fitted = ~np.isnan(smoothed).any(axis=1)
        log_weights[each[fitted], largest[fitted, 1:]] = smoothed[fitted]
    return log_weights - np.log(np.exp(log_weights).sum(axis=1, keepdims=True)), k


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale for each sorted row, as columns, by Zhang and Stephens (2009)."""
    count = excess.shape[1]
    points, quartile = 30 + int(np.sqrt(count)), excess[:, [int(count / 4 - 0.5)]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile)

    def shape_at(theta: np.ndarray) -> np.ndarray:
        return np.log1p(-theta[:, :, None] * excess[:, None]).mean(axis=2)

    shapes = shape_at(grid)
    posterior = special.softmax(count * (np.log(-grid / shapes) - shapes), axis=1)
    theta = np.sum(posterior * grid, axis=1, keepdims=True)
    shape = shape_at(theta)
    steadied = (count * shape + 5) / (count + 10)  # by ten draws' worth of k = 0.5
    has_tail = quartile > excess[:, :1]
    return np.where(has_tail, np.where(np.isnan(steadied), np.inf, steadied), np.nan), -shape / theta
