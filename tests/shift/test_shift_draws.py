"""What the shift models say of themselves: joint draws of the means, and their equations."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import ppl_models as ppl

from ..seeds import generator

# From a linear predictor: the outcome, and its mean.
OUTCOMES = {
    "line": lambda rng, eta: (rng.normal(eta, 0.5), eta),
    "skewed": lambda rng, eta: (rng.lognormal(eta / 2, 0.6), np.exp(eta / 2 + 0.18)),
    "classes": lambda rng, eta: (rng.random(len(eta)) < special.expit(eta), special.expit(eta)),
}


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
@pytest.mark.parametrize("name", OUTCOMES)
def test_draws_cover_the_true_means_and_average_to_the_predictions(name, rng):
    covered = []
    for _ in range(6):
        x = rng.normal(size=(400, 3))
        y, truth = OUTCOMES[name](rng, np.sin(x[:, 0]) + x[:, 1])
        model = (ppl.ShiftClassifier() if name == "classes" else ppl.ShiftRegressor()).fit(x[:300], y[:300])
        [draws] = model.mean_draws(x[300:]).to_numpy()
        predicted = model.predict_proba(x[300:])[:, 1] if name == "classes" else model.predict(x[300:])
        np.testing.assert_allclose(draws.mean(axis=0), predicted, rtol=2e-3, atol=2e-3)
        lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
        covered.append(np.mean((lower < truth[300:]) & (truth[300:] < upper)))
    assert 0.78 < np.mean(covered) < 0.995  # the rows of a table share its errors, so ± 0.04


@pytest.fixture(scope="module")
def clinics():
    rng, clinic = generator(), np.arange(600) // 10
    X = pd.DataFrame({"x": rng.normal(size=600), "clinic": clinic})
    y = pd.Series(X["x"] + 2 * rng.normal(size=60)[clinic] + rng.normal(size=600), name="score")
    return ppl.ShiftRegressor(groups="clinic", family="gaussian").fit(X, y)


@pytest.mark.statistical
def test_draws_are_joint_over_groups(clinics):
    rows = pd.DataFrame({"x": 0.0, "clinic": [0, 0, 1, 100, 100, 101]})
    first, same, second, new, same_new, other_new = clinics.mean_draws(rows).to_numpy()[0].T
    np.testing.assert_allclose([first, new], [same, same_new])
    assert np.std(first - second) == pytest.approx(np.sqrt(2 / 10), rel=0.2)  # two means of ten rows
    assert np.std(new - other_new) == pytest.approx(2 * np.sqrt(2), rel=0.3)  # 60 clinics give ± 9%


def test_a_row_has_the_same_draws_in_any_table_and_after_saving(clinics, tmp_path):
    rows = pd.DataFrame({"x": [0.0, 1, 9], "clinic": [3, 100, 7]}, list("abc"))
    draws = clinics.mean_draws(rows)
    assert draws.dims == ("chain", "draw", "row")
    ppl.save(clinics, tmp_path / "model.ppl")
    alone = ppl.load(tmp_path / "model.ppl").mean_draws(rows[1:2])
    np.testing.assert_allclose(alone, draws.sel(row=["b"]), atol=1e-6)


def test_draws_of_three_classes_are_probabilities(rng):
    x = rng.normal(size=(300, 2))
    y = np.array(list("abc"))[(np.c_[x, 0 * x[:, 0]] + rng.gumbel(size=(300, 3))).argmax(axis=1)]
    model = ppl.ShiftClassifier().fit(x, y)
    draws = model.mean_draws(x[:20])
    np.testing.assert_allclose(draws.sum("class"), 1)
    np.testing.assert_allclose(draws.mean(["chain", "draw"]), model.predict_proba(x[:20]), atol=0.02)
    assert "Categorical" in model.describe()


def test_the_description_states_the_terms_that_were_fitted(clinics, rng):
    text = clinics.describe()
    assert "score ~ gaussian" in text
    assert "η = m(x) + u[clinic] + e(x) + δ(x)" in text
    X = pd.DataFrame({"x": rng.normal(size=200), "years": rng.uniform(1, 3, 200)})
    y = rng.poisson(X["years"])
    model = ppl.ShiftRegressor(exposure="years").fit(X, y, X[:30] + 0.5, y_target=y[:30])
    assert "η = log(years) + m(x) + d(x)" in model.describe()
    assert "30 target labels" in model.describe()
