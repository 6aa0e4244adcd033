"""Inputs that break similar tools, run over every estimator that they apply to."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytensor
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import ppl_models as ppl

from .estimators import ESTIMATORS
from .helpers import answers, fit, has_covariates, is_sampled, mixed_table, outcome_for, takes_target
from .seeds import generator, seed_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, SIGNAL = mixed_table(30)
NEW, _ = mixed_table(200, seed=1, shift=0.5)


@pytest.fixture(params=ESTIMATORS, ids=repr, scope="module")
def model(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(model):
    return fit(model, X, SIGNAL, NEW)


def test_batches_equal_rows_one_by_one(fitted):
    together = answers(fitted, NEW)
    assert together.shape == (200, 2)
    np.testing.assert_allclose(answers(fitted, NEW[:30]), together[:30], rtol=1e-7)
    np.testing.assert_allclose(
        np.vstack([answers(fitted, NEW[i : i + 1]) for i in range(4)]), together[:4], 1e-7
    )


def test_predicting_changes_and_compiles_nothing(fitted, monkeypatch):
    first, state = answers(fitted, X), pickle.dumps(fitted)
    monkeypatch.setattr(pytensor, "function", None)
    answers(fitted, NEW)
    np.testing.assert_array_equal(answers(fitted, X), first)
    assert pickle.dumps(fitted) == state


def test_columns_are_aligned_by_name(model, fitted):
    reordered = NEW[NEW.columns[::-1]]
    np.testing.assert_array_equal(answers(fitted, reordered), answers(fitted, NEW))
    if takes_target(model):
        np.testing.assert_array_equal(answers(fit(model, X, SIGNAL, reordered), NEW), answers(fitted, NEW))
    with pytest.raises(ValueError, match="lacks the columns 'dose'"):
        fitted.predict(NEW.rename(columns={"dose": "Dose"}))


@pytest.mark.statistical
def test_an_unseen_level_gets_a_pooled_effect_and_no_less_uncertainty(fitted):
    with pytest.warns(UserWarning, match="'site'.*'west'"):
        unseen = answers(fitted, NEW.assign(site="west"))
    seen = np.array([answers(fitted, NEW.assign(site=level)) for level in X["site"].unique()])
    slack = 0.25 * seen[..., 0].std()
    assert seen[..., 0].mean(axis=1).min() - slack - 1e-9 <= unseen[:, 0].mean()
    assert unseen[:, 0].mean() <= seen[..., 0].mean(axis=1).max() + slack + 1e-9
    if hasattr(fitted, "predict_dist"):
        assert unseen[:, 1].mean() >= seen[..., 1].mean(axis=1).min() - 1e-9


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (np.inf, "infinite")])
def test_bad_values_are_refused_by_column_and_row(model, fitted, value, word):
    labelled = X.set_axis([f"r{i}" for i in range(30)])
    broken = labelled.assign(dose=labelled["dose"].mask(labelled.index == "r7", value))
    message = f"'dose' of X.* {word} .*'r7'"
    if word == "missing" and model.__sklearn_tags__().input_tags.allow_nan:
        assert np.isfinite(
            [answers(each, broken) for each in (fitted, fit(model, broken, SIGNAL, broken))]
        ).all()
    else:
        with pytest.raises(ValueError, match=message):
            fit(model, broken, SIGNAL)
        with pytest.raises(ValueError, match=message):
            fitted.predict(broken)
        if takes_target(model):
            with pytest.raises(ValueError, match=message):
                fit(model, X, SIGNAL, broken)
    y = pd.Series(outcome_for(model, SIGNAL), labelled.index, name="gain", dtype=float)
    with pytest.raises(ValueError, match=f"'gain' of y has {word} .*'r7'"):
        clone(model).fit(labelled, y.mask(y.index == "r7", value))


def test_a_failed_fit_leaves_the_model_as_it_was(model, fitted):
    fresh, before = clone(model), answers(fitted, NEW)
    for each in (fresh, fitted):
        with pytest.raises(ValueError, match=r"constant|one class"):
            each.fit(X[["dose", "age"]], np.ones(30))
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    np.testing.assert_array_equal(answers(fitted, NEW), before)


def test_a_missing_covariate_is_predicted_from_the_others(model):
    if not has_covariates(model):
        pytest.skip("takes no covariates")
    gaps = X.assign(age=X["age"].mask(X.index < 4), site=X["site"].mask(X.index % 9 == 0))
    fitted = fit(clone(model).set_params(covariates=["age", "site", "seen"]), gaps, SIGNAL, gaps)
    assert np.isfinite(answers(fitted, gaps.assign(seen=pd.NaT))).all()


def degenerate_tables():
    rng = generator()
    x, wide, noise = rng.normal(size=(40, 2)), rng.normal(size=(12, 30)), rng.normal(size=40)
    redundant = np.c_[x, x[:, 0], np.full(40, 0.1), np.arange(40) < 3]
    return {
        "duplicate, constant and rare columns": (redundant, x[:, 0] + noise),
        "more columns than rows": (wide, wide[:, 0] + noise[:12]),
        "perfect fit or separable classes": (x, x[:, 0]),
        "predictors of size 1e8": (1e8 * x + 1e9, x[:, 0] + noise),
        "only a constant column": (np.ones((40, 1)), noise),
    }


@pytest.mark.parametrize("name", degenerate_tables())
def test_degenerate_tables_give_finite_answers_of_some_width(model, name):
    x, signal = degenerate_tables()[name]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fitted = fit(model, x, signal, x[::2] * 1.1)
    result = answers(fitted, np.r_[x, x * 1.1])
    assert np.isfinite(result).all()
    if hasattr(fitted, "predict_dist"):
        low, high = fitted.predict_dist(x).interval(0.9)
        assert (high - low).min() > (0.01 if name == "more columns than rows" else 0)


def test_the_same_seed_gives_the_same_fit_and_leaves_the_global_generator(model, fitted):
    np.random.seed(123)  # noqa: NPY002
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    np.testing.assert_array_equal(answers(fit(model, X, SIGNAL, NEW), NEW), answers(fitted, NEW))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_four_threads_agree_with_one(model, fitted):
    def work(rows):
        return answers(fit(model, X[:rows], SIGNAL[:rows], NEW), NEW), answers(fitted, NEW[:rows])

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(work, [24, 26, 28, 30]))
    for rows, results in zip([24, 26, 28, 30], threaded, strict=True):
        np.testing.assert_allclose(np.vstack(results), np.vstack(work(rows)), rtol=1e-9)


def test_two_processes_on_a_cold_compile_cache_agree(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTENSOR_FLAGS", f"base_compiledir={tmp_path},cxx=")
    program = (
        f"import numpy as np, ppl_models as ppl; x = np.random.default_rng({seed_of()}).normal(size=(50, 2));"
        "models = ppl.RobustRegressor(), ppl.BayesianLinearRegressor();"
        "print([model.fit(x, x[:, 0] ** 2).coef_ for model in models])"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second != b""


def test_frames_of_every_kind_give_the_same_answers(model, fitted):
    def nullable(frame):
        return frame.convert_dtypes().set_axis([7, 3] * (len(frame) // 2))

    def categorical(frame):
        return frame.astype({"site": "category", "treated": object}).assign(seen=frame["seen"].dt.date)

    for convert in (nullable, categorical, pl.from_pandas):
        refitted = fit(model, convert(X), SIGNAL, convert(NEW))
        tolerance = 0.2 if is_sampled(model) else 1e-4
        np.testing.assert_allclose(answers(refitted, convert(NEW)), answers(fitted, NEW), atol=tolerance)
    np.testing.assert_allclose(
        answers(fitted, NEW.astype({"dose": "float32"})), answers(fitted, NEW), atol=1e-4
    )


def test_only_a_posterior_is_called_one(fitted):
    tree = fitted.to_datatree()
    assert ("posterior" in tree) == (fitted.posterior_ is not None) != ("point_estimate" in tree)
    assert list(tree["constant_data"]["column"].to_numpy()) == list(X.columns)
    if "posterior" in tree:
        assert tree["log_likelihood"]["y"].dims == ("chain", "draw", "obs")


@pytest.mark.parametrize("model", [ppl.BayesianPersonalizedRegressor, ppl.PopulationRegressor])
def test_an_infinite_covariate_is_named(model):
    X = pd.DataFrame(generator().normal(size=(40, 3)), columns=["dose", "age", "y"])
    X.loc[3, "age"] = np.inf
    with pytest.raises(ValueError, match="'age' of X has infinite values in rows 3"):
        model(covariates=["age"]).fit(X.drop(columns="y"), X["y"])
