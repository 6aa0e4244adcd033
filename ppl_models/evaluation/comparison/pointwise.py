"""Each row's scores under one model, as a frame with a row for each scored row."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...base.fitted import distinct_rows, is_ours, read_rows
from ...base.protocols import GivesDistributions, GivesProbabilities, HasClasses, unwrap
from ...core.threads import row_blocks
from ...families.distributions import Predictive, normal
from .truth import Truth

LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss
LEAST_CELL = 1e-10  # a smaller difference of two cdfs is lost to rounding


def score_rows(name: str, model: Any, X: Any, truth: Truth) -> pd.DataFrame:
    """Scores of a fitted model, ours or another library's. One without a spread gives only `prediction`."""
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model, msg="it is not fitted. Fit it, or pass cv= to cross-validate it.")
        model, transform = unwrap(model)
        if truth.classes:
            return class_scores(_probabilities(model, transform(X), truth), truth)
        predicted = _predicted(model, transform(X))
        if len(predicted) != len(truth):
            raise ValueError(f"it gave {len(predicted):,} predictions for {len(truth):,} rows.")
    except (ValueError, TypeError) as error:
        raise ValueError(f"Cannot score model {name!r}: {error}") from error
    if isinstance(predicted, Predictive):
        return regression_scores(predicted, truth)
    return pd.DataFrame({"prediction": predicted})


def regression_scores(dist: Predictive, truth: Truth) -> pd.DataFrame:
    blocks = []
    for rows in row_blocks(len(truth), 5):
        part, true = dist[rows], truth[rows]
        log_density, is_mass = part.logpdf(true.y), part.is_mass(true.y)
        jump = np.exp(np.where(is_mass, log_density, -np.inf))
        cell = cell_probability(part, true)
        blocks.append(
            regression_frame(
                true,
                part.mean(),
                *part.interval(truth.confidence),
                log_density=log_density,
                is_mass=is_mass,
                cell=np.where(cell > LEAST_CELL, cell, np.nan),
                crps=part.crps(true.y),
                pit=part.cdf(true.y) - true.uniform * jump,
            )
        )
    return pd.concat(blocks, ignore_index=True)


def cell_probability(dist: Predictive, truth: Truth) -> np.ndarray:
    def below(edge: np.ndarray) -> np.ndarray:
        return np.where(np.isinf(edge), edge > 0, dist.cdf(np.where(np.isinf(edge), truth.y, edge)))

    return below(truth.upper) - below(truth.lower)


def regression_frame(
    truth: Truth,
    mean: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    *,
    log_density: np.ndarray,
    is_mass: np.ndarray,
    cell: np.ndarray,
    **scores: np.ndarray,
) -> pd.DataFrame:
    """Where the probability of a row's `cell` is NaN, its mass or its density times the width stands in."""
    y = truth.y
    stand_in = log_density + np.where(is_mass, 0, np.log(truth.width))
    return pd.DataFrame(
        {
            "y": y,
            "prediction": mean,
            "squared_error": (y - mean) ** 2,
            "coverage": np.where(np.isnan(lower), np.nan, (lower <= y) & (y <= upper)),
            "width": upper - lower,
            "log_loss": -log_density,
            **scores,
            "is_mass": is_mass.astype(float),
            "cell_loss": -np.where(np.isnan(cell), stand_in, np.log(cell)),
        }
    )


def on_common_cells(pointwise: dict[str, pd.DataFrame]) -> tuple[dict[str, pd.DataFrame], int]:
    """Log losses that can be compared, and the number of rows for which that took their cells."""
    first = next(iter(pointwise.values()))
    if "is_mass" not in first:
        return pointwise, 0
    is_mass = np.array([rows["is_mass"] for rows in pointwise.values()])
    by_cell = is_mass.any(axis=0) & (is_mass.max(axis=0) > np.floor(is_mass.min(axis=0))).any()
    common = {
        name: rows.assign(log_loss=rows["log_loss"].mask(by_cell, rows["cell_loss"]))
        for name, rows in pointwise.items()
    }
    return {name: rows.drop(columns=["is_mass", "cell_loss"]) for name, rows in common.items()}, int(
        by_cell.sum()
    )


