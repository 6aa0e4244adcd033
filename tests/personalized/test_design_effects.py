"""Errors and evidence where rows are noisier, or more alike, than the model expects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import ppl_models as ppl


@pytest.mark.statistical
def test_a_slope_that_rests_on_a_few_noisy_rows_is_as_uncertain_as_by_hc3(rng):
    ratios = []
    for _ in range(12):
        X = pd.DataFrame({"size": rng.lognormal(0, 0.7, 60), "u": rng.normal(size=60)})
        y = X["size"] * (3 + rng.normal(size=60))
        model = ppl.BayesianPersonalizedRegressor(covariates=["u"], vary=False).fit(X, y)
        _, lower, upper, _ = model.summary().loc["size"]
        ratios.append((upper - lower) / 3.29 / sm.OLS(y, sm.add_constant(X)).fit().HC3_se["size"])
    assert 0.85 < np.median(ratios) < 1.25  # the model's own errors are about 0.6 of HC3's


@pytest.mark.statistical
def test_the_subjects_own_trends_are_no_effect_of_a_placebo_over_time(rng):
    subject, alarms = np.repeat(np.arange(24), 12), []
    X = pd.DataFrame({"placebo": subject % 2, "week": np.tile(np.arange(12) - 5.5, 24), "subject": subject})
    for _ in range(12):
        level, trend = rng.normal(size=(2, 24))[:, subject]
        y = 3 * level + X["week"] * trend + rng.normal(size=len(X))
        model = ppl.BayesianPersonalizedRegressor(covariates=["week"], groups="subject", nonlinear=False)
        alarms.append(model.fit(X, y).variation_probability_["placebo"] > 0.9)
    assert sum(alarms) <= 2  # at a rate of 2%, more has the probability 0.002
