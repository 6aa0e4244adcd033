"""Intervals with few groups, or with weights that leave few effective rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

import ppl_models as ppl
from ppl_models.linear import sandwich

from ..seeds import generator


def half_widths(model):
    summary = model.summary()
    return (summary["upper"] - summary["lower"]).to_numpy() / 2


def textbook(X, y, weight, unit, confidence):
    """CR2 intervals from rows × rows matrices, as in Pustejovsky and Tipton (2018)."""
    x = np.c_[X, np.ones(len(y))]
    solve = np.linalg.solve(x.T * weight @ x, x.T * weight)
    maker, adjust = np.eye(len(y)) - x @ solve, np.zeros((len(y), len(y)))
    members = unit == np.unique(unit)[:, None]
    for own in members:
        values, axes = linalg.eigh(maker[own] @ maker[own].T)
        seen = values > 1e-10
        adjust[np.ix_(own, own)] = axes[:, seen] / np.sqrt(values[seen]) @ axes[:, seen].T
    spectra = [linalg.svdvals(members * own @ maker) ** 2 for own in solve @ adjust]
    error = np.linalg.norm(members * (maker @ y) @ (solve @ adjust).T, axis=0)
    df = [each.sum() ** 2 / (each @ each) for each in spectra]
    return np.column_stack(stats.t.interval(confidence, df, solve @ y, error))


def intervals(X, y, weight, unit, confidence):
    X = pd.DataFrame(X).add_prefix("x")
    model = ppl.LeastSquaresRegressor(groups=[] if unit is None else "id")
    model.fit(X if unit is None else X.assign(id=unit), y, weight)
    return model.summary(confidence)[["lower", "upper"]].to_numpy()


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 999), st.integers(12, 160), st.integers(0, 150), st.floats(0, 2), st.floats(0.5, 0.999))
def test_intervals_are_bell_and_mccaffreys(stream, rows, groups, spread, confidence):
    rng = generator(stream)
    X, y = rng.lognormal(size=(rows, 3)) @ rng.normal(size=(3, 3)), rng.standard_t(3, rows)
    # Without any one group, the others still determine the line.
    unit = rng.permutation(np.append(range(5), rng.integers(groups, size=rows - 5))) if groups else None
    weight = rng.lognormal(0, spread if groups else spread + 0.1, rows)
    expected = textbook(X, y, weight, np.arange(rows) if unit is None else unit, confidence)
    np.testing.assert_allclose(intervals(X, y, weight, unit, confidence), expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("weighted", "grouped", "expected"),
    [
        (False, True, [[0.80443400, 1.16084428], [-0.04300337, 0.02259298], [-0.08330798, 0.61753677]]),
        (True, True, [[0.63820649, 1.34898540], [-0.05052856, 0.03313692], [-0.34806439, 0.78273187]]),
        (True, False, [[0.50473184, 1.48246005], [-0.04448705, 0.02709542], [-0.16096649, 0.59563397]]),
    ],
)
def test_intervals_are_estimatrs(weighted, grouped, expected):
    # R's estimatr 1.0.6: lm_robust(y ~ a + b, weights = w, clusters = id), with id = i where ungrouped.
    i = np.arange(30)
    X, y = np.c_[np.sin(i), (i % 7) ** 2], np.cos(i**2) + np.sin(i)
    found = intervals(X, y, 1 + i % 4 if weighted else None, np.floor(i**0.5) if grouped else None, 0.95)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_a_slope_beside_the_groups_indicators_is_the_textbooks(rng):
    unit, weight, y = np.arange(60) % 6, rng.lognormal(0, 1, 60), rng.normal(size=60)
    X = np.c_[rng.normal(size=60), np.eye(6)[unit, 1:]]
    np.testing.assert_allclose(intervals(X, y, weight, unit, 0.95)[0], textbook(X, y, weight, unit, 0.95)[0])


def test_the_units_that_a_wide_table_leaves_out_hardly_count(rng, monkeypatch):
    monkeypatch.setattr(sandwich, "MAX_WORK", 0)
    X, y, weight = rng.normal(size=(300, 30)), rng.normal(size=300), rng.lognormal(0, 1, 300)
    expected = textbook(X, y, weight, np.arange(300), 0.95)
    np.testing.assert_allclose(np.diff(intervals(X, y, weight, None, 0.95)), np.diff(expected), rtol=2e-3)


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
    assert half_widths(grouped)[1] > 1.64 * grouped.sigma_ / np.sqrt(10)  # its ten rows' own noise
