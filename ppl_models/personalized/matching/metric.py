"""Distances between rows' covariates: one gap for each covariate, scaled so that a typical gap is near 1."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...core.notices import listed
from ...data.tables import Table

Distance = Callable[[Any, Any], Any] | Mapping[Any, Callable[[Any, Any], Any]] | None

BLOCK_CELLS = 500_000


class Metric:
    """The gaps between the rows of a training table, and between those and new rows.

    `in_use` holds the rows at hand, whose categories may have levels that training did not.
    """

    def __init__(self, training: Table, distance: Distance, in_use: Table | None = None) -> None:
        in_use = training if in_use is None else in_use
        self.parts: list[Gap] = []
        if callable(distance):
            distance = {tuple(training.names): distance}
        if not isinstance(distance, Mapping | None):
            raise ValueError(f"distance must be a function or a dictionary of functions, not {distance!r}.")
        for key, function in (distance or {}).items():
            self.parts.append(UserGap(training, in_use, key, function))
        taken = [j for part in self.parts for j in part.positions]
        if len(set(taken)) < len(taken):
            raise ValueError(f"distance names a covariate more than once: {listed(distance or ())}.")
        for j, column in enumerate(training.columns):
            if j not in taken:
                kind = LevelGap if column.kind == "category" else RankGap
                self.parts.append(kind(j, training.values[:, j]))

    def points(self, covariates: Table) -> np.ndarray:
        """The rows as the other methods take them."""
        points = np.array(covariates.values, order="C")
        for part in self.parts:
            points[:, part.positions] = part.place(points[:, part.positions])
        return points

    def gaps(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Pairs × parts, between each point of `a` and the point of `b` in the same position."""
        return np.column_stack([part.gap(a, b) for part in self.parts])

    def distances(
        self,
        weights: np.ndarray,
        a: np.ndarray,
        b: np.ndarray,
        others: np.ndarray | None = None,
        tree: int | None = None,
    ) -> np.ndarray:
        """ρ from each point of `a` to the points of `b`: all of them, or those in its row of `others`."""
        total = np.zeros((len(a), len(b)) if others is None else others.shape)
        step = max(1, BLOCK_CELLS // (total.shape[1] * max(a.shape[1], 16)))
        for start in range(0, len(a), step):
            rows = slice(start, start + step)
            pair = a[rows, None], b[None] if others is None else b.take(others[rows], axis=0)
            for part, weight in zip(self.parts, weights, strict=True):
                total[rows] += weight * (part.gap(*pair) if tree is None else part.along(*pair, tree))
        return total

    def by_covariate(self, weights: np.ndarray) -> np.ndarray:
        """Each covariate's weight. Those that share a distance function share its weight equally."""
        shares = np.zeros(sum(len(part.positions) for part in self.parts))
        for part, weight in zip(self.parts, weights, strict=True):
            shares[part.positions] = weight / len(part.positions)
        return shares


class Gap:
    """One term of the distance. It reads `positions` on the last axis of points, which broadcast."""

    positions: list[int]

    def place(self, values: np.ndarray) -> np.ndarray:
        return values

    def gap(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def along(self, a: np.ndarray, b: np.ndarray, tree: int) -> np.ndarray:
        """The gap by which one search tree splits the rows."""
        return self.gap(a, b)


class RankGap(Gap):
    """Numbers and dates: the difference in rank, from 0 to 3, so that an outlier cannot crush the rest."""

    def __init__(self, position: int, values: np.ndarray) -> None:
        self.positions = [position]
        self.knots, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self.ranks = 3 * (np.cumsum(counts) - counts / 2) / counts.sum()

    def place(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, self.ranks) if len(self.knots) > 1 else np.zeros_like(values)

    def gap(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = a[..., self.positions[0]], b[..., self.positions[0]]
        return _or_expected(np.abs(a - b), a, b, lambda rank: 0.75 + (rank - 1.5) ** 2 / 3, 1.0)


class LevelGap(Gap):
    """Categories: 0 within a level and 1 between levels. A level that training lacked counts as missing."""

    def __init__(self, position: int, values: np.ndarray) -> None:
        self.positions = [position]
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=1)
        self.shares = counts / (counts.sum() or 1)

    def place(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isin(values, np.flatnonzero(self.shares)), values, np.nan)

    def gap(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        def typical(codes: np.ndarray) -> np.ndarray:
            return 1 - self.shares[np.nan_to_num(codes).astype(int)]

        a, b = a[..., self.positions[0]], b[..., self.positions[0]]
        return _or_expected(np.minimum(np.abs(a - b), 1), a, b, typical, 1 - np.sum(self.shares**2))

    def along(self, a: np.ndarray, b: np.ndarray, tree: int) -> np.ndarray:
        # Levels are all equally far apart, which gives a tree nothing to split on. So each tree lays them
        # on a line in an order of its own, and every second tree splits by level before all else.
        codes = (np.nan_to_num(side[..., self.positions[0]], nan=-1) for side in (a, b))
        first, second = (code * np.sqrt(tree + 1.1) % 1 for code in codes)
        return 3 * np.abs(first - second) * len(self.shares) ** (tree % 2)


class UserGap(Gap):
    """The user's function of some covariates, divided by its mean. It never sees a missing value."""

    def __init__(self, training: Table, in_use: Table, key: Any, function: Callable[[Any, Any], Any]) -> None:
        if not callable(function):
            raise ValueError(f"distance[{key!r}] must be a function of two sets of rows, not {function!r}.")
        self.several = isinstance(key, tuple)
        self.positions = [training.position(name) for name in (key if self.several else [key])]
        self.function, self.layout = function, in_use.select(self.positions)
        complete = training.select(self.positions).values
        complete = complete[~np.isnan(complete).any(axis=1)]
        ordered = complete[np.lexsort(complete.T[np.argsort(self.layout.names)])]
        pairs = np.random.default_rng(0).integers(max(len(ordered), 1), size=(2, 2000))
        self.mean = (self._call(*ordered[pairs]).mean() if len(ordered) else 0) or 1.0

    def gap(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = np.broadcast_arrays(a[..., self.positions], b[..., self.positions])
        complete = ~np.isnan(a + b).any(axis=-1)
        gaps = np.ones(complete.shape)
        if complete.any():
            gaps[complete] = self._call(a[complete], b[complete]) / self.mean
        return gaps

    def _call(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        gaps = np.asarray(self.function(self._as_given(a), self._as_given(b)), dtype=float)
        if gaps.shape != (len(a),):
            raise ValueError(
                f"The distance function for {listed(self.layout.names)} got {len(a):,} pairs of rows and "
                f"must return one distance for each, but returned the shape {gaps.shape}."
            )
        if not (np.isfinite(gaps) & (gaps >= 0)).all():
            raise ValueError(
                f"The distance function for {listed(self.layout.names)} gave a negative or non-finite value."
            )
        return gaps

    def _as_given(self, values: np.ndarray) -> Any:
        frame = Table(self.layout.columns, values).to_frame()
        rows = frame if self.several else frame.iloc[:, 0]
        return rows if self.layout.named else rows.to_numpy()


def _or_expected(
    gaps: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    typical: Callable[[np.ndarray], np.ndarray],
    overall: float,
) -> np.ndarray:
    """Where a value is missing, the gap to be expected of a value drawn from the training rows."""
    missing = np.isnan(gaps)
    if missing.any():
        known = np.fmax(a, b)[missing]
        gaps[missing] = np.where(np.isnan(known), overall, typical(known))
    return gaps
