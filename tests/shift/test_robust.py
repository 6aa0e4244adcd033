import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import BayesianRidge, LinearRegression

import ppl_models as ppl
from ppl_models.inference.newton import RowObjective
from ppl_models.shift.rba import row_loss

from ..seeds import generator

rng = generator()
X = rng.normal(size=(300, 3)) * [1, 10, 0.1] + [0, 50, 0]
y = 3 + np.sin(2 * X[:, 0]) + 0.2 * X[:, 1] + rng.normal(0, 0.3, 300)
X_target = X[:200] + np.array([1.5, 0, 0])


def tilt(rows):
    return 0.8 * rows[:, 0] - 0.3


def published(**options):
    return ppl.RobustRegressor(alpha=0, max_ratio=None, **options)


def statistics(mean, variance):
    """Each row's expected y², y·x and y."""
    return np.c_[mean**2 + variance, mean[:, None] * X, mean]


@pytest.mark.parametrize("divergence", ["kl", "entropy"])
def test_source_moments_match(divergence):
    dist = published(divergence=divergence).fit(X, y, X_target=X_target).predict_dist(X)
    np.testing.assert_allclose(statistics(dist.mean(), dist.var()).mean(0), statistics(y, 0).mean(0), 1e-8)


def test_the_penalized_optimum_solves_equation_19():
    x, t = stats.zscore(X), stats.zscore(y)
    model = ppl.RobustRegressor(alpha=0.3, density_ratio=tilt, plug_in=True).fit(x, t)
    dist = model.predict_dist(x)
    np.testing.assert_allclose(np.c_[x, np.ones(300)].T @ (dist.mean() - t) / 300, 0.3 * model.m_yx_, 1e-7)
    assert np.mean(dist.mean() ** 2 + dist.var() - t**2) == pytest.approx(0.3 * model.m_yy_)


@pytest.mark.parametrize("divergence", ["kl", "entropy"])
def test_without_shift_it_is_least_squares(divergence):
    model, line = published(divergence=divergence).fit(X, y), LinearRegression().fit(X, y)
    mean, std = model.predict(X_target, return_std=True)
    np.testing.assert_allclose(mean, line.predict(X_target))
    np.testing.assert_allclose(std, np.std(y - line.predict(X)))
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*line.coef_, line.intercept_])


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("base", "expected"),
    [(None, ((y.min() + y.max()) / 2, np.ptp(y) / 4)), ((5, 9), (5, 9)), (stats.norm(5, 9), (5, 9))],
)
def test_as_r_vanishes_it_is_the_base(base, expected):
    model = published(base=base, density_ratio=lambda rows: np.where(rows[:, 0] > 10, np.inf, 0)).fit(X, y)
    far = X[:1] + 20
    assert np.ravel(model.predict(far, return_std=True)) == pytest.approx(expected)
    assert model.fallback(far) == pytest.approx(1)
    assert model.fallback(X).max() < 0.3


def test_a_regressor_can_be_the_base():
    model = ppl.RobustRegressor(base=BayesianRidge(), density_ratio=lambda rows: np.full(len(rows), 50.0))
    expected = BayesianRidge().fit(X, y).predict(X_target, return_std=True)
    np.testing.assert_allclose(model.fit(X, y).predict(X_target, return_std=True), expected)


def test_theorem_4_target_constraints_give_importance_weighting():
    # Integer weights let repeated rows stand for the target. Constraints on the target have r = 1.
    def counts(rows):
        return 1 + (rows[:, 0] > 0) + 3 * (rows[:, 0] > 1)

    on_target = published().fit(np.repeat(X, counts(X), axis=0), np.repeat(y, counts(X)))
    weighted = ppl.ImportanceWeightedRegressor(density_ratio=lambda rows: np.log(counts(rows)), plug_in=True)
    weighted.fit(X, y)
    np.testing.assert_allclose(on_target.predict(X, return_std=True), weighted.predict(X, return_std=True))


