"""Calls whose conventions are easy to get wrong, against answers from outside the library."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from ppl_models.evaluation.checks.concept_shift import PENALTIES, _left_out_residuals
from ppl_models.evaluation.psis import smoothed


@pytest.mark.parametrize("shape", [0.3, 1.0])
def test_pareto_k_is_the_shape_of_the_weights_tail(shape):
    weights = stats.genpareto.ppf(np.arange(0.5, 4000) / 4000, shape)
    log_weights, k = smoothed(np.log(weights))
    assert k == pytest.approx(shape, abs=0.05)
    assert np.exp(log_weights).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "log_weights", [np.zeros(100), np.arange(3.0), np.arange(24.0), np.arange(100.0).clip(max=70)]
)
def test_weights_without_a_tail_are_only_normalized(log_weights):
    normalized, k = smoothed(log_weights)
    assert np.isnan(k)
    np.testing.assert_allclose(np.exp(normalized), special.softmax(log_weights))


@pytest.mark.parametrize("columns", [4, 30])
def test_ridge_residuals_are_those_of_refits_without_each_row(rng, columns):
    x = rng.normal(size=(15, columns))
    y = 3 + x[:, 0] + rng.normal(size=15)
    refitted = [y - cross_val_predict(Ridge(penalty), x, y, cv=LeaveOneOut()) for penalty in PENALTIES]
    np.testing.assert_allclose(_left_out_residuals(x, y), min(refitted, key=np.linalg.norm), atol=1e-6)
