"""X_target through a Pipeline is right, refused or warned of, and a correct use is left alone."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import ppl_models as ppl

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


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


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), FunctionTransformer(np.log)])
@pytest.mark.parametrize("prepare", [lambda rows: rows, lambda rows: rows.to_numpy(float)])
def test_rows_in_other_units_are_refused(rows, step, prepare):
    X, y, target = rows
    with pytest.raises(ValueError, match="transform_input"):
        Pipeline([("step", step), ("model", ppl.RobustRegressor())]).fit(
            X, y, model__X_target=prepare(target)
        )


def test_a_step_that_the_rows_do_not_show_is_never_silent(rows):
    X, y, target = rows
    mirror, model = FunctionTransformer(lambda X: 41 - X), ppl.RobustRegressor()
    with pytest.warns(UserWarning, match="transform_input"):
        Pipeline([("step", mirror), ("model", model)]).fit(X, y, model__X_target=target)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="transform_input"):
            Pipeline([("step", mirror), ("model", model)]).fit(X, y, X_target=target)
        search = GridSearchCV(model, {"alpha": [0.1]}, error_score="raise")
        with pytest.warns(UserWarning, match="transform_input"):
            Pipeline([("step", mirror), ("search", search)]).fit(X, y, X_target=target[:50])
        piped = Pipeline([("step", mirror), ("model", model)], transform_input=["X_target"])
        piped.fit(X, y, X_target=target)
    direct = ppl.RobustRegressor().fit(41 - X, y, X_target=41 - target)
    np.testing.assert_array_equal(piped.predict(target), direct.predict(41 - target))


def test_a_wrapper_that_hides_the_pipeline_is_warned_of_unscaled_rows(rows):
    X, y, target = rows
    steps = [("step", StandardScaler()), ("model", Wrapper(lambda rows: rows))]
    with pytest.warns(UserWarning, match="transform_input"):
        Pipeline(steps).fit(X, y, model__X_target=target)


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
