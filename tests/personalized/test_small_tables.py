"""What a small table, a score, a skewed outcome or a wrong family could hide."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl

REGRESSORS = [ppl.BayesianPersonalizedRegressor, ppl.ShiftRegressor]


@pytest.mark.statistical
def test_predictive_intervals_cover_with_forty_rows_of_uneven_noise(rng):
    covered = []
    for _ in range(30):
        X = pd.DataFrame(rng.normal(size=(340, 3)), columns=["a", "b", "u"])
        y = X["a"] + np.exp(0.4 * X["a"]) * (rng.gamma(4, 0.5, 340) - 2)
        model = ppl.BayesianPersonalizedRegressor(covariates=["u"]).fit(X[:40], y[:40])
        lower, upper = model.predict_dist(X[40:]).interval(0.9)
        covered.append(np.mean((lower <= y[40:]) & (y[40:] <= upper)))
    assert np.mean(covered) == pytest.approx(0.9, abs=4 * np.std(covered) / np.sqrt(len(covered)))


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_score_stays_within_its_ends(kind, rng):
    X = rng.normal(size=(400, 2))
    y = np.round(3.3 + X[:, 0] + 0.8 * rng.normal(size=400)).clip(1, 5)
    lower, upper = kind().fit(X, y).predict_dist(X).interval(0.99)
    assert (lower.min(), upper.max()) == (1, 5)


@pytest.mark.statistical
def test_the_poisson_family_says_when_counts_vary_too_much_for_it(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "u"])
    mean = np.exp(2 + 0.3 * X["x"])
    model = ppl.BayesianPersonalizedRegressor(covariates=["u"], family="poisson")
    with pytest.warns(UserWarning, match="times as much as the poisson family allows"):
        model.fit(X, rng.poisson(mean * rng.gamma(2, 0.5, 200)))
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(X, rng.poisson(mean))


@pytest.mark.statistical
def test_weights_that_follow_the_noise_do_not_lower_a_skewed_total(rng):
    ratios = []
    for _ in range(5):
        X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["x", "u"])
        y = (rng.random(600) < 0.3) * np.exp(0.5 * X["x"] + rng.normal(size=600))
        model = ppl.BayesianPersonalizedRegressor(covariates=["u"]).fit(X, y)
        ratios.append(model.predict(X).mean() / y.mean())
    # The lines keep the total exactly. A forest, in few of the tables, moves it a little.
    assert np.median(ratios) == pytest.approx(1, abs=0.005)


def test_a_covariate_may_be_missing_wherever_the_amount_is_positive(rng):
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "u", "idle_days"])
    y = rng.gamma(2, np.exp(0.3 * X["x"])) * (rng.random(300) < 0.6)
    X["idle_days"] = X["idle_days"].where(y == 0)
    model = ppl.BayesianPersonalizedRegressor(covariates=["u", "idle_days"], family="hurdle_gamma").fit(X, y)
    assert np.isfinite(model.predict(X)).all()


def test_a_bound_does_not_move_a_perfect_fit(rng):
    X = pd.DataFrame({"level": rng.choice(list("abcd"), 200), "u": rng.normal(size=200)})
    y = X["level"].map({"a": 1.0, "b": 2, "c": 3, "d": 4})
    model = ppl.BayesianPersonalizedRegressor(covariates=["u"], bounds=(1, 4)).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)


@pytest.mark.statistical
def test_idle_predictors_do_not_shrink_a_large_slope(rng):
    slopes = []
    for _ in range(10):
        X = pd.DataFrame(rng.normal(size=(120, 31))).add_prefix("x")
        model = ppl.BayesianPersonalizedRegressor(covariates=["x30"], nonlinear=False)
        slopes.append(model.fit(X, 0.6 * X["x0"] + rng.normal(size=120)).summary().loc["x0", "estimate"])
    assert np.mean(slopes) == pytest.approx(0.6, abs=0.12)  # ± 0.035


@pytest.mark.statistical
def test_a_year_and_its_square_get_their_slopes(rng):
    slopes = []
    for _ in range(7):
        year = rng.uniform(1990, 2020, 150)
        X = pd.DataFrame({"year": year, "square": year**2, "u": rng.normal(size=150)})
        model = ppl.BayesianPersonalizedRegressor(covariates=["u"])
        model.fit(X, (year - 2005) ** 2 / 100 + rng.normal(size=150))
        slopes.append(model.summary().loc["square", "estimate"])
    assert np.median(slopes) == pytest.approx(0.01, rel=0.25)  # ± 6%
