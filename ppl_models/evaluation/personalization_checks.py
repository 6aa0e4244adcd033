"""Findings about per-row models: whether they beat one pooled line, and through which covariates."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from ..personalized.baselines import PopulationClassifier, PopulationRegressor
from .findings import Finding
from .pointwise import score_rows
from .protocols import classifies
from .scores import Averaging
from .truth import Truth

MAX_REFIT_ROWS = 20_000
MIN_REFIT_ROWS = 20

# The pooled model's log loss minus the personalized model's in held-out rows, and how the rows count.
Gain = tuple[pd.Series, Averaging]


def is_pooled(model: Any) -> bool:
    return isinstance(model, PopulationClassifier | PopulationRegressor)


def personalization_findings(model: Any, X: Any, y: pd.Series | None) -> Iterator[Finding]:
    if is_pooled(model):
        return
    if share := getattr(model, "remainder_share_", 0):
        yield _remainder(share)
    if hasattr(model, "without_remainder"):
        model = model.without_remainder()
    with warnings.catch_warnings(action="ignore"):  # they would be about copies of the model
        gain = _held_out_gain(model, X, y)
    if gain is None:
        message = "There are too few rows to check personalization on held-out ones."
        yield Finding("personalization", "note", np.nan, message, "Pass further rows as X and y.")
        return
    rows, averaging = gain
    mean, clear = averaging.mean(rows), averaging.distinguishable(rows)
    verdict = "is not distinguishable from" if not clear else "beats" if mean > 0 else "loses to"
    message = (
        f"On {len(rows):,} held-out rows, personalization {verdict} the pooled model: it gains "
        f"{mean:.3g} ± {averaging.standard_error(rows):.2g} nats a row."
    )
    advice = (
        "Do not interpret differences between rows' coefficients. Use the pooled model or other covariates."
    )
    yield Finding.check("personalization", not (clear and mean > 0), mean, message, advice)
    # Where personalization gains nothing, the weights rank noise.
    if mean > 0 and hasattr(model, "covariate_weights_") and (total := model.covariate_weights_.sum()) > 0:
        shares = model.covariate_weights_.sort_values(ascending=False) / total
        named = ", ".join(f"{name} ({share:.0%})" for name, share in shares.head(5).items())
        yield Finding("covariates", "ok", shares.iloc[0], f"The covariates that matter most are {named}.")


def _remainder(share: float) -> Finding:
    message = (
        f"A nonlinear remainder, in each row's intercept, removes {share:.0%} of the lines' held-out loss."
    )
    advice = "The slopes are linear approximations. `without_remainder()` gives the lines alone."
    return Finding("remainder", "note", share, message, advice)


def _held_out_gain(model: Any, X: Any, y: pd.Series | None) -> Gain | None:
    sound = np.delete(np.arange(len(model.outcome_)), model.left_out_)
    train, labels, strata = model.training_[sound], pd.Series(model.outcome_[sound]), np.zeros(len(sound))
    pooled: Any = PopulationRegressor
    if classifies(model):
        strata, pooled = model.outcome_.astype(int), PopulationClassifier
        labels = pd.Series(model.classes_[strata])
    if y is None:
        if len(train) < MIN_REFIT_ROWS or np.unique(strata, return_counts=True)[1].min() < 4:
            return None
        size = min(len(train), MAX_REFIT_ROWS)
        sizes = {"train_size": size - size // 4, "test_size": size // 4}
        kept, held = train_test_split(np.arange(len(train)), **sizes, stratify=strata, random_state=0)
        X, y, train, labels = train[held], labels[held], train[kept], labels[kept]
        model = clone(model).fit(train, labels)
    pooled = pooled(covariates=model.covariates).fit(train, labels)
    truth = Truth.of(y, 0.9, model.classes_.tolist() if classifies(model) else ())
    theirs, ours = (score_rows(type(each).__name__, each, X, truth)["log_loss"] for each in (pooled, model))
    return theirs - ours, Averaging(np.full(len(y), 1 / len(y)))
