"""A code such as 999 in a predictor does not bend the line, and a real far value still counts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import ppl_models as ppl

from ..seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore:Column .* looks like a code")
LINES = [
    ppl.LeastSquaresRegressor(),
    ppl.BayesianLinearRegressor(inference="exact", draws=200),
    ppl.ImportanceWeightedRegressor(),
    ppl.RobustRegressor(),
]
every_line = pytest.mark.parametrize("model", LINES, ids=lambda model: type(model).__name__)


def table(rng, rows, share=0.1, code=999, shift=0.0):
    """The predictors are correlated, and rows with the code have larger outcomes than they explain."""
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["heat", "wind"])
    X["heat"] = 0.8 * X["heat"] + 0.6 * X["wind"] + shift
    coded = X.index < share * rows
    y = 2 * X["heat"] - X["wind"] + 3 * coded + rng.normal(0, 0.5, rows)
    return X.assign(heat=X["heat"].mask(coded, code)), y


@pytest.mark.statistical
@every_line
def test_a_code_bends_neither_the_line_nor_its_intervals(rng, model, tmp_path):
    (X, y), (new, y_new) = table(rng, 1000), table(rng, 2000, share=0.5)
    with pytest.warns(UserWarning, match="'heat' has 999"):
        model = clone(model).fit(X, y)
    np.testing.assert_allclose(model.coefficients_, [2, -1, 0], atol=0.11)  # errors of 0.025
    ppl.save(model, tmp_path / "model.ppl")
    inside = y_new.between(*ppl.load(tmp_path / "model.ppl").predict_dist(new).interval(0.9))
    np.testing.assert_allclose([inside[:1000].mean(), inside[1000:].mean()], 0.9, atol=0.06)
    with pytest.raises(ValueError, match="missing values"):
        model.predict(new.assign(heat=np.nan))


@settings(max_examples=5)
@given(st.sampled_from([-99, 9999, 1e9]), st.floats(0.01, 0.4))
def test_the_value_of_a_code_changes_nothing(code, share):
    first, second = (
        ppl.LeastSquaresRegressor().fit(*table(generator(), 300, share, each)) for each in (999, code)
    )
    np.testing.assert_allclose(first.summary(), second.summary(), atol=1e-6)


@pytest.mark.parametrize(
    ("doses", "response"),
    [([*range(15), 200], lambda dose: dose / 2), ([0, 1, 2, 5, 30], np.sqrt)],
    ids=["on the line", "among a few"],
)
def test_a_real_far_dose_is_plain_least_squares(doses, response):
    dose = np.repeat(doses, 10)
    y = response(dose) + np.resize(np.linspace(-1, 1, 10), len(dose))
    model = ppl.LeastSquaresRegressor().fit(dose[:, None], y)
    np.testing.assert_allclose(model.coefficients_, np.polyfit(dose, y, 1), atol=1e-9)


@pytest.mark.statistical
def test_codes_at_both_ends_do_not_hide_each_other(rng):
    X, y = table(rng, 1000)
    X.loc[:49, "heat"] = -999
    np.testing.assert_allclose(ppl.LeastSquaresRegressor().fit(X, y).coef_, [2, -1], atol=0.11)


def test_the_papers_forms_take_the_rows_as_given(rng):
    X, y = table(rng, 200)
    with pytest.warns(UserWarning, match="drop those rows"):
        model = ppl.LeastSquaresRegressor(plug_in=True).fit(X, y)
    np.testing.assert_allclose(model.coefficients_, np.linalg.lstsq(X.assign(one=1), y)[0])


@pytest.mark.statistical
def test_a_code_does_not_hide_a_shift(rng):
    (X, y), target = table(rng, 2000), table(rng, 2000, shift=0.5)[0]
    model, plain = ppl.RobustRegressor().fit(X, y, X_target=target), X[X["heat"] < 999]
    slope = np.linalg.lstsq(plain.assign(one=1), model.log_weight(plain))[0][0]
    assert slope == pytest.approx(0.5 / 0.64, abs=0.25)  # its error is 0.05


@pytest.mark.statistical
def test_loo_scores_rows_with_a_code_as_predictions_do(rng):
    X, y = table(rng, 400)
    model = clone(LINES[1]).fit(X, y)
    loo = ppl.compare([model], cv="loo").table["log_loss"].iloc[0]
    assert loo == pytest.approx(-model.predict_dist(X).logpdf(y).mean(), abs=0.03)  # 4 parameters in 400 rows


@pytest.mark.statistical
@pytest.mark.parametrize("kind", [ppl.PopulationRegressor, ppl.VaryingCoefficientRegressor])
def test_distance_matchings_baselines_are_not_bent_either(rng, kind):
    X, y = table(rng, 600, share=0.03)
    X["u"] = rng.normal(size=600)
    assert kind(covariates=["u"]).fit(X, y).coefficients(X)["heat"].mean() == pytest.approx(2, abs=0.2)


def test_columns_that_share_a_code_get_one_warning(rng):
    X = rng.normal(size=(300, 8))
    y = X[:, 0] + rng.normal(size=300)
    with pytest.warns(UserWarning, match="'x0' has 999.*same holds for 'x1'") as caught:
        ppl.LeastSquaresRegressor().fit(np.where(rng.random(X.shape) < 0.05, 999, X), y)
    assert len(caught) == 1
