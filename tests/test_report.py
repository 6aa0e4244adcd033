import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

import ppl_models as ppl

from .helpers import mixed_table

HOSTILE = {"dose": "<script>alert(1)</script>", "age": "=1+1", "site": r"$\bad{$"}


def test_the_page_is_self_contained_with_the_conclusion_first_and_text_stays_text(tmp_path):
    (X, y), (new, y_new) = mixed_table(150), mixed_table(100, 1, 0.8)
    X, new = X.rename(columns=HOSTILE), new.rename(columns=HOSTILE)
    models = {
        "<b>robust</b>": ppl.RobustRegressor().fit(X, y, X_target=new),
        "_varying": ppl.VaryingCoefficientRegressor(covariates=[HOSTILE["site"], "seen"]).fit(X, y),
    }
    result = ppl.compare(models, new, y_new)
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    positions = [page.index(mark) for mark in ('class="conclusion"', "<table", "<img", 'class="findings"')]
    assert positions == sorted(positions)
    assert "&lt;script&gt;" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    diagnosis = ppl.diagnose(models["<b>robust</b>"])
    for html in (page, result._repr_html_(), diagnosis._repr_html_(), diagnosis.to_html()):
        assert "<script" not in html
        assert "<b>robust" not in html
    assert not plt.get_fignums()


def test_reports_of_unfitted_outside_and_classifying_models():
    X, y = mixed_table(120)
    assert ppl.compare([BayesianRidge()], X[["dose"]], y, cv=3).to_html().count("<img") == 2
    model = ppl.VaryingCoefficientClassifier(covariates="age").fit(X, y > 1)
    assert "auroc" in ppl.compare([model], X, y > 1, cv=3).to_html()


def test_with_one_column_the_band_is_the_predictive_interval():
    X, y = mixed_table(60)
    model = ppl.LeastSquaresRegressor().fit(X[["dose"]], y)
    outline = ppl.plot_bands(model).collections[0].get_paths()[0].vertices
    lower, upper = model.predict_dist(outline[:, :1]).interval(0.9)
    assert np.minimum(abs(outline[:, 1] - lower), abs(outline[:, 1] - upper)).max() < 1e-9


@pytest.mark.parametrize("column", ["dose", "site", "seen", "treated"])
def test_plots_along_every_kind_of_column(column):
    (X, y), (new, y_new) = mixed_table(80), mixed_table(50, 1, 0.8)
    model = ppl.VaryingCoefficientRegressor(covariates=["site", "seen"]).fit(X, y)
    drawn = ppl.plot_coefficients(model, predictor="dose", covariate=column)
    np.testing.assert_allclose(drawn.collections[-1].get_offsets()[:, 1], model.coefficients(X)["dose"])
    for ax in (
        drawn,
        ppl.plot_bands(model, new, y_new, column=column),
        ppl.plot_overlap(model, new, column=column),
    ):
        ax.figure.canvas.draw()
        assert ax.get_xlabel() == column
    points = ppl.plot_embedding(model, color=column).collections
    assert sum(len(each.get_offsets()) for each in points) == 80
