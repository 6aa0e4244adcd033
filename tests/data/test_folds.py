import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_models.data.far import codes_in, unexplained_far_outcomes
from ppl_models.data.folds import originals, splits, units
from ppl_models.data.groups import find_subjects
from ppl_models.data.tables import read_table

from ..seeds import generator

quick = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 2**16)


@quick
@given(seeds, st.integers(2, 6), st.booleans())
def test_copies_are_found_and_never_straddle_a_fold(seed, times, binary):
    rng = generator(seed)
    source = rng.permutation(np.repeat(np.arange(100), times))
    x, y = rng.normal(size=(100, 2)), rng.integers(2, size=100) * 1.0 if binary else rng.normal(size=100)
    table = read_table(x[source])
    if binary and times > 2:  # then as likely a subject's repeated answers, which stay together too
        assert len(np.unique(units(table, y[source]))) == 100
    else:
        np.testing.assert_array_equal(source[originals(table, y[source])], source)
        assert len(np.unique(originals(table, y[source]))) == 100
    for train, test in splits(table, y[source], 5, rng, units(table, y[source])):
        assert not set(source[train]) & set(source[test])


@pytest.mark.statistical
@quick
@given(seeds)
def test_rows_that_agree_by_chance_are_no_copies_and_no_subjects(seed):
    rng = generator(seed)
    X = pd.DataFrame({"sex": rng.integers(2, size=2000), "age": rng.integers(20, 70, 2000)})
    X["height"] = np.round(160 + 12 * X["sex"] + 7 * rng.normal(size=2000))
    y = rng.poisson(np.exp(X["age"] / 50)) * 1.0
    np.testing.assert_array_equal(units(read_table(X), y), np.arange(2000))


@pytest.mark.statistical
@quick
@given(seeds, st.sampled_from([0, 1, 9]))
def test_subjects_need_shared_measurements_and_related_residuals(seed, decimals):
    rng = generator(seed)
    patient = np.arange(600) // 10
    X = np.column_stack([rng.normal(60, 10, (60, 2)).round(decimals)[patient], rng.normal(size=600)])
    table, y = read_table(X), X[:, 2] + rng.normal(size=600)
    assert find_subjects(table, y) is None
    found = find_subjects(table, y + rng.normal(size=60)[patient]).codes(table)
    assert pd.Series(found).groupby(patient).nunique().max() == 1
    assert len(np.unique(found)) > 50  # 59 ± 1


@pytest.mark.statistical
@pytest.mark.parametrize("cause", ["none", "line", "level", "long tail"])
def test_only_far_outcomes_without_a_cause_stand_apart(cause, rng):
    X, y, rows = rng.normal(size=(500, 2)), rng.normal(size=500), np.arange(500) < 6
    X[:, 1] = rows if cause == "level" else X[:, 1]
    X[rows, 0] *= 1000 if cause == "line" else 1
    y = np.exp(2 * y) if cause == "long tail" else y + X[:, 0] + 900 * rows * (cause != "line")
    np.testing.assert_array_equal(unexplained_far_outcomes(read_table(X), y), rows & (cause == "none"))


def test_a_code_is_far_and_repeated():
    values = generator().normal(50, 5, (200, 4))
    values[:9, 0], values[0, 1], values[:90, 2] = -999, 150, 0
    values[:, 3] = np.r_[98, 98, 99, -9999, np.arange(196) % 5 + 1]
    assert codes_in(read_table(values)) == {0: [-999], 3: [-9999, 98, 99]}
