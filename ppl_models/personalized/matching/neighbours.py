"""Approximate nearest neighbours from distances alone, in time n log n, by a forest of pivot trees."""

from dataclasses import dataclass

import numpy as np

from ...core.threads import row_blocks
from .metric import Metric

TREES = 8
LEAF = 32  # also the most neighbours that a query can get
EXACT_UP_TO = 2 * TREES * LEAF


@dataclass(frozen=True, eq=False)
class Forest:
    """Balanced trees over `points`. A node sends a point left if it is nearer its first pivot than most.

    Node i has the children 2i and 2i + 1, and the root is 1. `order` lists each tree's points leaf by leaf.
    """

    points: np.ndarray
    weights: np.ndarray
    pivots: np.ndarray  # trees × nodes × 2
    thresholds: np.ndarray  # trees × nodes
    order: np.ndarray  # trees × points

    @classmethod
    def grow(cls, metric: Metric, weights: np.ndarray, points: np.ndarray) -> Forest:
        count = len(points)
        trees, depth = (1, 0) if count <= EXACT_UP_TO else (TREES, int(np.ceil(np.log2(count / LEAF))))
        order = np.tile(np.arange(count), (trees, 1))
        forest = cls(points, weights, np.zeros((trees, 2**depth, 2), int), np.zeros((trees, 2**depth)), order)
        rng = np.random.default_rng(0)
        for tree in range(trees):
            for nodes in 2 ** np.arange(depth):
                edges = np.arange(2 * nodes + 1) * count // (2 * nodes)
                starts, middles, sizes = edges[:-1:2], edges[1::2], np.diff(edges[::2])
                first = rng.integers(sizes)
                chosen = starts + np.stack([first, (first + rng.integers(1, sizes)) % sizes])
                forest.pivots[tree, nodes : 2 * nodes] = order[tree, chosen.T]
                node = np.repeat(np.arange(nodes, 2 * nodes), sizes)
                side = forest._side(metric, points[order[tree]], tree, node)
                ranked = np.argsort(node + side / (3 * np.abs(side).max() + 1e-300))  # by node, then side
                order[tree], side = order[tree, ranked], side[ranked]
                forest.thresholds[tree, nodes : 2 * nodes] = (side[middles - 1] + side[middles]) / 2
        return forest

    def nearest(
        self, metric: Metric, weights: np.ndarray, queries: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions and distances of up to `count` points near each query, the nearest first.

        The trees only propose candidates, so `weights` may differ from those that they were grown with.
        """
        found = []
        for rows in row_blocks(len(queries), TREES * LEAF, cells=1_000_000):
            candidates = np.sort(self._candidates(metric, queries[rows]), axis=1)
            # Single precision makes ties exact, whatever the units and the order of the columns.
            distances = metric.distances(weights, queries[rows], self.points, candidates).astype("f4")
            distances[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = np.inf
            # Non-negative floats sort as their bits do, so one key orders by distance and then position.
            keys = np.sort(distances.view("i4").astype("i8") << 32 | candidates, axis=1)
            found.append(keys[:, : min(count, LEAF)].copy())
        keys = np.concatenate(found)
        return keys & 0xFFFFFFFF, (keys >> 32).astype("i4").view("f4").astype(float)

    def _candidates(self, metric: Metric, queries: np.ndarray) -> np.ndarray:
        (trees, leaves), count = self.thresholds.shape, len(self.points)
        width = LEAF if leaves > 1 else count
        found = []
        for tree in range(trees):
            node = np.ones(len(queries), dtype=int)
            for _ in range(leaves.bit_length() - 1):
                node = 2 * node + (self._side(metric, queries, tree, node) > self.thresholds[tree, node])
            middle = (2 * (node - leaves) + 1) * count // (2 * leaves)
            start = np.clip(middle - width // 2, 0, count - width)
            found.append(self.order[tree, start[:, None] + np.arange(width)])
        return np.hstack(found)

    def _side(self, metric: Metric, queries: np.ndarray, tree: int, node: np.ndarray) -> np.ndarray:
        to_pivots = metric.distances(self.weights, queries, self.points, self.pivots[tree, node], tree)
        first, second = to_pivots.astype("f4").astype(float).T
        return first**2 - second**2
