"""Extremely randomized trees, grown by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.tree import ExtraTreeRegressor

MAX_TREE_ROWS = 20_000
MAX_SPLIT_COLUMNS = 100
VARIANCE_FLOOR = 0.05  # of the average variance: leaves of tied outcomes must not claim certainty


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list. A leaf's `column` is negative."""

    roots: np.ndarray
    children: np.ndarray  # nodes × 2
    column: np.ndarray
    threshold: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, count: int, rng: np.random.Generator, column_share: float = 0.7
    ) -> "Forest":
        x, state = np.asarray(x, np.float32, order="F"), np.random.RandomState(rng.integers(2**31))
        columns = min(int(np.ceil(column_share * x.shape[1])), MAX_SPLIT_COLUMNS)
        trees = []
        with sklearn.config_context(skip_parameter_validation=True):
            for _ in range(count):
                rows = rng.choice(len(y), MAX_TREE_ROWS, False) if len(y) > MAX_TREE_ROWS else slice(None)
                tree = ExtraTreeRegressor(min_samples_leaf=2, max_features=columns, random_state=state)
                trees.append(tree.fit(x[rows], y[rows], check_input=False).tree_)
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [
            root + np.column_stack([tree.children_left, tree.children_right])
            for root, tree in zip(roots, trees, strict=True)
        ]
        column, threshold, mean, variance = (
            np.concatenate([getattr(tree, name).ravel() for tree in trees])
            for name in ("feature", "threshold", "value", "impurity")
        )
        variance = np.maximum(variance, 0) + VARIANCE_FLOOR * variance[column < 0].mean() + 1e-6
        return cls(
            roots, np.vstack(children).astype(np.int32), column.astype(np.int32), threshold, mean, variance
        )

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the training outcomes that share a leaf with each row."""
        leaves = self.leaves(x)
        means = self.mean[leaves]
        return means.mean(axis=0), means.var(axis=0) + self.variance[leaves].mean(axis=0)

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """Trees × rows."""
        cells = x.astype(np.float32).ravel()
        nodes = np.repeat(self.roots, len(x))
        starts = np.tile(np.arange(len(x)) * x.shape[1], len(self.roots))
        moving = np.flatnonzero(self.column[nodes] >= 0)
        while moving.size:
            at = nodes[moving]
            right = cells[starts[moving] + self.column[at]] > self.threshold[at]
            nodes[moving] = at = self.children.ravel()[2 * at + right]
            moving = moving[self.column[at] >= 0]
        return nodes.reshape(len(self.roots), len(x))
