"""The default density ratio against the paper's: its error where the truth is known, and what RBA gains."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser
from .biased import NUMBERS, biased_sample
from .settings import PAPER_SETTINGS, paper_setting, seeds_of

METHODS = ("auto", "logistic", "quadratic")
COLUMNS = 10
FIRST, FIRST_TWO = np.eye(COLUMNS)[0], 1.0 * (np.arange(COLUMNS) < 2)

# The target's mean and covariance. The source is standard normal.
SHIFTS = {
    "none": (0 * FIRST, np.eye(COLUMNS)),
    "one mean": (0.6 * FIRST, np.eye(COLUMNS)),
    "every mean": (np.full(COLUMNS, 0.2), np.eye(COLUMNS)),
    "two spreads": (0 * FIRST, np.diag(1 - 0.7 * FIRST_TWO)),
    "one correlation": (
        0 * FIRST,
        np.eye(COLUMNS) + 0.8 * (np.outer(FIRST_TWO, FIRST_TWO) - np.diag(FIRST_TWO)),
    ),
}


def known_ratio(shift: str, method: str, seed: int, rows: int = 1000) -> dict[str, Any]:
    rng, normal = np.random.default_rng(seed), stats.multivariate_normal(*SHIFTS[shift])
    source, target, new = rng.normal(size=(rows, COLUMNS)), normal.rvs(rows, rng), normal.rvs(2000, rng)
    start = time.process_time()
    ratio = ppl.DensityRatio(method).fit(source, target)
    seconds = time.process_time() - start
    error = ratio.log_weight(new) - normal.logpdf(new) + stats.norm.logpdf(new).sum(axis=1)
    scores = {"error": np.sqrt(np.mean(error**2)), "found": float(ratio.shifted_), "seconds": seconds}
    return {"shift": shift, "method": method, **scores}


def in_models(setting: str, method: str, seed: int) -> dict[str, Any]:
    shift = biased_sample(setting, seed) if setting in NUMBERS else paper_setting(setting, seed)
    with warnings.catch_warnings(action="ignore"):
        dist = shift.fit(ppl.RobustRegressor(density_ratio=ppl.DensityRatio(method))).predict_dist(
            shift.X_target
        )
    rmse = np.sqrt(np.mean((dist.mean() - shift.y_target) ** 2)) / shift.y_target.std()
    kind = "biased samples" if setting in NUMBERS else "the paper's settings"
    return {
        "kind": kind,
        "setting": setting,
        "method": method,
        "log loss": shift.log_loss(dist),
        "RMSE": rmse,
    }


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)

    def run(task: Any, tasks: list[tuple[Any, ...]]) -> pd.DataFrame:
        return pd.DataFrame(run_tasks(task, tasks, args.out, args.jobs, package_stamp()))

    seeds = {shift: 1 if args.quick else 200 if shift == "none" else 20 for shift in SHIFTS}
    known = run(
        known_ratio,
        [(shift, method, k) for shift in SHIFTS for method in METHODS for k in range(seeds[shift])],
    )
    publish(known.pivot_table(index="shift", columns="method", sort=False), "ratio-errors", args.out)
    if not args.quick:
        publish(run(known_ratio, [("two spreads", "auto", 0, 1_000_000)]), "ratio-million-rows", args.out)
    settings = ["simulated"] if args.quick else [*PAPER_SETTINGS, *NUMBERS]
    tasks = [(name, method, k) for name in settings for method in METHODS[:2] for k in seeds_of(name, 4)]
    by_setting = run(in_models, tasks).groupby(["kind", "method", "setting"]).mean()
    publish(by_setting.groupby(["kind", "method"]).mean(), "ratio-in-rba", args.out)


if __name__ == "__main__":
    main()
