"""Findings, plots and reports about effects, and about every kind of outcome."""

import copy

import matplotlib.dates
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import ppl_models as ppl
from ppl_models.evaluation.checks.fit import fit_findings
from ppl_models.report.numbers import with_interval

from ..helpers import mixed_table
from ..seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = generator()
X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["dose", "age", "height"])
X["sex"], NOISE = rng.choice(["F", "M"], 500), rng.normal(size=500)
COVARIATES = ["age", "height", "sex"]


@pytest.fixture(scope="module")
def model():
    y = X["dose"] * (1 + X["age"] + 1.5 * (X["sex"] == "M")) + NOISE / 2
    return ppl.BayesianPersonalizedRegressor(covariates=COVARIATES).fit(X, y.rename("relief"))


@pytest.mark.statistical
@pytest.mark.parametrize("kind", [ppl.BayesianPersonalizedRegressor, ppl.VaryingCoefficientRegressor])
@pytest.mark.parametrize("varying", ["level", "slope"])
def test_the_level_and_the_slopes_are_judged_apart(kind, varying):
    y = 2 * X["dose"] + X["age"] * (X["dose"] if varying == "slope" else 1) + NOISE
    diagnosis = ppl.diagnose(kind(covariates=COVARIATES).fit(X, y))
    if varying == "level":
        assert diagnosis["personalization"].value < 0.03  # -0.01 ± 0.006
        assert "varies with age" in diagnosis["level"].message
    else:
        assert diagnosis["personalization"].level == "ok"
        # The slope halves the variance. A rival with heavy tails regains 0.12 of that gain, ± 0.03.
        assert np.log(2) / 2 - 0.12 - 4 * 0.03 < diagnosis["personalization"].value < np.log(2) / 2 + 4 * 0.03


@pytest.mark.statistical
def test_a_curve_in_a_predictor_does_not_pass_for_varying_slopes():
    table = X[["dose", "age"]].eval("dose = 0.8 * dose + 0.6 * age")
    y = table["dose"] + 0.3 * table["dose"] ** 2 + NOISE / 2
    diagnosis = ppl.diagnose(ppl.VaryingCoefficientRegressor(covariates=["age"]).fit(table, y))
    assert diagnosis["personalization"].level == "problem"


def panel(between, seed):
    rng, subject = generator(seed), np.arange(480) // 6
    usual = rng.normal(size=80)
    table = pd.DataFrame({"dose": usual[subject] + rng.normal(size=480), "id": subject})
    own = (between - 1) * table.groupby("id")["dose"].transform("mean")
    return table, table["dose"] + own + rng.normal(size=80)[subject] + rng.normal(size=480)


@pytest.mark.statistical
def test_a_slope_within_groups_that_disagrees_with_the_slope_between_them():
    table, y = panel(-1, 0)
    finding = ppl.diagnose(ppl.LeastSquaresRegressor(groups="id").fit(table, y))["within_between"]
    means = table["dose"].groupby(table["id"]).transform("mean")
    within, between, _ = np.linalg.lstsq(np.c_[table["dose"] - means, means, np.ones(480)], y)[0]
    assert finding.level == "problem"
    assert f"{within:.3g} within groups, but {between:.3g} between" in finding.message
    mended = ppl.LeastSquaresRegressor(groups="id").fit(table.assign(usual=means), y)
    assert ppl.diagnose(mended).ok


@pytest.mark.statistical
def test_slopes_that_agree_raise_few_alarms():
    models = [ppl.LeastSquaresRegressor(groups="id").fit(*panel(1, seed)) for seed in range(20)]
    # At the level 0.01, three or more of 20 have a chance of 0.001.
    assert sum(not ppl.diagnose(each).ok for each in models) <= 2


@pytest.mark.statistical
def test_plot_effects_draws_the_models_own_intervals(model):
    figure = ppl.plot_effects(model, terms="dose", covariates=["age", "sex"], confidence=0.8)
    curve, forest = figure.axes
    expected = model.effect_curve("age", confidence=0.8).loc["dose"]
    np.testing.assert_allclose(curve.lines[0].get_xydata(), np.c_[expected.index, expected["estimate"]])
    band = curve.collections[0].get_paths()[0].vertices[:, 1]
    assert [band.min(), band.max()] == pytest.approx([expected["lower"].min(), expected["upper"].max()])
    bounds = [segment[:, 0] for segment in forest.collections[0].get_segments()]
    np.testing.assert_allclose(bounds, model.effect_curve("sex", confidence=0.8)[["lower", "upper"]][:2])
    assert [label.get_text() for label in forest.get_yticklabels()] == ["F", "M"]
    shown = {label for ax in ppl.plot_effects(model).axes for label in (ax.get_xlabel(), ax.get_ylabel())}
    assert {"age", "sex", "coefficient of dose"} <= shown


def test_plot_map_places_each_coefficient_and_hollows_the_unclear(model):
    rows = X.assign(east=X["age"] * 3, north=X["height"])
    points = ppl.plot_map(model, rows, predictor="dose", x="east", y="north").collections[0]
    lower, upper = (bound["dose"] for bound in model.coefficient_interval(X))
    np.testing.assert_allclose(points.get_offsets(), rows[["east", "north"]])
    np.testing.assert_array_equal(points.get_facecolor()[:, 3] == 0, (lower < 0) & (upper > 0))
    np.testing.assert_allclose(points.get_edgecolor(), points.to_rgba(model.coefficients(X)["dose"]))


