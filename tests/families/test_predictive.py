"""Each family's predictive distribution against SciPy, simulation and sums over a fine grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from ppl_models.families.bernoulli import Bernoulli
from ppl_models.families.beta import Beta
from ppl_models.families.bounds import Bounds
from ppl_models.families.categorical import Categorical
from ppl_models.families.discrete import Rounded
from ppl_models.families.distributions import Affine, normal
from ppl_models.families.gamma import Gamma
from ppl_models.families.gaussian import Gaussian
from ppl_models.families.hurdle_gamma import HurdleGamma
from ppl_models.families.mixture import Mixture
from ppl_models.families.negative_binomial import NegativeBinomial
from ppl_models.families.poisson import Poisson
from ppl_models.families.skewed import Skewed
from ppl_models.families.student_t import StudentT
from ppl_models.families.two_part import Special, Spliced

from ..seeds import generator, seed_of

ETA, VARIANCE, DISPERSION = np.array([-1.0, 0.4, 2.0]), np.array([0.02, 0.1, 0.05]), np.array([0.5, 0.1, 0.2])
CHANCE = np.array([0.6, 0.05, 0.3])
HURDLE = HurdleGamma.for_outcome(pd.Series([0.0, 1, 2, 3]))


def predictive(family, eta=ETA):
    return family.predictive(eta, VARIANCE, DISPERSION)


DISTRIBUTIONS = {
    "t": predictive(StudentT(3, 2, (0.0,))),
    "poisson": predictive(Poisson()),
    "negative binomial": predictive(NegativeBinomial()),
    "large counts": predictive(NegativeBinomial(), ETA + 4),
    "gamma": predictive(Gamma()),
    "beta": predictive(Beta(), ETA / 2),
    "hurdle": HURDLE.distribution(np.array([ETA, -ETA]), np.array([VARIANCE] * 2), DISPERSION),
    "skewed": predictive(Skewed(3, 2, (0.0, 1.5))),
    "skewed with a mass": predictive(Skewed(3, 2, (0.0, 1.5), Bounds(0))),
    "skewed with a margin": predictive(Skewed(3, 2, (0.0, -1.0), Bounds(0, 9, 0.02, 0.02))),
    "two masses": Bounds(0, 1).around(normal(ETA / 3, 0.5)),
    "rounded": Rounded(normal(ETA, np.array([0.2, 1, 8]))),
    "rounded from zero": Rounded(Bounds(0).around(normal(ETA, 2))),
    "a mass inside": Spliced(normal(ETA, 1), Special.exactly(1.0), CHANCE),
    "counts with more zeros": Spliced(predictive(Poisson()), Special.exactly(0.0), CHANCE),
    "far outcomes": Spliced(normal(ETA, 1), Special(60, 2, 30, np.inf), CHANCE),
    "far outcomes below": Spliced(normal(ETA, 1), Special(-60, 2, -np.inf, -30), CHANCE),
    "rescaled counts": Affine(predictive(Poisson()), 2.0, 4.0),
    "pooled counts": Mixture([predictive(Poisson()), predictive(NegativeBinomial(), -ETA)], [0.3, 0.7]),
}
each_distribution = pytest.mark.parametrize("dist", DISTRIBUTIONS.values(), ids=DISTRIBUTIONS)


def cells(row):
    """Edges that hold the whole numbers in hair-thin cells, the cells' centres and their probabilities."""
    low, high = row.ppf(np.array([[1e-9], [1 - 1e-9]])).ravel()
    whole = np.arange(np.floor(low), np.ceil(high) + 1)
    levels = special.ndtr(np.linspace(-6, 6, 1500))[:, None]
    edges = np.concatenate([np.linspace(low, high, 4000), row.ppf(levels).ravel()])
    edges = np.unique([*edges[np.abs(edges - edges.round()) > 1e-8], *whole - 2**-30, *whole + 2**-30])
    return edges, (edges[1:] + edges[:-1]) / 2, np.diff(row.cdf(edges[:, None]).ravel())


@each_distribution
def test_masses_densities_moments_and_crps_follow_from_the_cdf(dist):
    for i in range(3):
        row = dist[i : i + 1]
        edges, y, probability = cells(row)
        at = y[:, None]
        is_mass = row.is_mass(at).ravel()
        stated = row.pdf(at).ravel() * np.where(is_mass, y % 1 == 0, np.diff(edges))
        assert probability.sum() == pytest.approx(1, abs=1e-5)
        assert np.abs(stated - probability)[np.isfinite(stated)].sum() < 0.01
        mean = probability @ y
        std = np.sqrt(probability @ (y - mean) ** 2)
        assert dist.mean()[i] == pytest.approx(mean, abs=0.005 * std)
        assert dist.std()[i] == pytest.approx(std, rel=0.01, abs=0.015)
        for truth in np.round([mean - 2 * std, mean, mean + std, mean + 5 * std]):
            inside = np.diff(edges) @ (row.cdf(at).ravel() - (y >= truth)) ** 2
            crps = inside + max(edges[0] - truth, truth - edges[-1], 0)
            assert dist.crps(np.full(3, truth))[i] == pytest.approx(crps, abs=0.01 * std)


