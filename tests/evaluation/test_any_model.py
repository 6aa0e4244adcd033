"""`compare` with other libraries' models, with masses, with many classes and with dependent rows."""

import arviz as az
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl
from ppl_models.evaluation.comparison.truth import Truth
from ppl_models.families.bounds import Bounds
from ppl_models.families.discrete import Counts
from ppl_models.families.distributions import normal
from ppl_models.families.gamma import Amounts

from ..seeds import generator, seed_of

RNG = generator(2)
X = RNG.normal(size=(400, 2))
y = X[:, 0] + RNG.normal(size=400)
COUNTS = RNG.poisson(np.exp(X[:, 0] / 2))


class Stated:
    """A model whose distribution is a given function of the first column."""

    def __init__(self, law):
        self.law = law

    def predict_dist(self, X):
        return self.law(X[:, 0])


POISSON = Stated(lambda x: Counts(np.exp(x / 2), 0))


@pytest.mark.statistical
def test_a_regressor_without_a_spread_scores_like_its_twin_with_one():
    result = ppl.compare({"plain": LinearRegression(), "twin": BayesianRidge()}, X, y, cv=5)
    assert abs(result.difference("plain", "twin")[0]) < 0.02  # 0.002 ± 0.003
    assert result.table.loc["plain", "coverage"] == pytest.approx(0.9, abs=0.03)  # ± 0.007
    assert "'plain' get a Student t" in result.method


@pytest.mark.statistical
def test_no_row_is_scored_by_its_own_residual():
    model, moved = LinearRegression().fit(X, y), y + 50 * (np.arange(400) == 7)
    before, after = (ppl.compare({"m": model}, X, each).pointwise["m"]["width"] for each in (y, moved))
    assert before[7] == pytest.approx(after[7], rel=1e-3)
    assert (before != after).mean() > 0.8


@pytest.mark.statistical
def test_residuals_earn_no_density_by_peaking_on_a_common_count():
    rare = generator(1).poisson(0.1, 400)
    result = ppl.compare([DummyRegressor(strategy="median")], X, rare, cv=3)
    assert result.table["log_loss"].item() > stats.entropy(np.bincount(rare))  # 1.05 ± 0.13 against 0.33


@pytest.mark.statistical
def test_a_keyword_that_is_ignored_is_no_spread():
    class Lenient(LinearRegression):
        def predict(self, X, **options):
            return super().predict(X)

    noise = np.std(y - X[:, 0])  # fitting three terms to 267 rows adds 1% ± 0.7%
    assert ppl.compare([Lenient()], X, y, cv=3).table["rmse"].item() == pytest.approx(noise, rel=0.04)


@pytest.mark.statistical
def test_searches_and_pipelines_of_text():
    search = GridSearchCV(ppl.RobustRegressor(), {"max_iter": [200]}, cv=2).fit(X[:200], y[:200])
    result = ppl.compare({"search": search, "best": search.best_estimator_}, X[200:], y[200:])
    assert result.difference("search", "best")[0] == 0
    texts = ["good" if value > 0 else "bad" for value in X[:, 0]]
    # 0.3 ± 0.03.
    assert ppl.compare([make_pipeline(TfidfVectorizer(), Ridge())], texts, y, cv=3).table["r2"].item() > 0.1


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_gets_its_target_and_weights_transformed(routing):
    target, weight = X[:150] * 0.8 + 0.3, np.linspace(1, 3, 400)
    models = {
        "bare": ppl.RobustRegressor(),
        "piped": make_pipeline(StandardScaler(), ppl.RobustRegressor()),
        "outside": make_pipeline(StandardScaler(), BayesianRidge()),
    }
    with sklearn.config_context(enable_metadata_routing=routing):
        result = ppl.compare(models, 100 * X, y, cv=2, X_target=100 * target, sample_weight=weight)
    np.testing.assert_allclose(result.pointwise["piped"], result.pointwise["bare"], atol=0.02)


def test_diagnose_through_a_pipeline():
    piped = make_pipeline(StandardScaler(), ppl.LeastSquaresRegressor()).fit(100 * X[:200], y[:200])
    diagnosis = ppl.diagnose(piped, 100 * X[200:], y[200:], X_target=100 * X[200:])
    bare = ppl.diagnose(ppl.LeastSquaresRegressor().fit(X[:200], y[:200]), X[200:], y[200:], X_target=X[200:])
    pd.testing.assert_series_equal(diagnosis.table["level"], bare.table["level"])
    assert diagnosis["coverage"].value == bare["coverage"].value


def test_joblibs_multiprocessing_backend():
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = ppl.compare([BayesianRidge()], X, y, cv=2, n_jobs=2)
    pd.testing.assert_frame_equal(parallel.table, ppl.compare([BayesianRidge()], X, y, cv=2).table)