def test_bad_requests_for_plots_name_the_cause(model):
    for call, message in [
        (lambda: ppl.plot_effects(model, terms="does"), "no coefficient 'does'"),
        (lambda: ppl.plot_effects(model, covariates="dose"), "no covariate"),
        (lambda: ppl.plot_effects(model, scale="ratio"), "log or logit"),
        (lambda: ppl.plot_effects(ppl.LeastSquaresRegressor()), "no per-row"),
        (lambda: ppl.plot_map(model, X, x="age", y="sex"), "numbers"),
        (lambda: ppl.plot_map(model, X, x="age", y="lat"), "no column 'lat'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.statistical
def test_the_report_answers_first(model):
    page, row = ppl.diagnose(model).to_html(), model.summary().loc["dose"]
    assert page.index("The effect of dose on relief varies with") < page.index("<table")
    assert with_interval(*row[["estimate", "lower", "upper"]])[1] in page


def test_the_report_of_a_shift_sets_the_estimate_beside_the_sources_mean():
    x = X[["dose", "age"]]
    shifted = ppl.RobustRegressor().fit(x, (x["dose"] + NOISE).rename("relief"), X_target=x[::2] + 0.5)
    value, interval = with_interval(*ppl.estimate(shifted).iloc[0][["estimate", "lower", "upper"]])
    page = ppl.diagnose(shifted).to_html()
    assert page.index(f"mean of relief is {value} (90% interval {interval}), against") < page.index("<table")


@given(st.floats(-1e9, 1e9), st.floats(1e-6, 1e6))
def test_an_interval_is_shown_to_a_tenth_of_its_width(estimate, margin):
    bounds = with_interval(estimate, estimate - margin, estimate + margin)[1].replace(",", "").split(" to ")
    assert list(map(float, bounds)) == pytest.approx(
        [estimate - margin, estimate + margin], abs=margin / 10, rel=1e-15
    )


def test_without_its_rows_a_model_is_scored_but_says_what_else_needs_them(model):
    bare = model.without_rows()
    assert "<table" in ppl.compare([bare], X, NOISE).to_html()
    assert ppl.plot_effects(bare, X).axes
    for call in (ppl.diagnose, ppl.plot_effects, ppl.plot_bands, lambda each: ppl.compare([each], cv="loo")):
        with pytest.raises(ValueError, match="training_rows=True"):
            call(bare)


ETA = 0.5 * X["dose"].to_numpy()
OUTCOMES = {
    "negativebinomial": rng.poisson(np.exp(ETA) * rng.gamma(3, 1 / 3, 500)),
    "hurdle_gamma": rng.gamma(3, np.exp(ETA)) * (rng.random(500) < 0.7),
    "beta": rng.beta(8 * special.expit(ETA), 8 * special.expit(-ETA)),
    "classes": np.array(["a", "b", "c"])[np.digitize(2 * ETA + NOISE, [-0.5, 0.5])],
}


@pytest.mark.statistical
def test_the_end_of_a_curve_is_no_influential_row():
    y = X["dose"] + X["height"] ** 2 + NOISE
    assert ppl.diagnose(ppl.BayesianPersonalizedRegressor(covariates=["age"], vary=False).fit(X, y)).ok


@pytest.mark.statistical
@pytest.mark.parametrize("family", OUTCOMES)
def test_loo_agrees_with_folds_and_the_report_opens_for_each_family(family):
    # LOO does not repeat the search for parts, so there is none.
    options = {"covariates": ["age", "sex"], "draws": 100, "vary": False, "nonlinear": False}
    model = ppl.BayesianPersonalizedRegressor(family=family, **options)
    if family == "classes":
        model = ppl.BayesianPersonalizedClassifier(**options)
    x, y = X[:250], OUTCOMES[family][:250]
    loo, folds = ppl.compare([model.fit(x, y)], cv="loo"), ppl.compare([model], x, y, cv=5)
    names = ["log_loss", "brier" if family == "classes" else "crps"]
    np.testing.assert_allclose(loo.table[names], folds.table[names], atol=0.05)  # 0.013 ± 0.01
    assert "ratio" in loo.to_html()
    ppl.plot_embedding(model)


def test_the_embedding_ignores_scikit_learns_output_setting(model):
    expected = ppl.plot_embedding(model, color="age").collections[0].get_offsets()
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_allclose(
            ppl.plot_embedding(model, color="age").collections[0].get_offsets(), expected
        )


def test_a_sampled_fit_that_warned_cannot_pass_and_is_advised_only_of_its_own_options(model):
    warned = copy.copy(model)
    warned.stats_, warned.converged_ = {"diverging": np.zeros((4, 500), bool)}, False
    [finding] = [each for each in fit_findings(warned) if each.name == "convergence"]
    assert (finding.level, finding.advice) == ("problem", "Raise `draws`.")


def test_a_date_is_plotted_as_a_date():
    table, y = mixed_table(150)
    ax = ppl.plot_effects(
        ppl.BayesianPersonalizedRegressor(covariates=["seen"]).fit(table, y), terms="dose"
    ).axes[0]
    ax.figure.canvas.draw()
    assert [matplotlib.dates.num2date(end).year for end in ax.dataLim.intervalx] == [2020, 2022]
