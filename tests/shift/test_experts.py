"""The parts of the shift models, against independent answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from ppl_models.families.discrete import Rounded
from ppl_models.families.distributions import normal
from ppl_models.families.gaussian import Gaussian
from ppl_models.families.warped import Unwarped, Warp
from ppl_models.shift.stacked.kernel import Kernel
from ppl_models.shift.stacked.labelling import most_informative
from ppl_models.shift.stacked.outcome import Outcome
from ppl_models.shift.stacked.process import Process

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
