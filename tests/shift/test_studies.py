import numpy as np
import pandas as pd
import pytest

from comparisons.shift import benchmark, labels, paper, population, ratios, timing
from comparisons.shift.natural import NATURAL_SHIFTS
from comparisons.shift.peers import standardized
from comparisons.shift.settings import paper_setting
from comparisons.shift.tree_peers import Forecast
from ppl_models.families.distributions import normal

from ..seeds import generator


@pytest.mark.statistical
def test_the_benchmark_reports_the_models_own_loss(run_quick):
    loss, shift = run_quick(benchmark, "shift-log-loss").loc["simulated"], paper_setting("simulated")
    model = shift.fit(benchmark.ppl.ShiftRegressor())
    assert loss["ShiftRegressor"] == pytest.approx(shift.log_loss(model.predict_dist(shift.X_target)))
    assert loss["target labels"] < loss["BayesianRidge"]  # 0 ± 0.3 against 2 ± 0.7


def test_the_paper_study_scores_every_method_and_draws_them(run_quick, tmp_path):
    losses = run_quick(paper, "paper-log-loss", index_col=[0, 1])
    assert list(losses) == list(paper.COLOURS)
    assert np.isfinite(losses).all(axis=None)
    assert (tmp_path / "shift-paper.png").stat().st_size > 10_000


@pytest.mark.statistical
def test_the_timing_study_scores_each_model_above_the_truth(run_quick):
    loss = run_quick(timing, "shift-timing", index_col=[0, 1]).loc[200, "log loss"]
    assert 0.7 < loss["ShiftRegressor"] < loss["BayesianRidge"]  # 1.16 ± 0.04 against 1.57


def test_the_labels_study_scores_each_way_of_labelling(run_quick):
    loss = run_quick(labels, "labels-log-loss").loc["simulated"]
    assert loss.notna().all()
    assert loss.is_unique  # one split is too few to rank the ways, but each must reach its fit


@pytest.mark.statistical
def test_one_rule_scores_every_forecast_as_the_closed_form_does():
    y = generator().normal(size=4000)
    dist = normal(np.zeros(len(y)), 1)
    scores = Forecast.of(dist).scores(y)
    assert scores["crps"] == pytest.approx(dist.crps(y).mean(), rel=0.005)
    assert scores["coverage"] == np.mean(abs(dist.cdf(y) - 0.5) <= 0.45)


def test_conformal_is_matched_by_coverage():
    curve = pd.DataFrame({"coverage": [0.7, 0.88, 0.99], "width": [1, 2, np.inf]}, [0.8, 0.9, 0.95])
    row = benchmark.against_conformal(pd.Series({"coverage": 0.72, "width": 0.5}), curve)
    assert (row["matched width"], row["conformal width"]) == (1, 2)


@pytest.mark.parametrize("name", NATURAL_SHIFTS)
def test_natural_shifts_are_complete_and_share_no_row(name, data_folder):
    shift = NATURAL_SHIFTS[name]()
    assert shift.X_source.index.intersection(shift.X_target.index).empty
    assert shift.y_source.name not in shift.X_source
    assert all(len(array) >= 75 and np.isfinite(array).all() for array in standardized(shift))


@pytest.mark.statistical
def test_the_ratio_study_shows_what_a_line_misses(run_quick):
    errors = run_quick(ratios, "ratio-errors", header=[0, 1])["error"]
    assert errors.loc["two spreads", "auto"] < errors.loc["two spreads", "logistic"]


def test_the_population_study_reports_errors_over_the_lines(run_quick):
    row = run_quick(population, "population-estimates").loc["simulated"]
    squares = pd.DataFrame(population.errors("simulated", seed) for seed in range(2)).mean(numeric_only=True)
    assert row["estimate"] == pytest.approx(np.sqrt(squares["estimate"] / squares["doubly robust line"]))
