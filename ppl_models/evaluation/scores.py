"""From each row's scores to the table that ranks models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score

BEST, TIED, WORSE = "best", "not distinguishable", "worse"


@dataclass(frozen=True, eq=False)
class Averaging:
    """How rows count: `weights` sum to 1, and rows that share a code in `groups` are not independent."""

    weights: np.ndarray
    groups: np.ndarray | None = None

    def mean(self, values: pd.Series | np.ndarray) -> float:
        return float(self.weights @ np.asarray(values))

    def standard_error(self, values: pd.Series | np.ndarray) -> float:
        shares = self._by_unit(self.weights * (np.asarray(values) - self.mean(values)))
        return (
            float(np.sqrt(shares @ shares * len(shares) / (len(shares) - 1))) if len(shares) > 1 else np.nan
        )

    def distinguishable(self, differences: pd.Series | np.ndarray) -> bool:
        """Whether the 95% interval of the mean paired difference excludes zero."""
        units = 1 / np.sum(self._by_unit(self.weights) ** 2)
        margin = stats.t.ppf(0.975, max(units - 1, 1)) * self.standard_error(differences)
        return bool(abs(self.mean(differences)) > max(margin, 1e-9)) and not np.isnan(margin)

    def _by_unit(self, values: np.ndarray) -> np.ndarray:
        return values if self.groups is None else np.bincount(self.groups, values)


def score_table(pointwise: dict[str, pd.DataFrame], averaging: Averaging) -> pd.DataFrame:
    """A row for each model, the best log loss first."""
    losses = pd.DataFrame({name: rows["log_loss"] for name, rows in pointwise.items()})
    ranked = sorted(pointwise, key=lambda name: averaging.mean(losses[name]))
    weights = dict(zip(pointwise, stacking_weights(-losses.to_numpy(), averaging.weights), strict=True))
    table = {}
    for name in ranked:
        difference = losses[name] - losses[ranked[0]]
        table[name] = {
            "log_loss": averaging.mean(losses[name]),
            "log_loss_se": averaging.standard_error(losses[name]),
            "difference": averaging.mean(difference),
            "difference_se": averaging.standard_error(difference),
            "verdict": BEST
            if name == ranked[0]
            else WORSE
            if averaging.distinguishable(difference)
            else TIED,
            **_other_scores(pointwise[name], averaging),
            "weight": weights[name],
        }
    return pd.DataFrame(list(table.values()), pd.Index(ranked, name="model"))


def stacking_weights(log_density: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """The mixture of models, the columns, with the best weighted log score."""
    # Dividing each row by its best density leaves the optimum where it is, and nothing underflows.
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
        both = y.nunique() == 2
        auroc = roc_auc_score(y, rows["prediction"], sample_weight=averaging.weights) if both else np.nan
        return {"auroc": auroc, **{name: averaging.mean(rows[name]) for name in ("accuracy", "brier")}}
    error, variance = averaging.mean(rows["squared_error"]), averaging.mean((y - averaging.mean(y)) ** 2)
    return {
        "crps": averaging.mean(rows["crps"]),
        "rmse": np.sqrt(error),
        "r2": 1 - error / variance if y.nunique() > 1 else np.nan,
        **{name: averaging.mean(rows[name]) for name in ("coverage", "width")},
    }
