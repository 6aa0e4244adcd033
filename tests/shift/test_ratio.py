import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl

from ..seeds import generator, seed_of

METHODS = ["auto", "logistic", "kde", LogisticRegression(), RandomForestClassifier(15)]
GRID = np.linspace(-1, 2, 7)[:, None]


@pytest.mark.statistical
@pytest.mark.parametrize("method", METHODS[:4], ids=str)
@pytest.mark.parametrize("target_rows", [2000, 500])
def test_two_unit_normals_give_x_minus_a_half(method, target_rows, rng):
    ratio = ppl.DensityRatio(method).fit(rng.normal(size=(2000, 1)), rng.normal(1, size=(target_rows, 1)))
    # With a square term, the error is about 1.3 / √rows at the centre and 4 / √rows at the grid's ends.
    error = (1.3 + 1.2 * (GRID[:, 0] - 0.5) ** 2) / np.sqrt(target_rows)
    smoothing = 0.15 if method == "kde" else 0
    np.testing.assert_array_less(abs(ratio.log_weight(GRID) - (GRID[:, 0] - 0.5)), 4 * error + smoothing)


def test_a_given_penalty_is_scikit_learns_logistic_regression(rng):
    source, target = rng.normal(size=(90, 4)), rng.normal(0.5, size=(30, 4))
    pooled = StandardScaler().fit_transform(np.r_[source, target])
    theirs = LogisticRegression(alpha=5, tol=1e-12).fit(pooled, np.arange(120) >= 90)
    ours = ppl.DensityRatio(penalty=5).fit(source, target).log_weight(source)
    np.testing.assert_allclose(ours, theirs.decision_function(pooled[:90]) + np.log(3), atol=1e-6)


@pytest.mark.statistical
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_noise_in_many_columns_is_no_shift(method, rng):
    tables = rng.normal(size=(3, 480, 132))
    ratios = [ppl.DensityRatio(method).fit(rows[:400], rows[400:]) for rows in tables]
    assert sum(ratio.shifted_ for ratio in ratios) <= 1  # at a rate of 2%, more has a chance of 0.1%
    for ratio, rows in zip(ratios, tables, strict=True):
        assert ratio.log_weight(rows).any() == ratio.shifted_


@pytest.mark.statistical
def test_false_alarms_are_rare_and_one_shifted_column_of_many_is_found(rng):
    draws = [(rng.normal(size=(300, 40)), rng.normal(size=(100, 40))) for _ in range(50)]
    # At a rate of 2%, more has a chance of 0.3%.
    assert sum(ppl.DensityRatio().fit(*pair).shifted_ for pair in draws) <= 4
    assert all(ppl.DensityRatio().fit(s, t + np.eye(40)[0]).shifted_ for s, t in draws[:10])


@pytest.mark.statistical
def test_kernels_see_a_change_of_spread(rng):
    ratio = ppl.DensityRatio("kde").fit(rng.normal(size=(2000, 1)), rng.normal(0, 2, size=(2000, 1)))
    # The worst error is 0.12 ± 0.05.
    np.testing.assert_allclose(ratio.log_weight(GRID), 3 / 8 * GRID[:, 0] ** 2 - np.log(2), atol=0.3)


def test_a_level_that_only_the_target_has_gets_a_large_weight():
    source = pd.DataFrame({"site": ["a", "b"] * 100})
    ratio = ppl.DensityRatio().fit(source, pd.DataFrame({"site": ["a", "b", "c", "c"] * 50}))
    a, c = ratio.log_weight(pd.DataFrame({"site": ["a", "c"]}))
    assert a == pytest.approx(np.log(0.5), abs=0.15)
    assert c > 2


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize(("rows", "columns"), [(30, 1), (300, 5)])
def test_populations_200_deviations_apart(method, rows, columns, rng):
    source, target = rng.normal(size=(rows, columns)), rng.normal(200, size=(rows, columns))
    y = source[:, 0] + rng.normal(0, 0.01, rows)
    with pytest.warns(UserWarning, match="do not overlap") as caught:
        model = ppl.RobustRegressor(density_ratio=ppl.DensityRatio(method)).fit(source, y, X_target=target)
    assert len(caught) == 1
    assert np.isfinite(model.log_weight(np.r_[source, target])).all()
    base = ppl.BaselineRegressor().fit(source, y).predict(target, return_std=True)
    np.testing.assert_allclose(model.predict(target, return_std=True), base, atol=1e-6)


