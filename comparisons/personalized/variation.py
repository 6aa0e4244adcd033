"""Varying slopes: false alarms, coverage and power, on real columns and residuals."""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..runner import package_stamp, publish, run_parts, run_tasks
from . import mgcv
from .planted import NULLS, mgcv_p_values, null, planted
from .tables import Task

SIZES = (0, 1, 2, 3, 5)  # standard errors
SEEDS, POWER_SEEDS = 40, 120
ALARM, RATES = 0.9, (0.05, 0.1)


def fit(task: Task) -> Any:
    groups = "cluster" if "cluster" in task.frame else None
    X = task.X.assign(cluster=task.frame["cluster"]) if groups else task.X
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return ppl.BayesianPersonalizedRegressor(covariates=task.covariates, groups=groups).fit(X, task.y)


def alarms(kind: str, seed: int) -> dict[str, float]:
    probabilities = fit(null(kind, seed)).variation_probability_.drop("intercept")
    return {
        "fits with an alarm": (probabilities > ALARM).any(),
        "slopes with an alarm": (probabilities > ALARM).mean(),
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


def false_alarms(options: argparse.Namespace) -> None:
    if not options.quick:
        found = _over_seeds(alarms, NULLS, SEEDS, options)
        publish(found.groupby(level=0, sort=False).mean(), "variation_false_alarms", options.out)


def coverage(options: argparse.Namespace) -> None:
    """Of 90% intervals, by the planted difference in standard errors."""
    if not options.quick:
        found = _over_seeds(answers, SIZES, SEEDS, options)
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
    run_parts(__doc__, [false_alarms, coverage, power], arguments)


if __name__ == "__main__":
    main()
