"""Comparisons, checks and estimates respect what a model declares, and do not repeat what it inferred."""

import threading
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import KFold, PredefinedSplit

import ppl_models as ppl
from ppl_models.core.notices import held_warnings, warn
from ppl_models.data.readings import ReadingWarning
from ppl_models.evaluation.checks.fit import fit_findings

CODED = np.arange(150) % 10 == 3


@pytest.fixture
def study(rng):
    X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["dose", "age"], index=np.arange(150) + 500)
    return X, (X["dose"] * (1 + X["age"]) + rng.normal(size=150)).rename("income")


@pytest.fixture
def copied(study):
    return tuple(pd.concat([each, each[:50]], ignore_index=True) for each in study)


def population(**options):
    return ppl.PopulationRegressor(covariates=["age"], **options)


def readings(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return [each.message.reading.name for each in caught if each.category is ReadingWarning]


@pytest.mark.parametrize("code", [-9, "refused"])
@pytest.mark.parametrize("cv", [None, 3, KFold(3)])
def test_compare_leaves_out_a_declared_code_for_every_model(study, code, cv):
    X, y = study
    coded, groups = y.astype(object).mask(CODED, code).infer_objects(), np.arange(150) // 2
    weight = np.linspace(1, 2, 150)
    models = {"ours": population(missing={"income": [code]}), "theirs": BayesianRidge()}
    for model in models.values():
        model.fit(X[:40] + 0.1, y[:40] + 0.1)
    result = ppl.compare(models, X, coded, cv=cv, groups=groups, sample_weight=weight)
    by_hand = ppl.compare(
        models, X[~CODED], y[~CODED], cv=cv, groups=groups[~CODED], sample_weight=weight[~CODED]
    )
    pd.testing.assert_frame_equal(result.table, by_hand.table)
    assert list(result.pointwise["theirs"].index) == list(np.flatnonzero(~CODED))
    assert "15 rows are left out" in result.method


@pytest.mark.parametrize(
    "cv", [[(np.arange(100), np.arange(100, 150))], PredefinedSplit([-1] * 100 + [0] * 50)]
)
def test_splits_by_position_keep_their_rows_when_codes_are_left_out(study, cv):
    X, y = study
    result = ppl.compare({"ours": population(missing={"income": -9})}, X, y.mask(CODED, -9), cv=cv)
    assert list(result.pointwise["ours"].index) == [row for row in range(100, 150) if not CODED[row]]


def test_diagnose_and_estimate_leave_out_a_declared_code(study):
    X, y = study
    coded, new = y.mask(CODED, -99), np.arange(150) >= 80
    declared = ppl.VaryingCoefficientRegressor(covariates=["age"], missing={"income": [-99]})
    by_hand = ppl.VaryingCoefficientRegressor(covariates=["age"], missing={})
    declared.fit(X[~new], coded[~new])
    by_hand.fit(X[~new & ~CODED], y[~new & ~CODED])
    found = ppl.diagnose(declared, X[new], coded[new], X_target=X[new], y_target=coded[new])
    kept = new & ~CODED
    expected = ppl.diagnose(by_hand, X[kept], y[kept], X_target=X[new], y_target=y.mask(CODED)[new])
    pd.testing.assert_frame_equal(found.table, expected.table)
    pd.testing.assert_frame_equal(ppl.estimate(declared, X), ppl.estimate(by_hand, X))


def test_independent_rows_all_count_in_the_test_for_concept_shift(copied):
    X, y = copied
    counts = []
    for groups in ([], None):
        with held_warnings():
            model = ppl.LeastSquaresRegressor(groups=groups).fit(X, y)
        counts.append(ppl.diagnose(model, X_target=X, y_target=y)["concept_shift"].message.split()[1])
    assert counts == ["200", "150"]


def test_refits_do_not_repeat_a_reading(copied):
    X, y = copied
    model = ppl.VaryingCoefficientRegressor(covariates=["age"])
    assert readings(lambda: model.fit(X, y)) == ["copies"]
    assert readings(lambda: ppl.diagnose(model, X_target=X + 0.2).to_html()) == []
    assert readings(lambda: ppl.estimate(model, X + 0.2)) == []
    assert readings(lambda: ppl.compare({"ours": model}, X, y, cv=2)) == []


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_validation_says_each_reading_of_unfitted_models_once(copied, n_jobs, capfd):
    models = [ppl.LeastSquaresRegressor(), ppl.BaselineRegressor()]
    assert readings(lambda: ppl.compare(models, *copied, cv=3, n_jobs=n_jobs)) == ["copies"]
    assert "copies" not in capfd.readouterr().err


def test_a_refit_silences_no_other_thread():
    other = threading.Thread(target=warn, args=["elsewhere"])
    with pytest.warns(UserWarning, match="elsewhere") as caught, held_warnings() as held:  # noqa: PT031
        warn("here")
        other.start()
        other.join()
    assert (len(caught), [str(each) for each in held]) == (1, ["here"])


def test_independent_draws_get_no_checks_of_chains_and_group_effects_sway_nothing(study):
    X, y = study
    model = ppl.BayesianLinearRegressor(inference="exact").fit(X, y)
    before = list(fit_findings(model))
    assert not {each.name for each in before} & {"r_hat", "ess", "divergences"}
    # Effects that follow the rows' own likelihoods, as those of groups of one row do.
    draws = model.posterior_.draws | {"group_effect": model.log_likelihood()}
    model.posterior_ = replace(model.posterior_, draws=draws)
    assert list(fit_findings(model)) == before