def class_scores(probability: np.ndarray, truth: Truth) -> pd.DataFrame:
    """`prediction` is the probability of the second class of two, and otherwise of the likeliest."""
    y, is_binary = truth.y, probability.shape[1] == 2
    happened = y[:, None] == np.arange(probability.shape[1])
    unknown = np.isnan(probability[:, 0])
    scores = {
        "y": y,
        "prediction": probability[:, 1] if is_binary else probability.max(axis=1),
        "log_loss": -np.log(np.maximum(probability[happened], LEAST_PROBABILITY)),
        "brier": np.sum((probability - happened) ** 2, axis=1) / (2 if is_binary else 1),
        "accuracy": np.where(unknown, np.nan, probability.argmax(axis=1) == y),
    }
    each = {} if is_binary else {f"probability {k}": column for k, column in enumerate(probability.T)}
    return pd.DataFrame(scores | each)


def class_events(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Rows × classes: whether each class was observed, and its probability. Of two classes, the second."""
    probability, y = rows.filter(like="probability ").to_numpy(), rows[["y"]].to_numpy()
    if probability.size:
        return y == np.arange(probability.shape[1]), probability
    return y == 1, rows[["prediction"]].to_numpy()


def trained_on(model: Any, X: Any, y: np.ndarray) -> bool:
    """Whether most of these rows are training rows of one of our models, beyond what ties explain."""
    model, transform = unwrap(model)
    if not (is_ours(model) and model.has_rows) or np.isin(y[:1000], model.outcome_).mean() < 0.5:
        return False
    trained, given = (
        pd.util.hash_pandas_object(pd.DataFrame(table.values, copy=False).assign(y=outcome), index=False)
        for table, outcome in [(model.training_, model.outcome_), (read_rows(model, transform(X)), y)]
    )
    tied = trained.iloc[distinct_rows(model)].duplicated(keep=False).mean()
    return bool(given.isin(trained).mean() > 0.5 + tied)


def _predicted(model: Any, X: Any) -> Predictive | np.ndarray:
    if isinstance(model, GivesDistributions) and isinstance(dist := model.predict_dist(X), Predictive):
        return dist
    options = inspect.signature(model.predict).parameters
    # Estimators such as LightGBM's take any keyword and ignore it.
    takes_any = not isinstance(model, BaseEstimator) and any(
        p.kind is p.VAR_KEYWORD for p in options.values()
    )
    result = model.predict(X, return_std=True) if "return_std" in options or takes_any else model.predict(X)
    parts = result if isinstance(result, tuple) else [result]
    mean, *spread = (np.asarray(part, dtype=float).ravel() for part in parts)
    if isinstance(model, BaseEstimator) and not np.any(spread):  # as DummyRegressor says that it has none
        spread = []
    if not (np.isfinite([mean, *spread]).all() and all((std > 0).all() for std in spread)):
        raise ValueError("its predictions must be finite, with standard deviations above zero.")
    return normal(mean, spread[0]) if spread else mean


def _probabilities(model: Any, X: Any, truth: Truth) -> np.ndarray:
    """Rows × the classes of `truth`. A class that the model never saw has no probability."""
    if not isinstance(model, GivesProbabilities) or not callable(getattr(model, "predict_proba", None)):
        raise TypeError("a classifier needs predict_proba. CalibratedClassifierCV adds it to any.")
    given = np.asarray(model.predict_proba(X), dtype=float)
    classes = list(model.classes_ if isinstance(model, HasClasses) else truth.classes)
    if given.shape != (len(truth), len(classes)) or not np.isfinite(given).all():
        raise ValueError(f"it must give finite probabilities of its {len(classes)} classes in each row.")
    probability = np.zeros((len(truth), len(truth.classes)))
    probability[:, [truth.classes.index(label) for label in classes]] = given
    return probability
