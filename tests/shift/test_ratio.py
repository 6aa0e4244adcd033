import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl

METHODS = ["logistic", "kde", LogisticRegression(), RandomForestClassifier(15)]
GRID = np.linspace(-1, 2, 7)[:, None]


@pytest.mark.parametrize("method", METHODS[:3], ids=str)
@pytest.mark.parametrize("target_rows", [2000, 500])
def test_two_unit_normals_give_x_minus_a_half(method, target_rows):
    rng = np.random.default_rng(0)
    ratio = ppl.DensityRatio(method).fit(rng.normal(size=(2000, 1)), rng.normal(1, size=(target_rows, 1)))
    np.testing.assert_allclose(
        ratio.log_weight(GRID), GRID[:, 0] - 0.5, atol=0.3 if method == "kde" else 0.15
    )


def test_a_given_penalty_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(90, 4)), rng.normal(0.5, size=(30, 4))
    pooled = StandardScaler().fit_transform(np.r_[source, target])
    theirs = LogisticRegression(alpha=5, tol=1e-12).fit(pooled, np.arange(120) >= 90)
    ours = ppl.DensityRatio(penalty=5).fit(source, target).log_weight(source)
    np.testing.assert_allclose(ours, theirs.decision_function(pooled[:90]) + np.log(3), atol=1e-6)


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_noise_in_many_columns_is_no_shift(method):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(1000, 132)), rng.normal(size=(200, 132))
    ratio = ppl.DensityRatio(method).fit(source, target)
    assert not ratio.shifted_
    np.testing.assert_allclose(ratio.log_weight(np.r_[source, target]), 0)


def test_false_alarms_are_rare_and_one_shifted_column_of_many_is_found():
    rng = np.random.default_rng(0)
    draws = [(rng.normal(size=(300, 40)), rng.normal(size=(100, 40))) for _ in range(100)]
    assert sum(ppl.DensityRatio().fit(*pair).shifted_ for pair in draws) <= 3
    assert all(ppl.DensityRatio().fit(s, t + np.eye(40)[0]).shifted_ for s, t in draws[:10])


def test_kernels_see_a_change_of_spread():
    rng = np.random.default_rng(0)
    ratio = ppl.DensityRatio("kde").fit(rng.normal(size=(2000, 1)), rng.normal(0, 2, size=(2000, 1)))
    np.testing.assert_allclose(ratio.log_weight(GRID), 3 / 8 * GRID[:, 0] ** 2 - np.log(2), atol=0.3)


def test_a_level_that_only_the_target_has_gets_a_large_weight():
    source = pd.DataFrame({"site": ["a", "b"] * 100})
    ratio = ppl.DensityRatio().fit(source, pd.DataFrame({"site": ["a", "b", "c", "c"] * 50}))
    a, c = ratio.log_weight(pd.DataFrame({"site": ["a", "c"]}))
    assert a == pytest.approx(np.log(0.5), abs=0.15)
    assert c > 2


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize(("rows", "columns"), [(30, 1), (300, 5)])
def test_populations_200_deviations_apart(method, rows, columns):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(rows, columns)), rng.normal(200, size=(rows, columns))
    y = source[:, 0] + rng.normal(0, 0.01, rows)
    with pytest.warns(UserWarning, match="do not overlap") as caught:
        model = ppl.RobustRegressor(density_ratio=ppl.DensityRatio(method)).fit(source, y, X_target=target)
    assert len(caught) == 1
    assert np.isfinite(model.log_weight(np.r_[source, target])).all()
    base = ppl.BaselineRegressor().fit(source, y).predict(target, return_std=True)
    np.testing.assert_allclose(model.predict(target, return_std=True), base, atol=1e-6)


def test_x_target_through_a_pipeline_is_transformed_or_refused():
    rng = np.random.default_rng(0)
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


def test_a_fitted_ratio_serves_without_x_target():
    rng = np.random.default_rng(0)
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


def test_biased_split_narrows_the_source_and_leaves_the_target():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    source, target = ppl.biased_split(np.c_[X, X[:, 0], np.ones(6000)], 100)
    assert len(set(source) | set(target)) == 3100
    # The product of N(0, 1) and N(seed, 0.3) has variance 0.3 / 1.3.
    np.testing.assert_allclose(X[source].var(axis=0), 0.3 / 1.3, rtol=0.4)
    np.testing.assert_allclose(X[target].var(axis=0), 1, rtol=0.1)


@pytest.mark.parametrize("target_rows", [10, 30])
def test_rare_levels_in_a_small_target_are_no_shift(target_rows):
    rng = np.random.default_rng(0)
    draws = [
        pd.DataFrame({"town": pd.Categorical(rng.integers(0, 150, 500 + target_rows))}) for _ in range(10)
    ]
    assert not any(ppl.DensityRatio().fit(rows[:500], rows[500:]).shifted_ for rows in draws)
