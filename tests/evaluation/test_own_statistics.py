"""The few statistics that are written here for speed, against the libraries that have them too."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import NearestNeighbors

from ppl_models.estimands.support import _nearest
from ppl_models.evaluation.checks.concept_shift import _ridge
from ppl_models.evaluation.overlap import _fisher, _mann_whitney
from ppl_models.evaluation.pareto import smoothed_log_weights


@pytest.mark.parametrize("draws", [30, 100, 226, 4000])
def test_smoothed_weights_are_arvizs(rng, draws):
    log_weights = rng.standard_t(4, (12, draws)) * np.geomspace(0.01, 10, 12)[:, None]
    smoothed, k = smoothed_log_weights(log_weights)
    theirs, their_k = array_stats.psislw(-log_weights)
    np.testing.assert_allclose(k, their_k, atol=1e-7)
    np.testing.assert_allclose(smoothed, theirs, atol=1e-7)


@pytest.mark.parametrize("log_weights", [np.zeros(100), np.arange(24.0), np.arange(100.0).clip(max=70)])
def test_weights_without_a_tail_are_only_normalized(log_weights):
    smoothed, k = smoothed_log_weights(log_weights[None])
    assert np.isnan(k).all()
    np.testing.assert_allclose(np.exp(smoothed[0]), np.exp(log_weights) / np.exp(log_weights).sum())


def test_the_rank_test_is_scipys(rng):
    x = rng.poisson([0.5, 3, 1000], (90, 3)).astype(float)
    theirs = stats.mannwhitneyu(x[:40], x[40:], use_continuity=False, method="asymptotic")
    np.testing.assert_allclose(_mann_whitney(x, 40), theirs.pvalue)


@pytest.mark.parametrize("shares", [(0, 0), (0, 0.1), (0.5, 0.4), (0.99, 0.7), (1, 1)])
def test_the_exact_test_is_scipys(rng, shares):
    source, target = 1.0 * (rng.random(300) < shares[0]), 1.0 * (rng.random(70) < shares[1])
    table = [[each.sum(), (1 - each).sum()] for each in (source, target)]
    tails = [stats.fisher_exact(table, side).pvalue for side in ("less", "greater")]
    assert _fisher(source, target) == pytest.approx(2 * min(tails))


def test_the_nearest_distances_are_scikit_learns(rng):
    source, rows = rng.normal(size=(1100, 4)), rng.normal(size=(600, 4))
    theirs = NearestNeighbors(n_neighbors=3).fit(source).kneighbors(rows)[0]
    np.testing.assert_allclose(_nearest(source, rows, 3), theirs)


@pytest.mark.parametrize("rows", [30, 200])
def test_the_ridge_residuals_are_scikit_learns(rng, rows):
    x = rng.normal(size=(rows, 50))
    y = 3 + x[:, 0] + rng.normal(size=rows)
    errors = RidgeCV(np.geomspace(1e-4, 1e3, 15), store_cv_results=True).fit(x, y).cv_results_
    np.testing.assert_allclose(
        _ridge(x)(y) ** 2, errors[:, errors.sum(axis=0).argmin()], rtol=1e-3, atol=1e-6
    )
