"""Models as earlier releases saved them, each with the answers that it gave then. Never rewrite one.

A `.txt` file holds the means and deviations, or the probabilities, of `rows()`. A `.npz` file holds
everything that `pinned` asks.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


def rows():
    return pd.read_csv(FOLDER / "rows.csv")


def awkward_rows():
    """With a new level, and values beyond the training range."""
    usual = rows()
    return pd.concat([usual, usual[:2].assign(site="west"), usual[:2].assign(age=140, dose=6.0)])


def pinned(model, X):
    if hasattr(model, "predict_proba"):
        answers = {"probability": model.predict_proba(X)}
    else:
        dist = model.predict_dist(X)
        answers = {
            "mean": dist.mean(),
            "std": dist.std(),
            "logpdf": dist.logpdf(np.linspace(-1, 9, len(X))),
            "quantiles": dist.ppf(np.array([[0.02], [0.5], [0.9]])),
        }
    for name in ("coefficients", "coefficient_interval", "log_weight", "expert_weights", "fallback"):
        if hasattr(model, name):
            answers[name] = getattr(model, name)(X)
    for name in ("variation_probability_", "covariate_weights_", "remainder_share_", "relevance_", "shift_"):
        if hasattr(model, name):
            answers[name] = getattr(model, name)
    if hasattr(model, "without_remainder"):
        answers["lines"] = model.without_remainder().coefficient_interval(X)
    return {name: np.array(values, dtype=float) for name, values in answers.items()}
