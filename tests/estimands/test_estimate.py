import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl

from ..seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore:.*lies beyond")


def people(rng, rows, mean=0.0):
    X = pd.DataFrame(
        {"x": rng.normal(mean, size=rows), "region": rng.choice(["east", "north", "west"], rows)}
    )
    return X, (X["x"] + X["x"] ** 2 / 2 + (X["region"] == "west") + rng.normal(size=rows)).rename("pay")


RNG = generator()
X, y = people(RNG, 600)
TARGET, TRUTH = people(RNG, 900, 0.6)
LINE = ppl.LeastSquaresRegressor().fit(X, y)


def assert_within_error(table, truth):
    assert np.all(np.abs(table["estimate"] - truth) < 4 * table["se"])


def assert_covers(tables, truths):
    """No fewer than chance allows at 90%, and with standard errors near the true error."""
    table = pd.concat(tables)
    covered = (table["lower"] <= truths) & (truths <= table["upper"])
    assert covered.sum() >= stats.binom.ppf(0.001, len(table), 0.9)
    error = np.sqrt(np.mean((table["estimate"] - truths) ** 2) / np.mean(table["se"] ** 2))
    assert abs(np.log(error)) < 0.2 + 3 / np.sqrt(2 * len(table))


@pytest.mark.statistical
def test_weights_correct_a_wrong_model_and_the_intervals_cover():
    rng, tables, truths = generator(1), [], []
    for _ in range(30):
        target, truth = people(rng, 500, 0.6)
        tables.append(ppl.estimate(ppl.BaselineRegressor().fit(*people(rng, 300)), target))
        truths.append(truth.mean())
    assert_covers(tables, truths)
    assert pd.concat(tables)["se"].mean() < 0.25  # the naive mean is off by 0.78


@pytest.mark.statistical
def test_a_right_model_needs_no_right_weights():
    model = ppl.ImportanceWeightedRegressor(density_ratio=lambda rows: -rows["x"] / 2)
    model.fit(X, y - X["x"] ** 2 / 2, X_target=TARGET)
    assert_within_error(ppl.estimate(model), (TRUTH - TARGET["x"] ** 2 / 2).mean())


@pytest.mark.statistical
def test_without_a_shift_it_is_the_sample_mean():
    row = ppl.estimate(LINE, X, is_sample=True).loc["pay"]
    assert row["estimate"] == pytest.approx(y.mean(), abs=y.sem() / 4)
    assert row["se"] == pytest.approx(y.sem(), rel=0.1)


@pytest.mark.statistical
def test_cells_give_the_poststratified_mean():
    model = ppl.LeastSquaresRegressor().fit(X[["region"]], y)
    cells = pd.DataFrame({"region": ["east", "north", "west"], "people": [1e6, 2e6, 7e6]})
    shares, strata = cells["people"].to_numpy() / 1e7, y.groupby(X["region"])
    row = ppl.estimate(model, cells, weights="people").iloc[0]
    assert row["estimate"] == pytest.approx(shares @ strata.mean(), abs=row["se"] / 3)  # ± 0.08 se
    assert row["se"] == pytest.approx(np.sqrt(shares**2 @ strata.sem() ** 2), rel=0.1)
    np.testing.assert_allclose(ppl.estimate(model, cells, weights=shares).iloc[0], row, rtol=1e-3)
    total = ppl.estimate(model, cells, weights="people", statistic="total").iloc[0]
    np.testing.assert_allclose(total, 1e7 * row)


@pytest.mark.statistical
def test_subgroups_are_right_and_add_up():
    table = ppl.estimate(LINE, TARGET, by="region", statistic="total")
    assert list(table.index) == ["east", "north", "west"]
    assert_within_error(table, TRUTH.groupby(TARGET["region"]).sum())
    whole = ppl.estimate(LINE, TARGET, statistic="total")
    assert table["estimate"].sum() == pytest.approx(whole["estimate"].item())


@pytest.mark.statistical
def test_subgroups_by_several_columns_that_the_model_lacks_or_with_gaps():
    target = TARGET.assign(high=np.where(TARGET["x"] > 0.5, "yes", None))
    table = ppl.estimate(LINE, target, by=["region", "high"])
    assert table.index.names == ["region", "high"]
    assert_within_error(
        table, TRUTH.groupby([target["region"], target["high"]], dropna=False).mean().to_numpy()
    )


@pytest.mark.statistical
def test_quantiles():
    table = ppl.estimate(LINE, TARGET, by="region", statistic=[0.1, 0.5, 0.75])
    assert_within_error(table, TRUTH.groupby(TARGET["region"]).quantile([0.1, 0.5, 0.75]).to_numpy())
    assert (table["se"] < 0.8).all()  # the largest is 0.35 ± 0.1, and y deviates by 1.7


@pytest.mark.statistical
def test_quantiles_keep_to_a_floor_and_a_ceiling():
    model = ppl.LeastSquaresRegressor().fit(X, y.clip(0, 2.5))
    assert ppl.estimate(model, TARGET, statistic=[0.05, 0.95])["estimate"].tolist() == [0, 2.5]


