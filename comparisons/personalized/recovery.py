"""How well each model recovers known coefficients on new rows: the simulation's table and figure."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..runner import package_stamp, publish, run_tasks
from . import figures, simulations
from .models import QUICK, build, model_parser

CASES: dict[str, Any] = {
    **{", ".join(map(str, size)): partial(simulations.thresholds, *size) for size in simulations.SIZES},
    "curve": simulations.broken_curve,
    "pairs": simulations.interactions,
    "constant": partial(simulations.constant, 500, 5, 3),
}
QUICK_CASES = {"curve": partial(simulations.broken_curve, 120)}


def recover(case: str, name: str, seed: int, quick: bool) -> tuple[dict[str, Any], pd.DataFrame]:
    """One model's scores on one simulated table, and its coefficients for the test rows."""
    data = (QUICK_CASES if quick else CASES)[case](seed=seed)
    model = build(name, data.covariates, quick=quick).fit(data.train.X, data.train.y)
    dist, coefficients = model.predict_dist(data.test.X), model.coefficients(data.test.X)
    scores = {
        "case": case,
        "model": name,
        "seed": seed,
        "recovery": data.recovery_error(coefficients),
        "mse": np.mean((dist.mean() - data.test.y) ** 2),
        "coverage": data.test.y.between(*dist.interval(0.9)).mean(),
    }
    if name == "Personalized" and 0 < len(data.relevant) < len(data.covariates):
        scores["weight_on_irrelevant"] = model.covariate_weights_.drop(data.relevant).sum()
    return scores, coefficients


def main(argv: list[str] | None = None) -> None:
    parser = model_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    options = parser.parse_args(argv)
    quick = options.quick
    cases, names, seeds = (QUICK_CASES, QUICK, 1) if quick else (options.cases, options.models, options.seeds)
    tasks = [(case, name, seed, quick) for seed in range(seeds) for case in cases for name in names]
    results = dict(
        zip(tasks, run_tasks(recover, tasks, options.out, options.jobs, package_stamp()), strict=True)
    )
    scores = pd.DataFrame([each for each, _ in results.values()])
    grouped = scores.groupby(["model", "case"], sort=False)
    for name, column in {
        "recovery": grouped["recovery"].mean(),
        "mse": grouped["mse"].mean(),
        "coverage": grouped["coverage"].mean(),
    }.items():
        publish(column.unstack().loc[list(names), list(cases)], f"personalized_{name}", options.out)
    ours = scores[scores["model"] == "Personalized"].drop(columns=["model", "seed", "mse"])
    if len(ours):
        ranges = ours.groupby("case", sort=False).agg(["min", "mean", "max"])
        publish(ranges, "personalized_over_seeds", options.out)
    if "curve" in cases:
        truth = (QUICK_CASES if quick else CASES)["curve"](seed=0).test.coefficients
        estimates = {name: results["curve", name, 0, quick][1] for name in names}
        figures.curves(truth, estimates, options.out / "personalized_curve.png")


if __name__ == "__main__":
    main()
