"""The drift term: who pays for it, and what it leaves alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_models as ppl
from comparisons.shift.hard import score_pure

from ..seeds import generator, seed_of


def bent(rng, rows, shift=0.0):
    x = rng.normal([shift, 0], size=(rows, 2))
    return x, np.sin(x[:, 0]) + x[:, 1] + rng.normal(0, 0.4, rows)


@pytest.mark.statistical
def test_rows_inside_the_source_do_not_pay_for_a_strong_pure_shift():
    tables = [score_pure(design, seed_of(k)) for design in ("mean 3", "wider range") for k in range(8)]
    inside = np.concatenate([table["covered"][table["place"] == "inside"] for table in tables])
    # One table's share varies by 0.025, so the average by 0.007.
    assert len(inside) > 2000
    assert 0.87 < inside.mean() < 0.93


@pytest.mark.statistical
def test_without_a_shift_the_drift_is_a_small_share(rng):
    (x, y), new = bent(rng, 400), bent(rng, 1000)[0]
    fallback = ppl.ShiftRegressor().fit(x, y, new).fallback(new)
    assert np.median(fallback) == pytest.approx(0, abs=0.01)
    assert fallback.mean() < 0.05


@pytest.mark.statistical
@pytest.mark.parametrize("kind", [ppl.ShiftRegressor, ppl.ShiftClassifier])
def test_its_share_grows_as_a_row_leaves_the_source(kind, rng):
    (x, y), target = bent(rng, 400), bent(rng, 400, 2.5)[0]
    model = kind().fit(x, y > 0 if kind is ppl.ShiftClassifier else y, target)
    fallback = model.fallback([[0, 0], [2.5, 0], [5, 0], [20, 0]])
    assert (np.diff(fallback) > 0).all()
    assert fallback[0] < 0.05


@pytest.mark.statistical
def test_labels_that_show_no_drift_sharpen_the_rows_outside(rng):
    ratios = []
    for _ in range(3):
        (x, y), (target, truth) = bent(rng, 300), bent(rng, 400, 3)
        labels = np.where(np.arange(400) < 40, truth, np.nan)
        before, after = (ppl.ShiftRegressor().fit(x, y, target, y_target=each) for each in (None, labels))
        ratios.append(after.predict_dist(target).std().mean() / before.predict_dist(target).std().mean())
    assert np.mean(ratios) < 0.85  # the noise alone would give about 0.6


@pytest.mark.statistical
def test_one_wild_label_moves_the_level_less_than_it_moves_the_labels_mean(rng):
    moves = []
    for _ in range(6):
        (x, y), (target, truth) = bent(rng, 300), bent(rng, 400, 0.5)
        labels = np.where(np.arange(400) < 20, truth, np.nan)
        wild = labels + 8 * (np.arange(400) == 0)
        before, after = (ppl.ShiftRegressor().fit(x, y, target, y_target=each) for each in (labels, wild))
        moves.append(np.mean(after.predict(target) - before.predict(target)))
    assert np.mean(moves) < 0.6 * 8 / 20


@pytest.mark.filterwarnings("ignore:The outcome")
@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(0, 3), st.sampled_from([np.positive, np.exp, np.round]))
def test_a_drifting_law_is_a_distribution_with_the_mean_of_the_sources(seed, shift, form):
    rng = generator(seed)
    (x, y), target = bent(rng, 150), bent(rng, 60, shift)[0]
    sure, unsure = (
        ppl.ShiftRegressor(density_ratio=ratio).fit(x, form(y), target).predict_dist(target)
        for ratio in (lambda X: 0 * X[:, 0], lambda X: shift * X[:, 0] - shift**2 / 2)
    )
    np.testing.assert_allclose(unsure.mean(), sure.mean(), rtol=2e-3, atol=2e-3)
    for level in (0.05, 0.5, 0.95):
        quantile = unsure.ppf(level)
        assert (unsure.cdf(quantile) >= level - 1e-6).all()
        assert (unsure.cdf(quantile - 1e-4) <= level + 1e-6).all()


@pytest.mark.statistical
def test_labels_do_not_narrow_what_a_gap_hides(rng):
    (x, y), (target, truth) = bent(rng, 300), bent(rng, 1000)
    model = ppl.ShiftRegressor().fit(x, y, target, y_target=np.where(np.arange(1000) < 50, truth, np.nan))
    lower, upper = model.predict_dist(target * [1, np.nan]).interval(0.9)
    assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.9, abs=0.07)
    assert np.median(model.fallback(target * [1, np.nan])) < 0.1  # a gap is no drift
