"""Each row's scores under one model, as a frame with a row for each scored row."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core.notices import listed, progress
from ..core.threads import row_blocks
from ..data.outcomes import read_numbers
from ..families.distributions import Predictive, normal, tail_probability

LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss


def classifies(model: Any) -> bool:
    return is_classifier(model) if hasattr(model, "__sklearn_tags__") else hasattr(model, "predict_proba")


def score_rows(name: str, model: Any, X: Any, y: pd.Series, confidence: float) -> pd.DataFrame:
    """Scores of a fitted model, ours or another library's, on the rows of X."""
    try:
        if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
            check_is_fitted(model, msg="it is not fitted. Fit it, or pass cv= to cross-validate it.")
        if classifies(model):
            return _class_scores(*_probabilities(model, X, y))
        return _regression_scores(predictive(model, X), read_numbers(y), confidence)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Cannot score model {name!r}: {error}") from error


def predictive(model: Any, X: Any) -> Predictive:
    if isinstance(model, Pipeline) and hasattr(model[-1], "predict_dist"):
        return model[-1].predict_dist(model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "predict_dist") and isinstance(dist := model.predict_dist(X), Predictive):
        return dist
    try:
        mean, std = (np.asarray(part, dtype=float).ravel() for part in model.predict(X, return_std=True))
    except TypeError as error:
        raise TypeError(f"a regressor needs predict(X, return_std=True). {error}") from error
    if not (np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()):
        raise ValueError("its predictions must be finite, with standard deviations above zero.")
    return normal(mean, std)


def trained_on(model: Any, X: Any, y: np.ndarray) -> bool:
    """Whether most of these rows are training rows of one of our models, beyond what ties explain."""
    if not getattr(model, "has_rows", False) or np.isin(y[:1000], model.outcome_).mean() < 0.5:
        return False
    trained, given = (
        pd.util.hash_pandas_object(pd.DataFrame(table.values, copy=False).assign(y=outcome), index=False)
        for table, outcome in [(model.training_, model.outcome_), (model.training_.read_like(X), y)]
    )
    return bool(given.isin(trained).mean() > 0.5 + trained.duplicated(keep=False).mean())


def score_by_loo(name: str, model: Any, confidence: float) -> pd.DataFrame:
    """Scores of each training row as if it had been left out, by Pareto-smoothed importance sampling."""
    if getattr(model, "posterior_", None) is None:
        raise ValueError(f"cv='loo' needs fitted models with a posterior, and {name!r} has none. Try cv=5.")
    rng, blocks = np.random.default_rng(0), []
    for rows in progress(row_blocks(len(model.outcome_), model.posterior_.size), f"PSIS-LOO of {name}"):
        y, likelihood = model.outcome_[rows], model.likelihood(rows)
        log_likelihood = likelihood.logpdf(y).reshape(-1, len(y))
        log_weights, pareto_k = loo_weights(log_likelihood)
        log_density = logsumexp(log_likelihood + log_weights, axis=0)
        if classifies(model):
            scores = _class_scores(np.where(y == 1, np.exp(log_density), -np.expm1(log_density)), y)
        else:
            scores = _weighted_draw_scores(likelihood, np.exp(log_weights), y, confidence, rng)
        blocks.append(scores.assign(log_loss=-log_density, pareto_k=pareto_k))
    return pd.concat(blocks, ignore_index=True)


def loo_weights(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalized log weights, draws × rows, and each row's Pareto k."""
    columns = [smoothed_log_weights(-row) for row in log_likelihood.T]
    return np.column_stack([weights for weights, _ in columns]), np.array([k for _, k in columns])


def smoothed_log_weights(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Pareto-smoothed, normalized log weights and their Pareto k: NaN if they have no tail to fit."""
    from arviz_stats.base import array_stats

    try:
        with np.errstate(all="ignore"):
            smoothed, k = array_stats.psislw(-log_weights)  # psislw negates its input
        if np.isfinite(k) and not np.isnan(smoothed).any():
            return smoothed, float(k)
    except ValueError:  # too few weights, or the largest are all equal
        k = np.nan
    return log_weights - logsumexp(log_weights), float(k)


def _regression_scores(dist: Predictive, y: np.ndarray, confidence: float) -> pd.DataFrame:
    blocks = []
    for rows in row_blocks(len(y), 5):
        part, truth = dist[rows], y[rows]
        scores = {"log_loss": -part.logpdf(truth), "crps": part.crps(truth), "pit": part.cdf(truth)}
        blocks.append(_regression_frame(truth, part.mean(), *part.interval(confidence), scores))
    return pd.concat(blocks, ignore_index=True)


def _weighted_draw_scores(
    likelihood: Predictive, weights: np.ndarray, y: np.ndarray, confidence: float, rng: np.random.Generator
) -> pd.DataFrame:
    def expected(values: np.ndarray) -> np.ndarray:
        return np.sum(weights * values.reshape(weights.shape), axis=0)

    draws = likelihood.rvs(random_state=rng).reshape(weights.shape)
    order = np.argsort(draws, axis=0)
    draws, mass = np.take_along_axis(draws, order, 0), np.take_along_axis(weights, order, 0)
    cumulative, tail = mass.cumsum(axis=0), tail_probability(confidence)
    lower, upper = (
        draws[np.argmax(cumulative >= q - 1e-12, axis=0), range(len(y))] for q in (tail, 1 - tail)
    )
    crps = 2 * np.sum(mass * (draws - y) * ((draws > y) - cumulative + mass / 2), axis=0)
    scores = {"crps": crps, "pit": expected(likelihood.cdf(y))}
    return _regression_frame(y, expected(likelihood.mean()), lower, upper, scores)


def _regression_frame(
    y: np.ndarray, mean: np.ndarray, lower: np.ndarray, upper: np.ndarray, scores: dict[str, np.ndarray]
) -> pd.DataFrame:
    covered = ((lower <= y) & (y <= upper)).astype(float)
    errors = {"squared_error": (y - mean) ** 2, "coverage": covered, "width": upper - lower}
    return pd.DataFrame({"y": y, "prediction": mean, **errors, **scores})


def _probabilities(model: Any, X: Any, y: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    if not hasattr(model, "predict_proba"):
        raise TypeError("a classifier needs predict_proba.")
    classes = list(getattr(model, "classes_", np.unique(y.dropna())))
    probability = np.asarray(model.predict_proba(X), dtype=float)
    if len(classes) != 2 or probability.shape != (len(y), 2) or not np.isfinite(probability).all():
        raise ValueError("it must give finite probabilities of two classes.")
    if (unknown := ~y.isin(classes)).any():
        raise ValueError(
            f"its classes are {listed(classes)}, but y has {listed(y[unknown].unique())} in rows "
            f"{listed(y.index[unknown])}."
        )
    return probability[:, 1], (y == classes[1]).to_numpy(dtype=float)


def _class_scores(probability: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    of_truth = np.where(y == 1, probability, 1 - probability)
    return pd.DataFrame(
        {
            "y": y,
            "prediction": probability,
            "log_loss": -np.log(np.maximum(of_truth, LEAST_PROBABILITY)),
            "brier": (1 - of_truth) ** 2,
            "accuracy": ((probability > 0.5) == y).astype(float),
        }
    )
