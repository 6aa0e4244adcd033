"""All that a normal likelihood needs of the rows, with a sandwich where they are weighted or grouped."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..base.estimator import MIN_NOISE
from ..core.threads import row_blocks
from .sandwich import Sandwich, principal_axes

LEAST_WEIGHT = 1e-8  # of the mean: rows below it would vanish in rounding where a few outweigh all others


@dataclass(frozen=True, eq=False)
class Evidence:
    """For slopes and intercept θ: projection ~ N(directions·θ, σ² I), and noise² ~ σ² χ²(df) / df.

    `df` is 0 where a line passes through every row.
    """

    directions: np.ndarray  # rank × coefficients
    projection: np.ndarray
    noise: float
    df: float
    rows: int
    factor: np.ndarray  # a root of the weighted second moments of [x 1], with orthogonal rows
    inverse: np.ndarray  # least squares is inverse · projection
    training_error: float  # the maximum-likelihood noise
    sandwich: Sandwich | None = None

    def sandwich_errors(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """With weights or groups: the standard error of each row's contrast, and its degrees of freedom."""
        if self.sandwich is None or not self.df:
            return None
        whitening = self.factor / np.square(self.factor).sum(axis=1, keepdims=True) / np.sqrt(self.rows)
        return self.sandwich.errors(whitening @ contrasts.T)


def gather(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None, group: np.ndarray | None = None
) -> Evidence:
    """`weight` holds sampling weights on any scale, and `group` the codes of clusters."""
    rows, unequal = len(y), weight is not None and np.ptp(weight) > 0
    weight = np.maximum(weight / weight.mean(), LEAST_WEIGHT) if weight is not None and unequal else None
    triangle = _triangular_factor(x, y, weight)
    left, singular, right = linalg.svd(triangle[:, :-1], full_matrices=False)
    rank = int(np.sum(singular > 1e-13 * singular[0]))
    projection = left[:, :rank].T @ triangle[:, -1]
    directions, inverse = singular[:rank, None] * right[:rank], right[:rank].T / singular[:rank]
    squares = max(np.sum((triangle[:, -1] - left[:, :rank] @ projection) ** 2), rows * MIN_NOISE**2)
    perfect = squares == rows * MIN_NOISE**2
    saturated = perfect and rank >= len(np.unique(np.c_[x, y][: 20 * rank], axis=0))
    df = 0.0 if saturated else float(rows - rank)
    noise, factor = np.sqrt(squares / max(df, 1)), directions / np.sqrt(rows)

    sandwich, units = None, 0
    if group is not None:
        group = np.unique(group, return_inverse=True)[1]
        units = int(group.max()) + 1
    if unequal or units > 1:
        white = x @ inverse[:-1] + inverse[-1]
        weight = np.ones(rows) if weight is None else weight
        sandwich = Sandwich(white, weight, y - white @ projection, group if 1 < units < rows else None)
        effect = sandwich.expected
        if df:
            noise, df, effect = sandwich.noise, sandwich.df, sandwich.widened(right[:rank])
        axes, sd = principal_axes(effect)
        directions, projection = (axes / sd).T @ directions, (axes / sd).T @ projection
        inverse = inverse @ (axes * sd)
    error = float(np.sqrt(squares / rows))
    return Evidence(directions, projection, float(noise), df, rows, factor, inverse, error, sandwich)


def _triangular_factor(x: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """R in the QR decomposition of the weighted [x 1 y], block by block."""
    width = x.shape[1] + 2
    factor = np.empty((0, width))
    for rows in row_blocks(len(x), width, cells=max(100_000, 20 * width**2)):
        stacked = np.empty((len(factor) + len(y[rows]), width), order="F")
        stacked[: len(factor)], block = factor, stacked[len(factor) :]
        block[:, :-2], block[:, -2], block[:, -1] = x[rows], 1, y[rows]
        if weight is not None:
            block *= np.sqrt(weight[rows, None])
        factor = linalg.qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
    return factor
