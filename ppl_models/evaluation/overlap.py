"""How source and target rows differ, and whether weighting the source can stand in for the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri, softmax
from sklearn.base import clone

from ..core.notices import held_warnings
from ..core.threads import in_parallel
from ..data.design import usable_scale
from ..data.tables import Table, shuffled_rows
from ..estimands.support import MAX_NEIGHBOUR_ROWS, all_terms, beyond_support, standardized
from ..shift.base import call_log_weight
from ..shift.clusters import Clusters, group_codes, thinned
from ..shift.ratio.density_ratio import DensityRatio
from ..shift.ratio.recoding import evidence, pool
from ..terms.forest import Forest, Growth
from .psis import pareto_limit, smoothed

MAX_ROWS = 20_000  # for the balance table
MIN_EFFECTIVE_ROWS = 30
TREES = 54
MIN_GAP = 0.1  # standard deviations: the usual limit for calling a column balanced


@dataclass(frozen=True, eq=False)
class Overlap:
    """
    Attributes
    ----------
    weights : the source rows' importance weights, times any sampling weights, with a sum of 1.
    balance : for each term, the target's mean minus the source's `before` and `after` weighting, in
        standard deviations; the `spread` of the target over the source's; and whether it has `shifted`.
    joint_gap : the gap after weighting in a forest's score of all columns, or 0 if chance explains it.
    outside : the share of `target_rows` sampled rows that lie beyond the source's support.
    """

    weights: np.ndarray
    pareto_k: float
    effective_rows: float
    balance: pd.DataFrame
    joint_gap: float
    outside: float
    target_rows: int

    @property
    def too_few_rows(self) -> bool:
        return self.effective_rows < min(MIN_EFFECTIVE_ROWS, len(self.weights) / 2)

    @property
    def heavy_tailed(self) -> bool:
        # The shape of the tail does not matter while no weight is large, or many rows share the largest.
        few_decide = self.weights.max() ** 2 * self.effective_rows > 0.1
        unequal = 1 / (self.weights @ self.weights) < len(self.weights) / 2
        return self.pareto_k > self.pareto_limit and unequal and few_decide

    @property
    def pareto_limit(self) -> float:
        """ArviZ's, which is lower for few weights."""
        return pareto_limit(len(self.weights))

    @property
    def unsupported(self) -> bool:
        # A small source leaves gaps in its own population, and a small target falls into them by chance.
        return self.outside > min(0.05 + 10 / len(self.weights) + 2 / self.target_rows, 0.7)

    @property
    def unbalanced(self) -> list[str]:
        """Shifted terms that weighting leaves further off than its own noise explains."""
        far = self.balance["after"].abs() > max(MIN_GAP, 3 / np.sqrt(self.effective_rows)) + MIN_GAP
        joint = ["the columns jointly"] if self.joint_gap > 2 * MIN_GAP else []
        return list(self.balance.index[far & self.balance["shifted"]]) or joint

    @property
    def adequate(self) -> bool:
        return not (self.too_few_rows or self.heavy_tailed or self.unsupported or self.unbalanced)


def estimate_log_weight(
    source: Table,
    target: Table,
    density_ratio: Any = None,
    sample_weight: Any = None,
    target_weight: Any = None,
    **groups: Any,
) -> np.ndarray:
    """For the source rows. It leaves their sampling weights out."""
    ratio = DensityRatio() if density_ratio is None else density_ratio
    if not isinstance(ratio, DensityRatio):
        return call_log_weight(ratio, source)
    with held_warnings():  # `Overlap` reports an empty gap
        ratio = clone(ratio).fit(
            source, target, sample_weight=sample_weight, target_weight=target_weight, **groups
        )
    return ratio.log_weight(source)


def measure_overlap(
    source: Table,
    target: Table,
    log_weight: np.ndarray,
    sample_weight: np.ndarray | None = None,
    target_weight: np.ndarray | None = None,
    **groups: Any,
) -> Overlap:
    """The weights are not smoothed, since that would undo the balance that they were fitted for."""
    with np.errstate(divide="ignore"):
        weights = softmax(log_weight + (0 if sample_weight is None else np.log(sample_weight)))
    pareto_k = smoothed(np.log(weights[weights > 0]))[1]
    given = [
        np.ones(len(each)) if weight is None else weight
        for each, weight in [(source, sample_weight), (target, target_weight)]
    ]
    pooled, is_target = pool(source, target)
    group = group_codes(source, target, **groups)
    worth, target_worth = np.split(evidence(pooled, is_target, np.concatenate(given), group), [len(source)])
    rows, target_rows = _sample(source, worth), _sample(target, target_worth)
    both = np.append(rows, len(source) + target_rows)
    clusters = Clusters.find(pooled[both], is_target[both], group[both])
    x_source, x_target, names = all_terms(source, target)
    means = [
        each @ x / each.sum()
        for each, x in [(worth, x_source), (weights, x_source), (target_worth, x_target)]
    ]
    balance = _balance(x_source[rows], x_target[target_rows], clusters, *means).set_axis(names)
    clusters = clusters[thinned(is_target[both], MAX_NEIGHBOUR_ROWS)]
    rows, x_target = rows[:MAX_NEIGHBOUR_ROWS], x_target[target_rows[:MAX_NEIGHBOUR_ROWS]]
    outside = float(np.mean(beyond_support(x_source[rows], x_target) > 0))
    joint_gap = _joint_gap(x_source[rows], softmax(log_weight[rows]), x_target, clusters)
    effective_rows = 1 / np.sum(softmax(log_weight[worth > 0] + np.log(worth[worth > 0])) ** 2)
    return Overlap(weights, pareto_k, effective_rows, balance, joint_gap, outside, len(x_target))


