"""A declaration always wins, and whatever is inferred is said once, with its override."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import ppl_models as ppl

from .awkward import SUSPECTS, plain, with_codes, with_copies
from .estimators import ESTIMATORS
from .helpers import answers, fit, has_covariates

RECOMMENDED = [ppl.ShiftRegressor(), ppl.BayesianPersonalizedRegressor(covariates=["u"], draws=50)]
INFERRING = [
    clone(model).set_params(covariates=["u"]) if has_covariates(model) else model
    for model in ESTIMATORS
    if "missing" in model.get_params()
]
recommended = pytest.mark.parametrize("model", RECOMMENDED, ids=lambda model: type(model).__name__)
inferring = pytest.mark.parametrize("model", INFERRING, ids=lambda model: type(model).__name__)
OVERRIDES = {
    "codes": ("missing", {}),
    "copies": ("groups", []),
    "subjects": ("groups", []),
    "gross_outcomes": ("missing", {}),
    "bounds": ("bounds", (None, None)),
}


def with_option(model, **options):
    return clone(model).set_params(**options)


def shares(rng, rows=400):
    X = plain(rng, rows)[0]
    return X, (0.5 + 0.4 * X["heat"] + rng.normal(0, 0.2, rows)).clip(0, 1).rename("y")


@recommended
@pytest.mark.parametrize("kind", OVERRIDES)
def test_an_inference_is_said_once_with_the_override_that_ends_it(rng, model, kind):
    (X, y), (option, value) = SUSPECTS.get(kind, shares)(rng), OVERRIDES[kind]
    with pytest.warns(UserWarning, match=f"{option}=") as caught:
        inferred = clone(model).fit(X, y)
    assert [each.message.reading.name for each in caught].count(kind) == 1
    assert f"{option}={value}" in ppl.diagnose(inferred)[kind].advice
    assert str(inferred.describe()).count(f"{option}={value}") == 1
    with warnings.catch_warnings(action="ignore"):
        declared = with_option(model, **{option: value}).fit(X, y)
    assert kind not in [reading.name for reading in declared.readings_]
    assert not np.allclose(answers(declared, X), answers(inferred, X))


@pytest.mark.filterwarnings("error::UserWarning")
@recommended
def test_a_declared_code_is_a_gap_however_ordinary_it_looks(rng, model, tmp_path):
    X, y = with_codes(rng, code=0.5)
    gaps = X.replace({"heat": {0.5: np.nan}})
    ppl.save(with_option(model, missing={"heat": [0.5]}).fit(X, y), tmp_path / "model.ppl")
    expected = answers(clone(model).fit(gaps, y), gaps)
    np.testing.assert_allclose(answers(ppl.load(tmp_path / "model.ppl"), X), expected)


@recommended
def test_text_and_levels_may_be_codes(rng, model):
    X, y = plain(rng, 120)
    gaps = X.assign(heat=X["heat"].mask(X.index < 9), site=np.resize(["a", "b", None], 120))
    coded = (
        gaps.astype({"heat": object}).fillna({"heat": "Refused", "site": "?"}).astype({"site": "category"})
    )
    declared = with_option(model, missing={"heat": "refused", "site": ["?"]}).fit(coded, y)
    np.testing.assert_allclose(answers(declared, coded), answers(clone(model).fit(gaps, y), gaps))


@recommended
def test_rows_whose_outcome_is_a_declared_code_are_left_out(rng, model):
    X, y = plain(rng, 120)
    declared = with_option(model, missing={"y": [-1]}).fit(X, y.mask(X.index < 30, -1))
    np.testing.assert_allclose(answers(declared, X), answers(clone(model).fit(X[30:], y[30:]), X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@inferring
def test_the_value_of_a_declared_code_changes_nothing(rng, model):
    X, y = with_codes(rng, 100)
    first, second = (
        answers(fit(with_option(model, missing={"heat": [code]}), rows, y), rows)
        for code, rows in [(999, X), (-7, X.replace(999, -7))]
    )
    np.testing.assert_allclose(first, second)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:Column 'heat'")
@pytest.mark.parametrize("kind", [ppl.PopulationRegressor, ppl.VaryingCoefficientRegressor])
def test_a_code_does_not_bend_a_model_that_takes_no_gaps(rng, kind):
    X, y = with_codes(rng, 600)
    model = kind(covariates=["u"]).fit(X, y)
    assert model.coefficients(X)["heat"].mean() == pytest.approx(2, abs=0.2)
    with pytest.raises(ValueError, match=r"'wind'.*missing values"):
        model.predict(X.assign(wind=np.nan))


@inferring
def test_independent_rows_all_count(rng, model):
    X, y = with_copies(rng)
    fitted = fit(with_option(model, groups=[]), X[:120], y[:120])
    assert len(fitted._training_data()) == 120
    assert not fitted.readings_


def test_independent_rows_are_the_units_of_a_comparison(rng):
    X, y = with_copies(rng)
    with warnings.catch_warnings(action="ignore"):
        guessed = ppl.compare([ppl.LeastSquaresRegressor()], X, y, cv=2)
        declared = ppl.compare([ppl.LeastSquaresRegressor()], X, y, cv=2, groups=[])
    by_model = ppl.compare([ppl.LeastSquaresRegressor(groups=[])], X, y, cv=2)
    pd.testing.assert_frame_equal(declared.table, by_model.table)
    assert "copies" in str(guessed)
    assert "copies" not in str(declared)


@pytest.mark.filterwarnings("ignore:The outcome")
@recommended
@pytest.mark.parametrize("far", [False, True], ids=["plain", "with far outcomes"])
def test_declared_bounds_hold_far_from_the_rows(rng, model, far):
    X, y = plain(rng, 300)
    high = 1000 if far else 12
    y = y.mask(far & (X.index < 3), 990 + 3.0 * X.index.to_series())
    new = X.assign(heat=10 * X["heat"])
    dist = with_option(model, bounds=(-12, high)).fit(X, y).predict_dist(new)
    values = np.r_[dist.ppf(1e-4), dist.ppf(1 - 1e-4), dist.mean(), dist.rvs(random_state=0)]
    assert -12 <= values.min() < -11
    assert values.max() <= high
    assert np.isneginf(dist.logpdf(high + 1)).all()


@recommended
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": (0, None)}, r"'y' has .* in rows .* beyond bounds"),
        ({"bounds": (99, -99)}, "lower end first"),
        ({"bounds": 0}, "a pair such as"),
        ({"bounds": (-99, 99), "family": "gaussian"}, "has its own range"),
        ({"missing": [99]}, "a dictionary such as"),
        ({"missing": {"age": [99]}}, "missing names 'age'"),
    ],
)
def test_a_declaration_that_cannot_hold_names_the_cause(rng, model, options, cause):
    with pytest.raises(ValueError, match=cause):
        with_option(model, **options).fit(*plain(rng, 50))


@pytest.mark.parametrize("model", [*RECOMMENDED, ppl.LeastSquaresRegressor()], ids=repr)
@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_a_far_value_in_many_outcomes_gets_a_warning(rng, model, share):
    X, y = plain(rng, 200)
    with pytest.warns(UserWarning, match="'y' .*9999.*code for missing"):
        clone(model).fit(X, y.mask(X.index < 200 * share, 9999))
