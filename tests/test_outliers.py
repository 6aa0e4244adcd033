"""The recommended regressors shrug off a gross outcome, but learn from far outcomes that have a cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.shift.outliers import far_outcomes, gross_outcomes

from .helpers import fit

MODELS = [ppl.ShiftRegressor(), ppl.BayesianPersonalizedRegressor(covariates=["u", "site"], draws=20)]
both = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "u"])
    X["site"] = np.resize([f"site {k}" for k in range(40)], rows)
    return X, np.array(X["a"] * (1 + (X["u"] > 0)) + X["b"] + rng.normal(0, 0.3, rows))


@pytest.mark.filterwarnings("ignore:The outcome")
@both
@pytest.mark.parametrize("code", [-99, 999_999])
def test_a_code_for_unknown_changes_little(model, code):
    (X, y), (new, y_new) = table(300, 0), table(500, 1)
    clean, spoiled = (fit(model, X, each, new).predict_dist(new) for each in (y, np.r_[code, y[1:]]))
    assert np.mean((spoiled.mean() - y_new) ** 2) < 1.25 * np.mean((clean.mean() - y_new) ** 2)
    assert spoiled.logpdf(y_new).mean() > clean.logpdf(y_new).mean() - 0.1


@pytest.mark.filterwarnings("error:The outcome")
@both
def test_a_small_group_with_far_outcomes_is_learned(model):
    (X, y), new = table(400, 0), table(40, 1)[0]
    X.loc[X.index[X["site"] == "site 7"][:4], "site"] = "site 8"
    assert far_outcomes(y + 100 * (X["site"] == "site 7").to_numpy()).sum() == 6
    fitted = fit(model, X, y + 100 * (X["site"] == "site 7").to_numpy())
    assert fitted.predict_dist(new).median()[7] > 80


def test_the_long_tail_of_rare_claims_stays_in_the_mean():
    rng = np.random.default_rng(0)
    claims = (rng.random(3000) < 0.07) * rng.lognormal(0, 1, 3000)
    assert not gross_outcomes(rng.normal(size=(3000, 3)), claims).any()


def test_rows_that_are_left_out_are_named_and_can_still_be_diagnosed():
    X, y = table(200, 0)
    y[[5, 17]] = 9999
    with pytest.warns(UserWarning, match="rows 105, 117, and no column explains it"):
        fitted = fit(MODELS[1], X.set_axis(X.index + 100), y)
    assert np.isfinite(fitted.log_likelihood()).all()
    assert fitted.row_weights_[[5, 17]].max() < 1e-6


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(["skew", "leverage"]))
def test_far_outcomes_with_a_cause_are_not_gross(seed, cause):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 3))
    x[:2, 0] = [5, 5.2] if cause == "skew" else [40, -60]
    y = x[:, 0] + rng.normal(0, 0.3, 500)
    y = np.exp(2 * y) if cause == "skew" else y
    assert far_outcomes(y).any()
    assert not gross_outcomes(x, y).any()
