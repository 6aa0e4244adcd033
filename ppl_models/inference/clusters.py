"""Variance under clusters: related rows are one unit, and only the units are independent."""

import numpy as np
import pandas as pd
from scipy import sparse


def unit_scores(
    scores: np.ndarray, unit: np.ndarray, *, weight: np.ndarray | None = None, parameters: int = 1
) -> np.ndarray:
    """Each unit's sum of its rows' scores, in the order of the labels that occur in `unit`.

    Their squares add up to the variance of the total score. Residuals are too small, since a fit has followed
    them, so with G units the squares are raised by G / (G − `parameters`), which is CR1. Given the rows'
    `weight` in a mean, a unit's leverage is its share of that and not 1 / G, which is CR2.
    """
    codes, labels = pd.factorize(unit, sort=True)
    members, count = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))), len(labels)
    if weight is None:
        left = max(count - parameters, 1) / count
    else:
        left = np.maximum(1 - parameters * (members @ weight) / weight.sum(), 1e-9)
    return ((members @ scores).T / np.sqrt(left)).T
