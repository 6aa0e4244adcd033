import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.data.tables import read_table, shuffled_rows

from ..helpers import mixed_table
from ..seeds import generator


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1.5", "2", None], "number", [1.5, 2, np.nan]),
        ([True, False, None], "number", [1, 0, np.nan]),
        (pd.to_timedelta(["12h", "2D", None]), "number", [0.5, 2, np.nan]),
        (["1970-01-03", "1970-01-01 12:00", None], "date", [2, 0.5, np.nan]),
        (pd.period_range("1970-01", periods=2, freq="M"), "date", [0, 31]),
        (pd.to_datetime(["1970-01-02 06:00+06:00"]), "date", [1]),
        (["b", "a", None], "category", [1, 0, np.nan]),
        (["02134", "10001"], "category", [0, 1]),
        (pd.Categorical(["low", "high"], ["low", "unused", "high"]), "category", [0, 1]),
    ],
)
def test_kinds_of_column(cells, kind, values):
    table = read_table(pd.DataFrame({"c": cells}))
    assert table.columns[0].kind == kind
    np.testing.assert_array_equal(table.values[:, 0], values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "n/a"],
        ["1,5", "2,5", "3"],
        [f"{i}%" for i in range(12)],
        ["2020-01-01", "2020-01-02", "soon"],
    ],
)
def test_a_column_of_numbers_or_dates_never_becomes_categories(cells):
    with pytest.raises(ValueError, match=r"Column 'c' holds .* but also"):
        read_table(pd.DataFrame({"c": cells}))


def test_a_column_cannot_change_kind_after_the_fit():
    X, _ = mixed_table(10)
    for changed in (X.assign(seen=3), X.assign(age=X["seen"]), X.assign(dose="high")):
        with pytest.raises(ValueError, match="holds"):
            read_table(X).read_like(changed)


def test_integer_levels_match_when_a_gap_makes_them_floats():
    table = read_table(pd.DataFrame({"c": pd.Categorical([3, 7])}))
    np.testing.assert_array_equal(table.read_like(pd.DataFrame({"c": [7, np.nan]})).values, [[1], [np.nan]])


def test_a_model_does_not_share_the_callers_arrays():
    X, y = generator().normal(size=(9, 2)), np.arange(9.0)
    model = ppl.LeastSquaresRegressor().fit(X, y)
    assert not np.shares_memory(model.training_.values, X)
    assert not np.shares_memory(model.outcome_, y)


@given(st.integers(0, 1000))
def test_tables_round_trip_and_shuffle_by_content(seed):
    X, y = mixed_table(20, seed)
    table = read_table(X)
    np.testing.assert_array_equal(table.read_like(table.to_frame()).values, table.values)
    other = read_table(X.assign(dose=X["dose"] * 1e5).iloc[::-1, ::-1])
    first = shuffled_rows(table, y > 0, generator())
    np.testing.assert_array_equal(first, 19 - shuffled_rows(other, y[::-1] > 0, generator()))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.broadcast_to(0.0, (30_000_000, 2)), "20,000,000 rows"),
        (np.broadcast_to(0.0, (10, 50_000)), "5,000 columns"),
        (pd.DataFrame({"id": [f"p{i}" for i in range(50)]}), "'id' has 50 levels in 50 rows"),
        (pd.DataFrame({"town": [f"t{i % 2500}" for i in range(3000)]}), "a predictor can have 2,000"),
        (pd.DataFrame(np.eye(4), columns=list("abca")), "more than one column named 'a'"),
        (np.eye(4) * 1e200, r"beyond 1e\+100"),
    ],
)
def test_input_past_a_limit_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        ppl.LeastSquaresRegressor().fit(X, np.arange(min(len(X), 3000)))
