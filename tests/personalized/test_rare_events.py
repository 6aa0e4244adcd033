"""With few events, an interval is about as wide as the plain model's."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import ppl_models as ppl

Regressor = ppl.BayesianPersonalizedRegressor
pytestmark = [pytest.mark.statistical, pytest.mark.filterwarnings("ignore:The outcome")]


def trial(rng, rows):
    return pd.DataFrame({"drug": np.arange(rows) % 2, "age": rng.uniform(40, 80, rows)})


def error(row):
    return (row["upper"] - row["lower"]) / 3.29


@pytest.mark.parametrize("family", ["poisson", "negativebinomial"])
@pytest.mark.parametrize("rate", [0.15, 0.75])
def test_an_arm_with_no_events_has_about_jeffreys_upper_bound(family, rate, rng):
    ratios = []
    for _ in range(5):
        X = trial(rng, 120)
        y = rng.poisson(rate * (1 - X["drug"]))
        row = Regressor(covariates="age", family=family).fit(X, y).summary(scale="ratio").loc["drug"]
        ratios.append(row["upper"] / stats.betaprime.ppf(0.95, 0.5, y.sum() + 0.5))
    assert 0.5 < np.median(ratios) < 2


@pytest.mark.parametrize("family", ["poisson", "negativebinomial"])
def test_events_in_person_time_have_the_error_of_a_poisson_regression(family, rng):
    ratios = []
    for _ in range(4):
        X = trial(rng, 800)
        time = rng.exponential(1 / (0.3 * 0.7 ** X["drug"]))
        X["years"], y = time.clip(max=1), 1 * (time < 1)
        row = Regressor(covariates="age", family=family, exposure="years").fit(X, y).summary().loc["drug"]
        plain = smf.glm("y ~ drug + age", X.assign(y=y), family=sm.families.Poisson(), exposure=X["years"])
        ratios.append(error(row) / plain.fit().bse["drug"])
    assert 0.85 < np.mean(ratios) < 1.25


def test_rare_purchases_have_the_error_of_a_difference_in_means(rng):
    ratios = []
    for _ in range(5):
        X = trial(rng, 3000)
        y = (rng.random(3000) < 0.015 * (1 + X["drug"])) * rng.gamma(4, 25, 3000)
        row = Regressor(covariates="age").fit(X, y.rename("y")).summary().loc["drug"]
        ratios.append(error(row) / smf.ols("y ~ drug", X.assign(y=y)).fit(cov_type="HC1").bse["drug"])
    assert 0.85 < np.mean(ratios) < 1.2


def test_the_mean_follows_the_exposure_through_the_zeros(rng):
    X = trial(rng, 3000).assign(years=np.where(rng.random(3000) < 0.5, 1, rng.uniform(0.01, 0.5, 3000)))
    claims = rng.poisson(0.3 * X["years"])
    y = (claims > 0) * rng.gamma(2 * claims.clip(min=1), 500)
    model = Regressor(covariates="age", exposure="years").fit(X, y)
    year, month = (model.predict(X.assign(years=each)) for each in (1, 1 / 12))
    np.testing.assert_allclose(year, 12 * month, rtol=0.02)
    assert year.mean() == pytest.approx(y.sum() / X["years"].sum(), rel=0.1)
    assert model.predict_dist(X.assign(years=1 / 12)).cdf(0).mean() == pytest.approx(
        np.exp(-0.025), abs=0.015
    )
