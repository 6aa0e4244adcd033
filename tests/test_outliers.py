"""The recommended regressors shrug off a gross outcome, but learn from far outcomes that have a cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.data.readings.far import far_part, gaps_in_tail
from ppl_models.data.tables import read_table

from .helpers import fit
from .seeds import generator

MODELS = [ppl.ShiftRegressor(), ppl.BayesianPersonalizedRegressor(covariates=["u", "site"], draws=20)]
both = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def table(rows, seed):
    rng = generator(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "u"])
    X["site"] = np.resize([f"site {k}" for k in range(40)], rows)
    return X, np.array(X["a"] * (1 + (X["u"] > 0)) + X["b"] + rng.normal(0, 0.3, rows))


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
@both
@pytest.mark.parametrize("code", [-99, 999_999])
def test_a_code_for_unknown_changes_little(model, code):
    (X, y), (new, y_new) = table(300, 0), table(500, 1)
    clean, spoiled = (fit(model, X, each, new).predict_dist(new) for each in (y, np.r_[code, y[1:]]))
    assert np.mean((spoiled.median() - y_new) ** 2) < 1.25 * np.mean((clean.median() - y_new) ** 2)
    assert spoiled.logpdf(y_new).mean() > clean.logpdf(y_new).mean() - 0.1


@pytest.mark.statistical
@pytest.mark.filterwarnings("error:The outcome")
@both
def test_a_small_group_with_far_outcomes_is_learned(model):
    (X, y), new = table(400, 0), table(40, 1)[0]
    X.loc[X.index[X["site"] == "site 7"][:4], "site"] = "site 8"
    assert gaps_in_tail(y + 100 * (X["site"] == "site 7").to_numpy())
    fitted = fit(model, X, y + 100 * (X["site"] == "site 7").to_numpy())
    assert fitted.predict_dist(new).median()[7] > 70  # 99 ± 7, and 0 if left out


def test_rows_that_are_left_out_are_named_and_can_still_be_diagnosed():
    X, y = table(200, 0)
    y[[5, 17]] = 9999
    with pytest.warns(UserWarning, match="rows 105, 117, with 9999"):
        fitted = fit(MODELS[1], X.set_axis(X.index + 100), y)
    assert np.isfinite(fitted.log_likelihood()).all()
    assert fitted.left_out_ == (5, 17)


@pytest.mark.statistical
def test_a_code_hides_neither_behind_a_real_group_nor_in_one_site():
    X, y = table(400, 0)
    y += 100 * (X["site"] == "site 7").to_numpy()
    y[[0, 3, 43, 83]] = 9999
    y[X.index[X["site"] == "site 7"][:6]] -= 100
    X.loc[X.index[X["site"] == "site 7"][:6], "site"] = "site 8"
    with pytest.warns(UserWarning, match="far from all others"):
        assert fit(MODELS[1], X, y).left_out_ == (0, 3, 43, 83)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
def test_leaving_out_a_code_is_not_credited_to_personalization():
    X, y = table(300, 0)
    y -= X["a"].to_numpy() * (X["u"] > 0).to_numpy()
    diagnosis = ppl.diagnose(fit(MODELS[1], X, np.r_[9999, y[1:]]))
    assert abs(diagnosis["personalization"].value) < 0.1
    assert diagnosis["gross_outcomes"].level == "problem"


seeded = settings(max_examples=25, deadline=None, derandomize=True)


@pytest.mark.statistical
@seeded
@given(st.integers(0, 999), st.integers(20, 2000), st.floats(0, 0.15))
def test_codes_are_far_whatever_their_number(seed, rows, share):
    y = generator(seed).normal(size=rows)
    coded = np.arange(rows) <= share * rows
    np.testing.assert_array_equal(far_part(read_table(np.ones((rows, 1))), np.where(coded, 9999, y)), coded)


@pytest.mark.statistical
def test_long_tails_are_seldom_far(rng):
    draws = [
        rng.lognormal(0, 2, (100, 300)),
        rng.pareto(1.2, (100, 300)),
        rng.negative_binomial(1, 0.3, (100, 30)),
    ]
    draws.append((rng.random((100, 500)) < 0.1) * rng.lognormal(0, 1.5, (100, 500)))
    # Pareto tails have the highest rate, 0.8%, at which more has a chance of 0.1%.
    assert all(sum(bool(gaps_in_tail(y)) for y in each) <= 4 for each in draws)


@pytest.mark.statistical
def test_a_far_outcome_that_a_line_predicts_is_not_gross(rng):
    x = rng.normal(size=(500, 3))
    x[0, 0] = 60
    y = x[:, 0] + rng.normal(0, 0.3, 500)
    assert gaps_in_tail(y)
    assert not far_part(read_table(x), y).any()
