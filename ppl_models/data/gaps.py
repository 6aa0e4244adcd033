"""Missing values, filled by their mean given the rest of the row, with the variance that this leaves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.threads import row_blocks

MAX_COLUMNS = 400  # more are taken as independent
SAMPLE_ROWS = 5000
EM_STEPS = 6


@dataclass(frozen=True, eq=False)
class Imputer:
    """A normal model of standardized columns, with mean 0. Without a `precision` they are independent."""

    precision: np.ndarray | None

    @classmethod
    def fit(cls, x: np.ndarray) -> Imputer:
        """By expectation and maximization, from rows in random order."""
        x, columns = x[:SAMPLE_ROWS], x.shape[1]
        if columns > MAX_COLUMNS:
            return cls(None)
        imputer = cls(np.eye(columns))
        for _ in range(EM_STEPS if np.isnan(x).any() else 1):
            filled = imputer.fill(x)
            squares = filled.T @ filled
            for _, gaps, covariance in imputer._patterns(x):
                np.add.at(squares, (gaps[:, :, None], gaps[:, None]), covariance)
            # As if there were as many further rows as columns, with no correlation.
            imputer = cls(np.linalg.inv((squares + columns * np.eye(columns)) / (len(x) + columns)))
        return imputer

    def fill(self, x: np.ndarray) -> np.ndarray:
        if not (missing := np.isnan(x)).any():
            return x
        filled = np.where(missing, 0.0, x)
        for rows, gaps, covariance in self._patterns(x):
            pull = np.take_along_axis(filled[rows] @ self.precision, gaps, axis=1)
            filled[rows[:, None], gaps] = -np.einsum("iab,ib->ia", covariance, pull)
        return filled

    def stds(self, x: np.ndarray) -> np.ndarray:
        """Of each missing cell, given the rest of its row."""
        stds = np.isnan(x).astype(float)
        for rows, gaps, covariance in self._patterns(x):
            stds[rows[:, None], gaps] = np.sqrt(np.einsum("iaa->ia", covariance))
        return stds

    def variance(self, x: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Of each row's product with its slopes, over the values that its gaps could have."""
        variance = np.sum(np.isnan(x) * slopes**2, axis=1)
        for rows, gaps, covariance in self._patterns(x):
            own = np.take_along_axis(np.broadcast_to(slopes, x.shape)[rows], gaps, axis=1)
            variance[rows] = np.einsum("ia,iab,ib->i", own, covariance, own)
        return variance

    def _patterns(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows with equally many gaps, the gaps' columns, and their covariance given the other columns."""
        if self.precision is None:
            return
        missing = np.isnan(x)
        counts = missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for block in row_blocks(len(alike), count**2):
                gaps = np.nonzero(missing[alike[block]])[1].reshape(-1, count)
                yield alike[block], gaps, np.linalg.inv(self.precision[gaps[:, :, None], gaps[:, None]])
