"""From each row's scores to the table that ranks models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from ...inference.clusters import unit_scores
from .pointwise import class_events

BEST, TIED, WORSE = "best", "not distinguishable", "worse"


@dataclass(frozen=True, eq=False)
class Averaging:
    """How rows count: `weights` sum to 1, and rows that share a code in `groups` are not independent."""

    weights: np.ndarray
    groups: np.ndarray

    def mean(self, values: pd.Series | np.ndarray) -> float:
        return float(self.weights @ np.where(self.weights > 0, values, 0))

    def standard_error(self, values: pd.Series | np.ndarray) -> float:
        if not np.isfinite(mean := self.mean(values)):
            return np.nan
        counts = self.weights > 0
        scores = self.weights[counts] * (np.asarray(values)[counts] - mean)
        sums = unit_scores(scores, self.groups[counts])
        return float(np.linalg.norm(sums)) if len(sums) > 1 else np.nan

    def distinguishable(self, differences: pd.Series | np.ndarray) -> bool:
        """Whether the 95% interval of the mean paired difference excludes zero."""
        if np.isinf(self.mean(differences)):
            return True
        units = 1 / np.sum(np.bincount(self.groups, self.weights) ** 2)
        margin = special.stdtrit(max(units - 1, 1), 0.975) * self.standard_error(differences)
        return bool(abs(self.mean(differences)) > max(margin, 1e-9)) and not np.isnan(margin)


def score_table(pointwise: dict[str, pd.DataFrame], averaging: Averaging) -> pd.DataFrame:
    """A row for each model, the best log loss first."""
    losses = pd.DataFrame({name: rows["log_loss"] for name, rows in pointwise.items()})
    ranked = sorted(pointwise, key=lambda name: averaging.mean(losses[name]))
    weights = dict(zip(pointwise, stacking_weights(-losses.to_numpy(), averaging.weights), strict=True))
    table = {}
    for name in ranked:
        difference = losses[name] - losses[ranked[0]]
        behind = WORSE if averaging.distinguishable(difference) else TIED
        table[name] = {
            "log_loss": averaging.mean(losses[name]),
            "log_loss_se": averaging.standard_error(losses[name]),
            "difference": averaging.mean(difference),
            "difference_se": averaging.standard_error(difference),
            "verdict": BEST if name == ranked[0] else behind,
            **_other_scores(pointwise[name], averaging),
            "weight": weights[name],
        }
    return pd.DataFrame(list(table.values()), pd.Index(ranked, name="model"))


def stacking_weights(log_density: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """The mixture of models, the columns, with the best log score. ArviZ's stacking cannot weight rows."""
    # Dividing each row by its best density leaves the optimum where it is, and nothing underflows.
    log_density = np.clip(log_density, -1e300, 1e300)
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True))

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = special.softmax(logits)
        pooled = density @ weights
        return -row_weights @ np.log(pooled), weights * (1 - (row_weights / pooled) @ density)

    count = density.shape[1]
    options = {"ftol": 1e-13, "gtol": 1e-9}
    best = optimize.minimize(loss, np.zeros(count), jac=True, bounds=[(-15, 15)] * count, options=options)
    return special.softmax(best.x)


def _other_scores(rows: pd.DataFrame, averaging: Averaging) -> dict[str, float]:
    y = rows["y"]
    if "brier" in rows:
        return {
            "auroc": _auroc(rows, averaging.weights),
            **{name: averaging.mean(rows[name]) for name in ("accuracy", "brier")},
        }
    error, variance = averaging.mean(rows["squared_error"]), averaging.mean((y - averaging.mean(y)) ** 2)
    return {
        "crps": averaging.mean(rows["crps"]),
        "rmse": np.sqrt(error),
        "r2": 1 - error / variance if y.nunique() > 1 else np.nan,
        **{name: averaging.mean(rows[name]) for name in ("coverage", "width")},
    }


def _auroc(rows: pd.DataFrame, weights: np.ndarray) -> float:
    """With several classes, the average over those that occur of each against the rest."""
    happened, probability = class_events(rows)
    areas = [
        roc_auc_score(event, chance, sample_weight=weights)
        for event, chance in zip(happened.T, probability.T, strict=True)
        if weights @ event > 0 and weights @ ~event > 0 and not np.isnan(chance).any()
    ]
    return float(np.mean(areas)) if areas else np.nan
