"""The covariance of a weighted or clustered line, with Bell and McCaffrey's (2002) small-sample remedies."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse, special

from ..base.estimator import MIN_NOISE
from ..core.threads import row_blocks

ABSORBED = 1e-8  # a residual with less of the noise's variance is rounding
LEADING_UNITS = 100  # the covariance among other units' residuals is too small to cost a degree of freedom


class Sandwich:
    """The covariance of the weighted scores over σ², in coordinates where unweighted it would be I.

    `axes` holds each coefficient's direction in those coordinates, as a column.
    """

    def __init__(self, white: np.ndarray, weight: np.ndarray, axes: np.ndarray) -> None:
        self.white, self.weight, self.axes = white, weight, axes
        self.pulls = white * weight[:, None]
        self.leverage = np.minimum(np.einsum("ij,ij->i", self.pulls, white), 1)
        self.expected = self.pulls.T @ self.pulls  # if the noise is the same in every row
        # Under that noise, the residuals' covariance is I + white·echoᵀ + echo·whiteᵀ.
        self.echo = white @ self.expected / 2 - self.pulls

    def noise(self, residual: np.ndarray, spare_rows: float) -> tuple[float, float]:
        """An unbiased variance's root, and its degrees of freedom by Kish's count."""
        share = self.weight * (1 - self.leverage) + 1e-100
        noise = max(float(np.sqrt(self.weight @ residual**2 / share.sum())), MIN_NOISE)
        return noise, min(share.sum() ** 2 / (share @ share), spare_rows)

    def noise_df(self, residual: np.ndarray, group: np.ndarray, df: float) -> float:
        """What is left of `df` where a group's residuals are related, by Satterthwaite's rule."""
        sizes = np.bincount(group, self.weight)
        groups = max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1.0)
        squares = np.bincount(group, self.weight * residual**2)
        excess = squares - sizes * squares.sum() / sizes.sum()
        return float(
            min(df, max(2 * sizes.sum() ** 2 / (excess @ excess + 1e-9) * groups / (groups + 1), groups))
        )

    def by_row(self, residual: np.ndarray, df: float) -> np.ndarray:
        """HC2. A row that the line passes through counts with the common noise."""
        left = 1 + 2 * np.einsum("ij,ij->i", self.white, self.echo)
        seen = left > ABSORBED
        pulls = self.pulls * (seen / np.sqrt(np.maximum(left, ABSORBED)))[:, None]
        scores = np.where(seen[:, None], pulls * residual[:, None], self.pulls)
        return self._widened(scores, self.pulls * seen[:, None], pulls, np.arange(len(pulls)), df)

    def by_group(self, residual: np.ndarray, group: np.ndarray, df: float) -> np.ndarray:
        """CR2, for groups numbered from 0."""
        kept, pulls = np.empty_like(self.pulls), np.empty_like(self.pulls)
        for rows in _equal_groups(group):
            basis, left = self._residual_variances(rows)
            seen, along = left > ABSORBED, basis.mT @ self.pulls[rows]
            stretch = seen / np.sqrt(np.maximum(left, ABSORBED))
            kept[rows] = self.pulls[rows] + basis @ ((seen - 1.0)[..., None] * along)
            pulls[rows] = self.pulls[rows] + basis @ ((stretch - 1)[..., None] * along)
        return self._widened(_sums(group, residual) @ pulls, kept, pulls, group, df)

    def _residual_variances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For groups × rows: the axes along which a group's residuals vary by other than 1, and by what."""
        basis, both = np.linalg.qr(np.concatenate([self.white[rows], self.echo[rows]], axis=-1))
        white, echo = np.split(both, 2, axis=-1)
        change, turn = np.linalg.eigh(white @ echo.mT + echo @ white.mT)
        return basis @ turn, 1 + change

    def _widened(
        self, scores: np.ndarray, kept: np.ndarray, pulls: np.ndarray, unit: np.ndarray, df: float
    ) -> np.ndarray:
        """Stretched along each axis, so that Student's t with `df` gives the 90% interval of the axis's own.

        `pulls` are those of the rows after the correction, and `kept` what their residuals can show of them.
        """
        own = self._degrees_of_freedom(kept @ self.axes, pulls @ self.axes, unit)
        scores = scores @ (self.axes * (t_over_normal(own) / t_over_normal(df)) @ self.axes.T)
        return scores.T @ scores

    def _degrees_of_freedom(self, kept: np.ndarray, pulls: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """For each axis, (tr Γ)² / tr Γ², where Γ is the covariance of the units' scores."""
        variances = _sums(unit, np.ones(len(unit))) @ kept**2
        squares = np.square(variances).sum(axis=0)
        leading = np.argsort(-np.bincount(unit, self.leverage), kind="stable")[:LEADING_UNITS]
        rows = np.flatnonzero(np.isin(unit, leading))
        members = [rows[unit[rows] == each] for each in leading]
        for some in row_blocks(len(squares), len(leading) * max(len(leading), len(self.axes))):
            white, echo = (
                np.stack([pulls[own, some].T @ side[own] for own in members], axis=1)
                for side in (self.white, self.echo)
            )
            between = white @ echo.mT
            squares[some] += 2 * np.square(np.triu(between + between.mT, 1)).sum(axis=(1, 2))
        return np.maximum(variances.sum(axis=0) ** 2 / (squares + 1e-300), 1)


def t_over_normal(df: np.ndarray | float) -> np.ndarray:
    """How much wider a 90% interval is for a variance that rests on `df` degrees of freedom."""
    return special.stdtrit(df, 0.95) / special.ndtri(0.95)


def at_least(covariance: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Raised to `floor` in every direction. Few groups say nothing of most directions."""
    axes, sd = principal_axes(floor)
    ratios, turn = linalg.eigh((axes / sd).T @ covariance @ (axes / sd))
    root = (axes * sd) @ turn * np.sqrt(np.maximum(ratios, 1))
    return root @ root.T


def principal_axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = linalg.eigh(covariance)
    return axes, np.sqrt(np.maximum(variances, ABSORBED**2))


def _sums(unit: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, (unit, np.arange(len(unit)))))


def _equal_groups(group: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of all groups of one size, groups × rows, for each size."""
    sizes = np.bincount(group)[group]
    order = np.lexsort([group, sizes])
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        yield rows.reshape(-1, sizes[rows[0]])
