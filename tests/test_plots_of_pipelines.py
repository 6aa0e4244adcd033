"""Plots reach the model at the end of a Pipeline, and amounts print in full."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl


def rows(rng):
    X = pd.DataFrame(rng.normal(50, 10, (80, 3)), columns=["dose", "east", "north"])
    return X, 100 * X["dose"] * (1 + (X["east"] > 50)) + rng.normal(0, 300, len(X))


def drawn(result):
    figure = result.figure
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    plt.close(figure)
    return pixels


def test_a_pipelines_plots_are_its_models_on_the_transformed_rows(rng):
    (X, y), (new, _) = rows(rng), rows(rng)
    model = ppl.BayesianPersonalizedRegressor(covariates=["east", "north"], nonlinear=False)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model).fit(X, y)
    scaled = pipeline[0].transform(new)
    for plot in (
        ppl.plot_bands,
        ppl.plot_overlap,
        ppl.plot_effects,
        ppl.plot_coefficients,
        ppl.plot_embedding,
    ):
        np.testing.assert_array_equal(drawn(plot(pipeline, new)), drawn(plot(model, scaled)))
    points = ppl.plot_map(pipeline, new, predictor="dose", x="east", y="north").collections[0]
    np.testing.assert_allclose(np.sort(points.get_offsets()[:, 0]), np.sort(new["east"]))
    plt.close("all")
    with pytest.raises(ValueError, match="StandardScaler"):
        ppl.plot_overlap(pipeline[:1], new)


def test_a_comparison_prints_amounts_in_full(rng):
    result = ppl.compare([ppl.BaselineRegressor().fit(*rows(rng))], *rows(rng))
    assert f" {result.table['rmse'].iloc[0]:,.0f} " in repr(result)
    assert "e+0" not in repr(result)
