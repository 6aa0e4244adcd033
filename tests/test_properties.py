"""Seeded properties of every estimator."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier

from .estimators import ESTIMATORS
from .helpers import answers, fit, has_covariates, is_sampled, mixed_table
from .seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_model = pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
few = settings(max_examples=3, phases=[Phase.generate])
seeds = st.integers(0, 10_000)


def with_covariates(model):
    return clone(model).set_params(covariates=["age", "site"]) if has_covariates(model) else model


def assert_same(model, result, expected):
    # Iterative fits carry rounding forward, and a sampler turns it into Monte Carlo error.
    tolerance = 0.15 if is_sampled(model) else 0.02 if has_covariates(model) else 1e-3
    assert np.abs(result - expected).mean() < tolerance * (
        1 if is_classifier(model) else expected[:, 1].mean()
    )


@every_model
@few
@given(seeds, st.sampled_from([1e-6, 37.0, 1e9]))
def test_units_change_nothing(model, seed, unit):
    def convert(frame):
        return frame.assign(dose=frame["dose"] * unit, age=frame["age"] * 12 + 5)

    model, (X, y), (new, _) = with_covariates(model), mixed_table(80, seed), mixed_table(60, seed + 1, 1)
    result = answers(fit(model, convert(X), y * unit, convert(new)), convert(new))
    assert_same(model, result / (1 if is_classifier(model) else unit), answers(fit(model, X, y, new), new))


@every_model
@few
@given(seeds)
def test_the_order_of_rows_and_columns_changes_nothing(model, seed):
    model, (X, y), (new, _) = with_covariates(model), mixed_table(80, seed), mixed_table(60, seed + 1, 1)
    rng = generator(seed)
    rows, columns = rng.permutation(80), rng.permutation(5)
    shuffled = fit(model, X.iloc[rows, columns], y[rows], new[::-1])
    assert_same(model, answers(shuffled, new), answers(fit(model, X, y, new), new))


@pytest.mark.parametrize("model", [model for model in ESTIMATORS if not is_classifier(model)], ids=repr)
@few
@given(seeds)
def test_densities_integrate_to_one_and_ppf_inverts_cdf(model, seed):
    (X, y), (new, _) = mixed_table(60, seed), mixed_table(40, seed + 1, 1)
    dist = fit(with_covariates(model), X, np.exp(y / 3), new).predict_dist(new[:3])
    levels = np.linspace(0.0005, 0.9995, 1500)[:, None]
    quantiles = dist.ppf(levels)
    np.testing.assert_allclose(dist.cdf(quantiles), np.tile(levels, 3), atol=1e-7)
    cells = np.diff(quantiles, axis=0) * (dist.pdf(quantiles[1:]) + dist.pdf(quantiles[:-1])) / 2
    # Without the largest cell: the density jumps beside a bound, where the trapezoid rule fails.
    np.testing.assert_allclose(np.sort(cells, axis=0)[:-1].sum(axis=0), 0.998, atol=3e-3)


@every_model
@few
@given(seeds)
def test_no_finite_input_gives_nan(model, seed):
    rng = generator(seed)
    X, y = rng.standard_cauchy((25, 3)) ** 3 * 10.0 ** rng.integers(-30, 30, 3), rng.standard_cauchy(25) ** 3
    assert np.isfinite(answers(fit(model, X, y, X[::2] * 3), np.r_[X, -X * 1e12])).all()