@pytest.mark.statistical
def test_counts_get_proper_scores_and_a_uniform_pit():
    result = ppl.compare({"poisson": POISSON}, X, COUNTS)
    rows = result.pointwise["poisson"]
    np.testing.assert_allclose(
        rows["log_loss"], -stats.poisson.logpmf(COUNTS, np.exp(X[:, 0] / 2)), atol=1e-5
    )
    assert stats.kstest(rows["pit"], "uniform").pvalue > 1e-3
    stated, observed = ppl.plot_calibration(result).lines[-1].get_data()
    assert np.abs(stated - observed).max() < 2 / np.sqrt(400)


@pytest.mark.statistical
def test_a_spike_of_density_cannot_beat_a_mass(rng):
    rare = rng.poisson(0.03, 400)
    models = {
        "true": Stated(lambda x: Counts(0.03 + 0 * x, 0)),
        "spike": Stated(lambda x: normal(0 * x, 0.17)),
    }
    assert stats.norm.logpdf(rare, 0, 0.17).mean() > stats.poisson.logpmf(rare, 0.03).mean()
    result = ppl.compare(models, X, rare)
    assert result.table.index[0] == "true"
    cell = stats.norm.cdf(rare + 0.5, 0, 0.17) - stats.norm.cdf(np.where(rare, rare - 0.5, -np.inf), 0, 0.17)
    np.testing.assert_allclose(result.pointwise["spike"]["log_loss"][rare < 2], -np.log(cell[rare < 2]))
    assert "cell" in result.method


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_zeros_are_compared_alike_in_any_units(unit):
    models = {
        "censored": Stated(lambda x: Bounds(0).around(normal(unit * x, unit))),
        "plain": Stated(lambda x: normal(unit * x, unit)),
    }
    assert ppl.compare(models, X, unit * y.clip(0)).difference("plain", "censored")[0] == pytest.approx(0)


@given(st.lists(st.integers(-40, 40), min_size=1, max_size=30), st.sampled_from([1, 0.3]))
def test_cells_hold_their_outcome_and_do_not_overlap(values, step):
    truth = Truth.of(pd.Series(np.sort(values) * step), 0.9)
    assert ((truth.lower < truth.y) & (truth.y < truth.upper)).all()
    assert (truth.upper[:-1] <= truth.lower[1:] + 1e-9)[np.diff(truth.y) > 0].all()


def test_an_impossible_outcome_loses_and_is_named():
    models = {"gamma": Stated(lambda x: Amounts(2, 0, 1 + 0 * x)), "normal": Stated(lambda x: normal(x, 1))}
    with pytest.warns(UserWarning, match="gamma is not finite"):
        result = ppl.compare(models, X, y)
    assert result.table["verdict"].to_dict() == {"normal": "best", "gamma": "worse"}
    assert result.table["weight"].sum() == pytest.approx(1)
    assert "infinite" in [text.get_text() for text in ppl.plot_comparison(result).texts]


@pytest.mark.statistical
def test_many_weighted_classes_agree_with_scikit_learn(rng):
    labels, weight = np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 0.7])], rng.gamma(2, size=400)
    model = LogisticRegression().fit(X, labels)
    result, p = ppl.compare([model], X, labels, sample_weight=7 * weight), model.predict_proba(X)
    expected = {
        "log_loss": metrics.log_loss(labels, p, sample_weight=weight),
        "auroc": metrics.roc_auc_score(labels, p, multi_class="ovr", sample_weight=weight),
        "accuracy": model.score(X, labels, weight),
        "brier": metrics.brier_score_loss(labels, p, sample_weight=weight),
    }
    assert result.table.iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    stated, observed = ppl.plot_calibration(result).lines[-1].get_data()
    assert np.abs(stated - observed).max() < 4 * 0.5 / np.sqrt(80)


@pytest.mark.statistical
def test_target_weights_count_as_repeated_target_rows(rng):
    model, cells = Stated(lambda x: normal(0 * x, 1)), rng.normal(size=(600, 2))
    people = np.where(cells[:, 0] > 0, 5, 1)
    weighted = ppl.compare([model], X, y, X_target=cells, target_weight=people)
    repeated = ppl.compare([model], X, y, X_target=cells.repeat(people, axis=0))
    means = [each.averaging.mean(X[:, 0]) for each in (weighted, repeated)]
    assert means[0] == pytest.approx(means[1], abs=0.15)
    assert means[0] > 0.3  # 0.53 ± 0.03


