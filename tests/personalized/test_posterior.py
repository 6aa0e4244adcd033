"""One posterior gives the estimates, the draws, the probability of variation and the description."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats
from scipy.special import expit

import ppl_models as ppl
from comparisons.personalized import calibration

from ..seeds import generator

Regressor, Classifier = ppl.BayesianPersonalizedRegressor, ppl.BayesianPersonalizedClassifier


def trial(rng, rows=400):
    X = pd.DataFrame({"dose": rng.normal(size=rows), "sex": np.arange(rows) % 2})
    return X.assign(age=rng.uniform(20, 80, rows))


@pytest.fixture(scope="module")
def clinics():
    rng, clinic = generator(), np.arange(300) // 10
    X, effects = trial(rng, 300).assign(clinic=[f"c{each}" for each in clinic]), 2 * rng.normal(size=30)
    y = (X["dose"] + effects[clinic] + rng.normal(size=300)).rename("relief")
    return Regressor(covariates=["sex", "age"], groups="clinic").fit(X, y), X, effects


@pytest.mark.statistical
def test_a_difference_and_its_probability_grow_smoothly_with_the_evidence(rng):
    X, noise = trial(rng), rng.normal(size=400)
    product = X["dose"] * (X["sex"] - 0.5)
    noise -= product * (product @ noise) / (product @ product)
    sizes, found = np.arange(0, 0.81, 0.05), []  # a standard error is 0.1
    for size in sizes:
        model = Regressor(covariates=["sex", "age"]).fit(X, X["dose"] + size * product + noise)
        contrast = model.contrast("dose", {"sex": 1}, {"sex": 0})
        found.append([contrast["estimate"], model.variation_probability_["dose"]])
    estimates, chances = np.transpose(found)
    assert 0.3 < estimates[4] / sizes[4] < 0.9
    assert estimates[-1] == pytest.approx(sizes[-1], abs=0.08)
    assert 0 < np.diff(estimates).min() < np.diff(estimates).max() < 0.12
    assert np.abs(np.diff(chances)).max() < 0.4
    assert chances[-1] > 0.99


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_the_seed_and_the_order_of_rows_move_no_conclusion(seed):
    rng = generator(seed)
    X = trial(rng, 200)
    y = X["dose"] * (1 + X["age"] / 100) + rng.normal(size=200)
    first = Regressor(covariates=["sex", "age"], random_state=seed).fit(X, y)
    order = rng.permutation(200)
    second = Regressor(covariates=["sex", "age"], random_state=seed + 1).fit(X.iloc[order], y.iloc[order])
    np.testing.assert_allclose(first.summary(), second.summary(), atol=0.02)


@pytest.mark.statistical
def test_a_sorted_table_widens_intervals_and_moves_nothing_else(rng):
    def slow():
        return stats.zscore(signal.lfilter([1], [1, -0.9], rng.normal(size=600)))

    X = pd.DataFrame({"x": slow(), "u": slow()})
    y, order = X["x"] * (1 + X["u"] / 5) + slow(), rng.permutation(600)
    in_time, shuffled = (
        Regressor(covariates="u").fit(X.iloc[rows], y.iloc[rows]).summary() for rows in (slice(None), order)
    )
    kept = ["estimate", "variation_probability"]
    np.testing.assert_allclose(in_time[kept], shuffled[kept], atol=1e-6)
    widths = [each.loc["x", "upper"] - each.loc["x", "lower"] for each in (in_time, shuffled)]
    assert widths[0] > 1.3 * widths[1]  # in theory 3.1 times


@pytest.mark.statistical
def test_draws_are_joint_over_groups(clinics):
    model, X, effects = clinics
    rows = X.iloc[[0, 1, 10, 0, 0, 0]].assign(dose=0.0, sex=0, age=50.0)
    rows["clinic"] = [*rows["clinic"][:3], "new", "new", "newer"]
    draws = model.mean_draws(rows).to_numpy().reshape(-1, 6)
    np.testing.assert_allclose(draws[:, 0], draws[:, 1])
    np.testing.assert_allclose(draws[:, 3], draws[:, 4])
    assert (draws[:, 0] - draws[:, 2]).std() == pytest.approx(np.sqrt(2 / 10), rel=0.25)
    assert (draws[:, 3] - draws[:, 5]).std() == pytest.approx(np.sqrt(2) * effects.std(), rel=0.2)


@pytest.mark.statistical
def test_the_datatree_has_the_groups_effects_and_their_spread(clinics):
    model, _, effects = clinics
    posterior = model.to_datatree()["posterior"]
    found = posterior["group_effect"].mean(("chain", "draw")).sel(group=[f"c{each}" for each in range(30)])
    assert np.std(found - effects) < 0.5  # ten rows give 0.32
    assert posterior["group_sd"].median() == pytest.approx(effects.std(ddof=1), rel=0.15)
    assert np.log(posterior["group_sd"]).std() == pytest.approx(1 / np.sqrt(2 * 29), rel=0.2)


@pytest.mark.statistical
@pytest.mark.parametrize("family", calibration.FAMILIES)
def test_mean_draws_average_to_the_prediction(family):
    data = calibration.simulate(family, False, 0)
    model, X = calibration.fit(family, data), data.X[:20]
    draws = model.mean_draws(X)
    assert draws.dims[:3] == ("chain", "draw", "row")
    expected = model.predict_proba(X) if family in calibration.CLASSES else model.predict(X)
    gap = draws.mean(("chain", "draw")) - (expected[:, 1] if family == "bernoulli" else expected)
    assert np.abs(gap / draws.std(("chain", "draw"))).max() < 0.15


def test_the_description_states_the_model_in_the_users_names(clinics, tmp_path):
    model = clinics[0]
    text = model.describe()
    assert "relief ~ " in text
    assert "θ[dose] · dose" in text
    assert "b[clinic]" in text
    assert "horseshoe" in text
    ppl.save(model, tmp_path / "model.ppl")
    assert ppl.load(tmp_path / "model.ppl").describe() == text


@pytest.mark.parametrize("name", ["level", "x", "obs", "slope", "term", "chain"])
def test_the_outcomes_name_never_collides_with_the_models(name, rng):
    X = trial(rng, 60)
    graph = Regressor(covariates=["sex", "age"]).fit(X, pd.Series(rng.normal(size=60), name=name)).to_pymc()
    assert [each.name.rstrip("_") for each in graph.observed_RVs] == [name]


@pytest.mark.parametrize("prior", [pm.Flat, pm.HalfFlat])
def test_an_improper_prior_has_a_posterior_and_no_prior_draws(prior, rng):
    X = trial(rng, 100)
    y = rng.normal(size=100)
    plain, model = (
        Regressor(covariates=["sex", "age"], priors={"dose": each}, draws=2000).fit(X, y)
        for each in (pm.Normal.dist(0, 1000), prior.dist())
    )
    row = plain.summary().loc["dose"]
    mean, sd = row["estimate"], (row["upper"] - row["lower"]) / 3.29
    exact = stats.truncnorm(-mean / sd if prior is pm.HalfFlat else -99, 99, mean, sd)
    tree = model.to_datatree()
    assert tree["posterior"]["average_coefficient"].sel(term="dose").mean() == pytest.approx(
        exact.mean(), abs=sd / 10
    )
    assert "prior" not in tree


def test_a_prior_with_a_random_scale_is_refused(rng):
    priors = {"dose": pm.Normal.dist(0, pm.HalfNormal.dist(0.1))}
    with pytest.raises(ValueError, match="'dose' has a random parameter"):
        Regressor(covariates=["sex", "age"], priors=priors).fit(trial(rng, 30), rng.normal(size=30))


@pytest.mark.statistical
@pytest.mark.parametrize("scale", ["link", "outcome"])
def test_with_no_covariates_named_an_interaction_is_whole_in_both_columns(scale, rng):
    X = trial(rng, 1500).assign(arm=rng.choice(["a", "b", "c"], 1500))
    y = 2 * (X["arm"] == "c") * X["sex"] + X["dose"] * X["age"] / 30 + 0.5 * rng.normal(size=1500)
    model = Regressor().fit(X, y)
    by_sex = model.contrast("arm", {"sex": 1}, {"sex": 0}, scale=scale)["estimate"]
    np.testing.assert_allclose(by_sex, [0, 2], atol=0.25)  # ± 0.06
    assert model.contrast("sex", {"arm": "c"}, {"arm": "a"}, scale=scale)["estimate"] == pytest.approx(
        2, abs=0.25
    )
    assert model.contrast("dose", {"age": 65}, {"age": 35}, scale=scale)["estimate"] == pytest.approx(
        1, abs=0.1
    )
    assert model.variation_probability_[["arm[c]", "sex", "dose", "age"]].min() > 0.99


@pytest.mark.statistical
def test_curves_and_contrasts_average_over_a_small_stratum_with_large_weights(rng):
    X = trial(rng, 5000).assign(rare=np.arange(5000) % 100 < 2).drop(columns="age")
    y = 4 * X["dose"] * X["rare"] * X["sex"] + rng.normal(0, 0.3, 5000)
    model = Regressor(covariates=["sex", "rare"]).fit(X, y, sample_weight=np.where(X["rare"], 49, 1))
    assert model.contrast("dose", {"sex": 1}, {"sex": 0})["estimate"] == pytest.approx(2, abs=0.15)  # ± 0.03
    np.testing.assert_allclose(model.effect_curve("sex").loc["dose", "estimate"], [0, 2], atol=0.15)


@pytest.mark.parametrize(("events", "sd"), [(0, 1.0), (0, 0.5), (3, 0.5)])
def test_a_prior_on_an_arm_with_few_events_gives_the_posterior_by_quadrature(events, sd, rng):
    order = rng.permutation(400)
    X, y = pd.DataFrame({"drug": order // 200}), (order < 40) | (order >= 400 - events)
    row = Classifier(priors={"drug": pm.Normal.dist(0, sd)}).fit(X, y).summary().loc["drug"]
    level, slope = np.linspace(-5, 1, 200)[:, None], np.linspace(-8, 2, 2000)
    likelihood = stats.binom.pmf(40, 200, expit(level)) * stats.binom.pmf(events, 200, expit(level + slope))
    density = likelihood.sum(axis=0) * stats.norm(0, sd).pdf(slope)
    ends = np.interp([0.05, 0.95], density.cumsum() / density.sum(), slope)
    exact = [np.average(slope, weights=density), *ends]
    np.testing.assert_allclose(row[["estimate", "lower", "upper"]], exact, atol=0.1 * np.ptp(ends))


def test_the_calibration_study_runs(run_quick):
    assert run_quick(calibration, "calibration_coverage")["rows' slopes"].mean() > 0.6
