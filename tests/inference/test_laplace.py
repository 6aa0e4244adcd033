"""The engine against closed forms, quadrature and statsmodels."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from ppl_models.data.coordinates import Coordinates
from ppl_models.families.bernoulli import Bernoulli
from ppl_models.families.gaussian import Gaussian
from ppl_models.families.poisson import Poisson
from ppl_models.inference import laplace
from ppl_models.inference.averaging import Mixture, Sites, gains
from ppl_models.inference.held_out import without_row
from ppl_models.inference.working import Observed
from ppl_models.terms.expansion import Expansion
from ppl_models.terms.features import Inputs

from ..seeds import generator


def design(rng, rows, slopes):
    return np.column_stack([rng.normal(size=(rows, slopes)), np.ones(rows)])


def observed(x, y, group=None):
    rows = len(y)
    inputs = Inputs(x, np.empty((rows, 0)), Coordinates((), *np.empty((3, 0))))
    return Observed(inputs, 1.0 * y, np.ones(rows), np.zeros((1, rows)), np.ones(rows), group)


def lines(x, variance):
    return Expansion(np.full(x.shape[1], variance))


@given(st.integers(0, 999), st.integers(5, 60), st.integers(0, 8), st.integers(1, 12))
def test_normal_noise_and_groups_give_generalized_least_squares(seed, rows, slopes, groups):
    rng = generator(seed)
    x, group = design(rng, rows, slopes), np.arange(rows) % groups
    y = x.sum(axis=1) + rng.normal(size=groups)[group] + rng.normal(size=rows)
    fit = laplace.fit(lines(x, 2.0), Gaussian(), observed(x, y, group))
    precision = np.linalg.inv(
        fit.noise * np.eye(rows) + fit.expansion.group_variance * np.equal.outer(*[group] * 2)
    )
    covariance = np.linalg.inv(x.T @ precision @ x + np.eye(slopes + 1) / 2)
    np.testing.assert_allclose(fit.mean, covariance @ x.T @ precision @ y, atol=1e-5)
    np.testing.assert_allclose(fit.root @ fit.root.T, covariance, atol=1e-5)


def test_the_variances_of_many_groups_are_those_of_reml(rng):
    x, group = design(rng, 1500, 2), np.arange(1500) % 300
    y = x.sum(axis=1) + 0.7 * rng.normal(size=300)[group] + rng.normal(size=1500)
    fit = laplace.fit(lines(x, 1e4), Gaussian(), observed(x, y, group), steps=100, tolerance=1e-8)
    reference = sm.MixedLM(y, x, group).fit()
    assert fit.noise == pytest.approx(reference.scale, rel=0.005)
    assert fit.expansion.group_variance == pytest.approx(reference.cov_re[0, 0], rel=0.02)


def test_vague_priors_give_a_logistic_regression(rng):
    x = design(rng, 400, 3)
    y = rng.logistic(size=400) < x @ [1, -0.5, 0, -1]
    fit = laplace.fit(lines(x, 1e6), Bernoulli(), observed(x, y), tolerance=1e-10)
    reference = sm.Logit(y, x).fit(disp=0)
    np.testing.assert_allclose(fit.mean, reference.params, atol=1e-4)
    np.testing.assert_allclose(fit.root @ fit.root.T, reference.cov_params(), atol=1e-5)


def test_one_event_in_a_short_spell_is_no_overdispersion(rng):
    x, exposure = design(rng, 2000, 1), np.append(np.ones(1999), 1e-4)
    y = np.append(rng.poisson(0.1, 1999), 1)
    data = replace(observed(x, y), offset=np.log(exposure)[None])
    assert laplace.fit(lines(x, 25.0), Poisson(), data).noise < 1.1  # Pearson's factor is 50


def test_held_out_moments_are_those_of_refits(rng):
    x = design(rng, 30, 4)
    y = x.sum(axis=1) + rng.normal(size=30)
    fit = laplace.fit(lines(x, 0.5), Gaussian(), observed(x, y))
    for row, mean, variance in zip(range(30), *np.squeeze(without_row(fit, 30)), strict=True):
        rest = np.delete(x, row, axis=0)
        covariance = np.linalg.inv(rest.T @ rest / fit.noise + 2 * np.eye(5))
        assert mean == pytest.approx(x[row] @ covariance @ rest.T @ np.delete(y, row) / fit.noise)
        assert variance == pytest.approx(x[row] @ covariance @ x[row])


def test_a_fit_changes_nothing_and_cannot_be_changed(rng):
    x = design(rng, 100, 2)
    data = observed(x, rng.poisson(2, 100))
    fit = laplace.fit(Expansion.lines(3), Poisson(), data)
    mean, root = fit.mean.copy(), fit.root.copy()
    assert not np.allclose(fit.refit(5, data=replace(data, y=2 * data.y)).mean, mean)
    np.testing.assert_array_equal(fit.mean, mean)
    np.testing.assert_array_equal(fit.root, root)
    with pytest.raises(FrozenInstanceError):
        fit.noise = 2


@given(st.floats(-5, 5))
def test_a_spike_and_slab_on_one_weight_is_its_exact_posterior(z):
    x = design(generator(), 100, 1)
    x[:, 0] = stats.zscore(x[:, 0])
    noise = generator(1).normal(size=100)
    fit = laplace.fit(
        lines(x, 1.0), Gaussian(), observed(x, (z - x[:, 0] @ noise / 10) / 10 * x[:, 0] + noise)
    )
    variances = np.array([[0.001], [0.1]])

    def weigh(information, score):
        return Mixture(
            variances, special.softmax(gains(information, score, variances), axis=0), information, score
        )

    found = Sites.of(fit, [slice(0, 1)]).propagated(weigh, np.ones(1))[0].posterior(fit)
    grid, error = np.linspace(-2, 2, 8001), np.sqrt(fit.noise) / 10
    density = stats.norm(0, np.sqrt(variances)).pdf(grid).sum(axis=0) * stats.norm(z / 10, error).pdf(grid)
    mean = np.average(grid, weights=density)
    assert found.mean[0] == pytest.approx(mean, abs=0.02 * error)
    # A normal site cannot make the posterior wider than the likelihood.
    spread = min(np.sqrt(np.average((grid - mean) ** 2, weights=density)), error)
    assert np.linalg.norm(found.root[0]) == pytest.approx(spread, rel=0.02)


@pytest.mark.statistical
def test_the_variational_posterior_undoes_most_of_the_modes_bias_in_small_groups(rng):
    x, group = design(rng, 12_000, 1), np.arange(12_000) % 3000
    y = rng.logistic(size=12_000) < x[:, 0] + 1.5 * rng.normal(size=3000)[group]
    mode = laplace.fit(lines(x, 25.0), Bernoulli(), observed(x, y, group), steps=40)
    assert mode.mean[0] < 0.92  # the truth is 1, and the standard error 0.03
    assert laplace.variational(mode).mean[0] == pytest.approx(1, abs=0.12)
    assert laplace.variational(mode).mean[0] > mode.mean[0] + 0.08