@given(st.integers(0, 1000), st.sampled_from(["kl", "entropy"]))
def test_derivatives_agree_with_finite_differences(seed, divergence):
    rng = generator(seed)
    data = [
        rng.normal(size=20),
        rng.lognormal(size=20),
        rng.normal(size=20),
        np.full(20, divergence == "kl") * 0.5,
    ]
    objective = RowObjective(row_loss, rng.normal(size=(20, 2)), data, np.full(4, 0.1), (divergence,))
    theta = np.append(rng.normal(size=3), rng.uniform(0.5, 2))
    _, gradient, hessian = objective(theta)
    np.testing.assert_allclose(gradient, approx_fprime(theta, lambda t: objective(t)[0]), 1e-4, 1e-4)
    np.testing.assert_allclose(hessian, approx_fprime(theta, lambda t: objective(t)[1]), 1e-4, 1e-4)


@given(st.floats(-12, 40))
def test_any_constant_ratio_converges_to_least_squares(log_r):
    model = published(density_ratio=lambda rows: np.full(len(rows), -log_r)).fit(X, y)
    assert model.converged_
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), rtol=1e-5)


def test_the_objective_is_the_weighted_log_ratio_to_the_base():
    r, m, m_yy, ones = np.array([0.3, 2.0]), np.array([-1.0, 0.4]), 0.7, np.ones(2)
    precision = 0.25 + 2 * r * m_yy
    fitted = stats.norm((0.25 * 1.5 - 2 * r * m) / precision, precision**-0.5)
    expected = (stats.norm.logpdf(0.2, 1.5, 2) - fitted.logpdf(0.2)) / r
    objective = RowObjective(
        row_loss, m[:, None], [0.2 * ones, r, 1.5 * ones, ones / 4], np.zeros(3), ("kl",)
    )
    assert objective(np.array([1, 0, m_yy]))[0] == pytest.approx(expected.mean())


def test_a_base_narrower_than_the_noise_keeps_a_proper_density():
    model = ppl.RobustRegressor(base=(13, 0.1)).fit(X, y)
    assert model.converged_
    assert model.m_yy_ > 0


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not ppl.RobustRegressor(max_iter=1).fit(X, y).converged_


def test_the_warm_start_on_many_rows_reaches_the_same_optimum():
    # Equal copies would be merged.
    nearly = np.tile(y, 41) + np.repeat(np.linspace(-1e-9, 1e-9, 41), len(y))
    many = published(density_ratio=tilt).fit(np.tile(X, (41, 1))[::-1], nearly[::-1])
    np.testing.assert_allclose(many.predict(X), published(density_ratio=tilt).fit(X, y).predict(X), 1e-7)


@pytest.mark.parametrize("flattening", [0, 0.4, 1])
def test_importance_weighting_agrees_with_scikit_learn(flattening):
    weights = np.exp(flattening * tilt(X))
    ours = ppl.ImportanceWeightedRegressor(flattening=flattening, density_ratio=tilt, plug_in=True).fit(X, y)
    theirs = LinearRegression().fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_)
    assert ours.sigma_**2 == pytest.approx(np.average((y - theirs.predict(X)) ** 2, weights=weights))


@pytest.mark.statistical
def test_cross_validation_weights_a_curve_and_flattens_a_line():
    rng = generator(1)
    x = rng.normal(size=(2000, 8))
    model = ppl.ImportanceWeightedRegressor(flattening="cv", density_ratio=lambda rows: 1.5 * rows[:, 0])
    assert model.fit(x, x[:, 0] ** 2 + rng.normal(0, 0.1, 2000)).flattening_ >= 0.6
    # About one small table in ten chooses more, so five of nine have a chance of 0.1%.
    chosen = [model.fit(few, few[:, 0] + rng.normal(size=60)).flattening_ for few in np.split(x[:540], 9)]
    assert np.median(chosen) <= 0.4


@pytest.mark.statistical
@pytest.mark.parametrize("noise", [1, 0.1, 0.01])
def test_without_shift_the_defaults_are_as_sharp_as_the_noise(noise, rng):
    x, errors = rng.normal(size=(200, 5)), rng.normal(0, noise, 200)
    model = ppl.RobustRegressor().fit(x, x.sum(axis=1) + errors)
    # The penalty and the line's own uncertainty add 2.5% to the sample's noise, ± 0.9%.
    assert model.predict_dist(x).std().mean() == pytest.approx(1.025 * errors.std(), rel=0.04)
