import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl

from ..seeds import generator


def curve(rng, rows, mean=0.0, spread=1.0):
    X = pd.DataFrame(rng.normal([mean, 0], spread, (rows, 2)), columns=["a", "b"])
    return X, X["a"] ** 2 + np.sin(2 * X["b"]) + rng.normal(0, 0.3, rows)


def p_value(model, target, labels):
    return ppl.diagnose(model, X_target=target, y_target=labels)["concept_shift"].value


@pytest.mark.statistical
def test_the_same_curve_in_both_raises_no_more_alarms_than_chance(rng):
    p = [p_value(ppl.BaselineRegressor().fit(*curve(rng, 300)), *curve(rng, 200, 0.5, 0.5)) for _ in range(8)]
    assert np.sum(np.less(p, 0.05)) <= 2  # more has a chance of 0.6%


@pytest.mark.statistical
def test_other_subjects_are_no_change_in_y_given_x(rng):
    def visits(first):
        X = pd.DataFrame({"x": rng.normal(size=600), "patient": first + np.arange(600) % 30})
        return X, X["x"] + rng.normal(size=30)[X["patient"] - first] + rng.normal(0, 0.1, 600)

    p = [p_value(ppl.LeastSquaresRegressor(groups="patient").fit(*visits(0)), *visits(100)) for _ in range(6)]
    assert np.sum(np.less(p, 0.05)) <= 2  # more has a chance of 0.2%


@pytest.mark.statistical
def test_units_change_no_finding(rng):
    (X, y), (target, labels) = curve(rng, 400), curve(rng, 200)
    target["b"] = 0.95 * target["a"] + 0.31 * target["b"]
    usual, tiny = (
        ppl.diagnose(
            ppl.RobustRegressor().fit(X * unit, y * unit, X_target=target * unit), y_target=labels * unit
        )
        for unit in (1, 1e-9)
    )
    assert usual["balance"].level == "problem"
    pd.testing.assert_series_equal(tiny.table["level"], usual.table["level"])
    assert tiny.overlap.joint_gap == pytest.approx(usual.overlap.joint_gap, abs=0.1)


@pytest.mark.statistical
def test_a_rare_level_that_grows_gets_its_share(rng):
    X, target = (
        pd.DataFrame({"x": rng.normal(mean, size=3000), "site": np.where(np.arange(3000) < rows, "B", "A")})
        for rows, mean in [(60, 0), (900, 0.1)]
    )
    overlap = ppl.diagnose(ppl.BaselineRegressor().fit(X, X["x"]), X_target=target).overlap
    assert overlap.weights[:60].sum() == pytest.approx(0.3, abs=0.03)
    assert overlap.adequate


@pytest.mark.statistical
def test_copies_of_rows_are_neither_a_shift_nor_more_rows(rng):
    X, y, target = (each.loc[each.index.repeat(20)] for each in (*curve(rng, 100), curve(rng, 100)[0]))
    diagnosis = ppl.diagnose(ppl.BaselineRegressor().fit(X, y), X_target=target)
    assert diagnosis["shift"].level == "ok"
    assert diagnosis.overlap.effective_rows <= 100.001


def test_the_limit_on_pareto_k_is_lower_for_few_rows():
    X, y = curve(generator(), 100)
    assert ppl.diagnose(ppl.BaselineRegressor().fit(X, y), X_target=X + 1).overlap.pareto_limit == 0.5


@pytest.mark.statistical
def test_other_subjects_in_the_target_leave_a_comparison_reliable():
    X, y = curve(generator(), 300)
    X["patient"] = np.arange(300) % 60
    models, target = [ppl.LeastSquaresRegressor(groups="patient")], X.assign(patient=X["patient"] + 100)
    assert ppl.compare(models, X, y, cv=5, X_target=target).overlap.adequate
