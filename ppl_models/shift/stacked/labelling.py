"""Which target rows to label: a greedy design that minimizes the average posterior variance."""

import numpy as np


def most_informative(spread: np.ndarray, count: int) -> np.ndarray:
    """Greedily, the rows whose labels most reduce the sum of the drift's variances over all rows.

    In units of the noise, the drift's covariance between rows is `spread` `spread`ᵀ.
    """
    chosen: list[int] = []
    shared = np.einsum("ij,ij->i", spread @ (spread.T @ spread), spread)  # each row's squared covariances
    for _ in range(count):
        own = np.einsum("ij,ij->i", spread, spread)
        gain = shared / (own + 1)
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        root = np.sqrt(own[best] + 1)
        learned = spread @ spread[best] / root  # the label takes its outer product from the covariance
        shared += learned * (learned * (learned @ learned) - 2 * (spread @ (learned @ spread)))
        spread = spread - np.outer(learned, spread[best] / (root + 1))
    return np.array(chosen)
