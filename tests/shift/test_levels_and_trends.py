import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_models as ppl


@pytest.mark.statistical
def test_known_groups_keep_their_level_where_the_large_groups_have_low_rates(rng):
    state, level = np.repeat(np.arange(40), 10), np.linspace(-0.6, 0.6, 40)
    X = pd.DataFrame({"x": rng.normal(size=400), "state": state, "people": 1000 * np.exp(-3 * level[state])})
    mean = X["people"] * np.exp(level[state] + 0.1 * X["x"])
    model = ppl.ShiftRegressor(groups="state", exposure="people").fit(X, rng.poisson(mean))
    # A row's count is known to 3%, and the average to 0.2%. A new group's level is 30% lower.
    assert np.mean(np.log(model.predict(X) / mean)) == pytest.approx(0, abs=0.02)


@pytest.mark.statistical
def test_beyond_the_source_the_interval_is_as_wide_as_the_line_would_rise(rng):
    """The line may stop where the source ends or run on, and any width far beyond that is wasted."""
    ratios, covered = [], []
    for _ in range(12):
        x = rng.normal(size=(100, 1))
        model = ppl.ShiftRegressor().fit(x, x[:, 0] + 0.1 * rng.normal(size=100))
        lower, upper = model.predict_dist([[10.0]]).interval(0.9)
        covered.append(lower[0] < x.max() and upper[0] > 10)
        ratios.append((upper - lower) / (10 - x.max()))
    assert np.mean(covered) > 0.8
    # A normal whose deviation is the whole rise has a 90% interval of 3.3 rises.
    assert max(ratios) < 2 * stats.norm.ppf(0.95) * 1.25


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
def test_an_amount_with_zeros_is_proportional_to_its_exposure(rng):
    X = pd.DataFrame({"x": rng.normal(size=3000), "years": np.minimum(rng.uniform(0.02, 1.5, 3000), 1)})
    claims = rng.poisson(0.5 * np.exp(0.3 * X["x"]) * X["years"])
    y = np.where(claims > 0, rng.gamma(2 * np.maximum(claims, 1), 500), 0)
    model = ppl.ShiftRegressor(exposure="years").fit(X, y)
    month, year = (model.predict_dist(X.assign(years=years)) for years in (1 / 12, 1))
    np.testing.assert_allclose(year.mean(), 12 * month.mean(), rtol=1e-3)
    assert year.mean().mean() == pytest.approx(y.sum() / X["years"].sum(), rel=0.05)
    assert month.pdf(0).mean() == pytest.approx(np.exp(-0.5 * np.exp(0.3 * X["x"]) / 12).mean(), abs=0.025)


@pytest.mark.filterwarnings("ignore:The outcome")
def test_a_group_with_only_zeros_is_predicted_low(rng):
    group = np.arange(400) // 8
    X = pd.DataFrame({"x": rng.normal(size=400), "group": group})
    y = rng.gamma(3, 1, 400) * (rng.random(400) < 0.8) * (group % 5 != 4)
    predicted = ppl.ShiftRegressor(groups="group").fit(X, y).predict(X)
    assert predicted[group % 5 == 4].max() < 1.2 < predicted[group % 5 != 4].mean()  # truly 0 and 2.4
