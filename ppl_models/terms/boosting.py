"""Gradient boosting (Friedman 2001) in two chains, each of which stops by the rows of the other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.threads import in_parallel
from .forest import Forest, Growth, cells

RATE = 0.15
STAGE, MAX_STAGES = 8, 40  # trees between two looks at the held-out rows
TREE_ROWS = 40_000  # or a third of all if that is more, choose a tree's splits; all give its leaves' values
RIDGE = 20.0
CUTS = (8, 32)  # in a column: fewer as a tree's rows grow, since its many splits then refine each other
MIN_GAIN = 4.0  # rows' worth of squared error, for a further stage

# From some rows and what the trees have added to them so far: their working residuals and weights.
Working = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def boost(
    x: np.ndarray, working: Working, half: np.ndarray, rng: np.random.Generator
) -> tuple[Forest | None, np.ndarray]:
    """A forest that predicts the chains' average sum, or None if none helps; and each row's held-out sum.

    The rows are in random order, and `half` is 0 or 1 in each.
    """
    x, halves = cells(x), [np.flatnonzero(half == k) for k in (0, 1)]
    seeds = rng.integers(2**62, size=2)
    chains = in_parallel(
        lambda k: _chain(x, working, halves[k], halves[1 - k], np.random.default_rng(seeds[k])), (0, 1)
    )
    held, trees = np.empty(len(x)), chains[0][0] + chains[1][0]
    held[halves[1]], held[halves[0]] = chains[0][1], chains[1][1]
    if not trees:
        return None, held
    forest = Forest.join(trees)
    return replace(forest, value=forest.value * (len(trees) / 2)), held


def _chain(
    x: np.ndarray, working: Working, kept: np.ndarray, left: np.ndarray, rng: np.random.Generator
) -> tuple[list[Forest], np.ndarray]:
    own, others = x.take(kept, axis=0), x.take(left, axis=0)
    size = min(max(TREE_ROWS, len(kept) // 3), -(-len(kept) * 2 // 3))
    depth = int(np.clip(np.log2(len(kept)) / 2 - 1, 3, 7))
    cuts = int(np.clip(CUTS[1] * TREE_ROWS // size, *CUTS))
    growth = Growth(0.8, min_leaf=10, max_depth=depth, cuts=cuts, ridge=RIDGE)
    trees: list[Forest] = []
    fitted, held = np.zeros(len(kept)), np.zeros(len(left))
    for _ in range(MAX_STAGES):
        (residual, weight), stage = working(kept, fitted), []
        unit = weight.mean()
        weight = weight / unit
        for _ in range(STAGE):
            start = rng.integers(len(kept) - size + 1)
            rows = slice(start, start + size)
            tree = Forest.tree(own[rows], residual[rows, None], weight[rows], rng, growth)
            leaf, nodes = tree.leaves(own)[0].astype(np.intp), len(tree.value)
            value = (
                RATE
                * np.bincount(leaf, weight * residual, nodes)
                / (np.bincount(leaf, weight, nodes) + RIDGE)
            )
            step = value.take(leaf)
            residual, fitted = residual - step, fitted + step
            stage.append(replace(tree, value=value[:, None].astype(np.float32)))
        step = STAGE * Forest.join(stage).predict(others)[:, 0]
        residual, weight = working(left, held)
        gain = weight @ (step * (2 * residual - step)) / (weight @ residual**2 + 1e-300)
        if gain > 0:
            trees, held = trees + stage, held + step
        if gain * len(left) < MIN_GAIN:
            break
    return trees, held
