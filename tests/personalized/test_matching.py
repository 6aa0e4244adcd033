"""Personalized regression on tables whose coefficients are known."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

import ppl_models as ppl
from comparisons.personalized import simulations
from ppl_models.personalized.matching import objectives

from ..seeds import generator, seed_of

FIXED = {"rank": 2, "gamma": 0.1, "l1": 0, "trend": 3, "freedom": 0.3}


def fitted(data, **settings):
    return ppl.PersonalizedRegressor(covariates=data.covariates, **settings).fit(data.train.X, data.train.y)


def slope_table(slopes, covariates, noise=0.1):
    rng = generator(1)
    X = pd.DataFrame({"x": rng.normal(size=len(slopes)), **covariates})
    return X, slopes * X["x"] + rng.normal(0, noise, len(X))


def slope_error(model, X, slopes):
    return np.sqrt(np.mean((model.coefficients(X)["x"] - slopes) ** 2))


@pytest.fixture(scope="module")
def data():
    return simulations.thresholds(500, 2, 3, seed_of())


@pytest.fixture(scope="module")
def model(data):
    return fitted(data)


def test_the_objective_equals_a_case_worked_by_hand():
    value = objectives.personalized(
        **{
            name: pt.as_tensor(np.array(values, dtype=float))
            for name, values in {
                "center": [1, 0],
                "departures": [[0], [1]],
                "directions": [[5, 0]],
                "unit": 0.5,
                "stretch": [2],
                "x": [[1, 1], [2, 1]],
                "y": [2, 5],
                "gaps": [[1]],
                "trend": [[0], [1]],
                "prior_sd": [1, 1],
                "freedom": 2,
                "l1": 0.1,
                "gamma": 3,
                "upsilon": 4,
            }.items()
        },
        site=sparse.csr_matrix(np.eye(2)),
        pairs=sparse.csr_matrix([[1.0, -1.0]]),
        binary=False,
    )
    # Z is (0, 3), the slopes are 1 and 4, the residuals are 1 and −3, and ρ is 1.
    loss, l1, matching, metric, priors = (1 + 9) / 2, 0.1 * 5, 3 * (1 - 3) ** 2 / 2, 4 / 2, 1
    assert value.eval(mode="FAST_COMPILE") == pytest.approx(loss + l1 + matching + metric + priors, abs=0.005)


@pytest.mark.statistical
def test_defaults_recover_the_coefficients_and_cover_new_rows(data, model):
    assert data.recovery_error(model.coefficients(data.test.X)) < 0.14  # 0.092 ± 0.007
    covered = data.test.y.between(*model.predict_dist(data.test.X).interval(0.9)).mean()
    assert covered == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / 500 + 0.09 / 1000))  # training and test rows


@pytest.mark.statistical
def test_the_metric_favours_the_covariates_that_matter(data, model):
    assert list(model.covariate_weights_.index) == data.covariates != data.relevant
    assert model.covariate_weights_[data.relevant].sum() > 0.9


def test_coefficients_give_the_prediction_in_the_users_units(data, model):
    X = data.test.X.set_axis(range(5, 1005))
    theta = model.coefficients(X)
    applied = theta["x0"] * X["x0"] + theta["x1"] * X["x1"] + theta["intercept"]
    np.testing.assert_allclose(applied.loc[X.index], model.predict(X), atol=1e-10)


@pytest.mark.statistical
def test_the_embedding_follows_the_training_rows(data, model):
    deviations = model.embedding_ @ model.dictionary_
    assert np.corrcoef(deviations[:, 0], data.train.coefficients["x0"])[0, 1] > 0.97  # 0.989 ± 0.004
    assert model.converged_
    assert model.loss_history_[-1] < model.loss_history_[0]


def test_coefficients_have_the_rank_asked_for(data):
    theta = fitted(data, **FIXED | {"rank": 1}).coefficients(data.test.X)
    assert np.linalg.matrix_rank(theta - theta.mean(), tol=1e-8) == 1


@pytest.mark.statistical
def test_constant_coefficients_cost_nothing():
    data = simulations.constant(150, 4, 3, seed_of())
    pooled = ppl.PopulationRegressor(covariates=data.covariates).fit(data.train.X, data.train.y)
    ours, theirs = (
        np.mean((each.predict(data.test.X) - data.test.y) ** 2) for each in (fitted(data), pooled)
    )
    assert ours < 1.03 * theirs  # the ratio is 1 ± 0.006


@pytest.mark.statistical
def test_distance_matching_recovers_coefficients_without_the_trend():
    data = simulations.thresholds(300, 2, 1, seed_of())
    with_it, without = (
        data.recovery_error(fitted(data, **settings).coefficients(data.test.X))
        for settings in (FIXED | {"trend": 0, "freedom": 10, "gamma": gamma} for gamma in (10, 0))
    )
    assert with_it < without / 2  # 0.11 ± 0.02 against 0.47 ± 0.1


@pytest.mark.statistical
def test_the_l1_penalty_removes_a_useless_slope():
    data = simulations.thresholds(200, 2, 1, seed_of(), noise=0.5)
    X = data.train.X.assign(useless=generator(5).normal(size=200))

    def sizes(l1):
        model = ppl.PersonalizedRegressor(covariates="u0", **FIXED | {"rank": 4, "trend": 1, "l1": l1})
        return model.fit(X, data.train.y).coefficients(X).abs().mean()

    plain, sparser = sizes(0), sizes(0.2)
    assert sparser["useless"] < 0.5 * plain["useless"]  # 0.15 ± 0.1 times
    assert sparser["x0"] > 0.3 * plain["x0"]  # 0.67 ± 0.1 times


@pytest.mark.statistical
def test_the_classifier_follows_a_slope_that_changes_sign(rng):
    X = pd.DataFrame({"x": rng.normal(size=800), "u": rng.random(800), "noise": rng.random(800)})
    truth = expit(np.where(X["u"] > 0.5, 2, -2) * X["x"])
    model = ppl.PersonalizedClassifier(covariates=["u", "noise"]).fit(X, rng.random(800) < truth)
    # Mostly 0.04 ± 0.005, but 0.1 in the one table in ten where tuning shrinks too hard. One slope has 0.28.
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < np.abs(truth - 0.5).mean() / 2
    assert model.covariate_weights_["u"] > 0.8


@pytest.mark.statistical
def test_with_no_predictors_the_intercept_varies_with_dates():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    level = np.sin(np.arange(200) / 20)
    y = level + generator().normal(0, 0.1, 200)
    model = ppl.PersonalizedRegressor(covariates="day", **FIXED | {"rank": 1}).fit(X, y)
    np.testing.assert_allclose(model.coefficients(X), level[:, None], atol=0.2)  # the worst is 0.11 ± 0.015
    assert model.predict_dist(X[-1:] + pd.Timedelta(days=300)).std()[0] > 0.5


@pytest.mark.statistical
@pytest.mark.parametrize("levels", [3, 400])
def test_levels_get_their_own_slopes_and_a_new_level_the_pooled_one(levels):
    codes = np.arange(4000) % levels
    slopes = generator().normal(1, 1, levels)[codes]
    X, y = slope_table(slopes, {"shop": [f"shop {code}" for code in codes]})
    model = ppl.PersonalizedRegressor(covariates="shop", **FIXED | {"freedom": 3, "gamma": 0.01}).fit(X, y)
    assert slope_error(model, X, slopes) < 0.1
    new = pd.DataFrame({"x": 2.0, "shop": ["shop 0", "elsewhere", None]})
    np.testing.assert_allclose(model.coefficients(new)["x"][1:], slopes.mean(), atol=0.2)
    known, *unknown = model.predict_dist(new).std()
    np.testing.assert_allclose(unknown, 2 * slopes.std(), rtol=0.3)
    assert known < 0.3


@pytest.mark.statistical
def test_a_missing_covariate_is_averaged_over_and_the_others_still_count():
    u, v = generator().random((2, 500))
    X, y = slope_table(4 * u**2 + 2 * v, {"u": u, "v": v})
    model = ppl.PersonalizedRegressor(covariates=["u", "v"], **FIXED).fit(X, y)
    assert slope_error(model, X.assign(u=np.nan), 4 / 3 + 2 * v) < 0.4  # a third of what u varies it by
    assert model.predict_dist(X.assign(u=np.nan)).std().mean() > 2 * model.predict_dist(X).std().mean()


@pytest.mark.statistical
def test_the_users_distance_joins_the_ends_of_a_day():
    def around_the_clock(a, b):
        return np.minimum((a - b) % 24, (b - a) % 24)

    hour = generator().uniform(0, 24, 300)
    X, y = slope_table(np.sin(hour * np.pi / 12), {"hour": np.where(np.arange(300) < 5, np.nan, hour)})
    next_day = X[5:].assign(hour=hour[5:] + 24)
    for distance in ({"hour": around_the_clock}, lambda a, b: around_the_clock(a["hour"], b["hour"])):
        model = ppl.PersonalizedRegressor(covariates="hour", distance=distance, **FIXED).fit(X, y)
        assert slope_error(model, next_day, np.sin(hour[5:] * np.pi / 12)) < 0.12  # 0.05 ± 0.017


def test_running_out_of_steps_warns(data):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not fitted(data, **FIXED | {"trend": 0, "freedom": 10}, max_iter=1).converged_


@pytest.mark.parametrize(
    "option", [{"rank": 0}, {"rank": 4}, {"rank": 1.5}, {"gamma": -1}, {"l1": "cv"}, {"n_neighbors": 32}]
)
def test_a_bad_option_is_refused_by_name(data, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fitted(data, **option)
