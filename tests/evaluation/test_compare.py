import arviz as az
import numpy as np
import polars as pl
import pytest
import xarray as xr
from scipy import integrate, stats
from sklearn import metrics
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl
from ppl_models.evaluation.comparison.scores import stacking_weights

from ..seeds import generator, seed_of


def curve(rows, seed, mean=0.0, spread=1.0):
    rng = generator(seed)
    X = rng.normal([mean, 0], [spread, 1], (rows, 2))
    return X, X[:, 0] + 0.5 * X[:, 0] ** 2 + X[:, 1] + rng.normal(0, 0.5, rows)


X, y = curve(200, 0)
X_new, y_new = curve(150, 1)


class Fixed:
    """An outside model that is no scikit-learn estimator."""

    def __init__(self, mean, std):
        self.mean, self.std = mean, std

    def predict(self, X, return_std=False):
        return np.broadcast_to(self.mean, len(X)), np.broadcast_to(self.std, len(X))


def test_regression_scores_agree_with_scipy_and_scikit_learn():
    ridge = BayesianRidge().fit(X, y)
    row = ppl.compare({"ridge": ridge}, X_new, y_new, confidence=0.8).table.loc["ridge"]
    dist = stats.norm(*ridge.predict(X_new, return_std=True))
    lower, upper = dist.interval(0.8)
    levels = np.linspace(0, 1, 2001)[1:-1]
    pinball = [metrics.mean_pinball_loss(y_new, dist.ppf(q), alpha=q) for q in levels[::4]]
    expected = {
        "log_loss": -dist.logpdf(y_new).mean(),
        "log_loss_se": stats.sem(dist.logpdf(y_new)),
        "rmse": metrics.root_mean_squared_error(y_new, dist.mean()),
        "r2": metrics.r2_score(y_new, dist.mean()),
        "coverage": np.mean((lower < y_new) & (y_new < upper)),
        "width": np.mean(upper - lower),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["crps"] == pytest.approx(2 * integrate.trapezoid(pinball, levels[::4]), rel=2e-3)


def test_class_scores_agree_with_scikit_learn():
    labels, new_labels = np.where(y > 0.3, "yes", "no"), np.where(y_new > 0.3, "yes", "no")
    model = LogisticRegression().fit(X, labels)
    row, p = ppl.compare([model], X_new, new_labels).table.iloc[0], model.predict_proba(X_new)[:, 1]
    expected = {
        "log_loss": metrics.log_loss(new_labels, p),
        "auroc": metrics.roc_auc_score(new_labels, p),
        "accuracy": model.score(X_new, new_labels),
        "brier": metrics.brier_score_loss(new_labels, p, pos_label="yes"),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.statistical
def test_differences_agree_with_arviz_and_stacking_with_a_grid():
    models = {"line": ppl.LeastSquaresRegressor().fit(X, y), "flat": ppl.BaselineRegressor().fit(X, y)}
    result = ppl.compare(models, X_new, y_new)
    constant = {
        "p": np.nan,
        "n_samples": 1,
        "n_data_points": 150,
        "scale": "log",
        "warning": False,
        "good_k": None,
    }
    densities = {name: model.predict_dist(X_new).logpdf(y_new) for name, model in models.items()}
    elpds = {
        name: az.ELPDData(elpd=each.sum(), se=0.0, elpd_i=xr.DataArray(each), **constant)
        for name, each in densities.items()
    }
    theirs = az.compare(elpds, round_to="none")
    np.testing.assert_allclose(result.table["difference"], -theirs["elpd_diff"] / 150)
    np.testing.assert_allclose(result.table["difference_se"], theirs["dse"] / 150, rtol=0.01)
    # ArviZ's optimizer can stop at a corner, short of the best weights, so these come from a grid.
    shares = np.linspace(0, 1, 2001)
    pooled = np.log(np.c_[shares, 1 - shares] @ np.exp(list(densities.values()))).sum(axis=1)
    assert result.table.loc["line", "weight"] == pytest.approx(shares[pooled.argmax()], abs=2e-3)
    assert list(result.table["verdict"]) == ["best", "worse"]
    assert result.conclusion.startswith("line predicts best")


@pytest.mark.statistical
def test_nearly_equal_models_are_not_distinguishable():
    line = ppl.LeastSquaresRegressor().fit(X, y)
    result = ppl.compare({"line": line, "again": line, "ridge": BayesianRidge().fit(X, y)}, X_new, y_new)
    assert list(result.table["verdict"][1:]) == ["not distinguishable"] * 2
    assert "not distinguishable" in result.conclusion


@pytest.mark.parametrize("offset", [np.full(100, -300_000.0), np.append(-800, np.zeros(99))])
def test_stacking_survives_tiny_densities(offset):
    log_density = generator().normal([0, -2], 0.1, (100, 2)) + offset[:, None]
    weights = stacking_weights(log_density, np.full(100, 0.01))
    assert weights.sum() == pytest.approx(1)
    assert weights[0] > 0.99


def test_cross_validation_agrees_with_scikit_learn():
    folds = KFold(4, shuffle=True, random_state=seed_of(1))
    models = {
        "ours": ppl.LeastSquaresRegressor(),
        "piped": make_pipeline(StandardScaler(), ppl.LeastSquaresRegressor()),
    }
    result = ppl.compare(models, pl.DataFrame(X), y, cv=folds)
    for rows in result.pointwise.values():
        np.testing.assert_allclose(rows["prediction"], cross_val_predict(LinearRegression(), X, y, cv=folds))
    assert not hasattr(models["ours"], "coef_")


@pytest.mark.statistical
def test_repeats_and_groups_do_not_shrink_the_standard_error():
    def error(X, y, **options):
        return ppl.compare([ppl.LeastSquaresRegressor()], X, y, **options).table["log_loss_se"].item()

    # With bounded noise, other folds move the error by about 3%. Rows counted four times would halve it.
    y = X[:, 0] + generator(5).uniform(-1, 1, 200)
    once = error(X, y, cv=5)
    assert error(X, y, cv=RepeatedKFold(n_repeats=4, random_state=seed_of())) == pytest.approx(once, rel=0.25)
    copies = np.tile(np.arange(200), 9)
    for cv in (5, GroupKFold(5)):
        assert error(X[copies], y[copies], cv=cv, groups=copies) == pytest.approx(once, rel=0.25)


def test_a_time_split_scores_only_later_rows():
    result = ppl.compare([BayesianRidge()], X, y, cv=TimeSeriesSplit(3))
    assert list(result.pointwise["BayesianRidge"].index) == list(range(50, 200))


@pytest.mark.statistical
def test_psis_loo_agrees_with_arviz_and_with_exact_leave_one_out():
    rng = generator(3)
    x = rng.uniform(-1, 1, size=(40, 2))
    t = x @ [1, -1] + rng.normal(0, 0.5, 40)
    model = ppl.BayesianLinearRegressor(inference="exact", random_state=seed_of())
    exact = ppl.compare([model], x, t, cv=KFold(40)).table.iloc[0]
    loo = ppl.compare([model.fit(x, t)], cv="loo").table.iloc[0]
    assert loo["log_loss"] == pytest.approx(-az.loo(model.to_datatree()).elpd / 40, abs=1e-3)
    names = ["log_loss", "crps", "rmse", "width"]
    assert loo[names].to_dict() == pytest.approx(exact[names].to_dict(), rel=0.02)


@pytest.mark.statistical
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(("mean", "spread"), [(0.7, 1), (-0.5, 1), (0, 0.5), (0.8, 0.6)])
def test_the_label_free_estimate_tracks_the_target_score(mean, spread, known):
    def log_weight(rows):
        return stats.norm.logpdf(rows[:, 0], mean, spread) - stats.norm.logpdf(rows[:, 0])

    models = {"line": ppl.LeastSquaresRegressor().fit(X, y), "flat": ppl.BaselineRegressor().fit(X, y)}
    target = curve(8000, 3, mean, spread)
    ratio = log_weight if known else None
    estimate = ppl.compare(models, *curve(8000, 2), X_target=target[0], density_ratio=ratio)
    truth = ppl.compare(models, *target).table
    error = np.hypot(estimate.table["log_loss_se"], truth["log_loss_se"])
    assert estimate.reliable
    assert ((estimate.table["log_loss"] - truth["log_loss"]).abs() < 4 * error).all()


@pytest.mark.statistical
@pytest.mark.parametrize(("mean", "spread"), [(4, 1), (200, 1), (0, 4)])
def test_poor_overlap_is_said(mean, spread):
    with pytest.warns(UserWarning, match="overlap is too poor"):
        result = ppl.compare(
            [ppl.RobustRegressor(), BayesianRidge()], X, y, cv=3, X_target=curve(300, 4, mean, spread)[0]
        )
    assert result.conclusion.startswith("This ranking is not reliable")


def test_scoring_the_training_rows_is_called_out():
    with pytest.warns(UserWarning, match="trained on"):
        assert not ppl.compare([ppl.LeastSquaresRegressor().fit(X, y)], X[::-2], y[::-2]).reliable


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ppl.RobustRegressor(), {}, "'m': it is not fitted"),
        (Fixed(0.0, 0.0), {}, "'m': .* above zero"),
        (Fixed(0.0, 1.0), {"cv": "loo"}, "'m' has none"),
        (Fixed(0.0, 1.0), {"confidence": 90}, "confidence"),
    ],
)
def test_errors_name_the_cause(model, options, message):
    with pytest.raises(ValueError, match=message):
        ppl.compare({"m": model}, X_new, y_new, **options)
