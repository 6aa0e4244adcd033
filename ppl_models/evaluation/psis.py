"""ArviZ's Pareto-smoothed importance sampling, with an answer for the weights that it refuses."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

MAX_PARETO_K = 0.7


def pareto_limit(draws: int) -> float:
    """The largest k at which this many draws give a stable average: ArviZ's `good_k`."""
    return min(1 - 1 / np.log10(max(draws, 11)), MAX_PARETO_K)


@np.errstate(all="ignore")
def smoothed(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalized log weights, and their Pareto k: NaN if they are too few or too equal to have a tail."""
    try:
        weights, k = array_stats.psislw(-log_weights)  # it takes a log likelihood, and negates it
    except ValueError, IndexError:
        return special.log_softmax(log_weights), np.nan
    # Where the tail's fit overflows, ArviZ still smooths with it.
    return (special.log_softmax(log_weights) if np.isnan(weights).any() else weights), float(k)
