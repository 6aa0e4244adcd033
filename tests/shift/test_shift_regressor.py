import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ppl_models as ppl

from ..seeds import generator, seed_of


def rows(count, columns=3, shift=0.0, seed=0):
    return generator(seed).normal(shift, 1, (count, columns))


def wave(x):
    return np.sin(2 * x[:, 0]) + x[:, 1]


def coverage(dist, y):
    """Of 90% intervals, with a mass at either end counted in proportion."""
    mass = np.where(dist.is_mass(y), dist.pdf(y), 0)
    return np.mean(abs(dist.cdf(y) - mass * generator().random(len(y)) - 0.5) < 0.45)


def assert_calibrated(dist, y, training_rows):
    """The training rows set the widths, so their sampling error counts beside that of the new rows."""
    assert coverage(dist, y) == pytest.approx(0.9, abs=3.5 * np.sqrt(0.09 / training_rows + 0.09 / len(y)))


# Each truth, its number of columns, and the most nats by which the model may trail it: the usual
# gap and four of its errors, which are 0.01 to 0.03.
TRUTHS = {
    "line": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.5), 3, 0.1),
    "almost no noise": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.01), 3, 0.2),
    "nothing to learn": (lambda x: stats.norm(0 * x[:, 0]), 20, 0.1),
    "uneven noise": (lambda x: stats.norm(x[:, 0], 0.3 * np.exp(0.7 * x[:, 1])), 3, 0.2),
    "skewed": (lambda x: stats.lognorm(0.5, scale=np.exp(wave(x))), 3, 0.2),
    "heavy tails": (lambda x: stats.t(2, wave(x), 0.3), 3, 0.25),
    "more columns than rows": (lambda x: stats.norm(2 * x[:, 0] - x[:, 1], 0.5), 300, 0.2),
}


@pytest.mark.statistical
@pytest.mark.parametrize("name", TRUTHS)
def test_without_a_shift_it_is_calibrated_and_near_the_truth(name):
    truth, columns, allowed = TRUTHS[name]
    x, new = rows(250, columns), rows(1500, columns, seed=1)
    y_new = truth(new).rvs(random_state=seed_of(1))
    model = ppl.ShiftRegressor().fit(x, truth(x).rvs(random_state=seed_of()))
    dist = model.predict_dist(new)
    assert (truth(new).logpdf(y_new) - dist.logpdf(y_new)).mean() < allowed
    assert_calibrated(dist, y_new, 250)
    assert (model.shift_, model.converged_) == (0, True)


def fit_shifted(rng):
    x = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "idle"])
    y = wave(x.to_numpy()) + rng.normal(0, 0.2, 200)
    target = pd.DataFrame(rng.normal([1.5, 0, 0], size=(1000, 3)), range(5, 1005), x.columns)
    return ppl.ShiftRegressor().fit(x, y, target), target


@pytest.fixture(scope="module")
def shifted():
    return fit_shifted(generator())


@pytest.mark.statistical
def test_it_widens_and_falls_back_where_the_source_ends(rng):
    growth, covered, unexplained = [], [], []
    for _ in range(12):
        model, target = fit_shifted(rng)
        y = wave(target.to_numpy()) + rng.normal(0, 0.2, 1000)
        dist, (inside, outside) = model.predict_dist(target), np.array([target["a"] < 1, target["a"] > 3])
        widths, fallback = np.ptp(dist.interval(0.9), axis=0), model.fallback(target)
        assert fallback[outside].mean() > fallback[inside].mean()
        unexplained.append(model.unexplained_ * model.y_scale_)
        growth.append(widths[outside].mean() / widths[inside].mean())
        covered.append([coverage(dist[part], y[part]) for part in (inside, outside)])
    # The noise of 0.2 and some error in the curve, ± 0.006. A rare table fits badly, and has 0.3.
    assert np.median(unexplained) == pytest.approx(0.22, abs=4 * 0.006)
    assert np.mean(growth) > 2  # 4.2 ± 0.3
    # One table's share varies by 0.02 inside, and by 0.13 outside, where all rows share the curve's error.
    np.testing.assert_array_less(0.9 - 3 * np.array([0.02, 0.13]) / np.sqrt(12), np.mean(covered, axis=0))


@pytest.mark.statistical
def test_what_it_reports_matches_the_simulation(shifted):
    model, target = shifted
    weights = model.expert_weights(target)
    assert weights.index.equals(target.index)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.mean(), model.weights_)
    assert model.relevance_.sort_values().index.tolist() == ["idle", "b", "a"]
    assert model.shift_ == pytest.approx(2 * stats.norm.cdf(1.5 / 2) - 1, abs=4 * 0.03)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The source and target rows do not overlap")