def test_x_target_through_a_pipeline_is_transformed_or_refused(rng):
    X, target = rng.normal(size=(200, 2)), rng.normal(0.7, size=(90, 2))
    y = X[:, 0] + rng.normal(size=200)
    with pytest.raises(ValueError, match="transform_input"):
        make_pipeline(StandardScaler(), ppl.RobustRegressor()).fit(X, y, robustregressor__X_target=target)
    search = GridSearchCV(ppl.RobustRegressor(), {"alpha": [0.1]}, error_score="raise")
    with pytest.raises(ValueError, match="transform_input"):
        make_pipeline(StandardScaler(), search).fit(X, y, gridsearchcv__X_target=target)
    steps = [("scale", StandardScaler()), ("model", ppl.RobustRegressor())]
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="transform_input"):
            Pipeline(steps).fit(X, y, X_target=target)
        routed = Pipeline(steps, transform_input=["X_target"]).fit(X, y, X_target=target)
    direct = ppl.RobustRegressor().fit(X, y, X_target=target)
    np.testing.assert_allclose(routed.predict(target), direct.predict(target), atol=1e-6)


def test_a_fitted_ratio_serves_without_x_target(rng):
    X, target = rng.normal(size=(200, 2)), rng.normal(0.7, size=(90, 2))
    ratio = ppl.DensityRatio().fit(X, target)
    model = ppl.RobustRegressor(density_ratio=ratio).fit(X, X[:, 0] ** 2)
    np.testing.assert_array_equal(model.log_weight(target), ratio.log_weight(target))


@pytest.mark.parametrize(
    ("ratio", "message"),
    [(lambda rows: [0.0], "one log weight for each"), ("kde", r"DensityRatio\('kde'\)")],
)
def test_a_bad_ratio_is_named(ratio, message):
    with pytest.raises(ValueError, match=message):
        ppl.RobustRegressor(density_ratio=ratio).fit(np.eye(5), np.arange(5))


@pytest.mark.statistical
def test_biased_split_narrows_the_source_and_leaves_the_target():
    X = generator().normal(size=(6000, 2))
    source, target = ppl.biased_split(np.c_[X, X[:, 0], np.ones(6000)], 100, random_state=seed_of(1))
    assert len(set(source) | set(target)) == 3100
    # The product of N(0, 1) and N(seed, 0.3) has variance 0.3 / 1.3.
    np.testing.assert_allclose(X[source].var(axis=0), 0.3 / 1.3, rtol=4 * np.sqrt(2 / 100))
    np.testing.assert_allclose(X[target].var(axis=0), 1, rtol=4 * np.sqrt(2 / 3000))


@pytest.mark.statistical
@pytest.mark.parametrize("target_rows", [10, 30])
def test_rare_levels_in_a_small_target_are_no_shift(target_rows, rng):
    draws = [
        pd.DataFrame({"town": pd.Categorical(rng.integers(0, 150, 500 + target_rows))}) for _ in range(10)
    ]
    # At a rate of 2%, more has a chance of 0.1%.
    assert sum(ppl.DensityRatio().fit(rows[:500], rows[500:]).shifted_ for rows in draws) <= 2


def weights_of(source, target, method="auto", **options):
    return softmax(ppl.DensityRatio(method).fit(source, target, **options).log_weight(source))


@pytest.mark.statistical
@pytest.mark.parametrize(
    "block", [[[0.3, 0], [0, 0.5]], [[0.7, 0.55], [0.55, 0.7]]], ids=["spread", "dependence"]
)
def test_the_default_follows_two_columns_among_idle_ones(block):
    rng, covariance = generator(), np.eye(15)
    covariance[:2, :2] = block
    source, target = rng.normal(size=(2000, 15)), rng.multivariate_normal(np.zeros(15), covariance, 2000)
    truth = stats.multivariate_normal(cov=covariance).logpdf(target) - stats.norm.logpdf(target).sum(axis=1)
    error = ppl.DensityRatio().fit(source, target).log_weight(target) - truth
    assert np.sqrt(np.mean(error**2)) < truth.std() / 2  # 0.14 ± 0.03 against 0.32


@pytest.mark.statistical
def test_an_idle_category_does_not_blunt_the_weights(rng):
    source, target = (
        pd.DataFrame(
            {"age": rng.normal(mean, size=1000), "town": rng.integers(150, size=1000).astype(str)}
        ).assign(town=lambda rows: "t" + rows["town"])
        for mean in (0, 0.4)
    )
    # The gap is 0.02 ± 0.005.
    assert weights_of(source, target) @ source["age"] == pytest.approx(target["age"].mean(), abs=0.05)


