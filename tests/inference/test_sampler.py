import math

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from ppl_models.inference.nuts import sample
from ppl_models.inference.sampler import mixed

from ..seeds import generator


def log_gamma(shape):
    """The log density of the log of a gamma variable, which is far from normal for a small shape."""
    return lambda x: (shape * x - math.exp(min(x, 600)), shape - math.exp(min(x, 600)))


def run(log_density, center=0.0, scale=1.0, **sizes):
    return sample(
        log_density, center, scale, rng=generator(), **{"draws": 500, "tune": 200, "chains": 2, **sizes}
    )


@pytest.mark.statistical
@pytest.mark.parametrize("shape", [1.5, 10, 1e6])
def test_draws_have_the_densitys_quantiles(shape):
    draws, found = run(log_gamma(shape), math.log(shape), shape**-0.5, draws=10_000)
    assert draws.shape == found["reached_max_treedepth"].shape == (2, 10_000)
    assert mixed(draws, found)
    for level in (0.01, 0.1, 0.5, 0.9, 0.99):
        below = 1.0 * (draws < math.log(stats.gamma.ppf(level, shape)))
        error = array_stats.mcse(below, chain_axis=0, draw_axis=1)
        assert abs(below.mean() - level) < 4.5 * error < 0.04


def test_tuning_finds_the_step_and_draws_repeat_with_the_seed():
    draws, found = run(log_gamma(100), math.log(100), scale=1e-4)
    assert 0.05 < found["step_size"].mean() < 0.2  # the standard deviation is 0.1
    np.testing.assert_array_equal(run(log_gamma(100), math.log(100), scale=1e-4)[0], draws)


def test_a_density_that_ends_diverges_and_is_never_left():
    draws, found = run(lambda x: (-x * x / 2 if x < 1 else math.nan, -x), scale=0.3)
    assert draws.max() < 1
    assert not mixed(draws, found)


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
