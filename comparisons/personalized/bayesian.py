"""The Bayesian personalized model against LightGBM, mgcv, Contextualized and mgwr."""

import argparse
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from .. import datasets
from ..runner import package_stamp, publish, run_parts, run_tasks
from . import contextualized, mgcv
from .bayesian_peers import peer_loss, peer_recovery
from .bayesian_settings import GENERATORS, SET_ASIDE, SPATIAL, TASKS, loss, splits

SEEDS, PEER_SEEDS = 3, 2


def own_loss(name: str) -> dict[str, float]:
    task, start = TASKS[name](), time.process_time()
    kind = ppl.BayesianPersonalizedClassifier if task.classification else ppl.BayesianPersonalizedRegressor
    predictions: list[np.ndarray] = []
    covered: list[bool] = []
    for train, test in splits(task):
        model = kind(covariates=task.covariates or None).fit(task.X.iloc[train], task.y.iloc[train])
        X, y = task.X.iloc[test], task.y.iloc[test]
        if task.classification:
            predictions.append(model.predict_proba(X)[:, 1])
        else:
            dist = model.predict_dist(X)
            predictions.append(dist.mean())
            covered.extend(covers(dist, y))
    coverage = float(np.mean(covered)) if covered else np.nan
    return {"bayesian": loss(task, predictions), "coverage": coverage, "seconds": time.process_time() - start}


def covers(dist: Any, y: pd.Series) -> np.ndarray:
    lower, upper = dist.interval(0.9)
    return (lower <= y.to_numpy()) & (y.to_numpy() <= upper)


def own_recovery(name: str, seed: int) -> dict[str, float]:
    case, start = GENERATORS[name](seed), time.process_time()
    model = ppl.BayesianPersonalizedRegressor(covariates=case.covariates).fit(case.train.X, case.train.y)
    truth = case.test.coefficients
    lower, upper = (bound[truth.columns] for bound in model.coefficient_interval(case.test.X, 0.9))
    return {
        "bayesian": case.recovery_error(model.coefficients(case.test.X)),
        **interval_scores(lower, upper, truth),
        "seconds": time.process_time() - start,
    }


def interval_scores(lower: Any, upper: Any, truth: Any) -> dict[str, float]:
    """Of 90% intervals. Their score is their width plus 20 times any miss (Gneiting and Raftery 2007)."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return {
        "coverage": float(np.mean(miss == 0)),
        "interval score": float(np.mean(upper - lower + 20 * miss)),
    }


def own_effects(draw: int) -> dict[str, float]:
    table = datasets.ihdp(draw)
    X, spread = table.drop(columns=["y", "effect"]), table["y"].std()
    model = ppl.BayesianPersonalizedRegressor(covariates=list(X.columns.drop("treated"))).fit(X, table["y"])
    estimate, lower, upper = (
        each["treated"] / spread for each in (model.coefficients(X), *model.coefficient_interval(X))
    )
    truth = table["effect"] / spread
    return {"error": np.sqrt(np.mean((estimate - truth) ** 2)), **interval_scores(lower, upper, truth)}


def treatment(options: argparse.Namespace) -> None:
    """Each child's effect in IHDP, in units of the outcome's standard deviation."""
    if not options.quick:
        draws = [(draw,) for draw in range(1, 11)]
        found = pd.DataFrame(run_tasks(own_effects, draws, options.out, options.jobs, package_stamp()))
        publish(found.agg(["mean", "min", "max"]), "bayesian_treatment", options.out)


def recovery(options: argparse.Namespace) -> None:
    """Errors are on the seeds that the peers ran. Coverage needs more seeds, and uses all."""
    names, seeds = ([*GENERATORS][:2], 1) if options.quick else (_wanted(GENERATORS, options), SEEDS)
    cases = pd.MultiIndex.from_product([names, range(seeds)], names=["generator", "seed"])
    results = pd.DataFrame(run_tasks(own_recovery, cases, options.out, options.jobs, package_stamp()), cases)
    shared = cases[cases.get_level_values("seed") < PEER_SEEDS]
    results["bayesian"] = results["bayesian"][shared]
    for peer, stamp in [] if options.quick else _optional_peers():
        found = run_tasks(peer_recovery, [(*case, peer) for case in shared], options.out, options.jobs, stamp)
        results[peer] = pd.Series(found, shared)
    results = _with_shares(results.groupby("generator", sort=False).mean())
    publish(results, "bayesian_recovery", options.out)
    if not options.quick:
        publish(geometric_means(results), "bayesian_recovery_means", options.out)


def tables(options: argparse.Namespace) -> None:
    if options.quick:
        return
    names, run = _wanted(TASKS, options), (options.out, options.jobs)
    results = pd.DataFrame(run_tasks(own_loss, [(name,) for name in names], *run, package_stamp()), names)
    for peer, stamp in [("lightgbm", ""), ("mgwr", ""), *_optional_peers()]:
        fitted = [name for name in names if peer != "mgwr" or name in SPATIAL]
        results[peer] = pd.Series(
            run_tasks(peer_loss, [(name, peer) for name in fitted], *run, stamp), fitted
        )
    results = _with_shares(results)
    publish(results, "bayesian_tables", options.out)
    regressions = results.dropna(subset="coverage")
    publish(geometric_means(regressions), "bayesian_geometric_means", options.out)


def geometric_means(results: pd.DataFrame) -> pd.DataFrame:
    logs, aside = np.log(results.filter(like="share of")), results["set_aside"]
    means = {"development": logs[~aside].mean(), "set aside": logs[aside].mean(), "all": logs.mean()}
    return np.exp(pd.DataFrame(means).T)


def _wanted(names: Iterable[str], options: argparse.Namespace) -> list[str]:
    return [name for name in names if not (options.development and name in SET_ASIDE)]


def _optional_peers() -> list[tuple[str, str]]:
    """Those that are installed, each with the stamp of its cached results."""
    return [("mgcv", mgcv.stamp())] * mgcv.available() + [("contextualized", "")] * contextualized.available()


def _with_shares(results: pd.DataFrame) -> pd.DataFrame:
    peers = results.columns.drop(["bayesian", "coverage", "interval score", "seconds"], errors="ignore")
    shares = {f"share of {peer}": results["bayesian"] / results[peer] for peer in peers}
    results = results.assign(**shares, set_aside=results.index.isin(SET_ASIDE))
    return results.sort_values("set_aside", kind="stable")


def main(arguments: list[str] | None = None) -> None:
    run_parts(__doc__, [recovery, treatment, tables], arguments)


if __name__ == "__main__":
    main()