@pytest.mark.parametrize("told", [True, False])
def test_far_away_it_covers_both_a_line_that_goes_on_and_one_that_stops(told):
    x, far = rows(100, 1), rows(50, 1, 200, seed=1)
    model = ppl.ShiftRegressor().fit(x, x[:, 0] + 0.1 * rows(100, 1, seed=2)[:, 0], far if told else None)
    lower, upper = model.predict_dist(far).interval(0.9)
    assert (lower < 3).all()
    assert (upper > far[:, 0]).all()
    assert model.fallback(far).min() > 0.45


@pytest.mark.statistical
def test_near_duplicates_do_not_make_it_sure_of_new_clusters(rng):
    def clusters(count, size):
        x = np.repeat(rng.normal(size=(count, 5)), size, axis=0) + rng.normal(0, 0.02, (count * size, 5))
        return x, x[:, 0] + np.repeat(rng.normal(0, 0.7, count), size) + rng.normal(0, 0.05, len(x))

    new, y_new = clusters(1000, 1)
    shares = [coverage(ppl.ShiftRegressor().fit(*clusters(50, 6)).predict_dist(new), y_new) for _ in range(6)]
    # 50 clusters give 0.84, short of 0.9, and one table's share varies by 0.045.
    assert np.mean(shares) > 0.84 - 3.5 * 0.045 / np.sqrt(6)


def test_ties_earn_no_more_density_than_certainty_would():
    x = np.tile(rows(20), (8, 1))
    y = wave(x).round()
    assert ppl.ShiftRegressor().fit(x, y).predict_dist(x).pdf(y).max() <= 1


@pytest.mark.statistical
def test_the_zeros_of_a_censored_outcome_have_their_probability():
    x, new = rows(400), rows(1000, seed=2)
    dist = ppl.ShiftRegressor().fit(x, np.maximum(x[:, 0] + rows(400, 1, seed=1)[:, 0], 0)).predict_dist(new)
    assert dist.is_mass(0).all()
    assert (dist.ppf(0.001) >= 0).all()
    # The error is 0.033 ± 0.015, and that of one share for all rows 0.25.
    assert abs(dist.pdf(0) - stats.norm.cdf(-new[:, 0])).mean() < 0.09


def test_three_rows_are_enough():
    mean, std = ppl.ShiftRegressor().fit([[0], [1], [2]], [0, 0, 1]).predict([[1], [9]], return_std=True)
    assert np.isfinite(mean).all()
    assert (std > 0.2).all()


UNEVEN = {
    "mostly zero": lambda rng, a: (rng.random(len(a)) < 0.15) * rng.lognormal(4 + 0.3 * a, 1),
    "a large payout": lambda rng, a: np.where(rng.random(len(a)) < 0.1, 50_000, rng.gamma(4, 125 + 0 * a)),
    "a few prices": lambda rng, a: (rng.random(len(a)) < 0.1) * rng.choice([100, 250, 900], len(a)),
    "one code": lambda rng, a: np.append(9999, rng.normal(a[1:])),
    "long tail": lambda rng, a: rng.lognormal(0.5 * a, 2),
    "rare counts": lambda rng, a: rng.poisson(0.1 * np.exp(0.5 * a)),
}


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
@pytest.mark.parametrize("name", UNEVEN)
def test_predictions_average_to_the_sample_mean(name, rng):
    shares = []
    for _ in range(3):
        x = rng.normal(size=(400, 2))
        y = UNEVEN[name](rng, x[:, 0])
        new = x + rng.normal(0, 0.2, x.shape)
        shares.append(ppl.ShiftRegressor().fit(x, y).predict(new).mean() / y.mean())
    # One table's share is 0.98 ± 0.03, but 0.94 ± 0.07 where 40 rows have one of a few prices.
    lean, error = (0.06, 0.07) if name == "a few prices" else (0.02, 0.03)
    assert np.mean(shares) == pytest.approx(1, abs=lean + 3 * error / np.sqrt(3))


@pytest.mark.statistical
def test_a_line_that_holds_is_followed_into_the_target():
    gaps = []
    for seed in range(4):
        x, target = rows(400, 2, seed=seed), rows(600, 2, [1.5, 0], seed + 9)
        y = x[:, 0] + rows(400, 1, seed=seed + 20)[:, 0]
        line = np.polyval(np.polyfit(x[:, 0], y, 1), target[:, 0])
        gaps.append(np.mean(ppl.ShiftRegressor().fit(x, y, target).predict(target) - line))
    assert abs(np.mean(gaps)) < 0.2  # 0.06 ± 0.035, of a shift of 1.5


