"""Distance matching and its baselines describe themselves in the user's names, and the report shows that."""

from html import escape

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_models as ppl

SETTINGS = {
    "Personalized": {"rank": 2, "gamma": 0.25, "l1": 0, "trend": 1, "freedom": 0.3},
    "Population": {"penalty": 0.25},
    "VaryingCoefficient": {"penalty": 0.25},
    "Mixture": {"penalty": 25, "n_components": 2},
    "Neural": {"penalty": 25, "width": 3},
}


@pytest.fixture
def study(rng):
    X = pd.DataFrame(rng.normal(size=(80, 2)), columns=["<b>dose", "age"])
    return X, (100 * (X["<b>dose"] * X["age"] + rng.normal(size=80))).rename("relief")


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_a_description_has_the_users_names_and_the_settings(study, tmp_path, name, kind):
    X, y = study
    y = y if kind == "Regressor" else (y > 0).map({True: "yes", False: "no"})
    model = getattr(ppl, name + kind)(covariates=["age"], **SETTINGS[name]).fit(X, y)
    text = model.describe()
    assert "Model\n  relief ~ " + ("StudentT" if kind == "Regressor" else "Bernoulli") in text
    assert "· <b>dose" in text
    assert ("u = (age)" in text) == (name != "Population")
    given = next(line for line in text.splitlines() if "Given:" in line)
    assert given.count("=") == len(SETTINGS[name].keys() - {"width"})
    assert "25" in given
    assert "ridge" not in given
    ppl.save(model, tmp_path / "model.ppl")
    assert ppl.load(tmp_path / "model.ppl").describe() == text


def test_the_described_law_is_the_predictive_distribution(study):
    X, y = study
    model = ppl.PopulationRegressor(covariates=["age"]).fit(X, y)
    law = model.describe().split("StudentT(df = ")[1].split(")")[0]
    df, scale = map(float, law.split(", η, scale = "))
    stated = stats.t(df, model.predict(X), scale).interval(0.9)
    np.testing.assert_allclose(model.predict_dist(X).interval(0.9), stated, atol=0.01 * scale)


def test_the_report_shows_the_description_as_text(study):
    X, y = study
    model = ppl.PopulationRegressor(covariates=["age"]).fit(X[:50], y[:50])
    models = {"ridge": model, "saved": model.without_rows()}
    for page, count in [
        (ppl.compare(models, X[50:], y[50:]).to_html(), 2),
        (ppl.diagnose(model).to_html(), 1),
    ]:
        assert page.count(f"<pre>{escape(model.describe())}</pre>") == count
        assert "<b>dose" not in page
