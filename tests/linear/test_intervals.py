"""Every linear model's intervals: with weights, groups, copies, and too few or too similar columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import clone

import ppl_models as ppl

from ..seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore:.*ridge")
MODELS = [
    ppl.LeastSquaresRegressor(),
    ppl.ImportanceWeightedRegressor(),
    ppl.BayesianLinearRegressor(inference="exact"),
    ppl.RobustRegressor(),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def table(rows, columns=2, seed=0):
    rng = generator(seed)
    X = pd.DataFrame(rng.normal(3, 2, (rows, columns))).add_prefix("x")
    return X, X["x0"] + rng.normal(size=rows)


def errors(model):
    summary = model.summary()
    return (summary["upper"] - summary["lower"]).to_numpy() / (2 * stats.norm.ppf(0.95))


def design(X):
    return X.assign(intercept=1.0)


def covered(model, X, y):
    return y.between(*model.predict_dist(X).interval(0.9)).mean()


def test_least_squares_has_the_classical_intervals():
    X, y = table(12)
    ours, theirs = ppl.LeastSquaresRegressor().fit(X, y), sm.OLS(y, design(X)).fit()
    np.testing.assert_allclose(ours.summary(0.8), np.c_[theirs.params, theirs.conf_int(0.2)])
    expected = theirs.get_prediction(design(X * 3)).conf_int(obs=True, alpha=0.1)
    np.testing.assert_allclose(np.column_stack(ours.predict_dist(X * 3).interval(0.9)), expected)


@pytest.mark.statistical
def test_weighted_errors_are_the_sandwich(model):
    X, y = table(3000)
    y, weight = y + (y - X["x0"]) * abs(X["x1"] - 3) / 2, np.exp(X["x1"] / 4)
    theirs = sm.WLS(y, design(X), weight).fit(cov_type="HC1")
    model.fit(X, y, sample_weight=weight)
    assert (abs(model.coefficients_ - theirs.params) < 0.2 * theirs.bse).all()
    np.testing.assert_allclose(errors(model), theirs.bse, rtol=0.08)


@pytest.mark.statistical
def test_clustered_errors_are_the_sandwich(model):
    rng, group = generator(), np.arange(2000) // 10
    X = pd.DataFrame({"shared": rng.normal(size=200)[group], "own": rng.normal(size=2000)})
    y = rng.normal(size=200)[group] + rng.normal(1, 1, 200)[group] * X["own"] + rng.normal(size=2000)
    theirs = sm.OLS(y, design(X)).fit(cov_type="cluster", cov_kwds={"groups": group})
    model.set_params(groups="id").fit(X.assign(id=group), y)
    np.testing.assert_allclose(errors(model), theirs.bse, rtol=0.08)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(id=-1)))


def test_fewer_groups_than_coefficients_leave_no_posterior_narrower_than_independent_rows():
    X, y = table(60, 6)
    plain = ppl.BayesianLinearRegressor().fit(X, y)
    grouped = ppl.BayesianLinearRegressor(groups="id").fit(X.assign(id=X.index % 3), y)
    assert (errors(grouped) >= errors(plain)).all()


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 30), st.sampled_from(MODELS))
def test_any_weights_give_finite_intervals_whatever_their_scale(seed, spread, model):
    X, y = table(40, 3, seed)
    weight = generator(seed).lognormal(0, spread, 40)
    first, second = (clone(model).fit(X, y, sample_weight=weight * k).predict_dist(X) for k in (1, 1e9))
    assert np.isfinite(first.interval(0.9)).all()
    np.testing.assert_allclose(first.interval(0.9), second.interval(0.9), atol=1e-3 * first.std().mean())


@pytest.mark.statistical
@pytest.mark.parametrize("kind", [ppl.ImportanceWeightedRegressor, ppl.RobustRegressor])
def test_target_weights_can_make_the_shift(kind):
    X, y = table(2000, 1)
    target = table(2000, 1, seed=1)[0]
    model = kind().fit(X, y, X_target=target, target_weight=np.exp(target["x0"] / 4))
    assert np.polyfit(X["x0"], model.log_weight(X), 1)[0] == pytest.approx(0.25, abs=0.08)  # ± 0.02


def test_rows_of_weight_zero_are_as_good_as_dropped(model):
    X, y = table(60)
    X["male"], women = X.index % 2, X.index % 2 == 0
    weighted = clone(model).fit(X, y.where(women, 9999), sample_weight=women).predict(X, return_std=True)
    np.testing.assert_allclose(weighted, model.fit(X[women], y[women]).predict(X, return_std=True))


@pytest.mark.filterwarnings("ignore:30 rows look like copies")
def test_copies_of_rows_count_as_given(model):
    X, y = table(30)
    once, twice = errors(model.fit(X, y)), errors(model.fit(pd.concat([X, X]), pd.concat([y, y])))
    # The residuals' 27 degrees of freedom become 57.
    expected = np.sqrt(27 / 57) * stats.t.ppf(0.95, 57) / stats.t.ppf(0.95, 27)
    np.testing.assert_allclose(twice / once, expected, rtol=0.005)


@pytest.mark.statistical
@pytest.mark.parametrize("idle", [0, 10])
def test_a_year_and_its_square_keep_their_curve(model, idle):
    rng, year = generator(), np.linspace(1960, 2010, 200)
    X, curve = np.c_[year, year**2, rng.normal(size=(200, idle))], -(((year - 1985) / 15) ** 2)
    error = np.mean((model.fit(X, curve + rng.normal(0, 0.5, 200)).predict(X) - curve) ** 2)
    assert error < 0.25 / 200 * stats.chi2.isf(1e-4, 3 + idle)  # a flat line's is 0.7


@pytest.mark.statistical
@pytest.mark.parametrize(("rows", "columns"), [(100, 40), (40, 80)])
def test_intervals_cover_when_the_columns_crowd_the_rows(model, rows, columns):
    shares, widths = [], []
    for seed in range(10):
        X, y = table(rows + 300, columns, seed)
        shares.append(covered(model.fit(X[:rows], y[:rows]), X[rows:], y[rows:]))
        widths.append(model.predict_dist(X[rows:]).std().mean() / y.std())
    # One table's share varies by 0.045, and RBA's mean is 0.88 with 40 columns.
    assert np.mean(shares) == pytest.approx(0.9, abs=0.02 + 4 * 0.045 / np.sqrt(10))
    assert np.mean(widths) < 1  # narrower than ignoring the columns


@pytest.mark.statistical
def test_one_large_effect_among_many_columns_is_not_shrunk_with_the_rest():
    X, y = table(60, 100)
    model = ppl.BayesianLinearRegressor(inference="exact", draws=200).fit(X, y)
    assert model.coef_[0] == pytest.approx(1, abs=0.35)  # 0.96 ± 0.08


@pytest.mark.statistical
@pytest.mark.parametrize("values", [(0.0, 1.0), (2020, 2021), ("single", "married")])
@pytest.mark.filterwarnings("ignore:Column 'status'")
def test_a_predictor_that_never_varied_has_an_unknown_effect(model, values):
    X, y = table(100)
    model.fit(X.assign(status=values[0]), y)
    same, changed = (model.predict_dist(X.assign(status=value)).var() for value in values)
    assert same.max() < 2  # 1.07 ± 0.14
    assert (changed - same).min() > 0.9 * y.var()
    if "status" in model.summary().index:
        assert errors(model)[2] > 0.5 * y.std()


@pytest.mark.statistical
def test_columns_that_were_always_equal_cannot_be_told_apart(model):
    X, y = table(100)
    model.fit(X.assign(x1=X["x0"]), y)
    assert errors(model)[:2].min() > 0.3
    # The ratio is 6 ± 1 or more.
    assert model.predict_dist(X).var().mean() > 2 * model.predict_dist(X.assign(x1=X["x0"])).var().mean()


def test_a_notebook_shows_the_summary(model):
    X, y = table(30)
    shown = model.fit(X.rename(columns={"x1": "<b>"}), y)._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in shown
    assert "upper" in shown


@pytest.mark.statistical
def test_rba_has_a_line_when_its_base_is_a_regressor():
    X, y = table(200)
    model = ppl.RobustRegressor(base=ppl.LeastSquaresRegressor()).fit(X, y)
    np.testing.assert_allclose(design(X) @ model.coefficients_, model.predict(X), atol=0.02)
