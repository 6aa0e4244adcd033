"""The Bayesian personalized model against LightGBM, Contextualized and mgwr, on real and simulated tables."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser
from . import bayesian_peers, contextualized
from .bayesian_settings import GENERATORS, SET_ASIDE, SPATIAL, TASKS
from .tables import Task

SEEDS, PEER_SEEDS = 5, 2
ENOUGH_TEST_ROWS = 1000


def splits(task: Task) -> list[tuple[np.ndarray, np.ndarray]]:
    """As many of the five folds as it takes to test on enough rows."""
    folds = task.splits()
    return folds[: -(-ENOUGH_TEST_ROWS // len(folds[0][1]))]


def loss(task: Task, predictions: list[np.ndarray]) -> float:
    """The squared error, or for classes the log loss, over the test rows of `splits`."""
    y = np.concatenate([task.y.iloc[test] for _, test in splits(task)])
    predicted = np.concatenate(predictions)
    return float(log_loss(y, predicted) if task.classification else np.mean((y - predicted) ** 2))


def peer_loss(name: str, peer: str) -> float:
    task = TASKS[name]()
    return loss(task, [getattr(bayesian_peers, peer)(task, *split) for split in splits(task)])


def peer_recovery(name: str, seed: int) -> float:
    case = GENERATORS[name](seed)
    fit = contextualized.fit_contextualized(case.train.X, case.train.y, case.test.X, case.covariates)
    return case.recovery_error(fit.coefficients)


def own_loss(name: str) -> dict[str, float]:
    task = TASKS[name]()
    kind = ppl.BayesianPersonalizedClassifier if task.classification else ppl.BayesianPersonalizedRegressor
    predictions: list[np.ndarray] = []
    lines: list[np.ndarray] = []
    covered: list[bool] = []
    for train, test in splits(task):
        model = kind(covariates=task.covariates or None).fit(task.X.iloc[train], task.y.iloc[train])
        X = task.X.iloc[test]
        for found, each in [(predictions, model), (lines, model.without_remainder())]:
            found.append(each.predict_proba(X)[:, 1] if task.classification else each.predict(X))
        if not task.classification:
            covered.extend(np.abs(model.predict_dist(X).cdf(task.y.iloc[test]) - 0.5) < 0.45)
    return {
        "bayesian": loss(task, predictions),
        "lines alone": loss(task, lines),
        "coverage": float(np.mean(covered)) if covered else np.nan,
    }


def own_recovery(name: str, seed: int) -> dict[str, float]:
    case = GENERATORS[name](seed)
    model = ppl.BayesianPersonalizedRegressor(covariates=case.covariates).fit(case.train.X, case.train.y)
    truth = case.test.coefficients
    lower, upper = (bound[truth.columns] for bound in model.coefficient_interval(case.test.X, 0.9))
    return {
        "bayesian": case.recovery_error(model.coefficients(case.test.X)),
        "coverage": float(np.mean((lower <= truth) & (truth <= upper))),
    }


def simulated(names: list[str], seeds: int, with_peer: bool, out: Path, jobs: int) -> pd.DataFrame:
    cases = pd.MultiIndex.from_product([names, range(seeds)], names=["generator", "seed"])
    results = pd.DataFrame(run_tasks(own_recovery, cases, out, jobs, package_stamp()), cases)
    if with_peer:
        # Errors are compared on the seeds that the peer ran. Coverage needs more seeds, and uses all.
        shared = cases[cases.get_level_values("seed") < PEER_SEEDS]
        results["contextualized"] = pd.Series(run_tasks(peer_recovery, shared, out, jobs), shared)
        results["bayesian"] = results["bayesian"][shared]
    return _with_shares(results.groupby("generator", sort=False).mean())


def real(out: Path, jobs: int) -> pd.DataFrame:
    results = pd.DataFrame(
        run_tasks(own_loss, [(name,) for name in TASKS], out, jobs, package_stamp()), [*TASKS]
    )
    peers = {"lightgbm": [*TASKS], "mgwr": sorted(SPATIAL)}
    if contextualized.available():
        peers["contextualized"] = [*TASKS]
    for peer, names in peers.items():
        results[peer] = pd.Series(run_tasks(peer_loss, [(name, peer) for name in names], out, jobs), names)
    lines = results.pop("lines alone") / results["lightgbm"]
    return _with_shares(results).assign(**{"lines' share of lightgbm": lines})


def _with_shares(results: pd.DataFrame) -> pd.DataFrame:
    peers = results.columns.drop(["bayesian", "coverage"])
    shares = {f"share of {peer}": results["bayesian"] / results[peer] for peer in peers}
    return results.assign(**shares, set_aside=results.index.isin(SET_ASIDE)).sort_values(
        "set_aside", kind="stable"
    )


def geometric_means(results: pd.DataFrame) -> pd.DataFrame:
    """Over the regression tables, which are those with predictive intervals."""
    # Parkinsons' scores were interpolated between visits, so a smooth model predicts them almost exactly.
    results = results.dropna(subset="coverage").drop("parkinsons")
    logs, aside = np.log(results.filter(like="share of")), results["set_aside"]
    means = {"development": logs[~aside].mean(), "set aside": logs[aside].mean(), "all": logs.mean()}
    return np.exp(pd.DataFrame(means).T)


def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    names, seeds = ([*GENERATORS][:2], 1) if options.quick else ([*GENERATORS], SEEDS)
    with_peer = contextualized.available() and not options.quick
    publish(simulated(names, seeds, with_peer, options.out, options.jobs), "bayesian_recovery", options.out)
    if not options.quick:
        results = real(options.out, options.jobs)
        publish(results, "bayesian_tables", options.out)
        publish(geometric_means(results), "bayesian_geometric_means", options.out)


if __name__ == "__main__":
    main()