@each_distribution
@given(st.floats(1e-4, 1 - 1e-4))
def test_a_quantile_is_the_least_value_that_reaches_its_level(dist, q):
    quantile = dist.ppf(q)
    assert (dist.cdf(quantile) >= q - 1e-5).all()
    assert (dist.cdf(quantile - 1e-6) <= q + 1e-5).all()


@pytest.mark.statistical
@each_distribution
def test_draws_have_a_uniform_randomized_pit(dist):
    y = dist.rvs(1000, random_state=seed_of())
    pit = dist.cdf(y) - generator(1).random(y.shape) * dist.pdf(y) * dist.is_mass(y)
    assert stats.kstest(pit.ravel(), "uniform").pvalue > 1e-4


@each_distribution
def test_rows_can_be_selected_and_arguments_broadcast(dist):
    y, rows = dist.ppf(np.array([[0.3], [0.8]])), np.array([2, 0, 0, 1])
    for name in ("logpdf", "cdf", "crps", "is_mass"):
        whole = getattr(dist, name)(y)
        np.testing.assert_allclose(getattr(dist[rows], name)(y[:, rows]), whole[:, rows], atol=1e-9)
        np.testing.assert_allclose(getattr(dist, name)(y[0].tolist()), whole[0], atol=1e-9)
        assert getattr(dist, name)(1.0).shape == (3,)


def law(family, eta):
    """SciPy's distribution of the outcome for a known linear predictor."""
    mean, share, k = np.exp(eta), special.expit(eta), 1 / DISPERSION
    return {
        "gaussian": stats.norm(3 + 2 * eta, 2 * np.sqrt(DISPERSION)),
        "t": stats.t(12.2, 3 + 2 * eta, 2 * np.sqrt(DISPERSION)),
        "poisson": stats.poisson(mean),
        "negativebinomial": stats.nbinom(k, k / (k + mean)),
        "gamma": stats.gamma(k, scale=mean / k),
        "beta": stats.beta(share * k, (1 - share) * k),
    }[family.name]


FAMILIES = [Gaussian(3, 2), StudentT(3, 2, (0.0,)), Poisson(), NegativeBinomial(), Gamma(), Beta()]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)


@each_family
def test_with_a_known_predictor_it_is_scipys_for_each_posterior_draw(family):
    eta = ETA + generator().normal(0, 0.1, (2, 4, 1))
    ours, theirs = family.predictive(eta, np.zeros(eta.shape), DISPERSION), law(family, eta)
    y = law(family, ETA).ppf(0.7)
    logpdf = theirs.logpmf(y) if ours.is_mass(y).all() else theirs.logpdf(y)
    np.testing.assert_allclose(ours.logpdf(y), logpdf, atol=1e-5)
    np.testing.assert_allclose(ours.ppf(0.3), theirs.ppf(0.3), rtol=1e-5)
    assert ours.rvs(random_state=seed_of()).shape == eta.shape


@each_family
def test_an_uncertain_predictor_agrees_with_its_integral(family):
    nodes, weights = special.roots_hermitenorm(40)
    given_eta, ours = law(family, ETA + np.sqrt(VARIANCE) * nodes[:, None]), predictive(family)
    mean = np.average(given_eta.mean(), 0, weights)
    variance = np.average(given_eta.var() + (given_eta.mean() - mean) ** 2, 0, weights)
    np.testing.assert_allclose(ours.mean(), mean, rtol=1e-4)
    np.testing.assert_allclose(ours.var(), variance, rtol=0.03)
    for y in ours.interval(0.9):
        # It matches two moments, so its tails are close and not exact.
        np.testing.assert_allclose(ours.cdf(y), np.average(given_eta.cdf(y), 0, weights), atol=0.025)


@pytest.mark.statistical
@pytest.mark.parametrize("family", [Bernoulli(), Categorical(classes=3)], ids=["two", "three"])
def test_class_probabilities_agree_with_simulation(family):
    means = np.array([ETA, -ETA / 2])[: family.outputs]
    variances = np.full(means.shape, 0.5)
    draws = generator().normal(means, np.sqrt(variances), (20_000, *means.shape))
    expected = special.softmax(np.insert(draws, 0, 0, axis=1), axis=1).mean(axis=0)
    dist = family.distribution(means, variances, np.ones(3))
    np.testing.assert_allclose(dist.probabilities(), expected, atol=0.025)
    np.testing.assert_allclose(
        np.exp(dist.logpdf(np.array([0, 1, 1]))), expected[[0, 1, 1], range(3)], atol=0.025
    )
    rng = generator(1)
    firsts = np.mean([dist.rvs(rng) == 0 for _ in range(1000)], axis=0)
    np.testing.assert_allclose(firsts, dist.probabilities()[0], atol=4 * 0.5 / np.sqrt(1000))
