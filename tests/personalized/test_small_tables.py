"""Intervals on tables of a few dozen rows."""

import numpy as np
import pandas as pd
import statsmodels.api as sm

import ppl_models as ppl


def test_a_slope_that_rests_on_a_few_noisy_rows_is_as_uncertain_as_by_hc3(rng):
    ratios = []
    for _ in range(12):
        X = pd.DataFrame({"size": rng.lognormal(0, 0.7, 60), "u": rng.normal(size=60)})
        y = X["size"] * (3 + rng.normal(size=60))
        model = ppl.BayesianPersonalizedRegressor(covariates=["u"], vary=False).fit(X, y)
        _, lower, upper, _ = model.summary().loc["size"]
        ratios.append((upper - lower) / 3.29 / sm.OLS(y, sm.add_constant(X)).fit().HC3_se["size"])
    assert 0.85 < np.median(ratios) < 1.25  # the model's own errors are about 0.6 of HC3's
