import copy
import json
import os
import pkgutil
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import ppl_models as ppl
from ppl_models import storage
from ppl_models.storage.registry import CLASSES

from . import saved
from .estimators import ESTIMATORS
from .helpers import answers, fit, mixed_table

X, y = mixed_table(40)
NEW, _ = mixed_table(30, 1, 1.0)
MODEL = ppl.RobustRegressor().fit(X, y, X_target=NEW)


@pytest.fixture(scope="module")
def fitted():
    ratios = [ppl.DensityRatio(method) for method in ("quadratic", "kde", LogisticRegression())]
    models = [*ESTIMATORS, *(ppl.RobustRegressor(density_ratio=ratio) for ratio in ratios)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [fit(model, X, y, NEW) for model in models]


def reopened(model, folder, **options):
    ppl.save(model, folder / "model.ppl", **options)
    return ppl.load(folder / "model.ppl")


def test_every_model_predicts_the_same_in_a_new_process(fitted, tmp_path):
    for i, model in enumerate(fitted):
        ppl.save(model, tmp_path / f"{i}.ppl")
    program = (
        "import sys, numpy, ppl_models as ppl; from tests.helpers import answers, mixed_table;"
        f"models = [ppl.load(f'{{sys.argv[1]}}/{{i}}.ppl') for i in range({len(fitted)})];"
        "numpy.save(sys.argv[1] + '/all.npy', [answers(m, mixed_table(30, 1, 1.0)[0]) for m in models])"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    expected = [answers(model, NEW) for model in fitted]
    np.testing.assert_allclose(np.load(tmp_path / "all.npy"), expected, rtol=1e-9, atol=1e-12)


def test_no_file_holds_the_table_unless_asked(fitted, tmp_path):
    for model in fitted:
        tables = [model.training_.values, model.outcome_]
        tables += [model.target_.values] if getattr(model, "target_", None) is not None else []
        for training_rows in (False, True):
            assert reopened(model, tmp_path, training_rows=training_rows).has_rows == training_rows
            whole = (tmp_path / "model.ppl").read_bytes()
            assert [each.tobytes("A") in whole for each in tables] == [training_rows] * len(tables), model
        assert model.has_rows


@pytest.mark.parametrize(
    "call", [ppl.diagnose, ppl.plot_bands, lambda m: ppl.compare([m], cv="loo"), lambda m: m.to_datatree()]
)
def test_a_call_that_needs_the_rows_says_how_to_keep_them(call, tmp_path):
    model = ppl.BayesianLinearRegressor(inference="exact", draws=100).fit(X, y)
    with pytest.raises(ValueError, match="training_rows=True"):
        call(reopened(model, tmp_path))
    assert type(call(reopened(model, tmp_path, training_rows=True))) is type(call(model))


def test_a_model_without_its_rows_is_compared_on_others_and_refitted(tmp_path):
    model, y_new = reopened(MODEL, tmp_path), mixed_table(30, 1, 1.0)[1]
    comparison = ppl.compare([model], NEW, y_new)
    pd.testing.assert_frame_equal(comparison.table, ppl.compare([MODEL], NEW, y_new).table)
    assert "RobustRegressor" in comparison.to_html()
    assert model.fit(X, y).has_rows


def test_a_pipeline_is_saved_with_its_transformers_and_without_rows(tmp_path):
    numbers = make_pipeline(SimpleImputer(), FunctionTransformer(np.arcsinh))
    columns = make_column_transformer((numbers, ["dose", "age"]), (OneHotEncoder(drop="first"), ["site"]))
    pipeline = make_pipeline(columns, ppl.LeastSquaresRegressor()).fit(X.assign(dose=X["dose"][1:]), y)
    loaded = reopened(pipeline, tmp_path)
    np.testing.assert_array_equal(loaded.predict(NEW), pipeline.predict(NEW))
    assert not loaded[-1].has_rows


def test_covariates_may_be_an_index_of_columns(tmp_path):
    model = ppl.VaryingCoefficientRegressor(covariates=X.columns[1:], penalty=1).fit(X, y)
    assert reopened(model, tmp_path).covariates == list(X.columns[1:])


def test_priors_are_saved_as_data(tmp_path):
    import pymc as pm

    priors = [
        pm.Normal.dist(0, 0.5),
        pm.Normal.dist([0, 1], tau=4),
        pm.HalfNormal.dist(2, shape=2),
        pm.StudentT.dist(3, mu=1, sigma=2),
        pm.HalfStudentT.dist(3, sigma=2),
        pm.Gamma.dist(2, 3),
        pm.Exponential.dist(3),
        pm.Laplace.dist(1, 2),
        pm.TruncatedNormal.dist(0, 1, lower=0),
        pm.Flat.dist(),
    ]
    model = copy.copy(MODEL)
    model.priors = priors
    for given, loaded in zip(priors, reopened(model, tmp_path).priors, strict=True):
        before, after = (pm.logp(each, 0.7).eval(mode="FAST_COMPILE") for each in (given, loaded))
        np.testing.assert_allclose(after, before, rtol=1e-12, strict=True)
    for cause, prior in {"no constant": pm.Normal.dist(priors[0]), "continuous": pm.Poisson.dist(1)}.items():
        model.priors = prior
        with pytest.raises(ValueError, match=cause):
            reopened(model, tmp_path)


def test_a_scikit_learn_base_is_saved_too(tmp_path):
    model = ppl.RobustRegressor(base=BayesianRidge()).fit(X[["dose"]], y)
    ppl.save(model, tmp_path / "model")
    np.testing.assert_array_equal(ppl.load(tmp_path / "model").predict(NEW), model.predict(NEW))


def test_what_cannot_be_saved_is_refused_and_the_earlier_file_stays(tmp_path):
    path = tmp_path / "model.ppl"
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match="function in 'density_ratio'"):
        ppl.save(ppl.RobustRegressor(density_ratio=lambda rows: rows["dose"]).fit(X, y), path)
    with pytest.raises(NotFittedError):
        ppl.save(ppl.RobustRegressor(), path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    (tmp_path / "model.ppl").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        ppl.save(MODEL, tmp_path / "model.ppl")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_damage_is_reported(tmp_path):
    path = tmp_path / "model.ppl"
    ppl.save(MODEL, path)
    whole = path.read_bytes()
    in_an_array = whole.index(MODEL.m_yx_.tobytes())
    for damaged in (
        b"",
        b"a,b\n1,2\n",
        whole[: len(whole) // 2],
        whole[:in_an_array] + b"?" + whole[in_an_array + 1 :],
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            ppl.load(path)


def test_a_newer_format_is_reported(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", 99)
        ppl.save(MODEL, tmp_path / "model.ppl")
    with pytest.raises(ValueError, match="or newer: it has format 99"):
        ppl.load(tmp_path / "model.ppl")


@pytest.mark.parametrize("function", [os.getcwd, ppl.save])
def test_a_file_that_names_a_function_is_not_loaded(tmp_path, function):
    skops.io.dump({"run": function}, tmp_path / "model.ppl")
    with zipfile.ZipFile(tmp_path / "model.ppl", "a") as archive:
        archive.writestr(storage.HEADER, json.dumps({"format": 1}))
    with pytest.raises(ValueError, match="not safe to load"):
        ppl.load(tmp_path / "model.ppl")


def assert_pinned(model, path):
    if (plain := path.with_suffix(".txt")).exists():
        np.testing.assert_allclose(answers(model, saved.rows()), np.loadtxt(plain), rtol=1e-6)
    else:
        found = saved.pinned(model, saved.awkward_rows())
        for name, expected in np.load(path.with_suffix(".npz")).items():
            if name in ("coefficient_interval", "lines") and model.get_params().get("priors"):
                # Under a user's prior these are quantiles of 200 draws, each within 6% of the width.
                assert (np.abs(found[name] - expected) < 0.25 * (expected[1] - expected[0])).all()
            else:
                np.testing.assert_allclose(found[name], expected, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "path", sorted(saved.FOLDER.glob("*/*.ppl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_model_from_an_earlier_release_opens_whole_and_can_be_saved_again(path, tmp_path):
    model = ppl.load(path)
    assert isinstance(model, getattr(ppl, path.stem.split("-")[0], Pipeline))
    assert_pinned(model, path)
    ppl.save(model, tmp_path / "again.ppl")
    assert_pinned(ppl.load(tmp_path / "again.ppl"), path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["ShiftRegressor-inducing", "BayesianPersonalizedRegressor-carrier"])
def test_a_model_from_an_earlier_release_is_cloned_and_refitted_as_todays(name):
    model, public = ppl.load(saved.FOLDER / f"format-2/{name}.ppl"), getattr(ppl, name.split("-")[0])
    assert type(clone(model)) is public
    expected = clone(model).fit(X, y).predict(NEW)
    assert type(model.fit(X, y)) is public
    np.testing.assert_array_equal(model.predict(NEW), expected)


@pytest.mark.parametrize(
    "call", ["summary", "effects", "effect_curve", "contrast", "coefficient_draws", "to_pymc"]
)
def test_a_model_from_an_earlier_release_asks_for_a_refit_where_it_cannot_answer(call):
    model = ppl.load(saved.FOLDER / "format-2/BayesianPersonalizedRegressor-nuts.ppl")
    with pytest.raises(ValueError, match=f"what {call} needs. Refit"):
        getattr(model, call)()
    assert not hasattr(model, call)


@pytest.mark.filterwarnings("ignore:PSIS-LOO")
def test_a_model_from_an_earlier_release_is_shown_and_reported_without_a_summary():
    model = ppl.load(saved.FOLDER / "format-2/BayesianPersonalizedRegressor-laplace.ppl")
    assert "covariates" in model._repr_mimebundle_()["text/plain"]
    page = ppl.compare([model], cv="loo").to_html()
    assert all(term in page for term in ("dose", "intercept"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["Regressor-remainder", "Regressor-nuts", "Classifier-remainder"])
def test_the_posterior_of_an_earlier_release_agrees_with_its_predictions(name):
    model = ppl.load(saved.FOLDER / f"format-2/BayesianPersonalized{name}.ppl")
    rows, tree = model.training_.as_given(), model.to_datatree()
    slopes = model.coefficients(rows).mean()[:-1]
    draws = tree["posterior"]["average_coefficient"].sel(term=slopes.index.to_numpy())
    assert (abs(draws.mean(["chain", "draw"]) - slopes) < 0.5 * draws.std(["chain", "draw"])).all()
    replicates = tree["posterior_predictive"][model.outcome_name_].mean(["chain", "draw"])
    assert np.corrcoef(replicates, answers(model, rows)[:, 1 * ("Classifier" in name)])[0, 1] > 0.8
    assert set(model.parts_["term"]) <= {*slopes.index, "intercept"}


def test_a_shift_model_from_an_earlier_release_asks_for_a_refit_to_suggest_labels():
    model = ppl.load(saved.FOLDER / "format-1/ShiftRegressor.ppl")
    with pytest.raises(ValueError, match=r"what suggest_labels needs\. Refit"):
        ppl.suggest_labels(model, saved.rows(), n=2)


def test_every_tag_names_a_class_and_no_class_has_two():
    classes = {pkgutil.resolve_name(f"ppl_models.{path}") for path in CLASSES.values()}
    assert len(classes) == len(CLASSES)


def test_every_kind_of_model_has_a_saved_file():
    kinds = {path.stem.split("-")[0] for path in saved.FOLDER.glob("*/*.ppl")}
    assert kinds >= {name for name in ppl.__all__ if name.endswith(("Regressor", "Classifier"))}
