"""A subject's rows are not independent evidence of a shift."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..data.declarations import declares_independence
from ..data.groups import Groups
from ..data.outcomes import as_series
from ..data.readings.subjects import find_subjects
from ..data.tables import Table
from ..inference.clusters import unit_scores

SCREENED_ROWS = 5_000  # of each population
TAIL = 0.001  # about where the tests for a shift stand


@dataclass(frozen=True, eq=False)
class Clusters:
    """`unit` numbers the rows' independent units from 0, or is None where each row is one."""

    unit: np.ndarray | None = None

    @classmethod
    def find(cls, pooled: Table, is_target: np.ndarray, group: np.ndarray) -> Clusters:
        """For shuffled rows. `group` is −1 where unknown, and there evident subjects stand in.

        A group that is in both tables was not sampled for either, so a change in its share is a real shift.
        """
        few = thinned(is_target, SCREENED_ROWS)
        if (group < 0).any() and (subjects := find_subjects(pooled[few], is_target[few])):
            evident = Groups.fit(pooled, subjects.positions).training_codes(pooled)
            if _in_both(evident, is_target).mean() < 0.5:
                group = np.where(group < 0, group.max() + 1 + evident, group)
        alone = (group < 0) | _in_both(group + 1, is_target)
        return cls(np.where(alone, -1 - np.arange(len(group)), group))[:]

    def __getitem__(self, rows: slice | np.ndarray) -> Clusters:
        if self.unit is None:
            return self
        unit = pd.factorize(self.unit[rows])[0]
        return Clusters(unit if unit.max() < len(unit) - 1 else None)

    def design_effects(self, x: np.ndarray, is_target: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """For each column, how much more its score varies than it would among independent rows; at least 1.

        The units vary around their own population's mean, so that a real shift does not hide itself.
        """
        if self.unit is None:
            return np.ones(x.shape[1])
        size, between, units = np.abs(residual) + 1e-300, np.zeros(x.shape[1]), 0
        for rows in (is_target == 0, is_target == 1):
            unit, weight = pd.factorize(self.unit[rows])[0], size[rows]
            scores = weight[:, None] * (x[rows] - weight @ x[rows] / weight.sum())
            between += np.square(unit_scores(scores, unit, weight=weight)).sum(axis=0)
            units += max(int(np.sum(np.bincount(unit) > 1)) - 1, 0)
        within = size**2 @ np.square(x - size @ x / size.sum())
        few_units = (special.stdtrit(max(units, 2), TAIL) / special.ndtri(TAIL)) ** 2
        return 1 + np.maximum(between / (within + 1e-12) - 1, 0) * few_units

    def repeats(self, codes: np.ndarray) -> np.ndarray:
        """For each row, how many rows of its unit have its code."""
        if self.unit is None:
            return np.ones(len(codes))
        cell = pd.factorize(self.unit * (codes.max() + 1) + codes)[0]
        return np.bincount(cell)[cell]


INDEPENDENT = Clusters()


def group_codes(source: Table, target: Table, groups: Any = None, target_groups: Any = None) -> np.ndarray:
    """For the rows of both tables, and −1 where there is no label."""
    if groups is None and target_groups is None:
        return np.full(len(source) + len(target), -1)
    if declares_independence(groups):
        return np.arange(len(source) + len(target))
    labels = [
        np.full(len(table), None) if own is None else as_series(own, table, role).to_numpy(object)
        for own, table, role in [(groups, source, "groups"), (target_groups, target, "target_groups")]
    ]
    return pd.factorize(np.concatenate(labels))[0]


def thinned(is_target: np.ndarray, most: int) -> np.ndarray:
    """The positions of the first rows of each population."""
    return np.concatenate([np.flatnonzero(is_target == k)[:most] for k in (0, 1)])


def _in_both(group: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    return (np.bincount(group, is_target) * np.bincount(group, 1 - is_target) > 0)[group]
