"""Summaries, contrasts, draws, priors and the PyMC model all follow from one law."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import special, stats

import ppl_models as ppl

Regressor, Classifier = ppl.BayesianPersonalizedRegressor, ppl.BayesianPersonalizedClassifier
COVARIATES = ["sex", "age"]


def trial(rows, rng, difference=1.0):
    X = pd.DataFrame({"dose": rng.normal(2, 1, rows), "smokes": rng.choice(["no", "yes"], rows)})
    X = X.assign(sex=rng.choice(["F", "M"], rows), age=rng.uniform(20, 80, rows))
    return X, 0.5 * X["dose"] + (X["smokes"] == "yes") * (0.3 + difference * (X["sex"] == "F")) - 1


def error(row):
    return (row["upper"] - row["lower"]) / 3.29


@pytest.mark.statistical
def test_a_specified_interaction_is_that_of_least_squares(rng):
    X, eta = trial(1200, rng, 0.1)
    y = eta + rng.normal(size=1200)
    model = Regressor(covariates=COVARIATES, vary={"smokes": ["sex"]}).fit(X, y)
    reference, name = smf.ols("y ~ dose + smokes * sex", X.assign(y=y)).fit(), "smokes[T.yes]:sex[T.M]"
    contrast = model.contrast("smokes", {"sex": "M"}, {"sex": "F"})
    assert contrast["estimate"] == pytest.approx(reference.params[name], abs=reference.bse[name] / 2)
    assert error(contrast) == pytest.approx(reference.bse[name], rel=0.15)
    assert model.effects(by=["sex", "age"]).loc["dose"].shape == (8, 3)
    by_sex = model.effects(by="sex").loc["smokes[yes]", "estimate"]
    assert by_sex["M"] - by_sex["F"] == pytest.approx(contrast["estimate"], abs=0.02)


@pytest.mark.statistical
def test_contrasts_cover_a_difference_too_small_to_find(rng):
    covered = []
    for _ in range(50):
        X, eta = trial(400, rng, 0.4)  # two standard errors
        model = Regressor(covariates=COVARIATES, nonlinear=False).fit(X, eta + rng.normal(size=400))
        contrast = model.contrast("smokes", {"sex": "F"}, {"sex": "M"})
        covered.append(contrast["lower"] < 0.4 < contrast["upper"])
    # Shrinkage toward no difference costs most at about this size, where the share is 0.85.
    assert sum(covered) >= stats.binom.ppf(0.002, 50, 0.85)


@pytest.mark.statistical
def test_a_curve_in_a_predictor_is_no_varying_slope(rng):
    alarms = 0
    for _ in range(6):
        u = rng.normal(size=600)
        X = pd.DataFrame({"x": 0.8 * rng.normal(size=600) + 0.6 * u, "u": u})
        model = Regressor(covariates="u").fit(
            X, X["x"] + 0.3 * X["x"] ** 2 + np.sin(u) + 0.5 * rng.normal(size=600)
        )
        alarms += model.variation_probability_["x"] > 0.9
        assert model.remainder_share_ > 0.15  # 0.41 ± 0.05
    assert alarms <= 1  # at a rate of 1%, more has a chance of 0.15%


@pytest.mark.statistical
def test_draws_are_joint_and_agree_with_the_intervals(rng):
    X, eta = trial(600, rng)
    model = Regressor(covariates=COVARIATES, draws=2000).fit(
        X, eta + np.sin(X["age"] / 9) + rng.normal(size=600)
    )
    grid = pd.DataFrame({"sex": ["F", "M", "F"], "age": [30.0, 30.0, 30.0]})
    draws, (lower, upper) = model.coefficient_draws(grid), model.coefficient_interval(grid)
    assert draws.dims == ("chain", "draw", "row", "term")
    for bound, level in [(lower, 0.05), (model.coefficients(grid), 0.5), (upper, 0.95)]:
        assert (
            np.abs((draws.quantile(level, ("chain", "draw")).values - bound) / (upper - lower)).max().max()
            < 0.04
        )
    np.testing.assert_allclose(draws.sel(row=0), draws.sel(row=2))
    difference = (draws.sel(row=0) - draws.sel(row=1)).sel(term="smokes[yes]")
    contrast = model.contrast("smokes", {"sex": "F", "age": 30}, {"sex": "M", "age": 30})
    assert difference.std().item() == pytest.approx(error(contrast), rel=0.05)  # ± 0.6%


@pytest.mark.statistical
def test_ratios_and_marginal_effects_of_a_rate(rng):
    ratios = []
    for _ in range(3):  # the median of three, since a curve chosen by chance can move a slope by its error
        X, eta = trial(1500, rng, 0)
        y = rng.poisson(np.exp(eta))
        model = Regressor(covariates=COVARIATES, family="poisson", vary=False, nonlinear=False).fit(X, y)
        margins = smf.poisson("y ~ dose + smokes", X.assign(y=y)).fit(disp=0).get_margeff(dummy=True)
        found = model.effects(scale="outcome").loc[["smokes[yes]", "dose"]]
        ratios.append([found["estimate"] / margins.margeff, error(found) / margins.margeff_se])
    estimates, errors = np.median(ratios, axis=0)
    np.testing.assert_allclose(estimates, 1, atol=0.1)  # ± 0.02
    np.testing.assert_allclose(errors, 1, atol=0.25)  # 1.08 ± 0.04
    np.testing.assert_allclose(model.summary(scale="ratio").iloc[:, :3], np.exp(model.summary().iloc[:, :3]))
    assert not model.variation_probability_.drop("intercept").any()


@pytest.mark.statistical
def test_a_period_joins_the_ends(rng):
    X = pd.DataFrame({"x": rng.normal(size=600), "hour": rng.uniform(0, 24, 600)})
    y = X["x"] * np.cos(X["hour"] * np.pi / 12) + 0.3 * rng.normal(size=600)
    model = Regressor(covariates="hour", periodic={"hour": 24}).fit(X, y)
    slopes = model.coefficients(pd.DataFrame({"hour": [0, 24, 23.99, 36]}))["x"]
    np.testing.assert_allclose(slopes[:3], slopes[0], atol=0.01)
    np.testing.assert_allclose(slopes[[0, 3]], [1, -1], atol=0.2)


@pytest.mark.statistical
def test_a_predictor_that_never_varied_keeps_its_prior(rng):
    X, eta = trial(300, rng)
    y = eta + 0.3 * rng.normal(size=300)
    model = Regressor(covariates=COVARIATES).fit(X.assign(married=0.0), y)
    assert error(model.summary().loc["married"]) == pytest.approx(y.std(), rel=0.02)
    assert model.predict_dist(X.assign(married=1.0)).std().min() > 0.9 * y.std()


@pytest.mark.statistical
@pytest.mark.parametrize("prior", ["normal", "truncated"])
def test_a_prior_gives_the_closed_form(prior, rng):
    X, eta = trial(200, rng, 0)
    y = eta - 0.4 * (X["smokes"] == "yes") + rng.normal(size=200)
    dists = {
        "flat": pm.Normal.dist(0, 1000),
        "normal": pm.Normal.dist(1, 0.1),
        "truncated": pm.Uniform.dist(0, 99),
    }
    flat, model = (
        Regressor(covariates=COVARIATES, priors={"smokes": dists[name]}, draws=4000).fit(X, y)
        for name in ("flat", prior)
    )
    mean, std = flat.summary().loc["smokes[yes]", "estimate"], error(flat.summary().loc["smokes[yes]"])
    precision = std**-2 + 100
    exact = stats.norm((mean / std**2 + 100) / precision, precision**-0.5)
    if prior == "truncated":
        exact = stats.truncnorm(-mean / std, np.inf, mean, std)
    found = model.summary().loc["smokes[yes]"].to_numpy()[:3]
    np.testing.assert_allclose(found, [exact.mean(), *exact.interval(0.9)], atol=exact.std() / 5)
    tree = model.set_params(draws=300).fit(X, y).to_datatree()
    drawn = tree["prior"]["average_coefficient"].sel(term="smokes[yes]")
    assert drawn.mean().item() == pytest.approx(1 if prior == "normal" else 49.5, rel=0.07)
    assert tree["prior_predictive"]["y"].shape == (4, 300, 200)
    with pytest.warns(FutureWarning):
        sensitivity = az.psense_summary(tree)
    assert (sensitivity.loc["average_coefficient[smokes[yes]]", "prior"] > 0.1) == (prior == "normal")


@pytest.mark.statistical
@pytest.mark.parametrize("family", ["auto", "t", "negativebinomial", "hurdle_gamma"])
def test_the_likelihood_and_the_replicates_average_to_the_predictive_distribution(family, rng):
    X, eta = trial(400, rng)
    y = (
        eta + rng.standard_t(4, 400)
        if family in ("auto", "t")
        else rng.poisson(np.exp(eta) * rng.gamma(2, 2, 400))
    )
    model = Regressor(covariates=COVARIATES, family=family, nonlinear=False, draws=250).fit(X, y)
    tree, dist = model.to_datatree(), model.predict_dist(X)
    averaged = special.logsumexp(tree["log_likelihood"]["y"].values, axis=(0, 1)) - np.log(1000)
    assert np.quantile(np.abs(averaged - dist.logpdf(y)), 0.95) < 0.05
    below = (tree["posterior_predictive"]["y"].values <= np.asarray(y)).mean(axis=(0, 1))
    np.testing.assert_allclose(below, dist.cdf(y), atol=0.08)  # five errors of a share of 1,000 draws


@pytest.mark.statistical
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_nuts_on_the_pymc_model_agrees_with_the_fast_posterior(kind, rng):
    X, eta = trial(600, rng, 1.8)
    amounts = (rng.random(600) < 0.5) * rng.gamma(3, np.exp(eta / 3))
    y = amounts if kind is Regressor else eta + rng.logistic(size=600) > 0
    models = [kind(covariates=COVARIATES, inference=way, chains=2).fit(X, y) for way in ("laplace", "nuts")]
    fast, sampled = (model.summary() for model in models)
    # The sampled mean has an error of 0.03, and the width one of 0.03.
    assert np.abs((sampled["estimate"] - fast["estimate"]) / error(fast)).max() < 0.3
    np.testing.assert_allclose(error(sampled), error(fast), rtol=0.15)
    if kind is Regressor:
        assert models[1].predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vary": {"smokes": ["dose"]}}, "'dose', which is no covariate"),
        ({"vary": {"weight": ["sex"]}}, "'weight', which is no predictor"),
        ({"vary": ["smokes"]}, "vary must be a dictionary"),
        ({"periodic": {"sex": 2}}, "periodic names 'sex'"),
        ({"priors": {"dose": (0, 1)}}, "must be one continuous PyMC distribution"),
    ],
)
def test_a_bad_specification_is_named(options, cause, rng):
    with pytest.raises(ValueError, match=cause):
        Regressor(covariates=COVARIATES, **options).fit(*trial(30, rng))
