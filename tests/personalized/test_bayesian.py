"""What a user reads from the Bayesian personalized models, against simulations with a known truth."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import ppl_models as ppl
from comparisons.personalized import bayesian, with_target
from comparisons.personalized.simulations import constant, thresholds
from ppl_models.personalized.bayesian.fitting import terms

from ..seeds import generator, seed_of

Regressor, Classifier = ppl.BayesianPersonalizedRegressor, ppl.BayesianPersonalizedClassifier
COVARIATES = ["age", "day", "shop", "idle"]


def shops(rows, seed):
    """Slope `a` jumps with age, `b` differs by shop, `c` is constant, and the intercept follows the day."""
    rng = generator(seed)
    day, shop = rng.integers(365, size=rows), rng.integers(30, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"]).assign(
        age=rng.uniform(20, 80, rows),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, unit="D"),
        shop=[f"shop {each}" for each in shop],
        idle=rng.normal(size=rows),
    )
    truth = pd.DataFrame(
        {"a": 1.0 + (X["age"] > 50), "b": np.sin(shop**2), "c": -1.0, "intercept": np.sin(day / 60)}
    )
    return X, apply(truth, X) + rng.normal(0, 0.3, rows), truth


def apply(coefficients, X):
    return (coefficients * X.assign(intercept=1)[coefficients.columns]).sum(axis=1)


def widths(model, X):
    lower, upper = model.coefficient_interval(X, 0.9)
    return upper - lower


@pytest.fixture(scope="module")
def model():
    return Regressor(covariates=COVARIATES).fit(*shops(1000, 0)[:2])


@pytest.mark.statistical
def test_coefficients_are_recovered_and_give_the_prediction(model):
    X, y, truth = shops(1000, 1)
    assert np.sqrt(np.square(model.coefficients(X) - truth).mean()).max() < 0.08  # 0.055 ± 0.006
    np.testing.assert_allclose(apply(model.coefficients(X), X), model.predict(X), atol=1e-9)
    lower, upper = model.predict_dist(X).interval(0.9)
    # The training rows and the new ones each bring the error of a share of 1,000.
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=4 * np.sqrt(2 * 0.09 / 1000))


@pytest.mark.statistical
def test_it_says_what_varies_and_with_what(model):
    assert model.variation_probability_[["a", "b", "intercept"]].min() > 0.99
    fits = [model, *(Regressor(covariates=COVARIATES).fit(*shops(1000, seed)[:2]) for seed in range(2, 7))]
    assert np.mean([each.variation_probability_["c"] for each in fits]) < 0.3
    weights = sum(each.covariate_weights_ for each in fits)
    assert weights["idle"] < weights.drop("idle").min() / 10
    assert ("a", "step", ("age",)) in list(model.parts_.itertuples(index=False))


@pytest.mark.statistical
def test_intervals_cover_the_true_coefficients():
    covered = []
    for seed in range(24):
        case = thresholds(400, 3, 1, seed_of(seed), noise=0.2)
        fitted = Regressor(covariates=case.covariates).fit(case.train.X, case.train.y)
        lower, upper = fitted.coefficient_interval(case.test.X, 0.9)
        truth = case.test.coefficients.assign(intercept=0.0)
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
    # One table's share varies by 0.077.
    error = 0.077 / np.sqrt(len(covered))
    assert np.mean(covered) == pytest.approx(0.9, abs=3 * error)


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("change", "term"),
    [
        ({"shop": "new"}, "b"),
        ({"shop": None}, "b"),
        ({"age": np.nan}, "a"),
        ({"age": 200.0}, "a"),
        ({"day": pd.Timestamp("2022-01-01")}, "intercept"),
    ],
)
def test_unfamiliar_covariates_widen_the_intervals(model, change, term):
    X = shops(50, 2)[0]
    changed = X.assign(**change)
    assert widths(model, changed)[term].median() > 3 * widths(model, X)[term].median()
    assert model.predict_dist(changed).std().mean() > 1.2 * model.predict_dist(X).std().mean()


@pytest.mark.statistical
def test_a_missing_covariate_averages_over_its_values():
    X, y, _ = shops(800, 3)
    X.loc[::5, "age"] = np.nan
    slopes = (
        Regressor(covariates=COVARIATES).fit(X, y).coefficients(X.assign(age=[30, 70, np.nan, 30] * 200))["a"]
    )
    np.testing.assert_allclose(slopes[:3], [1, 2, 1.5], atol=0.15)


@pytest.mark.statistical
@pytest.mark.parametrize("uneven", [False, True])
def test_nothing_varies_where_nothing_does(uneven):
    probabilities, ratios = [], []
    for seed in range(5):
        case = constant(600, 4, 2, seed_of(seed))
        X, y, signal = case.train.X, case.train.y, apply(case.train.coefficients, case.train.X)
        if uneven:
            y = signal + (y - signal) * np.exp(3 * X["u0"])
        fitted = Regressor(covariates=case.covariates).fit(X, y)
        probabilities.extend(fitted.variation_probability_)
        spread = fitted.predict_dist(X.assign(u0=[0.1, 0.9] * 300)).std()
        ratios.append(np.log(spread[1::2].mean() / spread[::2].mean()))
    assert np.mean(probabilities) < 0.25  # at most 0.14 ± 0.035
    assert np.sum(np.greater(probabilities, 0.9)) <= 2  # at a rate of 1%, more has a chance of 0.2%
    # One table's log ratio varies by 0.16, and the prior shrinks it by 0.1.
    assert np.mean(ratios) == pytest.approx(2.4 * uneven, abs=0.1 + 3 * 0.16 / np.sqrt(5))


@pytest.mark.statistical
def test_effects_that_scale_with_the_level_are_fitted_and_stay_bounded_beyond_it(rng):
    X = pd.DataFrame(
        {"x": rng.normal(size=2000), "hour": rng.integers(24, size=2000), "day": rng.uniform(size=2000)}
    )
    level = np.exp(1.5 * np.sin(X["hour"] / 3))
    slope = level * np.sin(9 * X["day"]) / 4
    y = level * (1 + rng.normal(0, 0.2, 2000)) + slope * X["x"]
    fitted = Regressor(covariates=["hour", "day"]).fit(X, y)
    # The error is 0.18 ± 0.035 of the slope's deviation.
    assert np.sqrt(np.mean((fitted.coefficients(X)["x"] - slope) ** 2)) < slope.std() / 3
    assert np.abs(fitted.predict(X.assign(hour=X["hour"] + 24))).max() < 2 * y.max()  # 1.1 ± 0.15 times


@pytest.mark.statistical
def test_one_dates_shock_is_not_forecast_as_a_trend(rng):
    day, errors, spreads = np.arange(44).repeat(30), [], []
    for _ in range(5):  # the median of five, since chance can make the last dates a real trend
        shocks = np.r_[rng.normal(size=39), 2, 0, 0, 0, 0]
        X = pd.DataFrame({"x": rng.normal(size=len(day)), "day": day})
        y = X["x"] + shocks[day] + rng.normal(0, 0.5, len(day))
        dist = (
            Regressor(covariates="day").fit(X[day < 40], y[day < 40]).predict_dist(X[day >= 40].assign(x=0))
        )
        line = np.polyval(np.polyfit(np.arange(40), shocks[:40], 1), day[day >= 40])
        errors.append(np.abs(dist.mean() - line).max())
        spreads.append(dist.std().mean() / np.hypot(shocks[:40].std(), 0.5))
    # A line through 40 shocks has the error 0.33 at its end, and carrying the last one on would be off by 2.
    assert np.median(errors) < 0.5
    assert np.median(spreads) == pytest.approx(1, abs=0.25)  # 40 shocks give their spread within 0.11


def test_levels_past_the_models_room_get_a_warning(monkeypatch):
    monkeypatch.setattr(terms, "MAX_POINTS", 300)
    rng = generator()
    level = np.arange(600).repeat(4)
    y = rng.normal(size=600)[level] + rng.normal(0, 0.3, 2400)
    with pytest.warns(UserWarning, match="'shop' has more levels"):
        Regressor(covariates="shop", nonlinear=False).fit(pd.DataFrame({"shop": pd.Categorical(level)}), y)


@pytest.mark.statistical
def test_an_interaction_is_found_among_many_columns():
    X = generator().normal(size=(400, 100))
    signal = X[:, 3] * X[:, 70]
    y = signal + generator(1).normal(0, 0.3, 400)
    fitted = Regressor().fit(X[:300], y[:300])
    assert np.mean((fitted.predict(X[300:]) - signal[300:]) ** 2) < 0.1  # 0.034 ± 0.008


@pytest.mark.statistical
def test_rows_beyond_the_search_sample_reach_the_fit():
    case = constant(20_000, 2, 1, seed_of())
    fitted = Regressor(covariates="u0").fit(case.train.X, case.train.y)
    spread = fitted.posterior_.draws["average_coefficient"].std(axis=(0, 1))
    np.testing.assert_allclose(spread, 0.5 / np.sqrt(20_000 / np.array([3, 3, 1])), rtol=0.1)


@pytest.mark.statistical
def test_the_classifier_recovers_probabilities():
    X, _, truth = shops(3000, 4)
    probability = expit(apply(truth, X))
    y = generator().random(3000) < probability
    fitted = Classifier(covariates=COVARIATES, draws=100).fit(X[:2500], y[:2500])
    assert np.abs(fitted.predict_proba(X[2500:])[:, 1] - probability[2500:]).mean() < 0.07
    assert fitted.variation_probability_["b"] > 0.99
    assert az.loo(fitted.to_datatree()).elpd / 2500 == pytest.approx(
        np.log(np.where(y, probability, 1 - probability)).mean(), abs=0.05
    )


@pytest.mark.statistical
def test_arviz_reads_the_posterior(model):
    tree = model.to_datatree()
    assert az.summary(tree, round_to="none").loc["average_coefficient[c]", "mean"] == pytest.approx(
        -1, abs=0.05
    )
    X, y, _ = shops(1000, 1)
    # Two samples of 1,000 rows differ by 0.03, and LOO, which does not repeat the search, by 0.06 in all.
    assert az.loo(tree).elpd / 1000 == pytest.approx(model.predict_dist(X).logpdf(y).mean(), abs=4 * 0.06)


@pytest.mark.statistical
def test_target_rows_help_where_the_line_is_an_approximation():
    scores = with_target.under_shift("curve", 1000, seed=seed_of(), nonlinear=False)
    assert scores["squared error with"] < 0.8 * scores["squared error without"]  # 0.51 ± 0.03 times


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(3, 90), st.integers(0, 12), st.floats(0, 1), st.integers(1, 50), st.integers(0, 99))
def test_any_small_table_gives_finite_nested_intervals(rows, predictors, missing, levels, seed):
    rng = generator(seed)
    X = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    X["number"] = pd.Series(rng.integers(levels, size=rows)).mask(rng.random(rows) < missing)
    X["level"] = pd.Categorical(rng.integers(levels, size=rows))
    y = 3 * X["number"].fillna(0) + rng.normal(size=rows)
    fitted = Regressor(covariates=["number", "level"], draws=4).fit(X, y)
    inner, outer = fitted.coefficient_interval(X, 0.5), fitted.coefficient_interval(X, 0.9)
    ordered = np.array([outer[0], inner[0], fitted.coefficients(X), inner[1], outer[1]])
    assert np.isfinite(ordered).all()
    assert (np.diff(ordered, axis=0) > 0).all()
    assert fitted.variation_probability_.between(0, 1).all()


@pytest.mark.parametrize(
    "options", [{"inference": "exact"}, {"draws": 0}, {"chains": "two"}, {"nonlinear": "no"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Regressor(covariates=COVARIATES, **options).fit(*shops(20, 0)[:2])


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("study", "name", "column", "limit"),
    [
        (bayesian, "bayesian_recovery", "bayesian", 0.09),
        (with_target, "bayesian_under_shift", "log loss with", 1.5),
    ],
)
def test_quick_studies(study, name, column, limit, run_quick):
    assert run_quick(study, name)[column].max() < limit


@pytest.mark.statistical
def test_a_jump_is_found_under_a_curve(rng):
    X = pd.DataFrame({"x": rng.normal(size=1000), "u": rng.uniform(size=1000)})
    slope = 2 * np.sin(5 * X["u"]) + (X["u"] > 0.6)
    fitted = Regressor(covariates="u").fit(X, slope * X["x"] + rng.normal(0, 0.1, 1000))
    assert ("x", "step", ("u",)) in list(fitted.parts_.itertuples(index=False))
