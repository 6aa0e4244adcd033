import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_models as ppl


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
