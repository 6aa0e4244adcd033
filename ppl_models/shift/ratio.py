"""How much likelier a row is in the target population than in the source."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..base.estimator import all_or_nothing
from ..core.notices import warn
from ..core.options import check_number
from ..core.threads import row_blocks
from ..data.design import Design
from ..data.tables import Table, read_table, shuffled_rows
from .crossfit import FOLDS, ClassifierScore, KernelScore, Score, cross_fit
from .logistic import QuadraticLogWeight, fit_logistic

DISJOINT_SEPARATION = 8.0  # standard deviations between the two populations' scores


class DensityRatio(BaseEstimator):
    """Estimates log(f_target / f_source) from unlabelled rows. With no evidence of a shift it is 0.

    Parameters
    ----------
    method : "logistic", "quadratic", "kde" or a scikit-learn classifier
        "logistic" is linear in the columns, so it sees shifts in their means. "quadratic" adds their
        squares, for shifts in spread. Kernel densities and classifiers can see any change of shape;
        they are cross-fitted and then calibrated.
    penalty : float, optional
        The logistic ridge penalty on standardized columns, as scikit-learn's `alpha`. By default the
        marginal likelihood chooses it.
    random_state : int, Generator or None
        For the folds of "kde" and classifiers.

    Attributes
    ----------
    shifted_ : whether any shift was found.
    disjoint_ : whether source and target lie wholly apart.
    """

    def __init__(
        self, method: Any = "logistic", *, penalty: float | None = None, random_state: Any = 0
    ) -> None:
        self.method = method
        self.penalty = penalty
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X_source: Any, X_target: Any) -> Self:
        source = read_table(X_source, "X_source")
        target = source.read_like(X_target, "X_target", "DensityRatio")
        source.require_finite("X_source")
        target.require_finite("X_target")
        pooled = Table(target.columns, np.vstack([source.values, target.values]), source.named)
        is_target = np.repeat([0.0, 1.0], [len(source), len(target)])
        self.layout_ = replace(pooled, values=pooled.values[:0].copy())
        self.design_ = Design.fit(pooled)
        self.score_, scores = self._fit_score(pooled, is_target)
        self.shifted_ = bool(scores.any())
        self._stretch_if_disjoint(scores[: len(source)], scores[len(source) :])
        return self

    def log_weight(self, X: Any) -> np.ndarray:
        """log(f_target / f_source) in each row."""
        check_is_fitted(self)
        table = self.layout_.read_like(X, reader="DensityRatio")
        table.require_finite()
        blocks = row_blocks(len(table), len(self.design_.center), cells=1_000_000)
        scores = np.concatenate([self.score_(self.design_.matrix(table[rows])) for rows in blocks])
        return self.stretch_ * (scores - self.midpoint_)

    def _fit_score(self, pooled: Table, is_target: np.ndarray) -> tuple[Score, np.ndarray]:
        x = self.design_.matrix(pooled)
        score: Score
        if self.method in ("logistic", "quadratic"):
            penalty = None if self.penalty is None else check_number("penalty", self.penalty, 0, above=True)
            score = (fit_logistic if self.method == "logistic" else QuadraticLogWeight)(x, is_target, penalty)
            return score, score(x)
        rng = np.random.default_rng(self.random_state)
        if self.method == "kde":
            fit: Any = KernelScore
        elif hasattr(self.method, "predict_proba") or hasattr(self.method, "decision_function"):
            fit = partial(ClassifierScore, self.method, int(rng.integers(2**31)))
        else:
            raise ValueError(
                f"method must be 'logistic', 'quadratic', 'kde' or a classifier, not {self.method!r}."
            )
        if min(is_target.sum(), (1 - is_target).sum()) < FOLDS:
            raise ValueError(f"This method needs at least {FOLDS} rows in both X_source and X_target.")
        order = shuffled_rows(pooled, is_target, rng)
        score = cross_fit(fit, x[order], is_target[order])
        return score, score(x)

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
