import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import skops.io
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.pipeline import Pipeline

import ppl_models as ppl
from ppl_models import storage

from . import saved
from .estimators import ESTIMATORS
from .helpers import answers, fit, mixed_table

X, y = mixed_table(40)
NEW, _ = mixed_table(30, 1, 1.0)
MODEL = ppl.RobustRegressor().fit(X, y, X_target=NEW)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_model_predicts_identically_in_a_new_process(tmp_path):
    ratios = [ppl.DensityRatio(method) for method in ("quadratic", "kde", LogisticRegression())]
    models = [*ESTIMATORS, *(ppl.RobustRegressor(density_ratio=ratio) for ratio in ratios)]
    fitted = [fit(model, X, y, NEW) for model in models]
    for i, model in enumerate(fitted):
        ppl.save(model, tmp_path / f"{i}.ppl")
    program = (
        "import sys, numpy, ppl_models as ppl; from tests.helpers import answers, mixed_table;"
        f"models = [ppl.load(f'{{sys.argv[1]}}/{{i}}.ppl') for i in range({len(models)})];"
        "numpy.save(sys.argv[1] + '/all.npy', [answers(m, mixed_table(30, 1, 1.0)[0]) for m in models])"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "all.npy"), [answers(model, NEW) for model in fitted])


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


def test_every_kind_of_model_has_a_saved_file():
    kinds = {path.stem.split("-")[0] for path in saved.FOLDER.glob("*/*.ppl")}
    assert kinds >= {name for name in ppl.__all__ if name.endswith(("Regressor", "Classifier"))}