@pytest.mark.statistical
def test_drift_widens_a_skewed_outcome_and_leaves_its_mean():
    x = rows(200, 2)
    y, new = np.exp(0.5 * x[:, 0] + 0.5 * rows(200, 1, seed=1)[:, 0]), rows(50, 2, [3, 0], seed=2)
    sure, unsure = (ppl.ShiftRegressor(density_ratio=f).fit(x, y, new) for f in (lambda X: 0 * X[:, 0], None))
    np.testing.assert_allclose(unsure.predict(new), sure.predict(new), rtol=2e-3)
    widths = [np.ptp(each.predict_dist(new).interval(0.9), axis=0) for each in (sure, unsure)]
    assert (widths[1] > widths[0]).mean() > 0.9
    assert (unsure.fallback(new) > sure.fallback(new)).all()


@pytest.mark.statistical
def test_growth_does_not_compound_far_beyond_the_source():
    x = generator().uniform(0, 12, (300, 1))
    y = np.exp(0.09 * x[:, 0] + 0.3 * rows(300, 1)[:, 0])
    edge, far, further = ppl.ShiftRegressor().fit(x, y).predict([[12], [45], [4500]])
    assert far < 2 * edge
    assert further == pytest.approx(far, rel=0.02)


FAMILIES = {
    "gaussian": lambda eta: stats.norm(eta, 0.3),
    "t": lambda eta: stats.t(3, eta, 0.3),
    "poisson": lambda eta: stats.poisson(np.exp(eta)),
    "negativebinomial": lambda eta: stats.nbinom(2, 2 / (2 + 3 * np.exp(eta))),
    "gamma": lambda eta: stats.gamma(3, scale=100 * np.exp(eta)),
    "beta": lambda eta: stats.beta(10 * special.expit(eta), 10 * special.expit(-eta)),
}


@pytest.mark.statistical
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_near_the_truth(family):
    x, new = rows(400, 2), rows(1500, 2, seed=1)
    source, truth = (FAMILIES[family](0.5 * wave(each)) for each in (x, new))
    dist = ppl.ShiftRegressor(family=family).fit(x, source.rvs(random_state=seed_of())).predict_dist(new)
    y = truth.rvs(random_state=seed_of(1))
    best = truth.logpmf(y) if dist.is_mass(y).all() else truth.logpdf(y)
    assert np.mean(best - dist.logpdf(y)) < 0.1  # at worst 0.034 ± 0.017
    assert_calibrated(dist, y, 400)


@pytest.mark.statistical
def test_a_count_is_proportional_to_its_exposure(rng):
    X = pd.DataFrame({"a": rng.normal(size=400), "years": rng.uniform(0.2, 5, 400)})
    model = ppl.ShiftRegressor(exposure="years").fit(X, rng.poisson(X["years"] * np.exp(0.5 * X["a"])))
    short, long = model.predict(pd.DataFrame({"a": 0.0, "years": [1, 30]}))
    assert short == pytest.approx(1, abs=4 * 0.07)
    assert long == pytest.approx(30 * short, rel=1e-3)


@pytest.mark.statistical
def test_sampling_weights_move_the_mean_to_the_population():
    x, rng = rows(600, 2), generator(1)
    oversampled = rng.random(600) < 0.5
    y, weight = x[:, 0] + 2 * oversampled + rng.normal(0, 0.5, 600), np.where(oversampled, 1, 4)
    model = ppl.ShiftRegressor().fit(x, y, sample_weight=weight)
    assert np.mean(model.predict(x) - x[:, 0]) == pytest.approx(0.4, abs=4 * 0.04)  # unweighted, 1


@pytest.mark.statistical
def test_known_groups_are_predicted_sharply_and_new_ones_widely():
    rng, subject = generator(), np.repeat(range(300), 10)
    X = pd.DataFrame({"age": rng.normal(size=300)[subject], "time": rng.normal(size=3000), "id": subject})
    y = (X["age"] + X["time"] + rng.normal(size=300)[subject] + rng.normal(0, 0.3, 3000)).to_numpy()
    seen, early = subject < 80, np.arange(3000) % 10 < 5
    model = ppl.ShiftRegressor(groups="id").fit(X[seen & early], y[seen & early])
    known, new = model.predict_dist(X[seen & ~early]), model.predict_dist(X[~seen].drop(columns="id"))
    assert np.std(known.mean() - y[seen & ~early]) < 0.4
    assert 0.82 < coverage(known, y[seen & ~early]) < 0.96  # 0.9 ± 0.011
    assert 0.82 < coverage(new, y[~seen]) < 0.97  # 0.93 ± 0.01


@pytest.mark.statistical
@pytest.mark.parametrize("in_training", [0, 0.2])
def test_a_gap_widens_the_interval_by_what_it_hides(in_training):
    x, rng = rows(1400, 2), generator(1)
    y = x[:, 0] + x[:, 1] + rng.normal(0, 0.3, 1400)
    model = ppl.ShiftRegressor().fit(np.where(rng.random((400, 2)) < in_training, np.nan, x[:400]), y[:400])
    whole, gapped = model.predict_dist(x[400:]), model.predict_dist(x[400:] * [1, np.nan])
    assert coverage(gapped, y[400:]) == pytest.approx(0.915, abs=0.07)  # slightly wide, ± 0.02
    assert gapped.std().mean() > 2 * whole.std().mean()  # 3.3 ± 0.2 times or more


