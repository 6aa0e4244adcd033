"""What the recommended regressors infer from the outcomes, and what they must not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import ppl_models as ppl

from .awkward import SUSPECTS, plain
from .helpers import answers
from .seeds import generator

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.statistical]
MODELS = [ppl.ShiftRegressor(), ppl.BayesianPersonalizedRegressor(covariates=["u"], draws=20)]
both = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
units = st.tuples(st.sampled_from([1e-4, 1 / 1.8, 37.0]), st.sampled_from([-32, 0, 273.15]))


def adopted(model):
    return {reading.name: reading.count for reading in model.readings_ if reading.adopted}


def with_trend(rng, ends=(0, 10)):
    """From 5 to 95, so that it has yet to pass 0 and 100."""
    X = plain(rng, 200)[0].assign(heat=rng.uniform(*ends, 200))
    return X, 5 + 9 * X["heat"] + rng.normal(0, 1.5, 200)


def with_prices(rng):
    X = plain(rng, 300)[0].assign(heat=rng.choice([0.0, 5, 9, 12, 15, 19, 99], 300))
    return X, 2 * X["heat"] - 50 + rng.normal(0, 5, 300)


@both
@pytest.mark.parametrize("table", [with_trend, with_prices, *SUSPECTS.values()])
@settings(max_examples=2, phases=[Phase.generate])
@given(st.integers(0, 999), units, units)
def test_the_answers_move_with_the_units_and_the_origin(model, table, stream, of_x, of_y):
    X, y = table(generator(stream))
    moved = X * of_x[0] + of_x[1]
    first, second = clone(model).fit(X, y), clone(model).fit(moved, y * of_y[0] + of_y[1])
    assert adopted(second) == adopted(first)
    expected, result = answers(first, X), (answers(second, moved) - [of_y[1], 0]) / of_y[0]
    assert np.abs(result - expected).mean() < 0.02 * expected[:, 1].mean()


@both
def test_a_trend_passes_round_numbers(rng, model):
    model = clone(model).fit(*with_trend(rng))
    assert not adopted(model)
    assert model.predict(with_trend(rng, (11, 12))[0]).mean() > 100
    assert model.predict(with_trend(rng, (-2, -1))[0]).mean() < 0


@both
def test_a_real_price_of_99_is_a_number(rng, model):
    X, y = with_prices(rng)
    predicted = clone(model).fit(X, y).predict(pd.DataFrame({"heat": [99, 100], "wind": 0, "u": 0}))
    np.testing.assert_allclose(predicted, [148, 150], atol=15)


@both
@pytest.mark.parametrize(("rows", "code"), [(400, -999), (2500, 77)])
def test_a_code_among_prices_predicts_as_an_average_price(rng, model, rows, code):
    X, price = plain(rng, rows)[0], rng.choice([0.0, 5, 9, 12, 15, 19], rows)
    X["heat"] = np.where(X.index % 8, price, code)
    model = clone(model).fit(X, 2 * price + rng.normal(0, 2, rows))
    assert adopted(model)["codes"] == -(-rows // 8)
    predicted = model.predict(pd.DataFrame({"heat": [code, 0, 19], "wind": 0, "u": 0}))
    np.testing.assert_allclose(predicted, [20, 0, 38], atol=6)


@both
def test_doses_are_no_subjects_and_like_customers_no_copies(rng, model):
    X = plain(rng, 300)[0].assign(heat=np.resize(np.geomspace(0.013, 97, 15), 300))
    assert "subjects" not in adopted(
        clone(model).fit(X, X["heat"] / (X["heat"] + 3) + rng.normal(0, 0.1, 300))
    )
    X = pd.DataFrame({"joined": rng.integers(140, size=1500), "u": rng.random(1500) < 0.2})
    tenure = np.minimum(rng.normal(75, 18, 1500).round(), 160 - X["joined"])
    assert "copies" not in adopted(clone(model).fit(X, tenure))


@both
@pytest.mark.parametrize("effect", [15, -300])
def test_a_rare_level_keeps_its_large_effect(rng, model, effect):
    X, y = plain(rng, 600)
    X["firm"] = X.index % 40 == 0
    model = clone(model).fit(X, y + effect * X["firm"])
    change = model.predict(X.assign(firm=True)) - model.predict(X.assign(firm=False))
    assert change.mean() == pytest.approx(effect, rel=0.15)


@both
@pytest.mark.parametrize("spread", [0, 0.2])
def test_an_effect_through_large_claims_shows(rng, model, spread):
    X = plain(rng, 2000)[0].assign(treated=np.arange(2000) % 2)
    is_large = rng.random(2000) < 0.005 + 0.06 * X["treated"]
    y = pd.Series(np.where(is_large, 50_000 * rng.lognormal(0, spread, 2000), rng.gamma(4, 125, 2000)))
    model, difference = clone(model).fit(X, y), y[1::2].mean() - y[::2].mean()
    change = model.predict(X.assign(treated=1)) - model.predict(X.assign(treated=0))
    assert change.mean() == pytest.approx(difference, rel=0.3)
    if hasattr(model, "summary"):
        assert model.summary().loc["treated", "estimate"] == pytest.approx(difference, rel=0.3)


def test_an_effect_through_a_few_large_claims_shows_in_part(rng):
    shares = []
    for _ in range(5):
        X = plain(rng, 600)[0].assign(treated=np.arange(600) % 2)
        y = np.where(rng.random(600) < 0.005 + 0.06 * X["treated"], 50_000, rng.gamma(4, 125, 600))
        model = ppl.ShiftRegressor().fit(X, y)
        change = model.predict(X.assign(treated=1)) - model.predict(X.assign(treated=0))
        shares.append(change.mean() / (y[1::2].mean() - y[::2].mean()))
    assert 0.4 < np.mean(shares) < 1.1


@both
@pytest.mark.parametrize(
    ("outcome", "low", "high"),
    [
        (lambda rng, x: rng.binomial(8, 1 / (1 + np.exp(-1 - 0.9 * x))) / 8, 0, 1),
        (lambda rng, x: rng.lognormal(2 + 0.4 * x, 0.5), 0, np.inf),
        (lambda rng, x: rng.normal(3 + x, 0.8).round().clip(1, 5), 1, 5),
    ],
    ids=["shares", "wages", "scores"],
)
def test_intervals_keep_to_a_support_that_the_outcomes_show(rng, model, outcome, low, high):
    X = plain(rng)[0]
    lower, upper = clone(model).fit(X, outcome(rng, X["heat"].to_numpy())).predict_dist(2 * X).interval(0.99)
    assert low <= lower.min()
    assert upper.max() <= high


def test_a_code_shows_in_classes_that_have_no_order(rng):
    X = plain(rng, 600)[0]
    y = np.where(X["heat"] + rng.normal(0, 0.3, 600) > 0, "b", rng.choice(["a", "c"], 600))
    model = ppl.ShiftClassifier().fit(X.assign(heat=X["heat"].mask(X.index < 40, 9999)), y)
    assert adopted(model) == {"codes": 40}
