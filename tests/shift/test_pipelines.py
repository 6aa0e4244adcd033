"""X_target through a Pipeline is right or refused, and a correct wrapper is never refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ppl_models as ppl


class Wrapper(TransformerMixin, BaseEstimator):
    """Fits a model with the target rows that `prepare` makes of its own."""

    def __init__(self, prepare):
        self.prepare = prepare

    def fit(self, X, y, X_target):
        self.model_ = ppl.RobustRegressor().fit(X, y, X_target=self.prepare(X_target))
        return self

    def transform(self, X):
        return X


@pytest.fixture
def rows(rng):
    X, target = (pd.DataFrame(rng.integers(low, 40, (80, 2)), columns=["a", "b"]) for low in (1, 15))
    return X, X["a"] + rng.normal(size=80), target


@pytest.mark.parametrize(
    "prepare", [lambda rows: rows, lambda rows: rows.to_numpy(float), lambda rows: rows[:30]]
)
@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(lambda X: 41 - X)])
def test_rows_that_missed_a_step_are_refused_in_any_form(rows, step, prepare):
    X, y, target = rows
    with pytest.raises(ValueError, match="transform_input"):
        Pipeline([("step", step), ("model", Wrapper(prepare))]).fit(X, y, model__X_target=target)


@pytest.mark.parametrize(
    ("before", "prepare", "after"),
    [
        (FunctionTransformer(np.log), np.log, "passthrough"),
        (FunctionTransformer(lambda X: X[["a"]]), lambda rows: rows, "passthrough"),
        (SimpleImputer(), lambda rows: rows, "passthrough"),
        (FunctionTransformer(), lambda rows: rows, StandardScaler()),
    ],
    ids=["transforms its target", "columns are chosen", "nothing changes", "scaling comes later"],
)
def test_a_correct_wrapper_gets_the_direct_fit(rows, before, prepare, after):
    X, y, target = rows
    steps = [("before", before), ("model", Wrapper(prepare)), ("after", after), ("end", "passthrough")]
    piped = Pipeline(steps).fit(X, y, model__X_target=target)["model"].model_
    direct = Wrapper(prepare).fit(before.transform(X), y, target).model_
    np.testing.assert_array_equal(piped.log_weight(prepare(target)), direct.log_weight(prepare(target)))
