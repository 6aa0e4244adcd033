"""Each baseline recovers the kind of truth that it assumes, and spreads are honest."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import ppl_models as ppl
from ppl_models.personalized.spread import Spread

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
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.06


@pytest.mark.statistical
@pytest.mark.parametrize("count", [3, 10, 40, 500])
@pytest.mark.parametrize("noise", ["standard_normal", "standard_cauchy", "laplace", "lopsided"])
def test_spreads_cover_nine_in_ten_however_few_the_residuals(count, noise, rng):
    shape = (60, count + 300)
    draws = rng.exponential(size=shape) - 1 if noise == "lopsided" else getattr(rng, noise)(size=shape)
    covered = []
    for residuals in draws:
        dist = Spread.fit(residuals[:count], np.zeros(count)).around(np.zeros(1), np.zeros(1))
        covered.append(np.mean(np.abs(residuals[count:]) < dist.ppf(0.95)))
    error = np.std(covered) / np.sqrt(len(covered))
    assert np.mean(covered) > 0.89 - 4 * error
    assert np.mean(covered) < 0.92 + 4 * error or count <= 10  # a few residuals only bound the spread