@pytest.mark.statistical
@pytest.mark.parametrize("cv", [5, KFold(5, shuffle=True, random_state=seed_of())], ids=["ours", "theirs"])
def test_copies_never_straddle_a_fold(cv, rng):
    twice = np.repeat(np.arange(150), 2)
    result = ppl.compare([KNeighborsRegressor(1)], X[twice], rng.normal(size=150)[twice], cv=cv)
    assert result.table["r2"].item() < 0  # -1 ± 0.3, and 0.6 if copies leak
    assert len(np.unique(result.averaging.groups)) == 150


@pytest.mark.statistical
@pytest.mark.parametrize(
    "options",
    [{"cv": 5}, {"cv": 5, "groups": "age"}, {"cv": GroupKFold(5)}],
    ids=["evident", "named", "splitter"],
)
def test_subjects_never_straddle_a_fold(options, rng):
    subject = np.arange(400) // 8
    table = pd.DataFrame(rng.normal(size=(50, 2))[subject], columns=["age", "weight"])
    outcome = rng.normal(size=50)[subject] + 0.3 * rng.normal(size=400)
    result = ppl.compare([KNeighborsRegressor(3)], table, outcome, **options)
    assert result.table["r2"].item() < 0.4  # -0.9 ± 0.4, and 0.85 if subjects leak
    assert "50 groups" in result.method


def tree(outcome, law, replicates=True):
    """The posterior of a model with one parameter, as Bambi or PyMC would return it."""
    logp = law.logpmf if outcome.dtype.kind == "i" else law.logpdf
    groups = {"log_likelihood": {"y": logp(outcome)}, "observed_data": {"y": outcome}}
    if replicates:
        groups["posterior_predictive"] = {"y": law.rvs(logp(outcome).shape, random_state=seed_of())}
    return az.from_dict(groups | {"posterior": {"mean": law.mean()[..., 0]}}, dims={"y": ["row"]})


def flat(outcome):
    return stats.norm(
        generator(3).normal(outcome.mean(), outcome.std() / np.sqrt(len(outcome)), (2, 500, 1)), outcome.std()
    )


@pytest.mark.statistical
def test_datatrees_agree_with_arviz_and_with_the_model_that_made_them():
    model = ppl.BayesianLinearRegressor(draws=500, random_state=seed_of()).fit(X[:60], y[:60])
    other = tree(y[:60], flat(y[:60]), replicates=False)
    table = ppl.compare({"ours": model, "its tree": model.to_datatree(), "flat": other}, cv="loo").table
    assert table.loc["flat", "log_loss"] == pytest.approx(-az.loo(other).elpd / 60, abs=1e-3)
    names = ["log_loss", "crps", "rmse", "width"]
    assert table.loc["its tree", names].to_dict() == pytest.approx(
        table.loc["ours", names].to_dict(), rel=0.02
    )
    assert np.isnan(table.loc["flat", "crps"])


@pytest.mark.statistical
def test_a_datatree_of_counts_is_not_set_against_a_density(rng):
    counts = COUNTS[:80]
    poisson = tree(counts, stats.poisson(rng.gamma(counts.sum(), 1 / 80, (2, 500, 1))))
    result = ppl.compare({"poisson": poisson, "normal": tree(1.0 * counts, flat(counts))}, cv="loo")
    at_zero = result.pointwise["normal"]["log_loss"][counts == 0]
    assert at_zero.mean() == pytest.approx(-stats.norm.logcdf(0.5, counts.mean(), counts.std()), abs=0.06)
    with pytest.raises(ValueError, match="'normal' needs a posterior_predictive"):
        ppl.compare({"poisson": poisson, "normal": tree(1.0 * counts, flat(counts), False)}, cv="loo")


@pytest.mark.statistical
def test_a_datatree_of_two_classes_gets_class_scores(rng):
    outcome, share = (y[:80] > 0).astype(int), special.expit(2 * X[:80, 0] + rng.normal(0, 0.01, (2, 500, 1)))
    row = ppl.compare([tree(outcome, stats.bernoulli(share), False)], cv="loo").table.iloc[0]
    assert row["brier"] == pytest.approx(metrics.brier_score_loss(outcome, share.mean(axis=(0, 1))), abs=1e-3)


def test_an_undefined_pareto_k_is_a_caution():
    with pytest.warns(UserWarning, match="undefined"):
        assert not ppl.compare([tree(y[:30], stats.norm(np.zeros((2, 100, 1))))], cv="loo").reliable


def test_datatrees_that_cannot_be_scored_say_why():
    whole = tree(y[:30], flat(y[:30]))
    for models, options, message in [
        ([whole], {"X": X[:30], "y": y[:30], "cv": 3}, "needs cv='loo'"),
        ([whole.drop_nodes("log_likelihood")], {"cv": "loo"}, "compute_log_likelihood"),
        ({"a": whole, "b": tree(y[30:60], flat(y))}, {"cv": "loo"}, "same rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            ppl.compare(models, **options)
