import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import ppl_models as ppl
from ppl_models.linear.line import Linear

from .. import saved
from ..seeds import generator

X = pd.DataFrame({"dose": generator().normal(size=40), "clinic": np.arange(40) % 8})
y = pd.Series(np.linspace(0, 8, 40), name="pain")


@pytest.mark.parametrize(
    ("model", "phrases"),
    [
        (ppl.BaselineRegressor(), ["pain ~ Normal(4, sd=2)"]),
        (ppl.LeastSquaresRegressor(), ["mu = intercept + b[dose]·dose + b[clinic]·clinic", "37 degrees"]),
        (ppl.LeastSquaresRegressor(groups="clinic"), ["clinic, in 8 groups", "CR2"]),
        (ppl.LeastSquaresRegressor(plug_in=True), ["no intervals"]),
        (
            ppl.BayesianLinearRegressor(coef_prior={"dose": (5, 2)}, intercept_prior=(1, 3), sigma_prior=7),
            [
                "b[dose] ~ Normal(5, sd=2)",
                "intercept ~ Normal(1, sd=3)",
                "HalfNormal(7)",
                "4,000 independent",
            ],
        ),
        (
            ppl.ImportanceWeightedRegressor(flattening=0.5, density_ratio=lambda X: X["dose"]),
            ["w^0.5", "CR2"],
        ),
        (ppl.RobustRegressor(base=(3, 9), alpha=0.25), ["f0 = Normal(3, sd=9)", "alpha = 0.25"]),
        (ppl.RobustRegressor(divergence="entropy"), ["f0 is flat"]),
    ],
)
def test_a_description_has_the_users_names_and_numbers(model, phrases):
    model = clone(model).fit(X, y)
    text = model.describe()
    assert "Model\n  pain ~ " in text
    assert not [phrase for phrase in phrases if phrase not in text]
    assert model.without_rows().describe() == text


def test_lines_from_earlier_releases_are_described():
    names = ("Baseline", "LeastSquares", "BayesianLinear", "ImportanceWeighted", "Robust")
    for path in saved.FOLDER.glob("*/*.ppl"):
        if path.stem.startswith(names) and isinstance(model := ppl.load(path), Linear):
            assert " ~ " in model.describe()
