import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

import ppl_models as ppl
from ppl_models.families.distributions import normal, student_t
from ppl_models.shift import forest, process
from ppl_models.shift.folds import matching_weights, random_folds, shifted_folds
from ppl_models.shift.warp import Unwarped, Warp, warp_columns, warp_outcome

seeds = st.integers(0, 10_000)


def rows(count, columns=3, shift=0.0, seed=0):
    return np.random.default_rng(seed).normal(shift, 1, (count, columns))


def wave(x):
    return np.sin(2 * x[:, 0]) + x[:, 1]


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def coverage(dist, y):
    return np.mean(abs(dist.cdf(y) - 0.5) < 0.45)


# Each truth, its number of columns, and the most nats by which the model may trail it.
TRUTHS = {
    "line": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.5), 3, 0.1),
    "almost no noise": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.01), 3, 0.15),
    "nothing to learn": (lambda x: stats.norm(0 * x[:, 0]), 20, 0.1),
    "uneven noise": (lambda x: stats.norm(x[:, 0], 0.3 * np.exp(0.7 * x[:, 1])), 3, 0.2),
    "skewed": (lambda x: stats.lognorm(0.5, scale=np.exp(wave(x))), 3, 0.2),
    "heavy tails": (lambda x: stats.t(2, wave(x), 0.3), 3, 0.25),
    "more columns than rows": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.5), 300, 0.2),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_without_a_shift_it_is_calibrated_and_near_the_truth(name):
    truth, columns, allowed = TRUTHS[name]
    x, new = rows(250, columns), rows(1500, columns, seed=1)
    y_new = truth(new).rvs(random_state=1)
    model = ppl.ShiftRegressor().fit(x, truth(x).rvs(random_state=0))
    dist = model.predict_dist(new)
    assert (truth(new).logpdf(y_new) - dist.logpdf(y_new)).mean() < allowed
    assert 0.85 < coverage(dist, y_new) < 0.95
    assert (model.shift_, model.converged_) == (0, True)


@pytest.fixture(scope="module")
def shifted():
    x = pd.DataFrame(rows(200), columns=["a", "b", "idle"])
    y = wave(x.to_numpy()) + 0.2 * rows(200, 1, seed=2)[:, 0]
    target = pd.DataFrame(rows(1000, seed=1) + np.array([1.5, 0, 0]), range(5, 1005), x.columns)
    return ppl.ShiftRegressor().fit(x, y, target), target


def test_it_widens_and_falls_back_where_the_source_ends(shifted):
    model, target = shifted
    y = wave(target.to_numpy()) + 0.2 * rows(1000, 1, seed=3)[:, 0]
    dist, inside, outside = model.predict_dist(target), target["a"] < 1, target["a"] > 3
    lower, upper = dist.interval(0.9)
    assert (upper - lower)[outside].mean() > 2 * (upper - lower)[inside].mean()
    assert model.fallback(target)[outside].mean() > model.fallback(target)[inside].mean()
    assert min(coverage(dist[part.to_numpy()], y[part]) for part in (inside, outside)) > 0.85


def test_what_it_reports_matches_the_simulation(shifted):
    model, target = shifted
    weights = model.expert_weights(target)
    assert weights.index.equals(target.index)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.mean(), model.weights_)
    assert model.relevance_.sort_values().index.tolist() == ["idle", "b", "a"]
    assert model.shift_ == pytest.approx(2 * stats.norm.cdf(1.5 / 2) - 1, abs=0.08)
    assert 0.2 < model.unexplained_ * model.y_scale_ < 0.3  # the noise, and some error in the curve


@pytest.mark.filterwarnings("ignore:The source and target rows do not overlap")
@pytest.mark.parametrize("told", [True, False])
def test_far_away_it_covers_both_a_line_that_goes_on_and_one_that_stops(told):
    x, far = rows(100, 1), rows(50, 1, 200, seed=1)
    model = ppl.ShiftRegressor().fit(x, x[:, 0] + 0.1 * rows(100, 1, seed=2)[:, 0], far if told else None)
    lower, upper = model.predict_dist(far).interval(0.9)
    assert (lower < 3).all()
    assert (upper > far[:, 0]).all()
    assert model.fallback(far).min() > 0.45


def test_near_duplicates_do_not_make_it_sure_of_new_clusters():
    def clusters(count, size, seed):
        rng = np.random.default_rng(seed)
        x = np.repeat(rng.normal(size=(count, 5)), size, axis=0) + rng.normal(0, 0.02, (count * size, 5))
        return x, x[:, 0] + np.repeat(rng.normal(0, 0.7, count), size) + rng.normal(0, 0.05, len(x))

    new, y_new = clusters(1000, 1, seed=1)
    assert coverage(ppl.ShiftRegressor().fit(*clusters(50, 6, seed=0)).predict_dist(new), y_new) > 0.8


def test_ties_earn_no_more_density_than_certainty_would():
    x = np.tile(rows(20), (8, 1))
    y = wave(x).round()
    assert ppl.ShiftRegressor().fit(x, y).predict_dist(x).pdf(y).max() <= 1


