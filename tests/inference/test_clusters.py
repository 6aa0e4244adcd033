"""Units' scores against statsmodels' cluster-robust errors, and against the variance that they estimate."""

import numpy as np
import statsmodels.api as sm

from ppl_models.inference.clusters import unit_scores


def test_a_lines_covariance_is_statsmodels(rng):
    unit, x = 3 * rng.integers(0, 9, 80), sm.add_constant(rng.normal(size=80))
    fit = sm.OLS(rng.normal(size=80) + unit % 2, x).fit()
    sums = unit_scores(x * fit.resid[:, None], unit, parameters=2) @ np.linalg.inv(x.T @ x)
    plain = sm.stats.sandwich_covariance.cov_cluster(fit, unit, use_correction=False)
    count = len(np.unique(unit))
    np.testing.assert_allclose(sums.T @ sums, plain * count / (count - 2))


def test_the_variance_of_a_total_is_unbiased_in_unequal_units():
    unit = np.repeat(np.arange(4), [1, 2, 3, 14])
    # Independent noise of variance 1 is the sum of these columns' cases, so the expectation is exact.
    residuals = np.eye(20) - 1 / 20
    assert np.isclose(np.square(unit_scores(residuals, unit, weight=np.ones(20))).sum(), 20)
