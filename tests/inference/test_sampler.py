import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from ppl_models.inference import sampler
from ppl_models.inference.sampler import STATS, mixed, sample_model

from ..seeds import generator

WITHOUT_NUTPIE = """
import sys
sys.modules["nutpie"] = None
import numpy as np, pymc as pm
from ppl_models.inference.sampler import sample_model

with pm.Model() as model:
    pm.Gamma("x", 3, 1)
assert sample_model(model, np.random.default_rng(0), draws=10, tune=10, chains=2)[0]["x"].shape == (2, 10)
"""


@pytest.fixture(params=["default", "without nutpie"])
def model(request, monkeypatch):
    if request.param != "default":
        monkeypatch.setattr(sampler, "find_spec", lambda name: None)
    with pm.Model() as model:
        pm.Gamma("x", 3, 1)
    return model


@pytest.mark.statistical
def test_threads_get_the_same_draws_with_the_densitys_quantiles(model):
    with ThreadPoolExecutor(2) as pool:
        (draws, found), (again, _) = pool.map(
            lambda _: sample_model(model, generator(), draws=1000, tune=200, chains=2), range(2)
        )
    np.testing.assert_array_equal(draws["x"], again["x"])
    assert {name: values.shape for name, values in found.items()} == dict.fromkeys(STATS, (2, 1000))
    assert mixed(draws["x"], found)
    for level in (0.1, 0.5, 0.9):
        below = 1.0 * (draws["x"] < stats.gamma.ppf(level, 3))
        assert abs(below.mean() - level) < 4.5 * array_stats.mcse(below, chain_axis=0, draw_axis=1) < 0.12


def test_an_interrupt_ends_every_chain(model, request):
    before = signal.default_int_handler
    inherited = signal.signal(signal.SIGINT, before)  # a shell's background job ignores interrupts
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    sample_model(model, generator(), draws=4, tune=4, chains=1)  # so that the interrupt finds it sampling
    timer = threading.Timer(2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            sample_model(model, generator(), draws=4, tune=2_000_000, chains=4)
    finally:
        timer.cancel()
    assert signal.getsignal(signal.SIGINT) is before


def test_a_script_without_a_main_guard_samples_quietly_without_nutpie(tmp_path):
    (script := tmp_path / "script.py").write_text(WITHOUT_NUTPIE)
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


@pytest.mark.statistical
def test_chains_that_cannot_show_agreement_have_not_mixed():
    draws, calm = generator().normal(size=(4, 300, 2)), {"diverging": np.zeros((4, 300))}
    assert mixed(draws, calm)
    assert not mixed(draws[:1], calm)
    assert not mixed(draws[:, :2], calm)
    assert not mixed(draws * [1, 0], calm)
    assert not mixed(draws * [1, np.nan], calm)
    assert not mixed(draws + np.arange(4)[:, None, None], calm)
    assert not mixed(draws, {"diverging": draws[..., 0] > 1})
