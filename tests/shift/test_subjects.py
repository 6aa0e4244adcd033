"""A subject's rows are not independent evidence of a shift."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_models as ppl
from ppl_models.shift.clusters import Clusters

FITS = 12
FEW = stats.binom.isf(1e-3, FITS, 0.05)  # rows taken as independent give over half of all fits


def patients(rng, first=0, count=40, visits=10, dose=0.0, age=0.0):
    patient = np.repeat(np.arange(count), visits)
    own = {
        "age": rng.normal(age, 1, count),
        "sex": rng.integers(2, size=count),
        "id": first + np.arange(count),
    }
    return (
        pd.DataFrame(own).iloc[patient].assign(dose=rng.normal(dose, 1, len(patient))).reset_index(drop=True)
    )


def in_years(X):
    """Then nothing but the identifier shows the subjects."""
    return X.assign(age=(50 + 10 * X["age"]).round())


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["auto", "logistic", "quadratic", "kde"])
def test_other_subjects_of_one_population_are_no_shift(rng, method):
    found = 0
    for _ in range(FITS):
        source, target = in_years(patients(rng)), in_years(patients(rng, 100))
        groups = {"groups": source.pop("id"), "target_groups": target.pop("id")}
        found += ppl.DensityRatio(method).fit(source, target, **groups).shifted_
    assert found <= FEW


@pytest.mark.statistical
def test_evident_subjects_need_no_identifier(rng):
    tables = [[patients(rng).drop(columns="id") for _ in range(2)] for _ in range(FITS)]
    assert sum(ppl.DensityRatio().fit(*pair).shifted_ for pair in tables) <= FEW


@pytest.mark.statistical
def test_a_model_and_its_diagnosis_know_its_groups(rng):
    weighted = reported = 0
    for _ in range(FITS):
        X, target = in_years(patients(rng, count=25)), in_years(patients(rng, 100, count=25))
        model = ppl.ImportanceWeightedRegressor(groups="id").fit(X, rng.normal(size=len(X)), X_target=target)
        weighted += model.density_ratio_.shifted_
        overlap = ppl.diagnose(model).overlap
        reported += overlap.balance["shifted"].any() or not overlap.adequate
    assert weighted <= FEW
    assert reported <= FEW


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["auto", "logistic"])
def test_few_groups_do_not_hide_a_shift_within_them(rng, method):
    source, target = patients(rng, 0, 5, 200), patients(rng, 100, 5, 200, dose=0.7)
    groups = {"groups": source.pop("id"), "target_groups": target.pop("id")}
    log_weight = ppl.DensityRatio(method).fit(source, target, **groups).log_weight(source)
    assert np.polyfit(source["dose"], log_weight, 1)[0] == pytest.approx(0.7, abs=0.25)  # its error is 0.05


@pytest.mark.statistical
def test_a_change_in_the_shares_of_the_same_groups_is_a_shift(rng):
    sites = [rng.choice(4, 500, p=shares) for shares in ([0.4, 0.3, 0.2, 0.1], [0.1, 0.2, 0.3, 0.4])]
    tables = [np.c_[site, rng.normal(size=500)] for site in sites]
    assert ppl.DensityRatio().fit(*tables, groups=sites[0], target_groups=sites[1]).shifted_


@pytest.mark.statistical
def test_the_design_effect_is_kishs(rng):
    unit, is_target = np.arange(20_000) // 10, np.repeat([0.0, 1.0], 10_000)
    correlation = np.array([0, 0.5, 1])
    x = np.sqrt(correlation) * rng.normal(size=(2000, 3))[unit] + np.sqrt(1 - correlation) * rng.normal(
        size=(20_000, 3)
    )
    effects = Clusters(unit).design_effects(x, is_target, is_target - 0.5)
    np.testing.assert_allclose(effects, 1 + 9 * correlation, rtol=4 * np.sqrt(2 / 2000))


def test_rbas_base_does_not_take_the_group_for_a_predictor(rng):
    X = patients(rng)
    model = ppl.RobustRegressor(groups="id", base=ppl.LeastSquaresRegressor())
    model.fit(X, X["dose"] + rng.normal(size=len(X)))
    np.testing.assert_array_equal(model.predict(X.drop(columns="id")), model.predict(X))
