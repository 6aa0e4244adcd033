"""The rivals on biased samples. Each takes standardized arrays and never sees a target label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split

from ppl_models.families.distributions import Predictive, normal

LEVELS = (np.arange(50) + 0.5) / 50  # 0.05 and 0.95 are among them


@dataclass(frozen=True)
class Forecast:
    """What every method can give, so that one rule scores them all."""

    mean: np.ndarray
    quantiles: np.ndarray  # LEVELS × rows
    logpdf: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, dist: Predictive) -> Self:
        return cls(dist.mean(), dist.ppf(LEVELS[:, None]), dist.logpdf)

    def scores(self, y: np.ndarray) -> dict[str, float]:
        gaps = self.quantiles - y
        lower, upper = self.quantiles[np.isclose(abs(LEVELS - 0.5), 0.45)]
        return {
            "crps": 2 * np.mean(gaps * ((gaps > 0) - LEVELS[:, None])),
            "rmse": np.sqrt(np.mean((self.mean - y) ** 2)),
            "bias": np.mean(self.mean - y),
            "log loss": -self.logpdf(y).mean() if self.logpdf else np.nan,
            "coverage": np.mean((lower - 1e-9 <= y) & (y <= upper + 1e-9)),
        }


def quantile_forest(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> Forecast:
    from quantile_forest import RandomForestQuantileRegressor

    options = {"min_samples_leaf": 5, "max_features": 0.5, "max_samples_leaf": None, "random_state": 0}
    forest = RandomForestQuantileRegressor(200, **options).fit(x, y)
    quantiles = forest.predict(x_target, list(LEVELS), weighted_leaves=True).T
    return Forecast(forest.predict(x_target, "mean", weighted_leaves=True), quantiles)


def bart(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> Forecast:
    """With a forest for the variance."""
    from stochtree import BARTModel

    model, general = BARTModel(), {"random_seed": 0, "num_threads": 1, "keep_every": 3}
    model.sample(x, y, X_test=x_target, num_gfr=10, num_burnin=50, num_mcmc=100, general_params=general,
                 variance_forest_params={"num_trees": 30})  # fmt: skip
    means, widths = model.y_hat_test.T, np.sqrt(model.sigma2_x_test.T)
    draws = means + widths * np.random.default_rng(0).normal(size=(20, *means.shape))
    return Forecast(
        means.mean(axis=0),
        np.quantile(draws, LEVELS, axis=(0, 1)),
        lambda y: special.logsumexp(stats.norm.logpdf(y, means, widths), axis=0, b=1 / len(means)),
    )


def _stopped_early(model: Any, x: np.ndarray, y: np.ndarray, classes: bool = False) -> Any:
    x, x_held, y, y_held = train_test_split(
        x, y, test_size=0.2, random_state=0, stratify=y if classes else None
    )
    model.set_params(verbose=False, random_seed=0, allow_writing_files=False)
    return model.fit(x, y, eval_set=(x_held, y_held), early_stopping_rounds=50)


def catboost(x: np.ndarray, y: np.ndarray, x_target: np.ndarray, threads: int = 1) -> Predictive:
    """With its own uncertainty, stopped early on a fifth of the source."""
    from catboost import CatBoostRegressor

    model = _stopped_early(CatBoostRegressor(loss_function="RMSEWithUncertainty", thread_count=threads), x, y)
    mean, variance = model.predict(x_target, thread_count=threads).T
    return normal(mean, np.sqrt(variance))


def catboost_classes(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> np.ndarray:
    from catboost import CatBoostClassifier

    return _stopped_early(CatBoostClassifier(thread_count=1), x, y, classes=True).predict_proba(x_target)


def logistic(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> np.ndarray:
    """With a ridge penalty that is cross-validated."""
    return LogisticRegressionCV(scoring="neg_log_loss", max_iter=500).fit(x, y).predict_proba(x_target)


def random_forest(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> np.ndarray:
    """With leaves of five rows, and one more row's worth of every class, so that no probability is 0."""
    shares = RandomForestClassifier(300, min_samples_leaf=5, random_state=0).fit(x, y).predict_proba(x_target)
    return (shares * len(y) + 1) / (len(y) + shares.shape[1])


FOR_NUMBERS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], Forecast]] = {
    "quantile forest": quantile_forest,
    "BART": bart,
    "CatBoost": lambda *arrays: Forecast.of(catboost(*arrays)),
}
FOR_CLASSES = {"logistic": logistic, "random forest": random_forest, "CatBoost": catboost_classes}
