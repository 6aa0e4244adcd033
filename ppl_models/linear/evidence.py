"""All that a normal likelihood needs of the rows, with a sandwich where they are weighted or grouped."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from ..base.estimator import MIN_NOISE
from ..core.threads import row_blocks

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

    clustered = group is not None and 1 < len(np.unique(group)) < rows
    if unequal or clustered:
        residual = y - x @ (inverse[:-1] @ projection) - inverse[-1] @ projection
        sandwich = Sandwich(x, inverse, np.ones(rows) if weight is None else weight)
        effect = sandwich.expected
        if df:
            noise, df = sandwich.noise(residual, df)
            effect = sandwich.by_row(residual / noise) if unequal else effect
        if df and group is not None and clustered:
            between, df = sandwich.by_group(residual / noise, group, df)
            effect = _at_least(between, effect)
        variances, axes = linalg.eigh(effect)
        sd = np.sqrt(np.maximum(variances, LEAST_WEIGHT**2))
        directions, projection = (axes / sd).T @ directions, (axes / sd).T @ projection
        inverse = inverse @ (axes * sd)
    error = float(np.sqrt(squares / rows))
    return Evidence(directions, projection, float(noise), df, rows, factor, inverse, error)


class Sandwich:
    """The covariance of the weighted scores over σ², in coordinates where unweighted it would be I."""

    def __init__(self, x: np.ndarray, whiten: np.ndarray, weight: np.ndarray) -> None:
        self.white, self.weight = x @ whiten[:-1] + whiten[-1], weight
        self.leverage = np.minimum(weight * np.einsum("ij,ij->i", self.white, self.white), 1)
        self.expected = self._moments(weight)  # if the noise is the same in every row

    def noise(self, residual: np.ndarray, spare_rows: float) -> tuple[float, float]:
        """An unbiased variance's root, and its degrees of freedom by Kish's count."""
        share = self.weight * (1 - self.leverage) + 1e-100
        noise = max(float(np.sqrt(self.weight @ residual**2 / share.sum())), MIN_NOISE)
        return noise, min(share.sum() ** 2 / (share @ share), spare_rows)

    def by_row(self, residual: np.ndarray) -> np.ndarray:
        """White's, with the part of each row's variance that the fit absorbed put back."""
        absorbed = 2 * self.leverage - np.einsum("ij,ij->i", self.white @ self.expected, self.white)
        return self._moments(self.weight * np.sqrt(residual**2 + np.maximum(absorbed, 0)))

    def by_group(self, residual: np.ndarray, group: np.ndarray, df: float) -> tuple[np.ndarray, float]:
        """Liang and Zeger's, and what is left of the noise's `df` where a group's residuals are related.

        It is widened for few groups, and for each group's leverage by the jackknife's first term.
        """
        codes = np.unique(group, return_inverse=True)[1]
        members = sparse.csr_array((self.weight, (codes, np.arange(len(codes)))))
        scores = (members * residual) @ self.white
        scores += (members * np.einsum("ij,ij->i", self.white, scores[codes])) @ self.white
        sizes = members.sum(axis=1)
        group_df = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
        excess = members @ residual**2 - sizes * np.average(residual**2, weights=self.weight)
        df = min(
            df, max(2 * sizes.sum() ** 2 / (excess @ excess + 1e-9) * group_df / (group_df + 1), group_df)
        )
        return scores.T @ scores * max(t_over_normal(group_df) / t_over_normal(df), 1) ** 2, float(df)

    def _moments(self, scale: np.ndarray) -> np.ndarray:
        scaled = self.white * scale[:, None]
        return scaled.T @ scaled


def t_over_normal(df: float) -> float:
    """How much wider a 90% interval is for a variance that rests on `df` degrees of freedom."""
    return float(special.stdtrit(df, 0.95) / special.ndtri(0.95))


def _at_least(covariance: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Raised to `floor` in every direction. Few groups say nothing of most directions."""
    variances, axes = linalg.eigh(floor)
    sd = np.sqrt(np.maximum(variances, LEAST_WEIGHT**2))
    ratios, turn = linalg.eigh((axes / sd).T @ covariance @ (axes / sd))
    root = (axes * sd) @ turn * np.sqrt(np.maximum(ratios, 1))
    return root @ root.T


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
