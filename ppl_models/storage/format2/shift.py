"""ShiftRegressor as a pool of two Gaussian processes, a forest and a base."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import softmax

import ppl_models

from ...base.estimator import Regressor
from ...core.threads import row_blocks
from ...data.tables import Table
from ...families.distributions import Predictive, student_t
from ...families.mixture import Mixture
from .base import Earlier, Fields, forest_moments
from .warp import Unwarped, Warp

EXPERTS = ["warped process", "plain process", "forest", "base"]
USES_X = np.array(EXPERTS)[:, None] != "base"


class ShiftRegressor(Earlier, ppl_models.ShiftRegressor):
    experts_: Any
    pool_: Any
    drift_: Any
    term_scale_: np.ndarray
    term_order_: np.ndarray
    mean_weights_: np.ndarray
    reach_: float
    unexplained_: float

    def expert_weights(self, X: Any) -> pd.DataFrame:
        table = self._read(X)
        return pd.DataFrame(self._pooled(table)[0].T, table.row_labels, EXPERTS)

    def fallback(self, X: Any) -> np.ndarray:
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

    _distribution = Regressor._distribution
    _unanswered = ("_suggest_labels", "_drift_effect", "family_", "mean_draws")

    def _description(self) -> Any:
        return {}

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        return {"weight": self.weights_, "relevance": self.relevance_, "shift": self.shift_}

    def _predict(self, table: Table) -> Predictive:
        (weights, means, widths), df = self._pooled(table), 3 + float(np.exp(self.pool_.theta[4, -1]))
        parts = [
            student_t(warp.inverse(mean), width / warp.slope(0), df)
            if warp.low == warp.high
            else Unwarped(student_t(mean, width, df), warp)
            for mean, width, warp in zip(means, widths, self._outcome_scales(), strict=True)
        ]
        return Mixture(parts, weights)

    def _outcome_scales(self) -> list[Warp]:
        warp = Warp(**vars(self.experts_.tuning.outcome))
        return [warp, Warp(), warp, warp]

    def _pooled(self, table: Table) -> np.ndarray:
        """Weights, means and widths, each experts × rows."""
        return np.concatenate([self._pool(table[rows]) for rows in row_blocks(len(table), 250)], axis=-1)

    def _pool(self, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        experts, pool, drift = self.experts_, self.pool_, self.drift_
        x = (self.design_.matrix(table) / self.term_scale_).clip(-1e6, 1e6).round(9)[:, self.term_order_]
        z = Warp(**vars(experts.tuning.columns))(x)
        moments: list[Any] = [
            _process_moments(experts.warped_process, z),
            _process_moments(experts.plain_process, x),
            forest_moments(experts.forest, z),
            np.outer(experts.base, np.ones(len(x))),
        ]
        mean, variance = np.swapaxes(moments, 0, 1)
        distance = cdist(z, experts.reference).min(axis=1) / np.sqrt(z.shape[1])
        novelty = ((np.log(distance + 0.1) - pool.usual) / pool.spread).clip(-2, 4)
        shifted = np.tanh(self.shift_ / drift.clear_shift)

        cues = np.vstack([mean[0], z.T]).clip(-2.5, 2.5)
        noise = pool.beta @ np.vstack([cues, 1.5 * (abs(cues) - 0.8)]) * (1 - drift.noise_damping * shifted)
        log_weight, weight_slope, log_width, width_slope, _ = (pool.theta[:, :-1] + pool.theta[:, -1:])[
            ..., None
        ]
        slopes = [warp.slope(warp.inverse(at)) for warp, at in zip(self._outcome_scales(), mean, strict=True)]
        variance = variance * np.exp(2 * (log_width + width_slope * novelty + USES_X * noise))
        widths = np.sqrt(variance + (pool.resolution * np.array(slopes)) ** 2 / (2 * np.pi))

        weights, room = softmax(log_weight + weight_slope * novelty, axis=0), shifted * self.unexplained_
        weights += drift.evening * room * (USES_X / USES_X.sum() - weights)
        rare = np.tanh(np.maximum(self._log_weight(table), 0) / 4)
        untested = (1 - self.reach_ / np.maximum(distance, self.reach_)) ** 2
        for share in (room * (drift.fallback + drift.if_rare * rare), drift.if_untested * untested):
            weights += share * (~USES_X - weights)
        return weights, mean, widths * (1 + np.hypot(drift.widening * shifted, drift.source_rows**-0.5))


def _process_moments(process: Fields, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Matérn 3/2 plus a linear kernel, on inducing points. The variance includes the noise."""
    basis = process.basis
    z, (smooth, linear, noise) = x * basis.kernel.relevance, basis.kernel.variances
    r = np.sqrt(3) * cdist(basis.inducing, z)
    features = basis.whitener @ (smooth * (1 + r) * np.exp(-r) + linear * basis.inducing @ z.T + 1)
    missed = smooth + linear * (z * z).sum(axis=1) + 1 - np.square(features).sum(axis=0)
    posterior = np.square(process.root @ features).sum(axis=0)
    return process.weights @ features, np.maximum(missed, 0) + noise + 1e-6 + posterior
