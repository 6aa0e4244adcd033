import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from ppl_models.families.distributions import normal, student_t
from ppl_models.families.mixture import Mixture

from ..seeds import generator, seed_of

LOC, SCALE = np.array([-3.0, 0.0, 40.0]), np.array([0.5, 1.0, 7.0])


@pytest.mark.parametrize(
    ("ours", "scipys"),
    [(normal(LOC, SCALE), stats.norm(LOC, SCALE)), (student_t(LOC, SCALE, 4.5), stats.t(4.5, LOC, SCALE))],
)
def test_agrees_with_scipy(ours, scipys):
    y, q = np.array([[-2.0, 0.3, 10.0], [1, 2, 3]]), np.array([[0], [0.01], [0.6], [1]])
    calls = {"mean": (), "std": (), "var": (), "median": (), "interval": (0.9,), "ppf": (q,)}
    for name, arguments in (calls | {"logpdf": (y,), "pdf": (y,), "cdf": (y,)}).items():
        np.testing.assert_allclose(getattr(ours, name)(*arguments), getattr(scipys, name)(*arguments))


@st.composite
def distributions(draw):
    rng = generator(draw(st.integers(0, 10_000)))
    parts = [
        normal(rng.normal(size=3), rng.uniform(0.3, 3, 3)),
        student_t(rng.normal(size=3), rng.uniform(0.3, 3, 3), rng.uniform(4, 30)),
    ]
    pools = [Mixture(parts, rng.dirichlet([1, 1], 3).T), Mixture(parts, [1.0, 0.0])]
    return draw(st.sampled_from(parts + pools))


def integral(function, split):
    return integrate.quad(function, -np.inf, split)[0] + integrate.quad(function, split, np.inf)[0]


@given(distributions())
def test_moments_are_integrals_of_the_density(dist):
    row = dist[1:2]
    moments = [integral(lambda y, k=k: y**k * row.pdf(y)[0], 0) for k in range(3)]
    assert moments == pytest.approx([1, dist.mean()[1], dist.var()[1] + dist.mean()[1] ** 2], 1e-5, 1e-6)


@given(distributions(), st.floats(1e-9, 1 - 1e-9))
def test_ppf_inverts_cdf(dist, q):
    np.testing.assert_allclose(dist.cdf(dist.ppf(q)), q, rtol=1e-5)


@given(distributions(), st.floats(-30, 30))
def test_crps_is_its_integral(dist, y):
    row = dist[:1]
    assert dist.crps(y)[0] == pytest.approx(integral(lambda z: (row.cdf(z)[0] - (z >= y)) ** 2, y), rel=2e-3)


@pytest.mark.statistical
def test_draws_follow_the_distribution():
    dist = Mixture([normal(LOC, SCALE), student_t(LOC + 4, SCALE, 5)], [0.3, 0.7])
    draws = dist.rvs(2000, random_state=seed_of())
    assert dist.rvs().shape == (3,)
    assert draws.shape == dist.rvs((2000, 3)).shape == (2000, 3)
    assert stats.kstest(dist.cdf(draws).ravel(), "uniform").pvalue > 1e-4


def test_an_interval_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"such as 0\.9"):
        normal(LOC, SCALE).interval(90)