@pytest.mark.statistical
def test_class_shares():
    model = ppl.PopulationClassifier().fit(X, y.gt(1).map({True: "high", False: "low"}))
    table = ppl.estimate(model, TARGET)
    assert list(table.index) == ["high", "low"]
    assert table["estimate"].sum() == pytest.approx(1)
    assert_within_error(table, [TRUTH.gt(1).mean(), TRUTH.le(1).mean()])


@pytest.mark.statistical
def test_sampling_weights_undo_selection_on_the_outcome():
    rng = generator(2)
    rows, outcome = people(rng, 4000)
    chance = 0.1 + 0.6 * special.expit(2 * outcome - 2)
    drawn = rng.random(4000) < chance
    model = ppl.ImportanceWeightedRegressor().fit(
        rows[drawn], outcome[drawn], sample_weight=1 / chance[drawn]
    )
    table = ppl.estimate(model, rows)
    assert_within_error(table, outcome.mean())
    assert table["se"].item() < 0.08  # unweighted, the estimate is off by 0.4


@pytest.mark.statistical
def test_groups_widen_the_interval():
    rng, tables = generator(3), []
    for _ in range(12):
        rows = pd.DataFrame({"x": rng.normal(size=300), "school": np.arange(300) % 20})
        outcome = rows["x"] + rng.normal(size=20)[rows["school"]] + rng.normal(0, 0.3, 300)
        model = ppl.LeastSquaresRegressor(groups="school").fit(rows, outcome)
        tables.append(ppl.estimate(model, pd.DataFrame({"x": stats.norm.ppf(np.arange(0.5, 400) / 400)})))
    assert_covers(tables, np.zeros(12))
    assert pd.concat(tables)["se"].mean() == pytest.approx(20**-0.5, rel=0.3)  # 9% less, ± 5%


@pytest.mark.statistical
def test_beyond_the_source_the_interval_widens_and_says_why():
    rng = generator(4)
    source, target = (pd.DataFrame({"age": rng.uniform(*span, 400)}) for span in [(20, 40), (30, 70)])
    model = ppl.LeastSquaresRegressor().fit(source, source["age"] + rng.normal(size=400))
    with pytest.warns(
        UserWarning, match=r"[67]\d% of the population lies beyond the source's range of 'age'"
    ):
        table = ppl.estimate(model, target)
    assert (
        table["lower"].item() < target["age"].clip(upper=40).mean()
    )  # growth may stop where the source does
    assert table["estimate"].item() == pytest.approx(target["age"].mean(), abs=1.5)  # ± 0.25
    assert not ppl.estimate(model, source).attrs["notes"]


@pytest.mark.statistical
def test_a_level_that_the_source_lacks_widens_only_its_subgroup():
    with pytest.warns(UserWarning, match="subgroups 'south'"):
        table = ppl.estimate(LINE, X.replace({"region": {"north": "south"}}), by="region")
    # Y deviates by 16 ± 1 of east's errors.
    assert table.loc["south", "se"] > y.std() > 10 * table.loc["east", "se"]


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from(["mean", "median"]))
def test_units_change_nothing(x_power, y_power, statistic):
    source, target = (rows.assign(x=rows["x"] * 10.0**x_power) for rows in (X, TARGET))
    model = ppl.LeastSquaresRegressor().fit(source, y * 10.0**y_power)
    expected = ppl.estimate(LINE, TARGET, statistic=statistic)
    np.testing.assert_allclose(
        ppl.estimate(model, target, statistic=statistic) / 10.0**y_power, expected, 1e-3
    )


def test_through_a_pipeline():
    plain, piped = ppl.LeastSquaresRegressor(), make_pipeline(StandardScaler(), ppl.LeastSquaresRegressor())
    tables = [
        ppl.estimate(each.fit(X[["x"]], y), TARGET[["x"]], by=TARGET["region"]) for each in (plain, piped)
    ]
    np.testing.assert_allclose(*tables, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "town"}, "by names the column 'town'"),
        ({"weights": "x"}, "weights is negative"),
        ({"weights": np.full(900, 1e-3), "statistic": "total"}, "A total needs weights"),
        ({"statistic": "mode"}, "statistic must be"),
        ({"statistic": [0.5, 90]}, "statistic must be"),
        ({"confidence": 90}, "confidence must be"),
        ({"X": None}, "needs the population's rows"),
        ({"model": LINE.without_rows()}, "training rows"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        ppl.estimate(**{"model": LINE, "X": TARGET, **options})


@pytest.mark.statistical
def test_target_labels_correct_a_drift_and_add_their_own_error():
    labels = (TRUTH + 2).where(TRUTH.index < 25)
    table = ppl.estimate(ppl.ShiftRegressor().fit(X[:300], y[:300], X_target=TARGET, y_target=labels))
    assert_within_error(table, TRUTH.mean() + 2)
    assert 25**-0.5 * 0.7 < table["se"].item() < 25**-0.5 * 2
