import numpy as np
import pandas as pd
import pytest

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
def test_a_quiet_line_is_hedged_by_its_own_slope_beyond_the_source(rng):
    widths = []
    for _ in range(12):
        x = rng.normal(size=(100, 1))
        model = ppl.ShiftRegressor().fit(x, x[:, 0] + 0.1 * rng.normal(size=100))
        widths.append(np.ptp(model.predict_dist([[10.0]]).interval(0.9)))
    # The line rises by about 7 beyond the source. One table's width is 13.7, with a deviation of 1.1.
    assert np.median(widths) == pytest.approx(13.7, abs=2)
    assert max(widths) < 2 * 13.7
