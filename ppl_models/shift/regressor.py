"""The recommended estimator under covariate shift."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ..base.estimator import Regressor
from ..core.notices import progress, warn
from ..core.threads import row_blocks
from ..data.sample import Data
from ..data.tables import Table, shuffled_rows
from ..families.distributions import Mixture, Predictive, student_t
from .base import RatioOption, ShiftAware
from .experts import EXPERTS, Opinions, Tuning
from .folds import FOLD_ROWS, random_folds, shifted_folds
from .outliers import gross_outcomes
from .pool import USES_X, Pool
from .warp import Unwarped

TREES, FOLD_TREES = 100, 20
MAX_DEVIATIONS = 1e6  # a row that is further out is no less known
DECIMALS = 9  # standardized values are rounded, so that their units cannot tip a tree's split

# No fold of the source can show that the relation itself drifts in the target, as it often does in real
# tables. These are the allowances for that, at their largest.
CLEAR_SHIFT = 0.15  # the total variation distance at which three quarters of each applies
WIDENING = 0.2
NOISE_DAMPING = 0.5  # the share of the noise's pattern over x that is given up
EVENING = 0.6  # the share of the weights that is spread evenly over the experts that use x
FALLBACK, FALLBACK_IF_RARE = 0.1, 0.25
FALLBACK_IF_UNTESTED = 0.5


class ShiftRegressor(ShiftAware, Regressor):
    """Sharp where the source has evidence, and wide where it has none.

    It pools two Gaussian processes, a forest and the outcome's own distribution, each with Student-t
    tails. Their weights and widths are learned on folds of the source that imitate the shift. It
    handles skewed outcomes, noise that varies with x, and tables with no shift at all.

    Parameters
    ----------
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source).
    random_state : int, Generator or None
        For the folds, the inducing points and the trees.

    Attributes
    ----------
    weights_ : each expert's average weight over the target rows, or over the source without any.
    relevance_ : each term's share of the warped process's inverse length scales.
    shift_ : the total variation distance between source and target, from 0 (none) to 1 (disjoint).
    unexplained_ : the best expert's held-out error, as a share of the outcome's standard deviation.
    converged_, n_iter_ : how the pool's optimizer ended.
    """

    def __init__(self, *, density_ratio: RatioOption = None, random_state: Any = 0) -> None:
        self.density_ratio = density_ratio
        self.random_state = random_state

    def expert_weights(self, X: Any) -> pd.DataFrame:
        """The weight of each expert in each row's predictive distribution."""
        table = self._read(X)
        return pd.DataFrame(self._mixture(table)[0].T, table.row_labels, list(EXPERTS))

    def fallback(self, X: Any) -> np.ndarray:
        """How far each prediction has fallen back, from 0 to 1: the weight of the base, which ignores x."""
        return self.expert_weights(X)["base"].to_numpy()

    @property
    def weights_(self) -> pd.Series:
        return pd.Series(self.mean_weights_, pd.Index(EXPERTS, dtype=object, name="expert"), name="weight")

    @property
    def relevance_(self) -> pd.Series:
        relevance = self.experts_.tuning.warped_kernel.relevance[np.argsort(self.term_order_)]
        relevance = relevance * np.isfinite(self.design_.scale)
        terms = pd.Index(self.design_.names, dtype=object, name="term")
        return pd.Series(relevance / (relevance.sum() or 1), terms, name="relevance")

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        rng = np.random.default_rng(self.random_state)
        order, labels = shuffled_rows(table, y, rng), table.row_labels
        table, y = table[order], y[order].round(DECIMALS)
        self._arrange_terms(table, rng)
        self.source_rows_ = len(self.outcome_)
        x = self._terms(table)
        # The experts learn from the sound rows. The pool scores them on all, and so learns the tails.
        sound = ~gross_outcomes(x, y)
        learned = x, y
        if not sound.all():
            y = self._leave_out(order[~sound], labels)[order].round(DECIMALS)
            learned = x[sound], y[sound]
        tuning = Tuning.choose(*learned)
        at_random = random_folds(len(y))
        folds = at_random + shifted_folds(tuning.columns(x[:FOLD_ROWS]), tuning.warped_kernel.relevance)
        folds = [(kept[sound[kept]], held) for kept, held in folds]
        with progress(folds, "ShiftRegressor") as steps:
            parts = [tuning.fit(x[kept], y[kept], FOLD_TREES, rng).predict(x[held]) for kept, held in steps]
            self.experts_ = tuning.fit(*learned, TREES, rng)
        held, scored = Opinions.join(parts), np.concatenate([rows for _, rows in folds])
        usual = slice(sum(len(rows) for _, rows in at_random))

        sample, wanted = table[:FOLD_ROWS], held.distance[usual]
        self.shift_ = float(-np.expm1(np.minimum(self._log_weight(sample), 0)).mean() + 0)
        if self.target_ is not None:
            sample = self.target_[shuffled_rows(self.target_, None, rng)[:2_000]]
            wanted = self.experts_.distance(self._terms(sample))
        self.pool_, result = Pool.fit(held, y[scored], tuning.scales, (held.distance[usual], wanted), y)
        self.converged_, self.n_iter_ = result.status != 1, result.nit
        if not self.converged_:
            warn("ShiftRegressor's weights and widths stopped short of their optimum.", ConvergenceWarning)
        errors = np.array([warp(y[scored[usual]]) for warp in tuning.scales]) - held.mean[:, usual]
        errors = errors[:, sound[scored[usual]]]
        self.unexplained_ = min(float(np.sqrt((errors**2).mean(axis=1).min())), 1.0)
        self.reach_ = 2 * max(float(np.quantile(held.distance, 0.99)), 1.0)
        self.mean_weights_ = self._mixture(sample[:1_000])[0].mean(axis=1)

    def _predict(self, table: Table) -> Predictive:
        weights, means, widths = self._mixture(table)
        df = self.pool_.df
        parts = [
            student_t(warp.inverse(mean), width / warp.slope(0), df)
            if warp.low == warp.high
            else Unwarped(student_t(mean, width, df), warp)
            for mean, width, warp in zip(means, widths, self.experts_.tuning.scales, strict=True)
        ]
        return Mixture(parts, weights)

    def _mixture(self, table: Table) -> np.ndarray:
        """Weights, means and widths, each experts × rows."""
        blocks = progress(row_blocks(len(table), 250), "Predicting")
        return np.concatenate([self._mix(table[rows]) for rows in blocks], axis=-1)

    def _mix(self, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        opinions = self.experts_.predict(self._terms(table))
        shifted = np.tanh(self.shift_ / CLEAR_SHIFT)
        opinions = replace(opinions, cues=opinions.cues * (1 - NOISE_DAMPING * shifted))
        weights, widths = self.pool_(opinions, self.experts_.tuning.scales)
        # Drift comes from causes that x leaves out, so there is less room for it where x explains more.
        doubt = shifted * self.unexplained_
        weights = weights + EVENING * doubt * (USES_X / USES_X.sum() - weights)
        rare = np.tanh(np.maximum(self._log_weight(table), 0) / 4)
        untested = (1 - self.reach_ / np.maximum(opinions.distance, self.reach_)) ** 2
        for share in (doubt * (FALLBACK + FALLBACK_IF_RARE * rare), FALLBACK_IF_UNTESTED * untested):
            weights += share * (~USES_X - weights)
        # The held-out rows helped to tune the experts, which flatters a small source.
        widening = np.hypot(WIDENING * shifted, self.source_rows_**-0.5)
        return weights, opinions.mean, widths * (1 + widening)

    def _arrange_terms(self, table: Table, rng: np.random.Generator) -> None:
        """Order the terms by what they hold, and keep a rare indicator from looking far away."""
        x = self.design_.matrix(table)
        low, high = x.min(axis=0), x.max(axis=0)
        is_indicator = ((x == low) | (x == high)).all(axis=0)
        self.term_scale_ = np.where(is_indicator, np.maximum((high - low) / 2, 1), 1)
        self.term_order_ = np.argsort(rng.normal(size=len(x)) @ x, kind="stable")

    def _terms(self, table: Table) -> np.ndarray:
        x = self.design_.matrix(table)
        x /= self.term_scale_
        return x.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=x).round(DECIMALS, out=x)[:, self.term_order_]

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        return {"weight": self.weights_, "relevance": self.relevance_, "shift": self.shift_}
