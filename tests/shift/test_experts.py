"""The parts of the shift models, against independent answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from ppl_models.core.graphs import compiled, pt
from ppl_models.families.bernoulli import Bernoulli
from ppl_models.families.beta import Beta
from ppl_models.families.bounds import Bounds
from ppl_models.families.discrete import Rounded
from ppl_models.families.distributions import normal
from ppl_models.families.gamma import Gamma
from ppl_models.families.gaussian import Gaussian
from ppl_models.families.negative_binomial import NegativeBinomial
from ppl_models.families.poisson import Poisson
from ppl_models.families.student_t import StudentT
from ppl_models.families.warped import Unwarped, Warp, Warped
from ppl_models.inference import held_out, laplace
from ppl_models.shift.stacked.drift import regional_error
from ppl_models.shift.stacked.kernel import Kernel
from ppl_models.shift.stacked.labelling import most_informative
from ppl_models.shift.stacked.likelihood import ends_of, log_predictive
from ppl_models.shift.stacked.outcome import Outcome
from ppl_models.shift.stacked.process import Process
from ppl_models.terms.expansion import Expansion
from ppl_models.terms.inducing import inputs_at

from ..seeds import generator

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 10_000)


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def test_the_process_and_its_held_out_predictions_match_an_exact_one(monkeypatch):
    rng, relevance = generator(), np.array([0.5, 0.2])
    x, new, fold = rng.normal(size=(100, 2)), rng.normal(size=(20, 2)), np.arange(100) % 10
    y = standard(np.sin(2 * x[:, 0]) + x[:, 1])
    monkeypatch.setattr(Kernel, "tune", lambda *_: Kernel(relevance, 0.7, 0.3, 0.1, 0.5))
    process, fit = Process.fit(x, Outcome(Gaussian(), y, 1 + 0 * y, 0 * y, None), 1)
    held = process.held_out(fit, x, fold)[0]
    kernel = 0.7 * Matern(nu=1.5) + 0.3 * DotProduct(0.3**-0.5) + WhiteKernel(0.1)
    exact = GaussianProcessRegressor(kernel, optimizer=None)
    mean, std = exact.fit(x * relevance, y).predict(new * relevance, return_std=True)
    np.testing.assert_allclose(process.moments(new), [mean, std**2 - 0.1], atol=1e-3)
    np.testing.assert_allclose(process.predict(new), mean, atol=1e-3)
    exact.fit(x[fold != 3] * relevance, y[fold != 3])
    np.testing.assert_allclose(held[fold == 3], exact.predict(x[fold == 3] * relevance), atol=1e-3)


@seeded
@given(seeds)
def test_the_evidence_has_the_gradient_that_it_states(seed):
    rng = generator(seed)
    x, y, group, logs = (
        rng.normal(size=(20, 2)),
        rng.normal(size=20),
        rng.integers(5, size=20),
        rng.normal(size=7),
    )

    def loss(logs):
        return Kernel.from_logs(logs).loss_and_gradient(x, y, group[:, None] == group)

    differences = optimize.approx_fprime(logs, lambda logs: loss(logs)[0], 1e-6)
    np.testing.assert_allclose(loss(logs)[1], differences, atol=1e-3, rtol=1e-3)


@pytest.mark.statistical
@seeded
@given(seeds, st.sampled_from([1, -1]))
def test_a_warp_straightens_a_skew_and_has_an_inverse_and_a_slope_everywhere(seed, sign):
    z = generator(seed).normal(size=300)
    values = standard(sign * np.exp(z))
    warp = Warp.to_normal(values)
    assert sign * np.corrcoef(warp(values), z)[0, 1] > 0.97  # 0.997 ± 0.003
    np.testing.assert_allclose(warp.inverse(warp(10 * z)), 10 * z, atol=1e-9)
    np.testing.assert_allclose(
        (warp(10 * z + 1e-7) - warp(10 * z - 1e-7)) / 2e-7, warp.slope(10 * z), rtol=1e-3
    )


@pytest.mark.statistical
def test_an_outcome_is_left_alone_when_a_skewed_column_explains_its_skew(rng):
    x = standard(rng.lognormal(size=(300, 1)))
    assert Warp.best(x, standard(x[:, 0] + rng.normal(0, 0.1, 300))).is_straight


def test_an_unwarped_normal_is_lognormal():
    dist = Unwarped(normal(np.array([0.3]), 0.5), Warp(shift=0, low=1e-9, high=1e9))
    truth = stats.lognorm(0.5, scale=np.exp(0.3))
    for method, *arguments in [("mean",), ("std",), ("logpdf", 2.0), ("cdf", 2.0), ("ppf", 0.9)]:
        assert getattr(dist, method)(*arguments) == pytest.approx(getattr(truth, method)(*arguments), 1e-3)


@seeded
@given(st.floats(-3, 3), st.floats(0.1, 20))
def test_a_rounded_outcome_has_the_moments_of_its_masses(center, width):
    dist, values = Rounded(normal(np.array([center]), width)), np.arange(-200.0, 200)
    masses = np.diff(stats.norm.cdf(np.append(values, 200) - 0.5, center, width))
    assert dist.mean() == pytest.approx(masses @ values, abs=0.01 * width)
    assert dist.std() == pytest.approx(np.sqrt(masses @ (values - masses @ values) ** 2), abs=0.02 * width)


def test_labels_go_to_each_large_cluster_before_any_gets_a_second():
    cluster = np.repeat(range(4), [50, 40, 30, 1])
    assert cluster[most_informative(3 * np.eye(4)[cluster], 3)].tolist() == [0, 1, 2]


@pytest.mark.parametrize("grouped", [False, True])
def test_a_fold_is_held_out_as_generalized_least_squares_would(grouped, rng):
    x, group = np.c_[rng.normal(size=(60, 2)), np.ones(60)], np.arange(60) // 3
    y, fold = x[:, 0] + rng.normal(size=20)[group] + rng.normal(size=60), group % 4
    data = Outcome(Gaussian(), y, 1 + 0 * y, 0 * y, group if grouped else None).observed(
        inputs_at(x, x), 0, 1
    )
    fit = laplace.fit(Expansion.lines(3), Gaussian(), data)
    terms, (mean, variance), own = fit.expansion, held_out.by_fold(fit, fold), fold == 2
    noise = fit.noise * np.eye(60) + grouped * terms.group_variance * (group[:, None] == group)
    whitened = np.linalg.solve(noise[np.ix_(~own, ~own)], x[~own])
    covariance = np.linalg.inv(x[~own].T @ whitened + np.diag(1 / terms.prior_variances))
    np.testing.assert_allclose(mean[own], x[own] @ covariance @ whitened.T @ y[~own], atol=1e-6)
    np.testing.assert_allclose(variance[own], np.diag(x[own] @ covariance @ x[own].T), atol=1e-6)


def test_the_regional_error_is_the_noise_for_a_line_and_far_more_for_a_bend(rng):
    x, noise = rng.uniform(-2, 2, (400, 1)), rng.normal(0, 0.2, 400)
    line, bend = (
        regional_error(Process.fit(x, Outcome(Gaussian(), y, 1 + 0 * y, 0 * y, None), 1)[1])
        for y in (x[:, 0] + noise, abs(x[:, 0]) + noise)
    )
    assert line == pytest.approx(0.2, abs=0.06)
    assert 0.5 < bend < 4 / np.sqrt(3) * 1.2  # if each half's line ran on, the error would be 2 |x|


CURVED = Warp(shift=3.0, low=0.5, high=9.0)
LAWS = {
    "gaussian": Gaussian(1.0, 2.0),
    "t": StudentT(1.0, 2.0, (-0.5,)),
    "poisson": Poisson(),
    "negative binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "beta": Beta(),
    "bernoulli": Bernoulli(),
    "skew t": Warped(1.0, 2.0, (-0.5, 1.0), warp=CURVED),
    "rounded": Warped(1.0, 2.0, (0.0, -1.0), Bounds(0, 4), whole=True),
    "bounded": Warped(1.0, 2.0, (0.0, 1.0), Bounds(0, 3, 0, 0.01), warp=CURVED),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_stack_maximizes_the_density_that_predictions_have(name, rng):
    """The graph may leave out a term in y, so two sets of moments are compared."""
    family, moments = LAWS[name], rng.uniform([[-1], [0.1], [0.2]], [[1], [0.5], [0.6]], (2, 3, 200))
    laws = [family.predictive(*each) for each in moments]
    if name == "bernoulli":
        y = rng.integers(2, size=200)
        expected = [law.log_probabilities()[y, np.arange(200)] for law in laws]
    else:
        y = laws[0].ppf(rng.uniform(0.02, 0.98, 200))
        expected = [law.logpdf(y) for law in laws]
    ends = ends_of(family, y.astype(float))
    censored, variables = bool((ends[0] < ends[1]).any()), [pt.dmatrix(), *pt.dvectors(4)]
    graph = compiled(lambda: (variables, [log_predictive(type(family), censored, *variables)]))()
    [first], [second] = (graph(ends, *each, np.array(family.shape, float)) for each in moments)
    assert censored == (name in ("rounded", "bounded"))
    # The t's tails are approximate.
    np.testing.assert_allclose(first - second, expected[0] - expected[1], atol=0.03 if censored else 1e-6)
