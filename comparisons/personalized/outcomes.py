"""Counts, amounts and shares against mgcv; missing predictors against LightGBM; and the bias of the mean."""

import argparse
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..runner import package_stamp, publish, run_parts, run_tasks
from . import family_tables, mgcv
from .bayesian import covers
from .bayesian_peers import mgcv_log_losses, peer_loss
from .bayesian_settings import SET_ASIDE, TASKS, loss, splits, with_gaps
from .tables import Task

MODELS = ("BayesianPersonalizedRegressor", "ShiftRegressor")
WITH_GAPS = (
    "counties",
    "wine",
    "sacramento",
    "computers",
    "colleges",
    "high_schools",
    "ames",
    "texas",
    "diamonds",
)
SIMULATED = ("mostly zeros", "a spike at the top", "lognormal", "rare large payouts")
REAL = ("medical costs", "card spending", "doctor visits", "weekly pay", "hours worked")
SAMPLE_ROWS, SEEDS = 600, 5


def build(model: str, task: Task) -> Any:
    covariates = {"covariates": task.covariates} if "Personalized" in model else {}
    return getattr(ppl, model)(family=task.family, **covariates)


def own_log_losses(name: str, model: str) -> dict[str, Any]:
    task, start = family_tables.family_task(name), time.process_time()
    losses, ratios = [], []
    for train, test in splits(task):
        dist = build(model, task).fit(task.X.iloc[train], task.y.iloc[train]).predict_dist(task.X.iloc[test])
        losses.append(-dist.logpdf(task.y.iloc[test]))
        ratios.append(dist.mean().mean() / task.y.iloc[train].mean())
    return {"losses": np.concatenate(losses), "mean": np.mean(ratios), "seconds": time.process_time() - start}


def families(options: argparse.Namespace) -> None:
    """Held-out log loss. A negative difference favours ours, and its standard error is paired by row."""
    if options.quick:
        return
    aside, run = family_tables.SET_ASIDE, (options.out, options.jobs)
    names = [name for name in family_tables.TABLES if not (options.development and name in aside)]
    peer = run_tasks(mgcv_log_losses, [(name,) for name in names], *run, mgcv.stamp())
    rows = {}
    for model in MODELS:
        own = run_tasks(own_log_losses, [(name, model) for name in names], *run, package_stamp())
        for name, ours, theirs in zip(names, own, peer, strict=True):
            difference = pd.Series(ours["losses"] - theirs)
            rows[model, name] = {
                "family": family_tables.TABLES[name][0],
                "mgcv": theirs.mean(),
                "difference": difference.mean(skipna=False),
                "se": difference.sem(),
                "mean over the sample's": ours["mean"],
                "seconds": ours["seconds"],
                "set_aside": name in aside,
            }
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "table"])
    publish(results, "families_against_mgcv", options.out)
    summary = results.groupby("model")["difference"].agg(
        mean="mean", wins=lambda each: sum(each < 0), of="size"
    )
    publish(summary, "families_summary", options.out)


def own_loss_with_gaps(name: str, model: str) -> dict[str, float]:
    task, predictions, covered = with_gaps(TASKS[name]()), [], []
    for train, test in splits(task):
        dist = build(model, task).fit(task.X.iloc[train], task.y.iloc[train]).predict_dist(task.X.iloc[test])
        predictions.append(dist.mean())
        covered.append(covers(dist, task.y.iloc[test]))
    return {"squared error": loss(task, predictions), "coverage": np.concatenate(covered).mean()}


def gaps(options: argparse.Namespace) -> None:
    """With a fifth of the predictors' cells missing."""
    if options.quick:
        return
    names = [name for name in WITH_GAPS if not (options.development and name in SET_ASIDE)]
    cases, run = (
        pd.MultiIndex.from_product([names, MODELS], names=["table", "model"]),
        (options.out, options.jobs),
    )
    results = pd.DataFrame(run_tasks(own_loss_with_gaps, cases, *run, package_stamp()), cases)
    peer = pd.Series(run_tasks(peer_loss, [(name, "lightgbm", True) for name in names], *run), names)
    results["share of lightgbm"] = results["squared error"].div(peer, level="table")
    table = results[["share of lightgbm", "coverage"]].unstack("model").loc[names]
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    publish(table, "gaps_against_lightgbm", options.out)


def simulated(kind: str, seed: int) -> Task:
    rng, rows = np.random.default_rng(seed), 5 * SAMPLE_ROWS
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["x0", "x1", "u0", "u1"])
    signal, noise = 0.5 * X["x0"] + 0.3 * X["x1"] * (X["u0"] > 0), rng.normal(size=rows)
    y = {
        "mostly zeros": (signal + rng.logistic(size=rows) > 1.7) * np.exp(signal + 0.7 * noise),
        "a spike at the top": np.minimum(3 + signal + noise, 3),
        "lognormal": np.exp(signal + 1.5 * noise),
        "rare large payouts": np.exp(signal + 0.5 * noise) * np.where(rng.random(rows) < 0.02, 300, 1),
    }[kind]
    return Task(X.assign(y=y), "y", ["x0", "x1"], ["u0", "u1"])


def mean_ratio(name: str, model: str, seed: int) -> float:
    """The average prediction for other rows of the table over the sample's mean, with the default family."""
    task = (
        simulated(name, seed)
        if name in SIMULATED
        else replace(family_tables.family_task(name), family="auto")
    )
    order = np.random.default_rng(seed).permutation(len(task.frame))
    sample, others = order[:SAMPLE_ROWS], order[SAMPLE_ROWS : 5 * SAMPLE_ROWS]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fitted = build(model, task).fit(task.X.iloc[sample], task.y.iloc[sample])
        return float(fitted.predict(task.X.iloc[others]).mean() / task.y.iloc[sample].mean())


def means(options: argparse.Namespace) -> None:
    names = [
        name for name in SIMULATED + REAL if not (options.development and name in family_tables.SET_ASIDE)
    ]
    names, seeds = (names[:1], 2) if options.quick else (names, SEEDS)
    cases = pd.MultiIndex.from_product([names, MODELS, range(seeds)], names=["outcome", "model", "seed"])
    ratios = pd.Series(run_tasks(mean_ratio, cases, options.out, options.jobs, package_stamp()), cases)
    table = ratios.groupby(["outcome", "model"], sort=False).agg(["mean", "sem"])
    publish(table, "mean_over_sample_mean", options.out)


def main(arguments: list[str] | None = None) -> None:
    run_parts(__doc__, [families, gaps, means], arguments)


if __name__ == "__main__":
    main()
