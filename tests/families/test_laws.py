"""Each family's PyMC variable, score and information, against SciPy's densities."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from ppl_models.families.bernoulli import Bernoulli
from ppl_models.families.beta import Beta
from ppl_models.families.categorical import Categorical
from ppl_models.families.gamma import Gamma
from ppl_models.families.gaussian import Gaussian
from ppl_models.families.negative_binomial import NegativeBinomial
from ppl_models.families.poisson import Poisson
from ppl_models.families.skewed import Skewed
from ppl_models.families.student_t import StudentT
from ppl_models.families.warped import Warped

LAWS = {
    Gaussian(3, 2): lambda eta, d: stats.norm(3 + 2 * eta, 2 * d**0.5),
    Skewed(3, 2, (0.5, -1)): lambda eta, d: stats.norm(3 + 2 * eta, 2 * d**0.5),
    Warped(3, 2, (0.5, -1)): lambda eta, d: stats.norm(3 + 2 * eta, 2 * d**0.5),
    StudentT(3, 2, (0.0,)): lambda eta, d: stats.t(12.2, 3 + 2 * eta, 2 * d**0.5),
    Poisson(): lambda eta, d: stats.poisson(np.exp(eta)),
    NegativeBinomial(): lambda eta, d: stats.nbinom(1 / d, 1 / (1 + d * np.exp(eta))),
    Gamma(): lambda eta, d: stats.gamma(1 / d, scale=d * np.exp(eta)),
    Beta(): lambda eta, d: stats.beta(special.expit(eta) / d, special.expit(-eta) / d),
    Bernoulli(): lambda eta, d: stats.bernoulli(special.expit(eta)),
}
every_family = pytest.mark.parametrize("family", LAWS, ids=lambda family: type(family).__name__)
ETA, DISPERSION, LEVELS = np.array([-0.4, 0, 0.9]), np.array([0.3, 0.5, 0.1]), np.array([0.1, 0.6, 0.95])


def log_density(law, y):
    return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


def observed_logp(family, y, eta, dispersion):
    linear, shape = pt.as_tensor(family.center + family.scale * eta), pt.as_tensor(np.array(family.shape))
    with pm.Model(coords={"obs": range(len(y))}) as model:
        variable = family.observe("y", linear, pt.as_tensor(dispersion), shape, observed=y, dims="obs")
    assert list(model.coords) == ["obs"]
    return pm.logp(variable, y).eval(mode="FAST_COMPILE")


@every_family
def test_the_pymc_variable_is_the_law_and_so_is_the_predictive(family):
    law = LAWS[family](ETA, DISPERSION)
    y = law.ppf(LEVELS)
    found = observed_logp(family, y, ETA[None], DISPERSION)
    np.testing.assert_allclose(found, log_density(law, y), atol=1e-6)
    if family.name != "auto":  # which predicts with a skew t
        np.testing.assert_allclose(family.predictive(ETA, 0 * ETA, DISPERSION).logpdf(y), found, atol=1e-4)


@every_family
@given(st.just(0.0) | st.floats(-1.5, 1.5), st.just(0.5) | st.floats(0.02, 0.5))
def test_the_score_is_the_slope_and_the_information_its_variance(family, eta, dispersion):
    law, step = LAWS[family](eta, dispersion), 1e-5
    if hasattr(law.dist, "pmf"):
        y = np.arange(law.isf(1e-12) + 1)
        chance = law.pmf(y)
    else:
        z = np.linspace(-4, 4, 81)
        y, chance = (
            law.ppf(special.ndtr(z)).clip(max=np.nextafter(law.support()[1], 0)),
            special.softmax(-(z**2) / 2),
        )
    score, root = family.derivatives(y, np.full((1, len(y)), eta), np.full(len(y), dispersion))
    above, below = (log_density(LAWS[family](eta + each, dispersion), y) for each in (step, -step))
    np.testing.assert_allclose(score[0], (above - below) / (2 * step), atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(root**2, chance @ score[0] ** 2, rtol=0.01)


@every_family
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("dispersion", [1e-6, 0.3, 100])
def test_derivatives_stay_finite_and_point_back_from_any_predictor(family, dispersion):
    eta = np.array([-1e6, -800, -40, 40, 800, 1e6])
    y = LAWS[family](0, 0.3).ppf(np.where(eta < 0, 0.9, 0.1))
    score, root = family.derivatives(y, eta[None], np.full(6, dispersion))
    assert np.isfinite([score[0], root[0, 0]]).all()
    np.testing.assert_array_equal(np.sign(score[0]), -np.sign(eta))


def test_the_derivatives_of_classes_are_those_of_their_law(rng):
    family, y = Categorical.for_outcome(pd.Series(range(3))), np.arange(3.0)
    eta, ones = rng.normal(size=(2, 1)) * np.ones(3), np.ones(3)
    logp = observed_logp(family, y, eta, ones)
    np.testing.assert_allclose(logp, special.log_softmax([0, *eta[:, 0]]))
    np.testing.assert_allclose(family.distribution(eta, 0 * eta, ones).logpdf(y), logp)
    score, root = family.derivatives(y, eta, ones)
    slopes = [
        (observed_logp(family, y, eta + 1e-6 * axis[:, None], ones) - logp) / 1e-6 for axis in np.eye(2)
    ]
    np.testing.assert_allclose(score, slopes, atol=1e-5)
    np.testing.assert_allclose(root[..., 0] @ root[..., 0].T, score * np.exp(logp) @ score.T, atol=1e-6)
