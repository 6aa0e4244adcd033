import signal

import numpy as np
import pytest

from ppl_models.learners.sampler import mixed, sample

from ..seeds import generator

MEAN, SD = np.array([3.0, -1.0]), np.array([0.1, 5.0])


def normal(point):
    z = (point - MEAN) / SD
    return -z @ z / 2, -z / SD


def run(log_density=normal, seed=0, **sizes):
    sizes = {"draws": 500, "tune": 200, "chains": 2, **sizes}
    return sample(log_density, np.zeros(2), rng=generator(seed), **sizes)


@pytest.mark.statistical
def test_draws_have_the_densitys_moments_and_repeat_with_the_seed():
    draws, stats = run()
    assert draws.shape == (2, 500, 2)
    assert stats["reached_max_treedepth"].shape == (2, 500)
    # Four standard errors, if as few as 300 of the draws are effective.
    np.testing.assert_allclose((draws.mean(axis=(0, 1)) - MEAN) / SD, 0, atol=4 / 300**0.5)
    np.testing.assert_allclose(draws.std(axis=(0, 1)), SD, rtol=4 / 600**0.5)
    np.testing.assert_array_equal(run()[0], draws)
    assert mixed(draws, stats)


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


def test_an_interrupt_raises():
    calls = iter(range(10**9))

    def interrupting(point):
        if next(calls) == 2000:
            signal.raise_signal(signal.SIGINT)
        return normal(point)

    with pytest.raises(KeyboardInterrupt):
        run(interrupting, tune=500_000)


def test_an_error_in_the_density_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run(lambda point: 1 / 0)
