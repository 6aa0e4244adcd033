"""The test of every reading: do the outcomes clearly favour it over a smooth additive fit?

Evidence is a log Bayes factor. Each other file here proposes candidates cheaply, and weighs them against
`PlainFit`.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from ..tables import Table, shuffled_rows

STRONG, DECISIVE = np.log(10), np.log(100)  # on Jeffreys's scale
MAX_ROWS, MAX_FEATURES = 2000, 200
KNOTS, KNOT_SD = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97), 0.3  # quantiles; the prior's size against a line's
PRIOR_VARIANCES = np.geomspace(1e-4, 1e6, 21)  # of a coefficient, over the noise's
GROUP_RATIOS = (0.1, 0.5, 3.0, 30.0)  # the same, for the effect of a group


def is_clear(evidence: float, candidates: int = 1) -> bool:
    """Whether a reading is adopted, as the best of some candidates."""
    return bool(evidence > DECISIVE + np.log(candidates))


def averaged(evidence: np.ndarray | list[float]) -> float:
    """The evidence for one of several alternatives that are equally probable beforehand."""
    return float(np.logaddexp.reduce(evidence, axis=None) - np.log(np.size(evidence)))


def in_own_order(table: Table, y: np.ndarray) -> np.ndarray:
    """The rows, of which a fit takes the first. Neither their order nor a seed decides which those are."""
    return np.arange(len(y)) if len(y) <= MAX_ROWS else shuffled_rows(table, y, np.random.default_rng(0))


@dataclass(frozen=True, eq=False)
class PlainFit:
    """A Bayesian ridge regression of y on a linear spline of each number, and on each category's levels.

    Attributes
    ----------
    x, y : the features and the outcome, centred. `source` is each feature's column.
    evidence : the log Bayes factor against a constant.
    noise : the residual variance.
    """

    x: np.ndarray
    y: np.ndarray
    source: np.ndarray
    coefficients: np.ndarray
    evidence: float
    noise: float

    @classmethod
    def of(cls, table: Table, y: np.ndarray) -> PlainFit:
        (x, source), y = _features(table), y - y.mean()
        if x.shape[1] > MAX_FEATURES:
            kept = np.argsort(-np.abs(y @ x) / np.linalg.norm(x, axis=0))[:MAX_FEATURES]
            x, source = x[:, kept], source[kept]
        evidence, coefficients, noise = _ridge(x, y)
        return cls(x, y, source, coefficients, evidence, noise)

    @classmethod
    def of_ranks(cls, table: Table, y: np.ndarray) -> PlainFit:
        """On normal scores, which no far value can dominate."""
        ranks = pd.DataFrame(np.column_stack([table.values, y])).rank()
        scores = special.ndtri((ranks / (ranks.count() + 1)).to_numpy())
        is_level = [column.kind == "category" for column in table.columns]
        return cls.of(replace(table, values=np.where(is_level, table.values, scores[:, :-1])), scores[:, -1])

    @property
    def fitted(self) -> np.ndarray:
        return self.x @ self.coefficients

    def term(self, column: int) -> np.ndarray:
        """What one column adds to each row's fit. It is 0 at a gap."""
        return self.x @ (self.coefficients * (self.source == column))

    def evidence_of_groups(self, group: np.ndarray) -> float:
        """For adding a random intercept."""
        size, whole = np.bincount(group), np.column_stack([np.ones(len(group)), self.y, self.x])
        means = pd.DataFrame(whole).groupby(group).mean().to_numpy()[group]
        evidence = []
        for ratio in GROUP_RATIOS:
            # Whitening makes the rows independent again. The constant is then projected out.
            white = whole - (1 - (1 + size * ratio) ** -0.5)[group, None] * means
            one = white[:, 0]
            white = white - np.outer(one, one @ white / (one @ one))
            volume = np.log1p(size * ratio).sum() + np.log(np.mean(one**2))
            constant = (len(one) - 1) * np.log((self.y @ self.y) / (white[:, 1] @ white[:, 1])) - volume
            evidence.append(constant / 2 + _ridge(white[:, 2:], white[:, 1])[0])
        return averaged(evidence) - self.evidence


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray, float]:
    """The evidence against a constant, and the coefficients and the noise under the likeliest prior."""
    if not y.any():
        return 0.0, np.zeros(x.shape[1]), 0.0
    values, vectors = np.linalg.eigh(x.T @ x)
    along, precision = vectors.T @ (y @ x), np.maximum(values, 0) + 1 / PRIOR_VARIANCES[:, None]
    left = np.maximum(1 - (along**2 / precision).sum(axis=1) / (y @ y), 1e-12)
    evidence = -((len(y) - 1) * np.log(left) + np.log(precision * PRIOR_VARIANCES[:, None]).sum(axis=1)) / 2
    best = evidence.argmax()
    return averaged(evidence), vectors @ (along / precision[best]), float(left[best] * (y @ y) / (len(y) - 1))


def _features(table: Table) -> tuple[np.ndarray, np.ndarray]:
    blocks, sources = [np.empty((len(table), 0))], []
    has_room = len(table.columns) * len(KNOTS) <= MAX_FEATURES
    for j, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
        known = np.isfinite(values)
        levels, counts = np.unique(values[known], return_counts=True)
        if len(levels) < 2:
            continue
        if column.kind == "category":
            own = 1.0 * (values[known, None] == levels[np.argsort(-counts, kind="stable")[:MAX_FEATURES]])
        else:
            own = _spline(values[known] / np.abs(levels).max(), has_room and len(levels) > 2)
        blocks.append(np.zeros((len(table), own.shape[1])))
        blocks[-1][known] = own - own.mean(axis=0)
        sources += [j] * own.shape[1]
    return np.hstack(blocks), np.array(sources, int)


def _spline(values: np.ndarray, bends: bool) -> np.ndarray:
    """A line, and a hinge at each inner knot that opens toward the nearer end."""
    ordered = np.sort(values)
    knots = np.unique(ordered[(np.array(KNOTS if bends else []) * len(values)).astype(int)])
    knots = knots[(ordered[0] < knots) & (knots < ordered[-1])]
    hinges = np.maximum((values[:, None] - knots) * np.where(knots < ordered[len(values) // 2], -1, 1), 0)
    return np.column_stack([values / values.std(), KNOT_SD * hinges / hinges.std(axis=0).clip(1e-150)])
