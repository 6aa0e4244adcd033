"""The personalized study's quick mode, and its real tasks where their data is at hand."""

import time

import numpy as np
import pandas as pd
import pytest

from comparisons.personalized import applications, embeddings, recovery, speed, tables


@pytest.mark.statistical
def test_only_personalization_recovers_the_curve(run_quick, tmp_path):
    errors = run_quick(recovery, "personalized_recovery")["curve"]
    assert errors["Personalized"] < 0.5 * errors["Population"]  # 0.16 ± 0.07 against 0.92
    assert (tmp_path / "personalized_curve.png").stat().st_size > 5000


@pytest.mark.statistical
def test_the_table_shows_the_forecasts_that_need_no_model(run_quick, tmp_path):
    prices = run_quick(applications, "personalized_simulated_prices")
    assert prices.loc["No change", "R2"] <= 0 < prices.loc["Personalized", "R2"]
    classes = pd.read_csv(tmp_path / "personalized_simulated_classes.csv", index_col=0)
    assert classes.loc["Majority class", "AUROC"] == 0.5 < classes.loc["Personalized", "AUROC"]  # 0.89 ± 0.08


def test_the_pictures_and_the_benchmark_run(run_quick, tmp_path):
    run_quick(embeddings)
    assert (tmp_path / "personalized_tsne.png").stat().st_size > 5000
    start = time.perf_counter()
    seconds = run_quick(speed, "personalized_speed")["fit seconds"].item()
    assert 1e-3 < seconds < time.perf_counter() - start


@pytest.mark.parametrize("name", tables.TASKS)
def test_no_task_leaks_its_outcome(data_folder, name):
    task = tables.TASKS[name]()
    assert task.X.select_dtypes("number").corrwith(task.y).abs().max() < 0.9
    for train, test in task.splits():
        assert not np.intersect1d(train, test).size
        if task.time:
            assert task.frame[task.time].iloc[train].max() < task.frame[task.time].iloc[test].min()
