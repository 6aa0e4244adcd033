"""The textbook estimators take rows and values as given. What they suspect changes no number."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import ppl_models as ppl

from ..awkward import SUSPECTS
from ..seeds import generator

TEXTBOOK = [
    ppl.BaselineRegressor(),
    ppl.LeastSquaresRegressor(),
    ppl.BayesianLinearRegressor(draws=200),
    ppl.ImportanceWeightedRegressor(),
    ppl.RobustRegressor(),
]
every_model = pytest.mark.parametrize("model", TEXTBOOK, ids=lambda model: type(model).__name__)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(list(SUSPECTS)), st.integers(0, 999))
def test_least_squares_is_statsmodels(kind, stream):
    X, y = SUSPECTS[kind](generator(stream))
    theirs = sm.OLS(y, X.assign(intercept=1)).fit()
    expected = np.column_stack([theirs.params, theirs.conf_int(0.1)])
    np.testing.assert_allclose(ppl.LeastSquaresRegressor().fit(X, y).summary(), expected, rtol=1e-7)


@every_model
@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        ("codes", "recode or drop"),
        ("copies", "drop them"),
        ("subjects", "groups="),
        ("gross_outcomes", "drop"),
    ],
)
def test_a_suspicion_is_one_warning_and_a_finding(rng, model, kind, remedy):
    with pytest.warns(UserWarning, match=remedy) as caught:
        model = clone(model).fit(*SUSPECTS[kind](rng))
    finding = ppl.diagnose(model)[kind]
    assert len(caught) == 1
    assert finding.level == "problem"
    assert remedy in finding.advice
    assert model.groups_ is None


@pytest.mark.filterwarnings("error::UserWarning")
@every_model
@pytest.mark.parametrize("kind", ["copies", "subjects"])
def test_declared_independence_ends_the_suspicion(rng, model, kind):
    assert not clone(model).set_params(groups=[]).fit(*SUSPECTS[kind](rng)).readings_


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["copies", "subjects"])
def test_the_importance_weights_take_rows_as_given_too(rng, kind):
    X, y = SUSPECTS[kind](rng)
    target = SUSPECTS[kind](rng)[0] + 0.5
    plain = ppl.DensityRatio().fit(X, target, groups=[]).log_weight(X)
    model = ppl.ImportanceWeightedRegressor().fit(X, y, X_target=target)
    expected = sm.WLS(y, X.assign(intercept=1), np.exp(plain)).fit().params
    np.testing.assert_allclose(model.coefficients_, expected, rtol=1e-6)


def test_columns_that_share_a_code_get_one_warning(rng):
    X = pd.DataFrame(rng.normal(size=(300, 8))).add_prefix("q")
    y = X["q0"] + rng.normal(size=300)
    with pytest.warns(UserWarning, match="'q0' has 999.*'q1'") as caught:
        ppl.LeastSquaresRegressor().fit(X.mask(rng.random(X.shape) < 0.05, 999), y)
    assert len(caught) == 1
