"""The Bayesian personalized models where the outcome is not a line in the predictors."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.base import clone

import ppl_models as ppl
from ppl_models.personalized.bayesian import remainder
from ppl_models.personalized.bayesian.holdout import FOLDS, deal_folds

from .. import saved
from .test_bayesian import Classifier, Regressor, apply

NOISE = 0.3


def curved(rows, seed, jump=1.0):
    """The slope of `a` jumps with `u`. The curve in `b` is even, so its best line is flat."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=["a", "b", "u"])
    signal = (1 + jump * (X["u"] > 0)) * X["a"] + X["b"] ** 2 - 4 / 3
    return X, signal + rng.normal(0, NOISE, rows), signal


@pytest.fixture(scope="module")
def model():
    return Regressor(covariates="u").fit(*curved(800, 0)[:2])


def test_a_curve_is_fitted_and_the_intervals_narrow_to_the_noise(model):
    X, y, signal = curved(2000, 1)
    dist = model.predict_dist(X)
    assert np.sqrt(np.mean((dist.mean() - signal) ** 2)) < 0.15
    assert np.median(dist.std()) == pytest.approx(NOISE, rel=0.15)
    assert 0.87 < np.mean(np.abs(dist.cdf(y) - 0.5) < 0.45) < 0.93
    curve = 64 / 45  # the variance of b²
    assert model.remainder_share_ == pytest.approx(curve / (curve + NOISE**2), abs=0.02)


def test_the_remainder_is_in_the_intercept_alone(model):
    X, lines = curved(50, 1)[0], model.without_remainder()
    np.testing.assert_allclose(apply(model.coefficients(X), X), model.predict(X), atol=1e-9)
    pd.testing.assert_frame_equal(model.coefficients(X)[["a", "b"]], lines.coefficients(X)[["a", "b"]])
    pd.testing.assert_frame_equal(lines.coefficients(X), lines.coefficients(X.assign(a=0.0, b=9.0)))
    lower, upper = model.coefficient_interval(X)
    assert lines.coefficients(X)["intercept"].between(lower["intercept"], upper["intercept"]).all()


def test_without_the_remainder_it_is_the_linear_fit(model):
    X, y, _ = curved(800, 0)
    linear = clone(model).set_params(nonlinear=False).fit(X, y)
    np.testing.assert_array_equal(model.without_remainder().predict(X, True), linear.predict(X, True))
    assert model.nonlinear
    assert linear.remainder_share_ == 0 < model.remainder_share_


def test_there_is_none_where_the_lines_are_right():
    for seed in range(3):
        X, y, _ = curved(800, seed)
        assert Regressor(covariates="u").fit(X, y - X["b"] ** 2).remainder_share_ == 0


@pytest.mark.parametrize("seed", [0, 1])
def test_copies_of_rows_do_not_pass_for_a_remainder(seed):
    X, y, _ = curved(400, seed)
    rows = np.random.default_rng(seed).integers(400, size=800)
    assert Regressor(covariates="u").fit(X.iloc[rows], (y - X["b"] ** 2).iloc[rows]).remainder_share_ == 0


def test_equal_rows_share_a_fold_unless_they_meet_by_chance():
    rng = np.random.default_rng(0)
    folds = deal_folds(rng.normal(size=(100, 3)).repeat(2, axis=0))
    np.testing.assert_array_equal(folds[::2], folds[1::2])
    np.testing.assert_array_equal(deal_folds(rng.integers(3, size=(200, 2)) * 1.0), np.arange(200) % FOLDS)


def test_target_rows_leave_sigma_and_loo_sound():
    (X, y, _), target = curved(800, 0), curved(2000, 1)[0].query("b > 1")
    tree = Regressor(covariates="u").fit(X, y, target).to_datatree()
    assert float(tree["posterior"]["sigma"].mean()) == pytest.approx(NOISE, rel=0.25)
    assert az.loo(tree).elpd / 800 == pytest.approx(stats.norm(0, NOISE).logpdf(NOISE), abs=0.3)


def test_beyond_the_data_the_curve_is_in_doubt(model):
    X = curved(50, 1)[0]
    assert model.predict_dist(X.assign(b=3.5)).std().min() > 2 * NOISE


def test_loo_and_sigma_describe_the_whole_model(model):
    X, y, _ = curved(2000, 1)
    tree = model.to_datatree()
    assert float(tree["posterior"]["sigma"].mean()) == pytest.approx(NOISE, rel=0.2)
    assert az.loo(tree).elpd / 800 == pytest.approx(model.predict_dist(X).logpdf(y).mean(), abs=0.2)


def test_a_curve_is_not_credited_to_personalization(tmp_path):
    (X, y, _), (X_new, y_new, _) = curved(400, 0, jump=0), curved(400, 1, jump=0)
    models = {"ours": Regressor(covariates="u"), "pooled": ppl.PopulationRegressor(covariates="u")}
    models = {name: each.fit(X, y) for name, each in models.items()}
    diagnosis = ppl.diagnose(models["ours"], X_new, y_new)
    assert abs(diagnosis["personalization"].value) < 0.1
    assert diagnosis["remainder"].value > 0.8
    ppl.compare(models, X_new, y_new).to_html(tmp_path / "report.html")
    assert diagnosis["personalization"].message in (tmp_path / "report.html").read_text()


def test_the_classifier_follows_a_curve():
    X, _, signal = curved(3000, 0)
    y = np.random.default_rng(1).random(3000) < expit(signal)
    fitted = Classifier(covariates="u").fit(X[:2000], y[:2000])
    errors = [
        np.abs(each.predict_proba(X[2000:])[:, 1] - expit(signal[2000:])).mean()
        for each in (fitted, fitted.without_remainder())
    ]
    assert errors[0] < 0.06 < errors[1] / 2


def test_rows_past_the_forests_sample_are_fitted_too(monkeypatch):
    monkeypatch.setattr(remainder, "FOREST_BLOCKS", 1)
    X, y, _ = curved(7000, 0)
    fitted = Regressor(covariates="u", draws=4).fit(X, y)
    residuals = y - fitted.likelihood().mean().mean(axis=(0, 1))
    assert residuals.std() == pytest.approx(NOISE, rel=0.1)


def test_a_model_of_format_1_stays_linear_when_it_is_saved_again_or_refitted(tmp_path):
    earlier = ppl.load(saved.FOLDER / "format-1" / "BayesianPersonalizedRegressor-laplace.ppl")
    ppl.save(earlier, tmp_path / "model.ppl")
    assert ppl.load(tmp_path / "model.ppl").remainder_share_ == 0
    assert not clone(earlier).nonlinear


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1e-6, 1e9]))
def test_order_units_and_batches_change_nothing(seed, unit):
    rng = np.random.default_rng(seed)
    X, y, _ = curved(160, seed)
    X = X.assign(u=X["u"].mask(rng.random(160) < 0.1), site=rng.choice(list("pqr"), 160))
    new = X[150:].assign(site=list("pqrs" * 3)[:10], b=1.5 * X["b"])
    fitted = Regressor(covariates=["u", "site"], draws=4).fit(X[:150], y[:150])
    assert fitted.remainder_share_ > 0.5
    expected = fitted.predict(new)
    np.testing.assert_allclose([fitted.predict(new[k : k + 1])[0] for k in range(10)], expected, atol=1e-9)
    rows = rng.permutation(150)
    other = clone(fitted).fit(X.assign(b=X["b"] * unit).iloc[rows, ::-1], y[rows])
    np.testing.assert_allclose(other.predict(new.assign(b=new["b"] * unit)), expected, atol=0.01)
