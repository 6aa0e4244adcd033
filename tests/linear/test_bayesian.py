import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import ppl_models as ppl


def correlated(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3)) @ [[1, 8, 0], [0, 5, 0.1], [0, 0, 0.1]] + [3, -20, 1]
    y = X @ [2, -0.3, 5] + 4 + rng.normal(0, 1.5, rows)
    return pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(y, name="out")


def test_exact_is_equations_21_and_22():
    X, y = correlated(40)
    x, t = np.c_[stats.zscore(X), np.ones(40)], stats.zscore(y)
    noise = np.linalg.lstsq(x, t)[1][0] / 40
    covariance = np.linalg.inv(x.T @ x / noise + np.eye(4))
    mean, std = ppl.BayesianLinearRegressor(inference="exact").fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose(mean, y.mean() + y.std(ddof=0) * (x @ covariance @ x.T @ t) / noise)
    np.testing.assert_allclose(std, y.std(ddof=0) * np.sqrt(np.diag(x @ covariance @ x.T) + noise))


def test_nuts_agrees_with_the_closed_form_within_monte_carlo_error():
    X, y = correlated(3000)
    sampled, exact = (ppl.BayesianLinearRegressor(inference=how).fit(X, y) for how in ("nuts", "exact"))
    summary = az.summary(sampled.to_datatree(pointwise=False), round_to="none")
    gap = summary["mean"] - [*exact.coef_, exact.intercept_, exact.sigma_]
    assert (gap.abs() < 4 * summary["mcse_mean"] + [0, 0, 0, 0, 0.002]).all()
    assert summary["r_hat"].max() < 1.01
    np.testing.assert_allclose(sampled.predict_dist(X * 9).std(), exact.predict_dist(X * 9).std(), rtol=0.05)


def test_nuts_with_the_users_priors_agrees_with_quadrature_over_the_noise():
    X, y = correlated(12)
    prior_mean, prior_std = np.array([1.0, 0, 0, 2]), np.array([0.5, 1, 3, 2])
    priors = dict(zip("abc", zip(prior_mean, prior_std, strict=True), strict=False))
    model = ppl.BayesianLinearRegressor(coef_prior=priors, intercept_prior=(2, 2), sigma_prior=3, draws=4000)
    model.fit(X, y)

    x, grid = np.c_[X, np.ones(12)], np.linspace(0.1, 12, 600)
    covariances = [x * prior_std**2 @ x.T + sigma**2 * np.eye(12) for sigma in grid]
    evidence = [stats.multivariate_normal.logpdf(y, x @ prior_mean, each) for each in covariances]
    weight = softmax(evidence + stats.halfnorm.logpdf(grid, scale=3))
    means = [prior_mean + (x * prior_std**2).T @ np.linalg.solve(c, y - x @ prior_mean) for c in covariances]
    summary = az.summary(model.to_datatree(pointwise=False), round_to="none")
    assert (np.abs(summary["mean"] - [*(weight @ means), weight @ grid]) < 4 * summary["mcse_mean"]).all()


def test_the_predictive_matches_the_mixture_over_draws():
    X, y = correlated(25)
    model = ppl.BayesianLinearRegressor().fit(X, y)
    mixture = logsumexp(model.log_likelihood(), axis=(0, 1)) - np.log(4000)
    np.testing.assert_allclose(model.predict_dist(X).logpdf(y), mixture, atol=0.03)


def test_more_columns_than_rows_samples_without_divergences():
    rng = np.random.default_rng(1)
    model = ppl.BayesianLinearRegressor().fit(rng.normal(size=(10, 25)), rng.normal(size=10))
    assert model.posterior_.stats["diverging"].mean() < 0.005


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_tree_directly():
    X, y = correlated(60)
    tree = ppl.BayesianLinearRegressor().fit(X, y).to_datatree()
    assert list(az.summary(tree).index) == ["coef[a]", "coef[b]", "coef[c]", "intercept", "sigma"]
    assert 3 < az.loo(tree).p < 7
    assert stats.kstest(az.loo_pit(tree)["out"], "uniform").pvalue > 0.05
    assert az.psense_summary(tree)["likelihood"].min() > 0.05
    for plot in (az.plot_trace, az.plot_forest, az.plot_ppc_dist, az.plot_energy):
        assert plot(tree).viz["figure"].item().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coef_prior": {"z": (0, 1)}}, "'z'"),
        ({"coef_prior": (0, 0)}, "standard deviation in coef_prior"),
        ({"sigma_prior": -1}, "sigma_prior"),
        ({"inference": "advi"}, "'nuts' or 'exact'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ppl.BayesianLinearRegressor(**options).fit(*correlated(20))
