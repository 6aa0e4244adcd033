"""Predictors as a standardized matrix, and coefficients back in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.threads import row_blocks
from .columns import Column
from .tables import Table, require_within_limits

MAX_PREDICTOR_LEVELS = 2_000
ROUNDING = 1e-14  # values this close, relative to their size, differ only by arithmetic


@dataclass(frozen=True, eq=False)
class Design:
    """How the columns at `positions` become terms with mean 0 and standard deviation 1.

    A category becomes one indicator for each level but its first. A constant term has an infinite
    `scale`, so that it is 0 in every row and its coefficient is 0 in the user's units. If it `takes_gaps`, a
    missing value is NaN in the matrix, and otherwise an error.
    """

    positions: tuple[int, ...]
    columns: tuple[Column, ...]
    center: np.ndarray
    scale: np.ndarray
    takes_gaps: bool = False

    @classmethod
    def fit(cls, table: Table, positions: Sequence[int] | None = None, takes_gaps: bool = False) -> Design:
        positions = tuple(range(len(table.columns)) if positions is None else positions)
        predictors = table.select(positions)
        predictors.require_finite(allow_missing=takes_gaps)
        for column in predictors.columns:
            if len(column.levels) > max(0.9 * len(table), 20):
                raise ValueError(
                    f"Column {column.name!r} has {len(column.levels):,} levels in {len(table):,} rows, so it "
                    "identifies rows and cannot be a predictor. Drop it."
                )
        terms = expand(predictors, predictors.columns)
        center, present = terms.mean(axis=0), np.ones(terms.shape[1])
        if np.isnan(center).any():
            counts = np.maximum(np.count_nonzero(~np.isnan(terms), axis=0), 1)
            center, present = np.nansum(terms, axis=0) / counts, counts / len(terms)
            terms = np.where(np.isnan(terms), center, terms)
        varies = np.ptp(terms, axis=0) > ROUNDING * np.abs(center)
        scale = usable_scale(spread(terms, center) / np.sqrt(present) * varies)
        return cls(positions, predictors.columns, center, scale, takes_gaps)

    @property
    def names(self) -> list[str]:
        """One name for each term, such as `age` or `colour[red]`."""
        return term_names(self.columns)

    @property
    def coefficient_names(self) -> list[str]:
        return [*self.names, "intercept"]

    def terms(self, table: Table) -> np.ndarray:
        """The terms of training rows in the user's units."""
        return expand(table.select(self.positions), self.columns)

    def matrix(self, table: Table, role: str = "X") -> np.ndarray:
        """The standardized terms, without an intercept. An unseen level gets the average of all levels."""
        predictors = table.select(self.positions)
        predictors.require_finite(role, allow_missing=self.takes_gaps)
        x = expand(predictors, self.columns) - self.center
        x /= self.scale
        if predictors.columns != self.columns:
            x[np.isnan(x) & ~np.isnan(predictors.values)[:, self.sources]] = 0
        return x

    def departs(self, table: Table) -> np.ndarray:
        """The rows that change a predictor which never varied in training, to an unknown effect."""
        departs = np.zeros(len(table), bool)
        for j, column in zip(self.positions, self.columns, strict=True):
            if column.kind == "category":
                departs |= (len(column.levels) == 1) & (table.values[:, j] > 0)
        if (constant := np.isinf(self.scale)).any():
            gaps = np.abs(self.terms(table)[:, constant] - self.center[constant])
            departs |= (gaps > 1e4 * ROUNDING * np.abs(self.center[constant])).any(axis=1)
        return departs

    @property
    def sources(self) -> np.ndarray:
        """For each term, which of `columns` it comes from."""
        return np.repeat(np.arange(len(self.columns)), [len(term_names([each])) for each in self.columns])

    def level_shares(self, source: int) -> np.ndarray:
        """The share of the training rows at each level of a category."""
        shares = self.center[self.sources == source]
        return np.append(1 - shares.sum(), shares)

    def to_user_units(self, theta: np.ndarray, y_center: float, y_scale: float) -> np.ndarray:
        """Convert coefficients whose last axis is the terms and then the intercept."""
        slopes = theta[..., :-1] * (y_scale / self.scale)
        intercept = y_center + y_scale * theta[..., -1] - slopes @ self.center
        return np.concatenate([slopes, intercept[..., None]], axis=-1)


def expand(table: Table, columns: Sequence[Column]) -> np.ndarray:
    """The table with indicators for the levels in `columns`, NaN where a row has another level."""
    if all(column.kind != "category" for column in columns):
        return table.values
    for column in columns:
        count = len(column.levels)
        if count > MAX_PREDICTOR_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {count:,} levels, and a predictor can have "
                f"{MAX_PREDICTOR_LEVELS:,}. Group its levels, or make it a covariate."
            )
    width = len(term_names(columns))
    require_within_limits(len(table), width, "X, with a column for each level of its categories,")
    blocks = []
    for column, values in zip(columns, table.values.T, strict=True):
        block = values[:, None]
        if column.kind == "category":
            count = len(column.levels)
            block = np.where(block < count, block == np.arange(1, count), np.nan)
        blocks.append(block)
    return np.hstack(blocks)


def spread(terms: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Standard deviations of the columns, without a second copy of a large matrix."""
    squares = np.zeros(terms.shape[1])
    for rows in row_blocks(len(terms), terms.shape[1]):
        deviations = terms[rows] - center
        squares += np.einsum("ij,ij->j", deviations, deviations)
    return np.sqrt(squares / len(terms))


def usable_scale(scale: np.ndarray) -> np.ndarray:
    return np.where(scale > 0, scale, np.inf)


def with_intercept(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, np.ones(len(x))])


def term_names(columns: Sequence[Column]) -> list[str]:
    names = []
    for column in columns:
        levels = [f"{column.name}[{level}]" for level in column.levels[1:]]
        names += levels if column.kind == "category" else [column.name]
    return names
