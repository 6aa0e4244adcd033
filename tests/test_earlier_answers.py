"""Every saved model answers `summary` and a notebook's display, or says that it needs a refit."""

import re

import numpy as np
import pytest
from sklearn.base import clone

import ppl_models as ppl
from ppl_models.storage.format2.base import RefitError

from . import saved

FILES = sorted(saved.FOLDER.glob("*/*.ppl"))
WITH_SUMMARY = [path for path in FILES if hasattr(getattr(ppl, path.stem.split("-")[0], None), "summary")]


@pytest.mark.parametrize("path", WITH_SUMMARY, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_summary_is_given_or_a_refit_is_asked_for(path):
    model = ppl.load(path)
    assert type(model).__name__ in model._repr_mimebundle_()["text/plain"]
    try:
        assert np.isfinite(model.summary()["estimate"]).all()
    except RefitError:
        assert path.parent.name in ("format-1", "format-2")


def test_rba_without_a_line_is_diagnosed_and_gets_one_when_refitted():
    model = ppl.load(saved.FOLDER / "format-2/RobustRegressor-regressor-base.ppl")
    assert ppl.diagnose(model)["convergence"].level == "ok"
    X, y = model.training_.as_given(), model.outcome_
    expected = clone(model).fit(X, y).coefficients_
    np.testing.assert_array_equal(model.fit(X, y).coefficients_, expected)


def test_the_report_shows_rbas_line(rng):
    X = rng.normal(size=(100, 1))
    model = ppl.RobustRegressor().fit(X, 740 * X[:, 0] + rng.normal(0, 0.01, 100))
    shown = re.search(r'x0</th><td data-label="estimate">([\d.]+)', ppl.diagnose(model).to_html())
    assert float(shown[1]) == pytest.approx(740, abs=0.01)
