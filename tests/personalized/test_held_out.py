"""Intervals of the models that learn their spread from held-out rows, where new rows are unlike those."""

import numpy as np
import pandas as pd
import pytensor
import pytest
from scipy.special import expit
from sklearn.base import clone

import ppl_models as ppl
from ppl_models.personalized.matching.optimizer import minimize

from ..seeds import generator

MODELS = [
    ppl.PersonalizedRegressor(rank=2, gamma=0.1, l1=0, trend=3, freedom=0.3),
    ppl.VaryingCoefficientRegressor(penalty=0.1),
    ppl.MixtureRegressor(n_components=3, penalty=1),
    ppl.NeuralRegressor(width=4, penalty=0.3),
]
LEVEL_ONLY = clone(MODELS[0]).set_params(rank=1)
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def fitted(model, covariates, X, y):
    return clone(model).set_params(covariates=covariates).fit(X, y)


def covered(model, X, y):
    return y.between(*model.predict_dist(X).interval(0.9)).mean()


@pytest.mark.statistical
@every_model
def test_intervals_cover_later_years_and_stay_sharp_in_earlier_ones(model, rng):
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("xabc"))
    X["year"] = np.r_[rng.uniform(0, 10, 300), rng.uniform(15, 20, 300)]
    y = X["year"] + (1 + 0.2 * X["year"]) * X["x"] + rng.normal(0, 0.5, 600)
    model = fitted(model, ["year", *"abc"], X[:300], y[:300])
    assert covered(model, X[300:], y[300:]) > 0.85
    assert model.predict_dist(X[:300]).std().mean() < 1.15  # at most 0.89 ± 0.05, and y deviates by 3.6


@pytest.mark.statistical
def test_a_classifier_is_less_sure_in_later_years(rng):
    X = pd.DataFrame({"year": rng.uniform(0, 10, 400)})
    model = ppl.VaryingCoefficientClassifier(covariates="year").fit(X, rng.random(400) < expit(X["year"] - 5))
    last, later = model.predict_proba(pd.DataFrame({"year": [X["year"].max(), 20]}))[:, 1]
    assert 0.5 < later < 0.9 < last


@pytest.mark.parametrize("model", MODELS[:2], ids=lambda model: type(model).__name__)
def test_copies_of_rows_change_nothing(model, rng):
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("xab"))
    y, twice = X["x"] + rng.normal(size=80), np.repeat(range(80), 2)
    once, again = fitted(model, ["a", "b"], X, y), fitted(model, ["a", "b"], X.iloc[twice], y.iloc[twice])
    np.testing.assert_allclose(again.predict(X, return_std=True), once.predict(X, return_std=True), atol=0.02)


@pytest.mark.statistical
def test_intervals_cover_new_patients(rng):
    def visits(patients, each):
        patient = np.arange(patients * each) // each
        X = pd.DataFrame(rng.normal(size=(patients, 2))[patient], columns=["age", "weight"])
        return X, pd.Series(rng.normal(size=patients)[patient] + rng.normal(0, 0.3, len(X)))

    model = fitted(LEVEL_ONLY, ["age", "weight"], *visits(100, 5))
    assert covered(model, *visits(1000, 1)) > 0.9 - 4 * 0.03  # the error of a share of 100 patients


@pytest.mark.statistical
def test_a_shock_that_one_dates_rows_share_is_not_forecast():
    rng, day = generator(), np.arange(800) // 10
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})
    y = rng.normal(size=80)[day] + rng.normal(0, 0.3, 800)
    assert fitted(LEVEL_ONLY, "day", X, y).predict_dist(X[-1:]).std()[0] > 0.7  # 1.24 ± 0.13; by rows, 0.3


@pytest.mark.statistical
def test_a_classifier_keeps_the_curve_of_a_year_and_its_square():
    rng, year = generator(), np.linspace(1960, 2010, 600)
    X, truth = np.c_[year, year**2], expit(1 - 2 * ((year - 1985) / 15) ** 2)
    model = ppl.PopulationClassifier().fit(X, rng.random(600) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.08  # a flat line's is 0.23


@pytest.mark.statistical
def test_a_predictor_that_never_varied_has_an_unknown_effect(rng):
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["x", "u"]).assign(married=0)
    model = fitted(MODELS[1], "u", X, y := X["x"] + rng.normal(0, 0.3, 100))
    assert model.predict_dist(X).std().max() < 0.5  # 0.31 ± 0.02
    assert model.predict_dist(X.assign(married=1)).std().min() > 0.8 * y.std()


def test_pytensors_single_precision_changes_nothing():
    def squares(*, center, y, binary):
        return ((center - y) ** 2).sum()

    with pytensor.config.change_flags(floatX="float32"):
        found = minimize(squares, {"center": 0.0}, {"center": 1.0}, {"y": np.array([0.1, 0.3])}, False, 1e-12)
    assert found.values["center"] == pytest.approx(0.2)
