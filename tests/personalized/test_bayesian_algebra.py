"""The low-rank algebra of the Bayesian personalized model, against dense Gaussian formulas."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process.kernels import Matern

from ppl_models.data.tables import read_table
from ppl_models.personalized.bayesian.bases import Smooth
from ppl_models.personalized.bayesian.coordinates import Coordinates
from ppl_models.personalized.bayesian.density import joint_kernel_loss
from ppl_models.personalized.bayesian.evidence import Residuals, held_gain
from ppl_models.personalized.bayesian.expansion import Expansion, Part, Rows
from ppl_models.personalized.bayesian.holdout import FOLDS, Holdout
from ppl_models.personalized.bayesian.laplace import Laplace
from ppl_models.personalized.bayesian.trees import PRIOR_STD, PRIOR_WEIGHT, weigh

ROWS = 60
DEALT = np.arange(ROWS) % FOLDS


@pytest.fixture
def fit():
    rng = np.random.default_rng(0)
    table = read_table(rng.uniform(size=(ROWS, 2)))
    coordinates = Coordinates.fit(table)
    rows = Rows(np.column_stack([rng.normal(size=ROWS), np.ones(ROWS)]), coordinates.read(table), coordinates)
    y = rows.x[:, 0] * np.sin(rows.u[:, 0]) + rows.u[:, 1] + rng.normal(0, 0.3, ROWS)
    expansion = Expansion(np.eye(1), np.array([0.3, 0.0]), 1.0, 25.0, [part(rows, axis=0, term=0)])
    fit = Laplace(expansion, rows, y, rng.uniform(0.5, 2, ROWS), classification=False)
    fit.update(200, tolerance=1e-12)
    return fit


def part(rows, axis, term):
    return Part(Smooth.fit(((axis, 1.5),), rows.u, rows.coordinates, 64), term, 8, 0.5, 1.0)


def covariance(fit):
    design = fit.expansion.design(fit.rows)
    return design * fit.expansion.variances[fit.expansion.groups] @ design.T + np.diag(fit.noise / fit.weight)


def log_evidence(fit):
    return stats.multivariate_normal(cov=covariance(fit)).logpdf(fit.y)


def test_features_reproduce_the_matern_kernel(fit):
    basis = Smooth.fit(((0, 1.5), (1, 3.0)), fit.rows.u, fit.rows.coordinates, 64)
    features = fit.rows.features(basis) + basis.center
    np.testing.assert_allclose(features @ features.T, Matern([1.5, 3.0], nu=2.5)(fit.rows.u), atol=2e-5)


def test_gains_are_differences_of_the_log_evidence(fit):
    before, new, state = log_evidence(fit), part(fit.rows, axis=1, term=1), Residuals.of(fit)
    [gain] = state.exact_gains(new, np.array([new.variance]))
    state.absorb(new)
    fit.expansion.parts.append(new)
    fit.update(0)
    assert gain == pytest.approx(log_evidence(fit) - before)
    assert gain == pytest.approx(held_gain(fit.mean[-8:], fit.root[-8:] @ fit.root[-8:].T, new.variance))
    np.testing.assert_allclose(state.residual, Residuals.of(fit).residual, atol=1e-6)


def test_variances_are_at_the_marginal_mode(fit):
    def log_posterior(variance, noise):
        fit.expansion.parts[0].variance, fit.noise = variance, noise
        scales = np.sqrt([variance, noise])
        return log_evidence(fit) + np.sum(stats.halfcauchy.logpdf(scales) + np.log(scales))

    mode = np.array([fit.expansion.parts[0].variance, fit.noise])
    for factors in [(1.02, 1), (0.98, 1), (1, 1.02), (1, 0.98)]:
        assert log_posterior(*mode * factors) < log_posterior(*mode)


def test_held_out_predictions_leave_the_row_out(fit):
    held = Holdout.of(fit)
    mean, variance = held.mean, held.variance - fit.expansion.leftover(fit.rows)
    joint = covariance(fit)
    slopes = np.linalg.solve(joint[1:, 1:], joint[0, 1:])
    assert mean[0] == pytest.approx(slopes @ fit.y[1:])
    assert variance[0] + fit.noise / fit.weight[0] == pytest.approx(joint[0, 0] - slopes @ joint[0, 1:])


def test_out_of_fold_predictions_leave_the_fold_out(fit):
    joint, held = covariance(fit), DEALT == 3
    expected = joint[held][:, ~held] @ np.linalg.solve(joint[~held][:, ~held], fit.y[~held])
    np.testing.assert_allclose(Holdout.of(fit, DEALT).out_of_fold[held], expected, atol=1e-6)


def test_a_folds_outcomes_reach_none_of_its_predictions(fit):
    before = Holdout.of(fit, DEALT).by_fold
    fit.y[3::FOLDS] += 5
    fit.update(0)
    after = Holdout.of(fit, DEALT).by_fold
    np.testing.assert_allclose(after[3], before[3], atol=1e-6)
    assert np.abs(after[4] - before[4]).mean() > 0.1


def test_the_forests_weight_and_evidence_follow_bayes_rule():
    products, squares = np.random.default_rng(0).normal(0.1, 1, 200), 40.0
    likelihood = stats.norm(products.sum() / squares, np.linalg.norm(products) / squares).pdf
    grid = np.linspace(-3, 4, 7001)
    joint = stats.norm(PRIOR_WEIGHT, PRIOR_STD).pdf(grid) * likelihood(grid)
    expected = joint @ grid / joint.sum(), np.log(np.trapezoid(joint, grid) / likelihood(0))
    assert weigh(products, squares) == pytest.approx(expected)


def test_the_joint_kernel_loss_and_its_gradient(fit):
    u, x = fit.rows.u, fit.rows.x
    gaps = np.square(u.T[:, :, None] - u.T[:, None]).reshape(2, -1)

    def dense(parameters):
        relevances, variances, noise = np.split(np.exp(parameters), [2, 4])
        joint = x * variances @ x.T * Matern(relevances**-0.5, nu=2.5)(u) + noise * np.eye(ROWS)
        return -stats.multivariate_normal(cov=joint).logpdf(fit.y) - ROWS * np.log(2 * np.pi) / 2

    parameters = np.array([-1.0, 0.5, 0.2, -0.3, -2.0])
    loss, gradient = joint_kernel_loss()(parameters, gaps, x, fit.y)
    assert loss == pytest.approx(dense(parameters))
    np.testing.assert_allclose(gradient, optimize.approx_fprime(parameters, dense, 1e-6), atol=1e-3)
