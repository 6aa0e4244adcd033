"""How much likelier a row is in the target population than in the source."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...base.model import all_or_nothing
from ...core.notices import warn
from ...core.options import check_number
from ...core.threads import row_blocks
from ...data.design import Design
from ...data.sample import read_weights
from ...data.tables import Table, read_table, shuffled_rows
from ..clusters import Clusters, group_codes
from .crossfit import FOLDS, ClassifierScore, KernelScore, Score, cross_fit
from .levels import LevelEffects, fit_level_effects
from .logistic import QuadraticLogWeight, fit_logistic
from .recoding import MAX_LEVELS, Recoding, evidence, level_codes, pool
from .stepwise import fit_stepwise

DISJOINT_SEPARATION = 8.0  # standard deviations between the two populations' scores
MAX_ROWS, MAX_CELLS = 100_000, 5_000_000  # of each population: the weighted means are then within 0.005 sd


class DensityRatio(BaseEstimator):
    """Estimates log(f_target / f_source) from unlabelled rows. With no evidence of a shift it is 0.

    Parameters
    ----------
    method : "auto", "logistic", "quadratic", "kde" or a scikit-learn classifier
        "auto" is a logistic regression on the lines, squares, curves and products of columns for which
        there is evidence. "logistic", the paper's, is linear in all columns, so it sees shifts in their
        means, and "quadratic" adds their squares. Kernel densities and classifiers are cross-fitted and
        then calibrated.
    penalty : float, optional
        The ridge penalty of "logistic" and "quadratic" on standardized columns, as scikit-learn's `alpha`.
        By default the marginal likelihood chooses it. With a penalty, "auto" means "logistic".
    random_state : int, Generator or None
        For folds, and for the sample that is taken of a large table.

    Attributes
    ----------
    shifted_ : whether any shift was found.
    disjoint_ : whether source and target lie wholly apart.
    """

    recoding_: Recoding | None = None
    level_effects_: tuple[LevelEffects, ...] = ()

    def __init__(self, method: Any = "auto", *, penalty: float | None = None, random_state: Any = 0) -> None:
        self.method = method
        self.penalty = penalty
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X_source: Any,
        X_target: Any,
        *,
        sample_weight: Any = None,
        target_weight: Any = None,
        groups: Any = None,
        target_groups: Any = None,
    ) -> Self:
        """`sample_weight` and `target_weight` hold the two tables' sampling weights, of any scale.

        `groups` and `target_groups` hold each row's subject or cluster. Evident subjects need none, and
        `groups=[]` declares all rows independent.
        """
        source = read_table(X_source, "X_source")
        target = source.read_like(X_target, "X_target", "DensityRatio")
        source.require_finite("X_source", allow_missing=True)
        target.require_finite("X_target", allow_missing=True)
        rng = np.random.default_rng(self.random_state)
        group = group_codes(source, target, groups, target_groups)
        rows, source_weight = _sample(source, read_weights(sample_weight, source), rng)
        target_rows, target_weight = _sample(
            target, read_weights(target_weight, target, "target_weight"), rng
        )
        pooled, is_target = pool(source[rows], target[target_rows])
        group = group[np.append(rows, len(source) + target_rows)]
        weight = evidence(pooled, is_target, np.append(source_weight, target_weight), group)
        pooled, is_target, weight, group = (
            pooled[weight > 0],
            is_target[weight > 0],
            weight[weight > 0],
            group[weight > 0],
        )
        clusters = Clusters.find(pooled, is_target, group)
        self.layout_ = replace(pooled, values=pooled.values[:0].copy(), index=None)
        self.recoding_ = Recoding.fit(pooled)
        recoded = self.recoding_(pooled)
        self.design_ = Design.fit(recoded)
        x = self.design_.matrix(recoded)
        self.score_ = self._fit_score(x, is_target, weight, clusters, rng)
        scores = self.score_(x)
        for j, column in enumerate(pooled.columns if self._is_auto else ()):
            if len(column.levels) <= MAX_LEVELS:
                continue
            repeats = clusters.repeats(level_codes(pooled.values[:, j], len(column.levels)))
            if effects := fit_level_effects(pooled, j, is_target, weight / repeats, scores):
                self.level_effects_, scores = (*self.level_effects_, effects), scores + effects(pooled)
        self.shifted_ = bool(scores.any())
        self._stretch_if_disjoint(scores[is_target == 0], scores[is_target == 1])
        return self

    def log_weight(self, X: Any) -> np.ndarray:
        """log(f_target / f_source) in each row."""
        check_is_fitted(self)
        table = self.layout_.read_like(X, reader="DensityRatio")
        table.require_finite(allow_missing=True)
        if not self.shifted_:
            return np.zeros(len(table))
        blocks = row_blocks(len(table), len(self.design_.center))
        scores = np.concatenate([self._scores(table[rows]) for rows in blocks])
        return self.stretch_ * (scores - self.midpoint_)

    @property
    def _is_auto(self) -> bool:
        return self.method == "auto" and self.penalty is None

    def _scores(self, table: Table) -> np.ndarray:
        x = self.design_.matrix(self.recoding_(table) if self.recoding_ else table)
        return self.score_(x) + sum(effects(table) for effects in self.level_effects_)

    def _fit_score(
        self,
        x: np.ndarray,
        is_target: np.ndarray,
        weight: np.ndarray,
        clusters: Clusters,
        rng: np.random.Generator,
    ) -> Score:
        if self._is_auto:
            return fit_stepwise(x, is_target, weight, self.design_.sources, clusters)
        if self.method in ("auto", "logistic", "quadratic"):
            penalty = None if self.penalty is None else check_number("penalty", self.penalty, 0, above=True)
            fit: Any = QuadraticLogWeight if self.method == "quadratic" else fit_logistic
            return fit(x, is_target, weight, penalty, clusters)
        if self.method == "kde":
            fit = KernelScore
        elif hasattr(self.method, "predict_proba") or hasattr(self.method, "decision_function"):
            fit = partial(ClassifierScore, self.method, int(rng.integers(2**31)))
        else:
            raise ValueError(
                f"method must be 'auto', 'logistic', 'quadratic', 'kde' or a classifier, not {self.method!r}."
            )
        if min(np.bincount(is_target.astype(int), np.minimum(weight, 1)).round(6)) < FOLDS:
            raise ValueError(f"This method needs at least {FOLDS} rows in both X_source and X_target.")
        return cross_fit(fit, x, is_target, weight, clusters)

    def _stretch_if_disjoint(self, source: np.ndarray, target: np.ndarray) -> None:
        """A penalty keeps weights moderate even across an empty gap, where a model would still lean on
        the source. There, use the log ratio of two normals fitted to the scores."""
        gap = target.mean() - source.mean()
        within = max(np.sqrt((source.var() + target.var()) / 2), gap / 1000)
        self.disjoint_ = bool(target.min() > source.max() and gap > DISJOINT_SEPARATION * within)
        self.stretch_, self.midpoint_ = 1.0, 0.0
        if self.disjoint_:
            self.stretch_, self.midpoint_ = gap / within**2, (source.mean() + target.mean()) / 2
            warn(
                "The source and target rows do not overlap, so the source says little about the target. "
                "Check that both tables have the same units, and that no column identifies the table."
            )


def _sample(
    table: Table, weight: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order, and their weights. Of a large table, rows of more weight are likelier to stay."""
    weight = np.ones(len(table)) if weight is None else weight
    most = min(MAX_ROWS, max(MAX_CELLS // len(table.columns), 20_000))
    chance = np.minimum(weight * most / weight.sum(), 1) if len(table) > most else np.sign(weight)
    rows = np.flatnonzero(rng.random(len(table)) < chance)
    rows = rows[shuffled_rows(table[rows], weight[rows], rng)]
    return rows, weight[rows] / chance[rows]
