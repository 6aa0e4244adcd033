import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

import ppl_models as ppl

from ..seeds import generator, seed_of


def correlated(rows, seed=0):
    rng = generator(seed)
    X = rng.normal(size=(rows, 3)) @ [[1, 8, 0], [0, 5, 0.1], [0, 0, 0.1]] + [3, -20, 1]
    y = X @ [2, -0.3, 5] + 4 + rng.normal(0, 1.5, rows)
    return pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(y, name="out")


def test_the_plug_in_form_is_equations_21_and_22():
    X, y = correlated(40)
    x, t = np.c_[stats.zscore(X), np.ones(40)], stats.zscore(y)
    noise = np.linalg.lstsq(x, t)[1][0] / 40
    covariance = np.linalg.inv(x.T @ x / noise + np.eye(4))
    mean, std = ppl.BayesianLinearRegressor(plug_in=True).fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose(mean, y.mean() + y.std(ddof=0) * (x @ covariance @ x.T @ t) / noise)
    np.testing.assert_allclose(std, y.std(ddof=0) * np.sqrt(np.diag(x @ covariance @ x.T) + noise))


@pytest.mark.statistical
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("table", ["weights and groups", "more columns than rows"])
def test_nuts_agrees_with_the_exact_draws_within_monte_carlo_error(table, rng):
    X, y = correlated(30)
    X, options, weight = X.assign(g=X.index // 3), {"groups": "g"}, rng.lognormal(0, 0.5, 30)
    if table == "more columns than rows":
        X, y, options, weight = rng.normal(size=(10, 25)), y[:10], {}, None
    sampled, exact = (
        ppl.BayesianLinearRegressor(**how, **options).fit(X, y, weight).to_datatree(pointwise=False)
        for how in ({"inference": "nuts"}, {})
    )
    ours, theirs = (az.summary(each, round_to="none") for each in (sampled, exact))
    for moment in ("mean", "sd"):
        error = np.hypot(ours[f"mcse_{moment}"], theirs[f"mcse_{moment}"])
        assert ((ours[moment] - theirs[moment]).abs() < 4.5 * error).all()
    assert sampled["sample_stats"]["diverging"].mean() < 0.005
    assert az.plot_energy(sampled).viz["figure"].item().axes
    assert "sample_stats" not in exact


def test_one_chain_gets_one_warning():
    with pytest.warns(ConvergenceWarning) as caught:
        ppl.BayesianLinearRegressor(inference="nuts", chains=1, draws=100).fit(*correlated(30))
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_independent_draws_have_no_chains_to_judge():
    model = ppl.BayesianLinearRegressor(chains=1).fit(*correlated(30))
    assert not {"r_hat", "ess", "divergences"} & set(ppl.diagnose(model).table.index)


@pytest.mark.statistical
@pytest.mark.parametrize("inference", ["exact", "nuts"])
def test_the_posterior_under_the_users_priors_is_that_of_the_rows_joint_normal(inference):
    X, y = correlated(12)
    prior_mean, prior_std = np.array([1.0, 0, 0, 2]), np.array([0.5, 1, 3, 2])
    priors = dict(zip("abc", zip(prior_mean, prior_std, strict=True), strict=False))
    model = ppl.BayesianLinearRegressor(coef_prior=priors, intercept_prior=(2, 2), sigma_prior=3, draws=4000)
    model.set_params(inference=inference).fit(X, y)

    x, grid = np.c_[X, np.ones(12)], np.linspace(0.1, 12, 600)
    covariances = [x * prior_std**2 @ x.T + sigma**2 * np.eye(12) for sigma in grid]
    evidence = [stats.multivariate_normal.logpdf(y, x @ prior_mean, each) for each in covariances]
    weight = softmax(evidence + stats.halfnorm.logpdf(grid, scale=3))
    means = [prior_mean + (x * prior_std**2).T @ np.linalg.solve(c, y - x @ prior_mean) for c in covariances]
    expected = [*(weight @ means), weight @ grid]
    summary = az.summary(model.to_datatree(pointwise=False), round_to="none")
    assert (np.abs(summary["mean"] - expected) < 4 * summary["mcse_mean"]).all()
    np.testing.assert_allclose([*model.coefficients_, model.sigma_], expected, rtol=1e-4)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:Column 'site'")
def test_mean_draws_are_each_draws_line():
    X, y = correlated(40)
    X["site"] = np.resize(["east", "west"], 40)
    model = ppl.BayesianLinearRegressor().fit(X, y)
    new = X[5:8].assign(site=["east", "west", "north"])
    terms = np.c_[new[["a", "b", "c"]], [0, 1, 0.5], np.ones(3)]
    draws = model.mean_draws(new)
    assert list(draws["row"]) == [5, 6, 7]
    np.testing.assert_allclose(draws, model.coefficient_draws().to_numpy() @ terms.T)
    np.testing.assert_allclose(draws.mean(["chain", "draw"]), model.predict(new), atol=0.05)


@pytest.mark.statistical
def test_the_predictive_matches_the_mixture_over_draws():
    X, y = correlated(25)
    model = ppl.BayesianLinearRegressor(inference="exact", draws=10_000).fit(X, y)
    mixture = logsumexp(model.log_likelihood(), axis=(0, 1)) - np.log(40_000)
    np.testing.assert_allclose(model.predict_dist(X).logpdf(y), mixture, atol=0.03)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_loo_is_what_a_refit_without_the_row_predicts():
    X, y = correlated(60)
    model = ppl.BayesianLinearRegressor(inference="exact", draws=5000)
    loo = az.loo(model.fit(X, y).to_datatree()).elpd_i[:10]
    model.set_params(draws=4)
    refits = [model.fit(X.drop(i), y.drop(i)).predict_dist(X[i : i + 1]).logpdf(y[i])[0] for i in range(10)]
    np.testing.assert_allclose(loo, refits, atol=0.02, rtol=0.02)


@pytest.mark.statistical
def test_draws_are_joint_over_terms_and_agree_with_the_summary():
    X, y = correlated(50)
    model = ppl.BayesianLinearRegressor(inference="exact").fit(X, y)
    draws = model.coefficient_draws(X[7:9])
    assert draws.dims == ("chain", "draw", "row", "term")
    below = (draws.sel(row=8) < model.summary(0.8)["lower"].to_numpy()).mean(["chain", "draw"])
    np.testing.assert_allclose(below, 0.1, atol=4 * (0.09 / 4000) ** 0.5)
    line = draws.sel(row=8).to_numpy() @ [*X.loc[8], 1]
    variance = line.var() + np.mean(model.posterior_.draws["sigma"] ** 2)
    assert variance == pytest.approx(model.predict_dist(X[8:9]).var()[0], rel=0.03)


@pytest.mark.statistical
def test_a_prior_decides_the_effect_of_a_predictor_that_never_varied():
    X, y = correlated(50)
    model = ppl.BayesianLinearRegressor(inference="exact", coef_prior={"d": (7, 0.5)}).fit(X.assign(d=2), y)
    np.testing.assert_allclose(model.predict(X.assign(d=3)) - model.predict(X.assign(d=2)), 7)
    np.testing.assert_allclose(
        model.summary().loc["d"], 7 + 0.5 * stats.norm.ppf([0.5, 0.05, 0.95]), atol=0.08
    )


@pytest.mark.parametrize("options", [{}, {"coef_prior": {"a": (1, 0.5)}, "intercept_prior": (2, 3)}])
def test_the_pymc_model_has_the_fits_own_density(options):
    X, y = correlated(20)
    fitted = ppl.BayesianLinearRegressor(inference="exact", draws=5, chains=1, **options).fit(X, y)
    model, draws = fitted.to_pymc(), {name: each[0] for name, each in fitted.posterior_.draws.items()}
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    theirs = [
        logp({"coef": coef, "level": intercept + coef @ X.mean(), "sigma_log__": np.log(sigma)})
        for coef, intercept, sigma in zip(draws["coef"], draws["intercept"], draws["sigma"], strict=True)
    ]
    ours = fitted.log_likelihood()[0].sum(axis=1) + sum(fitted.posterior_.log_prior.values())[0]
    assert np.ptp(theirs - ours) < 1e-6


@pytest.mark.filterwarnings("ignore:The effect of Potentials")
def test_pymc_draws_from_the_prior_with_groups_and_weights():
    X, y = correlated(40)
    fitted = ppl.BayesianLinearRegressor(inference="exact", groups="g", draws=4)
    model = fitted.fit(X.assign(g=X.index // 5), y, sample_weight=1 + X.index % 3).to_pymc()
    tree = pm.sample_prior_predictive(
        20, model=model, random_seed=seed_of(), compile_kwargs={"mode": "FAST_COMPILE"}
    )
    assert list(tree["prior"]["predictor"].to_numpy()) == ["a", "b", "c"]
    assert tree["prior"]["group_effect"].shape == (1, 20, 8, 4)
    np.testing.assert_array_equal(tree["observed_data"]["out"], y)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The effect of Potentials")
def test_the_pymc_model_takes_new_rows_of_known_and_new_groups():
    X, y = correlated(40)
    fitted = ppl.BayesianLinearRegressor(groups="g", draws=4)
    model = fitted.fit(X.assign(g=np.resize([*"zyxw"], 40)), y, sample_weight=1 + X.index % 3).to_pymc()
    quick = {"random_seed": seed_of(), "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with model:
        # Any draws will do, if they have little noise.
        draws = pm.sample_prior_predictive(100, **quick)["prior"].to_dataset()
        draws["sigma"] = 1e-9 * draws["sigma"]
        known = pd.Index(model.coords["group"]).get_indexer(["x", "z", "new", "new"])
        pm.set_data({"X": np.tile(X.mean(), (4, 1)), "group_of_row": known}, coords={"obs": range(4)})
        new = pm.sample_posterior_predictive(draws, predictions=True, progressbar=False, **quick)
    own = new["predictions"]["out"] - draws["level"]
    np.testing.assert_allclose(
        own[..., :2], draws["group_effect"].sel(group=["x", "z"], term="intercept"), atol=1e-5
    )
    standardized = own[0, :, 2] / draws["group_sd"].sel(term="intercept")[0]
    assert stats.kstest(standardized, "norm").pvalue > 0.001
    np.testing.assert_allclose(own[..., 2], own[..., 3], atol=1e-5)


def test_an_outcome_may_have_any_name_of_the_pymc_model():
    X, y = correlated(20)
    fitted, X = ppl.BayesianLinearRegressor(groups="g", draws=4), X.assign(g=[None, *range(3)] * 5)
    model = fitted.fit(X, y, 1 + X.index % 3).to_pymc()
    for name in [*model.named_vars, *model.coords, "sigma_log__", "a/b", "a::b", ":"]:
        model = fitted.fit(X, y.rename(name), 1 + X.index % 3).to_pymc()
        assert model.observed_RVs[0].name not in [each.name for each in model.value_vars]


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_tree_directly():
    X, y = correlated(60)
    tree = ppl.BayesianLinearRegressor().fit(X, y).to_datatree()
    assert list(az.summary(tree).index) == ["coef[a]", "coef[b]", "coef[c]", "intercept", "sigma"]
    assert 2.5 < az.loo(tree).p < 9  # 4.9 ± 0.4
    assert stats.kstest(az.loo_pit(tree)["out"], "uniform").pvalue > 0.001
    assert az.psense_summary(tree)["likelihood"].min() > 0.05  # 0.093 ± 0.006
    for plot in (az.plot_trace, az.plot_forest, az.plot_ppc_dist):
        assert plot(tree).viz["figure"].item().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coef_prior": {"z": (0, 1)}}, "'z'"),
        ({"coef_prior": (0, 0)}, "standard deviation in coef_prior"),
        ({"sigma_prior": -1}, "sigma_prior"),
        ({"inference": "advi"}, "'exact' or 'nuts'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ppl.BayesianLinearRegressor(**options).fit(*correlated(20))