def _sample(table: Table, weight: np.ndarray) -> np.ndarray:
    """Positions of at most MAX_ROWS rows, shuffled, that stand for the population without weights."""
    rng, rows = np.random.default_rng(0), np.arange(len(table))
    if np.ptp(weight) > 0:
        # No more than the weights are worth, or the tests would take copies for evidence.
        count = min(max(round(weight.sum()), 3), MAX_ROWS)
        rows = rng.permutation(rows)
        rows = rows[np.searchsorted(np.cumsum(weight[rows]) / weight.sum(), (np.arange(count) + 0.5) / count)]
    elif len(table) > MAX_ROWS:
        rows = rng.choice(len(table), MAX_ROWS, replace=False)
    return rows[shuffled_rows(table[rows], None, rng)]


def out_of_bag(x: np.ndarray, values: np.ndarray, unit: np.ndarray | None = None) -> np.ndarray:
    """A forest's prediction of each value, from the third of its trees that saw no row of its unit."""
    # It works in single precision, so the units of measure must not reach it.
    x, y, rng = standardized(x), standardized(values[:, None]), np.random.default_rng(0)
    unit = np.arange(len(x)) if unit is None else unit
    unseen = rng.permuted(np.tile(np.arange(TREES) % 3 == 0, (int(unit.max()) + 1, 1)), axis=1)[unit].T
    growth, streams = Growth(min(1, 20 / max(x.shape[1], 1)), min_leaf=4), rng.spawn(TREES)

    def tree(t: int) -> Forest:
        rows = np.flatnonzero(~unseen[t])
        return Forest.tree(x[rows], y[rows], np.ones(len(rows)), streams[t], growth)

    predictions = Forest.join(in_parallel(tree, range(TREES))).each_tree(x)[..., 0]
    return values.mean() + values.std() * predictions.mean(axis=0, where=unseen, dtype=float)


def _rank_scores(x: np.ndarray) -> np.ndarray:
    """Each column's ranks, standardized. Ties share one."""
    return standardized(pd.DataFrame(x).rank().to_numpy())


def _joint_gap(source: np.ndarray, weights: np.ndarray, target: np.ndarray, clusters: Clusters) -> float:
    """Right weights balance every function of the rows. Try the one that best tells the two apart."""
    pooled = np.vstack([source, target])
    score = out_of_bag(pooled, np.repeat([0.0, 1.0], [len(source), len(target)]), clusters.unit)
    ranks = _rank_scores(score)
    score, effect = ranks[:, 0], _design_effects(ranks, len(source), clusters)[0]
    gap = score[len(source) :].mean() - weights @ score[: len(source)]
    return float(gap) if gap > 4 * np.sqrt(effect * (weights @ weights + 1 / len(target))) else 0.0


def _balance(
    source: np.ndarray,
    target: np.ndarray,
    clusters: Clusters,
    mean: np.ndarray,
    weighted_mean: np.ndarray,
    target_mean: np.ndarray,
) -> pd.DataFrame:
    std, target_std = (np.std(x - x[0], axis=0) for x in (source, target))
    scale = np.sqrt((std**2 + target_std**2) / 2)
    scale = usable_scale(np.where(scale > 0, scale, np.abs(target[0] - source[0]) / 10))
    # Ranks of the values test for a change of location, and ranks of their distances from the median
    # for one of spread. Either must be large as well as significant.
    pooled = np.vstack([source, target])
    is_indicator, exact = np.isin(pooled, (0, 1)).all(axis=0), np.ones(len(mean))
    for j in np.flatnonzero(is_indicator):  # a rare level needs an exact test
        counts = [np.bincount(x[:, j].astype(int), minlength=2) for x in (source, target)]
        exact[j] = stats.fisher_exact(counts).pvalue
    shifted = np.zeros(len(mean), dtype=bool)
    for values in (pooled, np.abs(pooled - np.median(pooled, axis=0))):
        p = exact.copy()
        samples = np.split(values[:, ~is_indicator], [len(source)])
        p[~is_indicator] = stats.mannwhitneyu(*samples, method="asymptotic").pvalue
        if clusters.unit is not None:
            effects = _design_effects(_rank_scores(values), len(source), clusters)
            p = 2 * ndtr(ndtri(np.minimum(p, 1) / 2) / np.sqrt(effects))
        gap = np.abs(values[: len(source)].mean(axis=0) - values[len(source) :].mean(axis=0)) / scale
        shifted |= (p < 0.002 / len(mean)) & (gap > MIN_GAP / 2)
    return pd.DataFrame(
        {
            "before": (target_mean - mean) / scale,
            "after": (target_mean - weighted_mean) / scale,
            "spread": target_std / np.where(std > 0, std, np.nan),
            "shifted": shifted,
        }
    )


def _design_effects(pooled: np.ndarray, first: int, clusters: Clusters) -> np.ndarray:
    is_target = (np.arange(len(pooled)) >= first).astype(float)
    return clusters.design_effects(pooled, is_target, is_target - is_target.mean())