@pytest.mark.statistical
def test_held_out_predictions_follow_the_rows_and_know_nothing_of_noise():
    x, noise = rows(200, 2), rows(200, 1, seed=1)[:, 0]
    twice, weight = np.tile(range(200), 2), np.tile(np.arange(200) > 0, 2)
    held = ppl.ShiftRegressor().fit(x[twice], (3 * x[:, 0] + noise)[twice], sample_weight=weight).held_out_
    np.testing.assert_array_equal(held[:200], held[200:])
    assert np.std(held[:200] - 3 * x[:, 0]) < 0.4  # 0.16 ± 0.05
    assert np.std(held[:200] - 3 * x[:, 0] - noise) > 0.95 * noise.std()


@pytest.mark.statistical
def test_boosting_sharpens_a_step_in_many_rows():
    x, new = rows(4000, 3), rows(1000, 3, seed=1)
    step = lambda x: 2.0 * (x[:, 0] > 0.3) * (x[:, 1] > 0) + x[:, 2]  # noqa: E731
    model = ppl.ShiftRegressor().fit(x, step(x) + 0.3 * rows(4000, 1, seed=2)[:, 0])
    process = model.factors_[0].experts(model._inputs(model._read(new))).warped
    alone = model.y_center_ + model.y_scale_ * process
    assert np.std(model.predict(new) - step(new)) < 0.85 * np.std(alone - step(new))  # 0.62 ± 0.05 times


@pytest.mark.statistical
def test_a_few_labels_reveal_a_drift():
    x, target = rows(200, 2), rows(600, 2, 0.5, seed=1)
    y, truth = (
        wave(x) + 0.3 * rows(200, 1, seed=2)[:, 0],
        wave(target) + 1.5 + 0.3 * rows(600, 1, seed=3)[:, 0],
    )
    model = ppl.ShiftRegressor().fit(x, y, target)
    assert coverage(model.predict_dist(target), truth) < 0.4
    chosen = ppl.suggest_labels(model, target, n=20)
    assert len(set(chosen)) == 20
    dist = model.fit(
        x, y, target, y_target=np.where(np.isin(range(600), chosen), truth, np.nan)
    ).predict_dist(target)
    assert abs(np.mean(dist.mean() - truth)) < 0.3  # 0.1 ± 0.05
    assert coverage(dist, truth) > 0.85  # 0.95 ± 0.02
    assert dist.std().mean() < 1  # the drift is learned, not only allowed for
    assert len(model.held_out_) == 200


def test_bad_labels_and_requests_name_their_cause(shifted):
    model, target = shifted
    x, y = rows(20), rows(20, 1, seed=1)[:, 0]
    with pytest.raises(ValueError, match="needs X_target"):
        ppl.ShiftRegressor().fit(x, y, y_target=y)
    with pytest.raises(ValueError, match="y_target has 5"):
        ppl.ShiftRegressor().fit(x, y, x, y_target=y[:5])
    with pytest.raises(ValueError, match="poisson family needs"):
        ppl.ShiftRegressor(family="poisson").fit(x, np.arange(20), x, y_target=y)
    with pytest.raises(ValueError, match="from 1 to the 1,000 rows"):
        ppl.suggest_labels(model, target, n=1001)
    with pytest.raises(TypeError, match="not LeastSquaresRegressor"):
        ppl.suggest_labels(ppl.LeastSquaresRegressor().fit(x, y), x)


@pytest.mark.statistical
def test_the_unit_of_the_exposure_changes_nothing(rng):
    X = pd.DataFrame({"x": rng.normal(size=80), "days": rng.uniform(1000, 9000, 80)})
    y = rng.poisson(X["days"] * np.exp(X["x"] / 2) / 200)
    tables = X, X.assign(days=X["days"] / 365)
    days, years = (ppl.ShiftRegressor(exposure="days").fit(each, y).predict_dist(each) for each in tables)
    np.testing.assert_allclose(days.std(), years.std(), rtol=0.1)
    assert np.median(days.var() / days.mean()) < 3


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
@pytest.mark.parametrize("events", [10, 30])
def test_rare_large_outcomes_keep_their_share_of_the_mean(events, rng):
    X = rng.normal(size=(1500, 3))
    y = X[:, 0] + rng.normal(size=1500)
    y[rng.permutation(1500)[:events]] = rng.uniform(5000, 9000, events)
    assert ppl.ShiftRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.03)
