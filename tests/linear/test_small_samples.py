"""Intervals with few groups, or with weights that leave few effective rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import ppl_models as ppl
from ppl_models.linear.sandwich import Sandwich, t_over_normal


def half_widths(model):
    summary = model.summary()
    return (summary["upper"] - summary["lower"]).to_numpy() / 2


def textbook(white, weight, residual, unit):
    """CR2 and its degrees of freedom from rows × rows matrices, as in Pustejovsky and Tipton (2018)."""
    maker = np.eye(len(white)) - white @ white.T * weight
    adjust = np.zeros_like(maker)
    for each in np.unique(unit):
        block = np.ix_(unit == each, unit == each)
        adjust[block] = linalg.inv(linalg.sqrtm((maker @ maker.T)[block]))
    pulls, members = adjust @ (white * weight[:, None]), unit == np.unique(unit)[:, None]
    spectra = [linalg.svdvals(members * own @ maker) ** 2 for own in pulls.T]
    return np.square(members * residual @ pulls).sum(axis=0), np.array(
        [s.sum() ** 2 / (s @ s) for s in spectra]
    )


@pytest.mark.parametrize("sizes", [[1] * 30, [2, 2, 3, 9, 14]], ids=["HC2", "CR2"])
def test_the_sandwich_is_bell_and_mccaffreys(rng, sizes):
    unit, weight, x = np.repeat(range(len(sizes)), sizes), rng.lognormal(0, 1, 30), rng.normal(size=(30, 3))
    white, y = x @ linalg.inv(linalg.sqrtm(x.T * weight @ x)), rng.normal(size=30)
    residual, sandwich = y - white @ (white.T @ (weight * y)), Sandwich(white, weight, np.eye(3))
    ours = sandwich.by_row(residual, np.inf) if max(sizes) == 1 else sandwich.by_group(residual, unit, np.inf)
    variance, df = textbook(white, weight, residual, unit)
    np.testing.assert_allclose(np.diag(ours), variance * t_over_normal(df) ** 2, rtol=1e-6)


def test_a_trial_of_four_clusters_gets_the_t_test_of_their_means(rng):
    group = np.repeat(range(4), 25)
    X, y = (
        pd.DataFrame({"treated": group // 2, "id": group}),
        np.array([0, 3, 2, 6])[group] + rng.normal(size=100),
    )
    means = y.reshape(4, 25).mean(axis=1)
    expected = stats.ttest_ind(means[2:], means[:2]).confidence_interval(0.9)
    model = ppl.LeastSquaresRegressor(groups="id").fit(X, y)
    np.testing.assert_allclose(model.summary().loc["treated", ["lower", "upper"]], expected, rtol=1e-6)


def four_groups(rng):
    group = np.repeat(range(4), 25)
    X = pd.DataFrame({"x": rng.normal(size=4)[group], "id": group})
    return "id", X, X["x"] + rng.normal(size=4)[group] + rng.normal(size=100), None


def noise_grows_with_the_weights(rng):
    x = rng.normal(size=60)
    return None, x[:, None], x + np.exp(x / 2) * rng.normal(size=60), np.exp(1.5 * x)


@pytest.mark.statistical
@pytest.mark.parametrize("simulate", [four_groups, noise_grows_with_the_weights])
def test_intervals_cover(rng, simulate):
    fits, covered = 200, 0
    for _ in range(fits):
        groups, X, y, weight = simulate(rng)
        model = ppl.LeastSquaresRegressor(groups=groups).fit(X, y, sample_weight=weight)
        covered += abs(model.coef_[0] - 1) < half_widths(model)[0]
    assert covered >= stats.binom.ppf(1e-3, fits, 0.9)


@pytest.mark.statistical
def test_rbas_penalty_does_not_take_its_intervals_off_a_real_effect(rng):
    fits, covered = 40, 0
    for _ in range(fits):
        X, weight = rng.normal(size=(60, 20)), rng.lognormal(0, 2, 60)
        model = ppl.RobustRegressor().fit(X, X[:, 0] + X[:, 1] + rng.normal(size=60), sample_weight=weight)
        covered += model.summary().eval("lower < 1 < upper").iloc[0]
    assert covered >= stats.binom.ppf(1e-3, fits, 0.9)


@pytest.mark.statistical
def test_a_row_or_a_group_with_its_own_indicator_keeps_an_interval(rng):
    X = pd.DataFrame({"x": rng.normal(size=60), "own": np.arange(60) == 0})
    y, plain = rng.normal(size=60), ppl.LeastSquaresRegressor()
    weighted = half_widths(plain.fit(X, y, sample_weight=rng.uniform(1, 2, 60)))
    assert weighted[1] == pytest.approx(1.67 * plain.sigma_, rel=0.3)
    X["own"] = X.index < 10
    grouped = ppl.LeastSquaresRegressor(groups="id").fit(X.assign(id=X.index // 10), y)
    assert np.isfinite(half_widths(grouped)).all()
    assert (half_widths(grouped) >= half_widths(plain.fit(X, y)) - 1e-9).all()
