"""One way to fit and question any estimator."""

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from .seeds import generator


def mixed_table(rows, seed=0, shift=0.0):
    """Numbers, a category, a boolean and a date, with a noisy signal."""
    rng = generator(seed)
    X = pd.DataFrame(
        {
            "dose": rng.normal(shift, 1, rows),
            "age": rng.integers(20, 80, rows),
            "site": rng.permutation(np.resize(["east", "north", "south"], rows)),
            "treated": rng.random(rows) < 0.5,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "D"),
        }
    )
    signal = X["dose"] * (1 + X["age"] / 50) + 2 * (X["site"] == "north") + rng.normal(0, 0.5, rows)
    return X, signal.to_numpy()


def takes_target(model):
    return hasattr(model, "log_weight")


def has_covariates(model):
    return hasattr(model, "covariates")


def is_sampled(model):
    return getattr(model, "inference", None) == "nuts"


def outcome_for(model, signal):
    return (signal > np.median(signal)).astype(int) if is_classifier(model) else signal


def fit(model, X, signal, X_target=None):
    target = {"X_target": X_target} if takes_target(model) else {}
    return clone(model).fit(X, outcome_for(model, signal), **target)


def answers(model, X):
    """Rows × 2: the predictive mean and standard deviation, or the classes' probabilities."""
    if is_classifier(model):
        return model.predict_proba(X)
    return np.column_stack(model.predict(X, return_std=True))
