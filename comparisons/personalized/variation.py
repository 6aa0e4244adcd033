"""Varying slopes: false alarms, coverage and power, on real columns and residuals."""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..runner import package_stamp, publish, run_parts, run_tasks
from . import mgcv
from .bayesian_settings import TASKS
from .planted import NULLS, mgcv_p_values, null, planted
from .tables import Task

SIZES = (0, 1, 2, 3, 5)  # standard errors
SEEDS, POWER_SEEDS, COVERAGE_SEEDS = 40, 120, 400
ALARM, RATES = 0.9, (0.05, 0.1)


def fit(task: Task, **options: Any) -> Any:
    groups = "cluster" if "cluster" in task.frame else None
    X = task.X.assign(cluster=task.frame["cluster"]) if groups else task.X
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = ppl.BayesianPersonalizedRegressor(covariates=task.covariates, groups=groups, **options)
        return model.fit(X, task.y)


def alarms(kind: str, seed: int) -> dict[str, float]:
    probabilities = fit(null(kind, seed)).variation_probability_.drop("intercept")
    return {
        "fits with an alarm": (probabilities > ALARM).any(),
        "slopes with an alarm": (probabilities > ALARM).mean(),
        "slopes above 0.5": (probabilities > 0.5).mean(),
        "mean probability": probabilities.mean(),
    }


def answers(size: float, seed: int) -> dict[str, float]:
    case = planted(size, seed)
    model, term = fit(case.task), case.task.predictors[0]
    lower, upper = (bound[term] for bound in model.coefficient_interval(case.task.X))
    contrast = model.contrast(term, case.above, case.below)
    return {
        "coefficients covered": np.mean((lower <= case.slope) & (case.slope <= upper)),
        "contrasts covered": float(contrast["lower"] <= case.difference <= contrast["upper"]),
        "share of the difference": contrast["estimate"] / case.difference if size else np.nan,
        "probability": model.variation_probability_[term],
    }


def specified(size: float, seed: int) -> dict[str, float]:
    case = planted(size, seed)
    term = case.task.predictors[0]
    contrast = fit(case.task, vary={term: list(case.above)}).contrast(term, case.above, case.below)
    return {"specified contrasts covered": float(contrast["lower"] <= case.difference <= contrast["upper"])}


def moves(name: str) -> dict[str, float]:
    """How far any probability of variation moves in a real table."""
    task = TASKS[name]()
    kind = ppl.BayesianPersonalizedClassifier if task.classification else ppl.BayesianPersonalizedRegressor
    rows = np.sort(np.random.default_rng(0).permutation(len(task.y))[:1500])

    def chances(rows: np.ndarray, seed: int) -> pd.Series:
        model = kind(covariates=task.covariates or None, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return model.fit(task.X.iloc[rows], task.y.iloc[rows]).variation_probability_

    first, shuffled = chances(rows, 0), [np.random.default_rng(seed).permutation(rows) for seed in (1, 2)]
    other = chances(shuffled[0], 0)
    return {
        "another seed": np.abs(chances(rows, 1) - first).max(),
        "shuffled": np.abs(other - first).max(),
        "shuffled again": np.abs(chances(shuffled[1], 0) - other).max(),
    }


def stability(options: argparse.Namespace) -> None:
    if not options.quick:
        found = run_tasks(moves, [(name,) for name in TASKS], options.out, options.jobs, package_stamp())
        publish(pd.DataFrame(found, list(TASKS)), "variation_stability", options.out)


def false_alarms(options: argparse.Namespace) -> None:
    if not options.quick:
        found = _over_seeds(alarms, NULLS, SEEDS, options)
        publish(found.groupby(level=0, sort=False).mean(), "variation_false_alarms", options.out)


def coverage(options: argparse.Namespace) -> None:
    """Of 90% intervals, by the planted difference in standard errors."""
    if not options.quick:
        shrunk = _over_seeds(answers, SIZES, COVERAGE_SEEDS, options)
        found = shrunk.join(_over_seeds(specified, SIZES, COVERAGE_SEEDS // len(SIZES), options))
        publish(found.groupby(level=0).mean(), "variation_coverage", options.out)


def power(options: argparse.Namespace) -> None:
    """At 4 standard errors. Each method's threshold is set on the same tables with no difference."""
    if options.quick:
        return
    ours = _over_seeds(answers, (0, 4), POWER_SEEDS, options)["probability"]
    cases = [(size, POWER_SEEDS) for size in (0, 4)]
    theirs = -np.array(run_tasks(mgcv_p_values, cases, options.out, options.jobs, mgcv.stamp()))
    scores: dict[str, Any] = {"ours": (ours.loc[0], ours.loc[4]), "mgcv": theirs}
    table = {
        name: {
            f"found, at {rate:.0%} false alarms": np.mean(real > np.quantile(none, 1 - rate))
            for rate in RATES
        }
        for name, (none, real) in scores.items()
    }
    table["ours"][f"probability above {ALARM}"] = np.mean(ours.loc[4] > ALARM)
    publish(pd.DataFrame(table), "variation_power", options.out)


def _over_seeds(
    task: Any, settings: tuple[Any, ...], seeds: int, options: argparse.Namespace
) -> pd.DataFrame:
    cases = [(setting, seed) for setting in settings for seed in range(seeds)]
    found = run_tasks(task, cases, options.out, options.jobs, package_stamp())
    return pd.DataFrame(found, pd.MultiIndex.from_tuples(cases))


def main(arguments: list[str] | None = None) -> None:
    run_parts(__doc__, [false_alarms, coverage, power, stability], arguments)


if __name__ == "__main__":
    main()