@pytest.mark.statistical
def test_a_shift_spread_over_thousands_of_levels():
    rng, is_urban = generator(), np.arange(3000) % 2
    codes = rng.integers(3000, size=30_000), rng.choice(3000, 30_000, p=(1 + 8 * is_urban) / 15_000)
    source, target = (pd.DataFrame({"postcode": pd.Categorical(each)}) for each in codes)
    assert weights_of(source, target) @ is_urban[codes[0]] == pytest.approx(0.9, abs=0.12)


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["auto", "logistic"])
def test_gaps_are_balanced_like_values(method, rng):
    source, target = (
        np.where(rng.random((2000, 1)) < share, np.nan, rng.normal(size=(2000, 1))) for share in (0.1, 0.4)
    )
    assert weights_of(source, target, method) @ np.isnan(source) == pytest.approx(
        np.isnan(target).mean(), abs=0.02
    )


@pytest.mark.statistical
@pytest.mark.parametrize("method", METHODS[:4], ids=str)
def test_sampling_weights_define_both_populations(method, rng):
    source, target = rng.normal(size=(2, 2000, 1))
    tilts = {"sample_weight": np.exp(-source[:, 0] / 2), "target_weight": 1e6 * np.exp(target[:, 0] / 2)}
    ratio = ppl.DensityRatio(method).fit(source, target, **tilts)
    # The worst error is 0.1 ± 0.05.
    np.testing.assert_allclose(ratio.log_weight([[-1], [0], [1]]), [-1, 0, 1], atol=0.3)


@pytest.mark.statistical
def test_copies_of_rows_are_no_evidence_of_a_shift():
    draws = generator().normal(size=(10, 2, 200, 4)).repeat(6, axis=2)
    # At a rate of 2%, more has a chance of 0.1%.
    assert sum(ppl.DensityRatio().fit(*pair).shifted_ for pair in draws) <= 2


@pytest.mark.statistical
def test_a_large_table_is_sampled_without_loss():
    source, target = generator().normal([[[0]], [[0.1]]], size=(2, 300_000, 2))
    np.testing.assert_allclose(weights_of(source, target) @ source, 0.1, atol=0.02)  # ± 0.004


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(-9, 9))
def test_units_and_the_order_of_rows_and_columns_change_nothing(seed, power):
    rng = generator(seed)
    source, target = rng.gamma(2, size=(200, 3)), rng.gamma([2, 4, 1], size=(150, 3))
    changed = [(rows[::-1, ::-1] + 5) * 10.0**power for rows in (source, target)]
    np.testing.assert_allclose(weights_of(*changed)[::-1], weights_of(source, target), rtol=1e-4)


def test_a_model_without_its_rows_keeps_its_ratio_and_groups_are_no_shift(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "clinic": np.arange(300) % 30})
    target = X.assign(x=X["x"] + 1, clinic=X["clinic"] + 100)
    model = ppl.ImportanceWeightedRegressor(groups="clinic").fit(X, rng.normal(size=300), X_target=target)
    expected = ppl.DensityRatio().fit(X[["x"]], target[["x"]]).log_weight(X[["x"]])
    np.testing.assert_allclose(model.without_rows().log_weight(X), expected)
    assert list(ppl.diagnose(model).overlap.balance.index) == ["x"]


def test_a_wrapper_in_a_pipeline_may_make_its_own_target():
    class LaterRowsAsTarget(BaseEstimator):
        def fit(self, X, y):
            self.model_ = ppl.RobustRegressor().fit(X, y, X_target=X[50:])
            return self

    X = np.sort(generator().normal(size=(100, 1)), axis=0)
    assert (
        make_pipeline(StandardScaler(), LaterRowsAsTarget())
        .fit(X, X[:, 0] ** 2)[-1]
        .model_.density_ratio_.shifted_
    )


@pytest.mark.statistical
def test_the_cells_of_a_census_are_no_small_sample(rng):
    X = pd.DataFrame({"sex": rng.choice(["F", "M"], 1000), "band": rng.choice(["old", "young"], 1000)})
    cells, shares = X.drop_duplicates(), np.array([0.1, 0.2, 0.3, 0.4])
    model = ppl.ImportanceWeightedRegressor().fit(
        X, rng.normal(size=1000), X_target=cells, target_weight=shares
    )
    overlap = ppl.diagnose(model).overlap
    np.testing.assert_allclose(
        overlap.weights @ (X.to_numpy()[:, None] == cells.to_numpy()).all(axis=2), shares, atol=0.03
    )
    assert overlap.adequate
