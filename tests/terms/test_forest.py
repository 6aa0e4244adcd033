from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor

from ppl_models.terms.forest import Forest, Growth

from ..seeds import generator, seed_of


def grow(x, y, weight=None, **options):
    weight = np.ones(len(y)) if weight is None else weight
    return Forest.grow(x, y.reshape(len(y), -1), weight, generator(), **options)


@pytest.mark.statistical
def test_it_is_as_accurate_as_scikit_learns():
    x, y = make_friedman1(3000, noise=1, random_state=seed_of())
    peer = ExtraTreesRegressor(60, min_samples_leaf=2, max_features=0.7, random_state=seed_of()).fit(
        x[:600], y[:600]
    )
    guesses = grow(x[:600], y[:600], trees=60).predict(x[600:])[:, 0], peer.predict(x[600:])
    ours, theirs = (np.mean((guess - y[600:]) ** 2) for guess in guesses)
    assert ours == pytest.approx(theirs, rel=0.1)  # ± 2%


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 80), st.integers(0, 4), st.integers(1, 3), st.integers(1, 5), st.sampled_from([1, 8]))
def test_a_leaf_holds_the_weighted_mean_of_enough_rows(rows, columns, outputs, min_leaf, cuts):
    rng = generator(rows)
    x, y, weight = (
        rng.normal(size=(rows, columns)).round(1),
        rng.normal(size=(rows, outputs)),
        rng.random(rows),
    )
    x[rng.random(x.shape) < 0.2] = np.nan
    forest = grow(x, y, weight, trees=3, growth=Growth(min_leaf=min_leaf, cuts=cuts))
    for leaves in forest.leaves(x):
        for leaf in np.unique(leaves):
            own = leaves == leaf
            assert own.sum() >= min(min_leaf, rows)
            assert forest.value[leaf] == pytest.approx(np.average(y[own], 0, weight[own]), abs=1e-6)


@pytest.mark.statistical
def test_held_out_predictions_ignore_their_own_fold(rng):
    x, y, fold = rng.normal(size=(200, 3)), rng.normal(size=200), np.arange(200) % 4
    first, second = (grow(x, v, trees=8, fold=fold).held_out(x, fold) for v in (y, y + 9 * (fold == 1)))
    assert np.array_equal(first[fold == 1], second[fold == 1])
    assert (second - first)[fold != 1].mean() == pytest.approx(3, abs=1)  # ± 0.25


@pytest.mark.statistical
def test_a_missing_value_is_averaged_over():
    x = generator().normal(size=(500, 1))
    guess = grow(x, 1.0 * (x[:, 0] > 0.5), trees=300).predict(np.array([[np.nan]]))
    assert guess.item() == pytest.approx(np.mean(x > 0.5), abs=4 * np.sqrt(0.31 * 0.69 / 300))


@pytest.mark.parametrize(("field", "step"), [("children", 1), ("children", -1), ("column", 2), ("roots", -1)])
def test_damaged_nodes_are_refused(field, step):
    x = generator().normal(size=(30, 2))
    forest = grow(x, x[:, 0], trees=2)
    with pytest.raises(ValueError, match="damaged"):
        replace(forest, **{field: getattr(forest, field) + step}).predict(x)