def test_the_zeros_of_a_censored_outcome_get_no_spike():
    x = rows(200)
    y = np.maximum(x[:, 0] + 0.3 * rows(200, 1, seed=1)[:, 0], 0)
    assert ppl.ShiftRegressor().fit(x, y).predict_dist(x).pdf(0).max() < 1.5 / np.quantile(y[y > 0], 0.1)


def test_three_rows_are_enough():
    mean, std = ppl.ShiftRegressor().fit([[0], [1], [2]], [0, 0, 1]).predict([[1], [9]], return_std=True)
    assert np.isfinite(mean).all()
    assert (std > 0.2).all()


@pytest.mark.parametrize(("inducing", "tolerance"), [(600, 1e-4), (80, 0.03)])
def test_the_process_matches_an_exact_one(inducing, tolerance, monkeypatch):
    monkeypatch.setattr(process, "INDUCING_ROWS", inducing)
    x, new, relevance = rows(200, 2), rows(30, 2, seed=1) / 2, np.array([0.5, 0.2])
    mean, variance = process.Kernel(relevance, np.array([0.7, 0.3, 0.1])).fit(x, wave(x)).predict(new)
    kernel = 0.7 * Matern(nu=1.5) + 0.3 * DotProduct(0.3**-0.5) + WhiteKernel(0.1)
    exact = GaussianProcessRegressor(kernel, optimizer=None).fit(x * relevance, wave(x))
    np.testing.assert_allclose([mean, variance**0.5], exact.predict(new * relevance, True), atol=tolerance)


@pytest.mark.parametrize("tree_rows", [20_000, 300])
def test_the_forest_finds_a_step_and_its_noise(tree_rows, monkeypatch):
    monkeypatch.setattr(forest, "MAX_TREE_ROWS", tree_rows)
    x, new = rows(1000, 2), rows(200, 2, seed=1) * [0.3, 1] + [1, 0]
    y = np.where(x[:, 0] > 0, 5 + rows(1000, 1, seed=2)[:, 0], 0)
    trees = forest.Forest.fit(x, y, 30, np.random.default_rng(0))
    np.testing.assert_allclose(np.mean(trees.predict(new), axis=1), [5, 1], atol=0.25)
    np.testing.assert_allclose(np.mean(trees.predict(-new), axis=1), [0, 0], atol=0.15)


def test_warps_straighten_either_skew_and_leave_the_rest():
    z = rows(1000)
    x = standard(np.c_[np.exp(z[:, 0]), -np.exp(-z[:, 1]), z[:, 2], z[:, 2] > 1])
    warped = warp_columns(x)(x)
    assert np.diag(np.corrcoef(warped.T, z.T), 4)[:2].min() > 0.98
    np.testing.assert_allclose(warped[:, 2:], x[:, 2:], atol=1e-12)


def test_an_outcome_is_left_alone_when_a_skewed_column_explains_its_skew():
    x = standard(np.exp(rows(300, 1)))
    y = standard(x[:, 0] + 0.1 * rows(300, 1, seed=1)[:, 0])
    np.testing.assert_allclose(warp_outcome(x, y)(y), y, atol=1e-12)


@given(seeds)
def test_a_warp_has_an_inverse_and_a_slope_on_the_whole_line(seed):
    skewed = standard(np.exp(rows(50, 2, seed=seed)) * [1, -1])
    warp, v = warp_columns(skewed), 10 * rows(40, 2, seed=seed + 1)
    np.testing.assert_allclose(warp.inverse(warp(v)), v, atol=1e-9)
    np.testing.assert_allclose((warp(v + 1e-6) - warp(v - 1e-6)) / 2e-6, warp.slope(v), rtol=1e-3)


def test_an_unwarped_normal_is_lognormal():
    dist = Unwarped(normal(np.array([0.3]), 0.5), Warp(*np.array([1, 0, 1e-9, 1e9, 0, 1])))
    truth = stats.lognorm(0.5, scale=np.exp(0.3))
    for method, *arguments in [("mean",), ("std",), ("logpdf", 2.0), ("cdf", 2.0), ("ppf", 0.9)]:
        assert getattr(dist, method)(*arguments) == pytest.approx(getattr(truth, method)(*arguments), 1e-3)


def test_an_unwarped_t_has_the_finite_moments_of_its_density():
    dist = Unwarped(student_t(np.array([0.3]), 0.5, 4), Warp(*np.array([1, 0, 0.2, 8, 0, 1])))
    total, first, second = (
        integrate.quad(lambda y, k: y**k * dist.pdf(y)[0], -np.inf, np.inf, (k,), limit=200)[0]
        for k in range(3)
    )
    np.testing.assert_allclose(
        [1, *dist.mean(), *dist.std()], [total, first, (second - first**2) ** 0.5], 0.01
    )


@given(st.integers(3, 6000))
def test_no_fold_trains_on_the_rows_that_it_predicts(count):
    for kept, held in random_folds(count) + shifted_folds(rows(count), np.ones(3)):
        assert len(kept) >= 2
        assert len(held) >= 1
        assert not np.intersect1d(kept, held).size


def test_matching_weights_move_the_held_rows_toward_the_wanted_ones():
    held, wanted = 1.5 * rows(2000, 1)[:, 0], rows(2000, 1, 1.0, seed=1)[:, 0]
    assert matching_weights(held, wanted) @ held == pytest.approx(1, abs=0.2)
