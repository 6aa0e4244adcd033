"""The CR2 sandwich of a weighted or clustered line, with Bell and McCaffrey's (2002) degrees of freedom.

Weights enter as in Pustejovsky and Tipton (2018), under a working model of equal, independent noise. A unit
is a group, or without groups a row. Nothing here is rows × rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse, special

from ..base.estimator import MIN_NOISE

ABSORBED = 1e-8  # a residual with less of the noise's variance is rounding
LEADING_UNITS = 100
MAX_WORK = 5e9  # units × coefficients³, about a second


class Sandwich:
    """For predictors `white`, whose weighted second moments are I, and `group` codes that run from 0.

    Attributes
    ----------
    noise, df : the root of an unbiased variance of the noise, and its degrees of freedom.
    """

    def __init__(
        self, white: np.ndarray, weight: np.ndarray, residual: np.ndarray, group: np.ndarray | None
    ) -> None:
        self.white, self.weighted = white, white * weight[:, None]
        self.expected = self.weighted.T @ self.weighted  # the covariance under the working model, over σ²
        # Under that model, the residuals' covariance over σ² is I + white·crossᵀ + cross·whiteᵀ.
        self.cross = white @ self.expected / 2 - self.weighted
        share = weight * (1 - np.minimum(_row_dots(self.weighted, white), 1)) + 1e-100
        self.noise = max(float(np.sqrt(weight @ residual**2 / share.sum())), MIN_NOISE)
        self.df = min(share.sum() ** 2 / (share @ share), max(len(white) - white.shape[1], 1))  # Kish's
        if group is not None:
            self.df = min(self.df, _clustered_df(residual / self.noise, weight, group))
        self.unit = np.arange(len(white)) if group is None else group
        self.kept, self.adjusted, absorbed = self._by_row() if group is None else self._by_group()
        self.scores = self._sums(residual / self.noise) @ self.adjusted
        # What one unit alone determines leaves no residual, so it is given the common noise.
        basis = np.linalg.qr(absorbed.T)[0]
        self.absorbed = basis @ (basis.T @ self.expected @ basis) @ basis.T

    def errors(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard error of each column's contrast, and its degrees of freedom."""
        variance = _quadratic(self.scores.T @ self.scores + self.absorbed, contrasts)
        variance = np.maximum(self.noise**2 * variance, MIN_NOISE**2 * _quadratic(self.expected, contrasts))
        units = max(int(MAX_WORK / len(contrasts) ** 3), LEADING_UNITS)
        return np.sqrt(variance), self._degrees_of_freedom(contrasts, units)

    def widened(self, axes: np.ndarray) -> np.ndarray:
        """One covariance for all contrasts, over σ², for predictions and for a likelihood.

        It is stretched along each of `axes`, so that a t with `df` gives the 90% interval of the axis's own.
        """
        stretch = t_over_normal(self._degrees_of_freedom(axes, LEADING_UNITS)) / t_over_normal(self.df)
        scores = self.scores @ (axes * stretch @ axes.T)
        covariance = scores.T @ scores + self.absorbed
        return _at_least(covariance, self.expected) if len(scores) < len(self.unit) else covariance

    def _by_row(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`_by_group` for groups of one row, which is HC2."""
        variance = 1 + 2 * _row_dots(self.white, self.cross)
        seen = variance > ABSORBED
        kept = self.weighted * seen[:, None]
        return kept, kept / np.sqrt(np.maximum(variance, ABSORBED))[:, None], self.white[~seen]

    def _by_group(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What residuals can show of `weighted`; that with CR2's adjustment; the directions they cannot."""
        kept, adjusted, absorbed = np.empty_like(self.weighted), np.empty_like(self.weighted), []
        for rows in _equal_groups(self.unit):
            basis, variance = self._residual_variances(rows)
            seen, along = variance > ABSORBED, basis.mT @ self.weighted[rows]
            stretch = seen / np.sqrt(np.maximum(variance, ABSORBED))
            kept[rows] = self.weighted[rows] + basis @ ((seen - 1.0)[..., None] * along)
            adjusted[rows] = self.weighted[rows] + basis @ ((stretch - 1)[..., None] * along)
            absorbed.append((basis.mT @ self.white[rows])[~seen])
        return kept, adjusted, np.vstack(absorbed)

    def _residual_variances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For groups × rows: the axes along which a group's residuals vary by other than 1, and by what."""
        basis, both = np.linalg.qr(np.concatenate([self.white[rows], self.cross[rows]], axis=-1))
        white, cross = np.split(both, 2, axis=-1)
        change, turn = np.linalg.eigh(white @ cross.mT + cross @ white.mT)
        return basis @ turn, 1 + change

    def _degrees_of_freedom(self, contrasts: np.ndarray, units: int) -> np.ndarray:
        """(tr Γ)² / tr Γ², where Γ is the covariance of the units' scores for a contrast.

        Off its diagonal Γ counts only so many `units`, those with the largest terms.
        """
        total, both = self._sums(np.ones(len(self.unit))), np.hstack([self.white, self.cross])
        variances, absorbed = total @ (self.kept @ contrasts) ** 2, _quadratic(self.absorbed, contrasts)
        squares = np.square(variances).sum(axis=0) + absorbed**2 / self.df
        for j, adjusted in enumerate(contrasts.T @ self.adjusted.T):
            sizes = total @ adjusted**2
            cuts = [min(count, len(sizes)) - 1 for count in (LEADING_UNITS, units)]
            largest = total[np.argpartition(-sizes, cuts)[:units]]
            largest.data *= adjusted[largest.indices]
            squares[j] += _off_diagonal_squares(largest @ both)
        return np.maximum((variances.sum(axis=0) + absorbed) ** 2 / (squares + 1e-300), 1)

    def _sums(self, values: np.ndarray) -> sparse.csr_array:
        """The matrix that sums each unit's rows, times their values."""
        return sparse.csr_array((values, (self.unit, np.arange(len(self.unit)))))


def t_over_normal(df: np.ndarray | float) -> np.ndarray:
    """How much wider a 90% interval is for a variance that rests on `df` degrees of freedom."""
    return special.stdtrit(df, 0.95) / special.ndtri(0.95)


def principal_axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = linalg.eigh(covariance)
    return axes, np.sqrt(np.maximum(variances, ABSORBED**2))


def _off_diagonal_squares(both: np.ndarray) -> float:
    """Of U·Vᵀ + V·Uᵀ, for `both` = [U V]. The leading rows go apart, since their diagonal can swamp it."""
    half, leading, rest = both.shape[1] // 2, both[:LEADING_UNITS], both[LEADING_UNITS:]
    swapped = np.roll(leading, half, axis=1)
    squares = 2 * np.square(np.triu(leading @ swapped.T, 1)).sum()
    if len(rest):
        gram, diagonal = rest.T @ rest, 2 * _row_dots(rest[:, :half], rest[:, half:])
        squares += 2 * _quadratic(gram, swapped.T).sum()
        squares += np.sum(gram * np.roll(gram, half, axis=(0, 1))) - diagonal @ diagonal
    return float(squares)


def _clustered_df(residual: np.ndarray, weight: np.ndarray, group: np.ndarray) -> float:
    """Of the noise's variance where a group's residuals are related, by Satterthwaite's rule."""
    sizes = np.bincount(group, weight)
    groups = max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1.0)
    squares = np.bincount(group, weight * residual**2)
    excess = squares - sizes * squares.sum() / sizes.sum()
    return float(max(2 * sizes.sum() ** 2 / (excess @ excess + 1e-9) * groups / (groups + 1), groups))


def _at_least(covariance: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Raised to `floor` in every direction. With few groups the sandwich is 0 in most."""
    axes, sd = principal_axes(floor)
    ratios, turn = linalg.eigh((axes / sd).T @ covariance @ (axes / sd))
    root = (axes * sd) @ turn * np.sqrt(np.maximum(ratios, 1))
    return root @ root.T


def _equal_groups(group: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of all groups of one size, groups × rows, for each size."""
    sizes = np.bincount(group)[group]
    order = np.lexsort([group, sizes])
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        yield rows.reshape(-1, sizes[rows[0]])


def _row_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _quadratic(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.sum(columns * (matrix @ columns), axis=0)
