"""Covariate distances and the neighbour search, against brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_models.data.tables import read_table
from ppl_models.personalized.matching.metric import Metric
from ppl_models.personalized.matching.neighbours import Forest

from ..seeds import generator


def metric_and_points(frame, distance=None):
    table = read_table(frame)
    metric = Metric(table, distance)
    return metric, metric.points(table)


@given(st.integers(0, 10_000))
def test_a_missing_value_is_as_far_as_a_random_training_value(seed):
    rng = generator(seed)
    frame = pd.DataFrame({"size": rng.lognormal(0, 3, 200), "kind": rng.choice(list("aaabc"), 200)})
    metric, points = metric_and_points(frame)
    expected = metric.distances(np.ones(2), points, points).mean(axis=0)
    missing = metric.distances(np.ones(2), np.full((1, 2), np.nan), points)[0]
    np.testing.assert_allclose(missing, expected, atol=1e-3)


def test_an_outlier_changes_no_other_distance():
    plain, wild = (metric_and_points(pd.DataFrame({"u": [1, 2, 3, last]}))[1] for last in (4, 1e12))
    np.testing.assert_array_equal(plain, wild)


@pytest.mark.statistical
@pytest.mark.parametrize(("rows", "recall"), [(300, 1.0), (4000, 0.9)])
@pytest.mark.parametrize("levels", [1, 5, 100])
def test_the_forest_finds_the_nearest_rows(rows, recall, levels, rng):
    frame = pd.DataFrame(rng.normal(size=(rows + 200, 2))).assign(
        kind=pd.Categorical(rng.integers(levels, size=rows + 200))
    )
    metric, points = metric_and_points(frame)
    weights, queries, points = np.array([1.0, 0.5, 2.0]), points[:200], points[200:]
    found, distances = Forest.grow(metric, weights, points).nearest(metric, weights, queries, 10)
    exact = metric.distances(weights, queries, points)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, found, axis=1), rtol=1e-6)
    assert np.mean(distances <= np.sort(exact)[:, 9:10] + 1e-6) >= recall
    assert all(len(set(row)) == 10 for row in found)


def test_the_search_measures_a_near_linear_number_of_pairs():
    def pairs_measured(rows):
        counts = []

        def gap(a, b):
            counts.append(len(a))
            return np.abs(a - b)

        metric, points = metric_and_points(generator().normal(size=(rows, 1)), {0: gap})
        Forest.grow(metric, np.ones(1), points).nearest(metric, np.ones(1), points, 10)
        return sum(counts)

    assert pairs_measured(20_000) < 14 * pairs_measured(2_000)  # n log n gives 13, and n² 100


@pytest.mark.parametrize(
    ("distance", "message"),
    [
        ("manhattan", "function or a dictionary"),
        ({"u": 3}, "must be a function"),
        ({"w": np.subtract}, "no column 'w'"),
        ({"u": np.subtract}, "negative"),
        (lambda a, b: 1.0, "one distance for each"),
        ({"u": np.add, ("u", "v"): lambda a, b: a["u"]}, "more than once"),
    ],
)
def test_a_bad_distance_is_refused(distance, message):
    with pytest.raises(ValueError, match=message):
        metric_and_points(pd.DataFrame({"u": [1, 2, 3], "v": [1, 5, 2]}), distance)
