"""A random effect on the log density ratio, for a category with too many levels for indicators."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...data.tables import Table
from .recoding import level_codes

EFFECTS = np.linspace(-5, 5, 41)
SPREADS = np.geomspace(0.2, 3, 8)
LEAST_EVIDENCE = np.log(20)


@dataclass(frozen=True, eq=False)
class LevelEffects:
    position: int
    effects: np.ndarray  # of each level, of a new level, and of a missing one

    def __call__(self, table: Table) -> np.ndarray:
        return self.effects[level_codes(table.values[:, self.position], len(self.effects) - 2)]


def fit_level_effects(
    pooled: Table, position: int, is_target: np.ndarray, weight: np.ndarray, log_weight: np.ndarray
) -> LevelEffects | None:
    """What the levels add to `log_weight`, or None if chance explains their differences.

    The effects are summed out on a grid, since a level of a few rows is far from normal.
    """
    levels = len(pooled.columns[position].levels)
    codes, sign = level_codes(pooled.values[:, position], levels), 2 * is_target - 1
    logit = log_weight + special.logit(np.average(is_target, weights=weight))
    by_effect = (weight * special.log_expit(sign * (logit + effect)) for effect in EFFECTS)
    likelihood = np.column_stack([np.bincount(codes, each, levels + 2) for each in by_effect])
    priors = special.log_softmax(-((EFFECTS / SPREADS[:, None]) ** 2) / 2, axis=1)
    evidence = [special.logsumexp(likelihood + prior, axis=1).sum() for prior in priors]
    if max(evidence) < likelihood[:, len(EFFECTS) // 2].sum() + LEAST_EVIDENCE:
        return None
    return LevelEffects(position, special.softmax(likelihood + priors[np.argmax(evidence)], axis=1) @ EFFECTS)
