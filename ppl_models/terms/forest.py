"""Extremely randomized trees (Geurts, Ernst and Wehenkel 2006), grown in Numba and kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.threads import in_parallel, row_blocks

MAX_CANDIDATES = 64  # columns tried at a split


@dataclass(frozen=True)
class Growth:
    """How a tree is grown."""

    column_share: float = 0.7
    min_leaf: int = 2  # rows
    max_depth: int = 40
    max_rows: int = 10_000  # a tree sees a sample of this many, which also bounds its nodes
    cuts: int = 1  # evenly spaced thresholds, from a random start, that are tried in each column
    ridge: float = 0.0  # a weight at 0 that is added to every node


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list. A leaf is its own child. Cells are compared in single precision.

    At each split a missing value goes where one random training row went, so the trees together average
    over what it might have been.
    """

    roots: np.ndarray
    children: np.ndarray  # nodes × 3: for values up to the threshold, above it, and missing
    column: np.ndarray
    threshold: np.ndarray
    value: np.ndarray  # nodes × outputs

    @classmethod
    def grow(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        rng: np.random.Generator,
        *,
        trees: int = 100,
        fold: np.ndarray | None = None,
        growth: Growth = Growth(),
    ) -> Forest:
        """For y that is rows × outputs. Given each row's fold from 0 to K − 1, tree t omits fold t mod K."""
        x, y, usable = cells(x), np.ascontiguousarray(y, float), weight > 0
        folds = [usable] if fold is None else [usable & (fold != k) for k in range(fold.max() + 1)]
        pools, seed = [np.flatnonzero(kept) for kept in folds], int(rng.integers(2**62))

        def tree(t: int) -> Forest:
            own, rows = np.random.default_rng([seed, t]), pools[t % len(pools)]
            if len(rows) > growth.max_rows:
                rows = rows[own.choice(len(rows), growth.max_rows, replace=False, shuffle=False)]
            return cls.tree(x.take(rows, axis=0), y.take(rows, axis=0), weight[rows], own, growth)

        return cls.join(in_parallel(tree, range(trees)))

    @classmethod
    def tree(
        cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator, growth: Growth
    ) -> Forest:
        """One tree, on all of these rows."""
        from .tree_kernels import grow_tree

        size = 2 * max(min(len(y) // growth.min_leaf, 2**growth.max_depth), 1)
        candidates = min(int(np.ceil(growth.column_share * x.shape[1])), MAX_CANDIDATES)
        nodes = (
            np.empty((size, 3), np.int32),
            np.zeros(size, np.int32),
            np.zeros(size, np.float32),
            np.zeros((size, y.shape[1]), np.float32),
        )
        totals = np.empty((len(y), 1 + y.shape[1]))
        totals[:, 0], totals[:, 1:] = weight, weight[:, None] * y
        options = candidates, growth.min_leaf, growth.max_depth, growth.cuts, float(growth.ridge)
        used = grow_tree(cells(x), totals, rng, *options, *nodes)
        return cls(np.zeros(1, np.int32), *(part[:used] for part in nodes))

    @classmethod
    def join(cls, forests: Sequence[Forest]) -> Forest:
        starts = np.cumsum([0, *(len(forest.column) for forest in forests[:-1])], dtype=np.int32)
        parts = [
            (forest.roots + start, forest.children + start, forest.column, forest.threshold, forest.value)
            for forest, start in zip(forests, starts, strict=True)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def leaves(self, x: np.ndarray, trees: Any = slice(None)) -> np.ndarray:
        """Trees × rows."""
        self._validate(x)
        return self._descend(cells(x), self.roots[trees])

    def each_tree(self, x: np.ndarray) -> np.ndarray:
        """Trees × rows × outputs."""
        return self.value.take(self.leaves(x), axis=0)

    def predict(self, x: np.ndarray, trees: Any = slice(None)) -> np.ndarray:
        """The trees' average, rows × outputs."""
        self._validate(x)
        x, roots = cells(x), self.roots[trees]

        def average(rows: slice) -> np.ndarray:
            return self.value.take(self._descend(x[rows], roots), axis=0).mean(axis=0, dtype=float)

        blocks = row_blocks(len(x), len(roots) * self.value.shape[1], cells=1_000_000)
        return np.concatenate(in_parallel(average, blocks or [slice(0)]))

    def held_out(self, x: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """`predict` for the rows and folds that were given to `grow`, by the trees that never saw each."""
        mean, folds = np.empty((len(x), self.value.shape[1])), fold.max() + 1
        for k in range(folds):
            mean[fold == k] = self.predict(x[fold == k], slice(k, None, folds))
        return mean

    def _descend(self, x: np.ndarray, roots: np.ndarray) -> np.ndarray:
        from .tree_kernels import descend

        leaves = np.empty((len(roots), len(x)), np.int32)
        descend(x, np.ascontiguousarray(roots), self.children, self.column, self.threshold, leaves)
        return leaves

    def _validate(self, x: np.ndarray) -> None:
        """Compiled code checks no bounds, and these arrays may come from a file."""
        nodes = len(self.value)
        shapes = self.children.shape, self.column.shape, self.threshold.shape
        if not (
            shapes == ((nodes, 3), (nodes,), (nodes,))
            and self.roots.dtype == self.children.dtype == self.column.dtype == np.int32
            and 0 <= self.roots.min() <= self.roots.max() < nodes
            and 0 <= self.column.min() <= self.column.max() < max(x.shape[1], 1)
            and self.children.max() < nodes
            and (self.children >= np.arange(nodes)[:, None]).all()
        ):
            raise ValueError("The forest is damaged: its nodes do not form trees over these columns.")


def cells(x: np.ndarray) -> np.ndarray:
    """The rows as trees read them. A table without columns gets a constant one."""
    return np.ascontiguousarray(x if x.shape[1] else np.zeros((len(x), 1)), np.float32)


def missing_beyond(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For trees that should average over a column where it leaves its range, and not repeat its edge."""
    return np.where((x < low) | (x > high), np.nan, x)
