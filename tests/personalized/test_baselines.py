"""Each baseline recovers the kind of truth that it assumes, and spreads are honest."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import ppl_models as ppl
from ppl_models.personalized.matching.spread import Spread

from ..seeds import generator

RNG = generator()
X = pd.DataFrame({"x": RNG.normal(3, 2, 600), "u": RNG.uniform(-1, 1, 600)})
NOISE, CHANCE = RNG.normal(0, 0.1, 600), RNG.random(600)
TRUTHS = {"VaryingCoefficient": 1 + X["u"], "Mixture": np.sign(X["u"]), "Neural": np.sin(2 * X["u"])}


def test_the_population_model_is_scikit_learns_ridge():
    standard, y = (X[["x"]] - X["x"].mean()) / X["x"].std(ddof=0), X["x"] + NOISE
    ours = ppl.PopulationRegressor(covariates="u", penalty=50).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), Ridge(50).fit(standard, y).predict(standard), atol=1e-6)
    classes = expit(X["x"] - 2) > CHANCE
    theirs = LogisticRegression(alpha=50, tol=1e-10).fit(standard, classes).predict_proba(standard)
    ours = ppl.PopulationClassifier(covariates="u", penalty=50).fit(X, classes)
    np.testing.assert_allclose(ours.predict_proba(X), theirs, atol=1e-4)


@pytest.mark.statistical
@pytest.mark.parametrize("family", TRUTHS)
def test_a_regressor_recovers_its_own_kind_of_slopes(family):
    model = getattr(ppl, f"{family}Regressor")(covariates="u", penalty=0.03)
    theta = model.fit(X, TRUTHS[family] * X["x"] + NOISE).coefficients(X)
    assert np.median(np.abs(theta["x"] - TRUTHS[family])) < 0.06
    np.testing.assert_allclose(theta["x"] * X["x"] + theta["intercept"], model.predict(X), atol=1e-10)


@pytest.mark.statistical
@pytest.mark.parametrize("family", TRUTHS)
def test_a_classifier_recovers_its_own_kind_of_probabilities(family):
    truth = expit(TRUTHS[family] * (X["x"] - 3))
    model = getattr(ppl, f"{family}Classifier")(covariates="u").fit(X, truth > CHANCE)
    # One slope for all rows errs by 0.13 or more.
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.085  # at worst 0.043 ± 0.011


NOISES = {
    "normal": stats.norm(),
    "laplace": stats.laplace(),
    "lopsided": stats.expon(-1),
    "cauchy": stats.cauchy(),
}


@pytest.mark.statistical
@pytest.mark.parametrize("count", [3, 10, 40, 500])
@pytest.mark.parametrize("noise", NOISES)
def test_spreads_cover_nine_in_ten_however_few_the_residuals(count, noise, rng):
    law, covered = NOISES[noise], []
    for residuals in law.rvs((40, count), random_state=rng):
        dist = Spread.fit(residuals, np.zeros(count)).around(np.zeros(1), np.zeros(1))
        covered.append(np.diff(law.cdf(np.ravel(dist.interval(0.9)))))
    error = np.std(covered, ddof=1) / np.sqrt(40)
    # Where no t with a variance fits, a spread promises 90% only to within the error of a share of `count`.
    slack = np.sqrt(0.9 * 0.1 / count)
    assert np.mean(covered) > 0.9 - (slack if noise == "cauchy" else min(slack, 0.01)) - 4 * error
    if count > 10:  # fewer only bound the spread
        assert np.mean(covered) < 0.9 + min(slack, 0.02) + 4 * error
