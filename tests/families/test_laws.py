import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest

from ppl_models.families.choice import NAMED
from ppl_models.families.skewed import Skewed

OUTCOMES = {
    "poisson": [0, 1, 7],
    "negativebinomial": [0, 1, 7],
    "gamma": [0.2, 1, 7],
    "beta": [0.1, 0.5, 0.8],
}


@pytest.mark.parametrize("kind", [Skewed, *(kind for name, kind in NAMED.items() if name != "hurdle_gamma")])
def test_the_pymc_variable_has_the_predictive_density(kind):
    y = np.array(OUTCOMES.get(kind.name, [-37.5, 11.2, 140.1]), float)
    family, eta, dispersion = kind.for_outcome(pd.Series(y)), np.array([-0.4, 0.1, 0.9]), np.full(3, 0.3)
    family = family.with_shape([0.5, -1.0][: len(family.shape)])
    linear, shape = pt.as_tensor(family.center + family.scale * eta), pt.as_tensor(np.array(family.shape))
    with pm.Model():
        variable = family.in_pymc("y", linear, pt.as_tensor(dispersion), shape, observed=y)
    found = pm.logp(variable, y).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(found, family.predictive(eta, 0 * eta, dispersion).logpdf(y), atol=1e-4)
