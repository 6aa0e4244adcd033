"""The package asks little of the machine, and leaves its settings as it found them."""

import inspect
import os
import subprocess
import sys

import numpy as np
import sklearn
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl

OVERLAPPING_CALLS = """
import threading, threadpoolctl
from ppl_models.core.threads import one_blas_thread

def counts():
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

entered, release, before = threading.Event(), threading.Event(), counts()

def outlast():
    with one_blas_thread():
        entered.set()
        release.wait()

other = threading.Thread(target=outlast)
with one_blas_thread():
    other.start()
    entered.wait()
    assert counts() == {1}
release.set()
other.join()
assert counts() == before, (before, counts())
"""


def run(code, **variables):
    environment = os.environ | variables
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_threads_return_when_another_caller_leaves_last():
    run(OVERLAPPING_CALLS, OPENBLAS_NUM_THREADS="2")


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    code = "import numpy as np; from ppl_models.terms.matern import three_halves as f; f(*np.ones((2, 3)))"
    run(code, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR=str(tmp_path / "file"))


def test_routing_requests_are_saved(rng, tmp_path):
    X = rng.normal(size=(40, 2))
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, ppl.LeastSquaresRegressor().set_fit_request(sample_weight="w"))
        ppl.save(model.fit(X, X[:, 0] ** 2, w=np.arange(40)), tmp_path / "model.ppl")
        refitted = sklearn.clone(ppl.load(tmp_path / "model.ppl")).fit(X, X[:, 0] ** 2, w=np.arange(40))
    np.testing.assert_array_equal(refitted.predict(X), model.predict(X))


def test_a_notebook_can_show_every_public_signature():
    """Annotations are evaluated on demand, so one that names a lazy import must be quoted."""
    for public in (getattr(ppl, name) for name in ppl.__all__):
        methods = (
            inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else [("", public)]
        )
        assert all(inspect.signature(each) for name, each in methods if not name.startswith("_"))
