import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_models.data.folds import splits, units
from ppl_models.data.readings.copies import originals
from ppl_models.data.readings.subjects import find_subjects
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
