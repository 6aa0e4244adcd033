"""Input that another reading would turn into a wrong answer."""

import datetime
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.data.ranges import check_percent, warn_of_far_rows
from ppl_models.data.tables import read_table

from ..seeds import generator


@pytest.fixture
def rows():
    X = pd.DataFrame(generator().normal(size=(40, 2)), columns=["x", "u"])
    return X, 2 * X["x"] + 0.01 * X["u"] ** 2


def test_an_outcome_in_another_order_is_refused(rows):
    X, y = rows
    model, shuffled = ppl.LeastSquaresRegressor().fit(X, y), X.sort_values("u")
    for job in (
        model.fit,
        lambda *data: ppl.compare([model], *data),
        lambda *data: ppl.diagnose(model, *data),
    ):
        with pytest.raises(ValueError, match="another order"):
            job(shuffled, y)
    for paired in (y.loc[shuffled.index], y.loc[shuffled.index].set_axis(range(100, 140))):
        assert model.fit(shuffled, paired).coef_[0] == pytest.approx(2, abs=0.02)


def test_masked_cells_are_missing(rows):
    X, y = (np.ma.masked_greater(each.to_numpy(), 1) for each in rows)
    np.testing.assert_array_equal(np.isnan(read_table(X).values), X.mask)
    with pytest.raises(ValueError, match="missing"):
        ppl.LeastSquaresRegressor().fit(X.data, y)


@pytest.mark.parametrize("as_text", [False, True])
def test_times_need_a_zone_if_and_only_if_training_had_one(as_text):
    times = pd.date_range("2024-03-01", periods=5, freq="h", tz="Asia/Tokyo")
    zoned, elsewhere, naive = (
        pd.DataFrame({"t": each.astype(str) if as_text else each})
        for each in (times, times.tz_convert("Europe/Paris"), times.tz_localize(None))
    )
    np.testing.assert_array_equal(read_table(zoned).read_like(elsewhere).values, read_table(zoned).values)
    for training, new in [(zoned, naive), (naive, zoned)]:
        with pytest.raises(ValueError, match=r"'t' has times with.* a time zone"):
            read_table(training).read_like(new)


def test_the_last_date_does_not_wrap():
    last = pd.DataFrame({"until": np.array(["9999-12-31"], dtype="datetime64[s]")})
    assert read_table(last).values[0, 0] == (datetime.date.max - datetime.date(1970, 1, 1)).days


def test_arrow_dictionaries_are_categories_and_decimals_may_have_gaps():
    table = pa.table({"code": pa.array([30, 10, 30]).dictionary_encode(), "price": [Decimal("1.5"), None, 2]})
    for X in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert read_table(X).columns[0].levels == ("10", "30")
        np.testing.assert_array_equal(read_table(X).values[:, 1], [1.5, np.nan, 2])


@given(st.permutations(["north", "east", "south"]))
def test_a_polars_reference_level_ignores_the_order_of_rows(levels):
    X = pl.DataFrame({"any": pl.Series(levels, dtype=pl.Categorical)})
    X = X.with_columns(ranked=pl.Series(sorted(levels), dtype=pl.Enum(levels)))
    assert [column.levels for column in read_table(X).columns] == [tuple(sorted(levels)), tuple(levels)]


@pytest.mark.statistical
@pytest.mark.parametrize(("factor", "far"), [(1, False), (1.1, False), (100, True), (0.01, True)])
def test_rows_in_other_units_are_far(factor, far, rng):
    [column] = read_table(pd.DataFrame({"height": rng.normal(170, 10, 200)})).columns
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_far_rows(column, pd.Series(factor * rng.normal(170, 10, 50)))
    assert any("'height'" in str(each.message) for each in caught) == far


def test_percent_signs_in_one_table_only():
    [plain] = read_table(pd.DataFrame({"rate": [5.0, 25]})).columns
    with pytest.raises(ValueError, match="'rate' has percent signs"):
        check_percent(plain, pd.Series([0.05, 0.2]), percent=True)
    [fractions] = read_table(pd.DataFrame({"rate": [0.05, 0.25]})).columns
    with pytest.warns(UserWarning, match="as fractions"):
        check_percent(fractions, pd.Series([0.05, 0.2]), percent=True)
