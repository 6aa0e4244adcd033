"""Codes such as 999 among the predictors of a model that takes no missing values."""

from dataclasses import dataclass, field, replace

import numpy as np

from .design import Design, with_intercept
from .gaps import SAMPLE_ROWS, Imputer
from .tables import Table

CLEAR = 3.0  # standard errors
MIN_PLAIN_ROWS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedDesign(Design):
    """A code stands for its column's mean given the rest of the row, and its rows have a level of their own.

    Attributes
    ----------
    codes : each one's column in the table, and its value.
    counts, offsets : for each code, its training rows, and how far their outcomes lie above the line.
    slopes, noise : of a first, unweighted line. Like the offsets they are in the outcome's units.
    """

    codes: tuple[tuple[int, float], ...]
    imputer: Imputer
    counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    offsets: np.ndarray = field(default_factory=lambda: np.empty(0))
    slopes: np.ndarray = field(default_factory=lambda: np.empty(0))
    noise: float = np.nan

    @classmethod
    def around(cls, plain: Design, table: Table, y: np.ndarray, codes: list[tuple[int, float]]) -> Design:
        """`plain`, but for those `codes` whose outcomes do not show them to be real values."""
        codes = [(j, code) for j, code in codes if 0 < np.mean(table.values[:, j] == code) < 1]
        if not codes:
            return plain
        scaled = Design.fit(_with_gaps(table, codes), plain.positions, takes_gaps=True)
        design = cls(**vars(replace(scaled, takes_gaps=False)), codes=tuple(codes), imputer=Imputer(None))
        sample = design._with_gaps(table[:: -(-len(table) // SAMPLE_ROWS)])
        design, real = replace(design, imputer=Imputer.fit(sample))._with_line(table, y)
        if real.any():
            return cls.around(plain, table, y, [codes[k] for k in np.flatnonzero(~real)])
        return design

    def matrix(self, table: Table, role: str = "X") -> np.ndarray:
        return self.imputer.fill(self._with_gaps(table, role))

    def terms(self, table: Table) -> np.ndarray:
        x = self._with_gaps(table)
        filled = self.center + self.imputer.fill(x) * np.nan_to_num(self.scale, posinf=0)
        return np.where(np.isnan(x), filled, super().terms(table))

    def without_codes(self, table: Table) -> Table:
        return _with_gaps(table, list(self.codes))

    def effect(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """What each row's codes add to the mean and to the variance of its outcome."""
        marks, unknown = self._marks(table), self.imputer.variance(self._with_gaps(table), self.slopes)
        return marks @ self.offsets, unknown + (unknown + self.noise**2) * (marks @ (1 / self.counts))

    def _with_line(self, table: Table, y: np.ndarray) -> tuple[CodedDesign, np.ndarray]:
        """Also which codes are real values: a clear slope, carried that far, meets their rows' outcomes."""
        x, marks = self.matrix(table), self._marks(table)
        both, counts = with_intercept(np.c_[x, marks]), marks.sum(axis=0)
        inverse = np.linalg.pinv(both.T @ both, hermitian=True)
        theta = inverse @ ((y - y.mean()) @ both)
        slopes, offsets = np.split(theta[:-1], [x.shape[1]])
        if (df := len(y) - both.shape[1]) < MIN_PLAIN_ROWS:  # too few rows to tell offsets from slopes
            fitted = replace(
                self, counts=counts, offsets=0 * offsets, slopes=0 * slopes, noise=float(y.std())
            )
            return fitted, np.zeros(len(counts), bool)
        squares, plain = (y - y.mean() - both @ theta) ** 2 * len(y) / df, ~marks.any(axis=1)
        noise = np.sqrt(squares[plain if plain.sum() >= MIN_PLAIN_ROWS else slice(None)].mean())
        noise, term = max(noise, 1e-9 * y.std()), self._terms_of_codes()
        far = (np.array(self.codes)[:, 1] - self.center[term]) / self.scale[term]
        far -= (marks * x[:, term]).sum(axis=0) / counts
        error = np.sqrt(max(squares.mean(), noise**2) * np.diag(inverse)[term])
        miss = np.abs(offsets - slopes[term] * far)
        real = (np.abs(slopes[term]) > CLEAR * error) & (miss < np.abs(offsets))
        real &= miss < CLEAR * np.hypot(error * far, noise / np.sqrt(counts))
        return replace(self, counts=counts, offsets=offsets, slopes=slopes, noise=float(noise)), real

    def _marks(self, table: Table) -> np.ndarray:
        """Rows × codes."""
        return np.column_stack([table.values[:, j] == code for j, code in self.codes])

    def _terms_of_codes(self) -> np.ndarray:
        return np.searchsorted(self.sources, [self.positions.index(j) for j, _ in self.codes])

    def _with_gaps(self, table: Table, role: str = "X") -> np.ndarray:
        x = super().matrix(table, role)
        rows, code = np.nonzero(self._marks(table))
        x[rows, self._terms_of_codes()[code]] = np.nan
        return x


def _with_gaps(table: Table, codes: list[tuple[int, float]]) -> Table:
    values = table.values.copy()
    for j, code in codes:
        values[values[:, j] == code, j] = np.nan
    return replace(table, values=values)
