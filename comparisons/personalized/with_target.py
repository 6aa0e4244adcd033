"""The Bayesian personalized model with and without X_target."""

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser

SEEDS = 5


def under_shift(kind: str, rows: int, seed: int, nonlinear: bool = True) -> dict[str, float]:
    """A slope jumps with a covariate, and the target's predictor lies one standard deviation higher.

    The outcome is a line in that predictor, a curve, or a line with heavy tails in the target's region.
    """
    rng = np.random.default_rng(seed)

    def draw(center: float, spread: float) -> tuple[pd.DataFrame, np.ndarray]:
        x, u = rng.normal(center, spread, rows), rng.uniform(size=rows)
        noise = rng.normal(0, 0.5, rows)
        if kind == "heavy tails":
            noise = np.where(x > 0.5, rng.standard_t(3, rows) / 2, noise)
        return pd.DataFrame({"x": x, "u": u}), (1 + (u > 0.5)) * x + 0.5 * (kind == "curve") * x**2 + noise

    (X, y), (X_target, y_target) = draw(0, 1), draw(1, 0.5)
    scores = {}
    for name, target in [("without", None), ("with", X_target)]:
        model = ppl.BayesianPersonalizedRegressor(covariates="u", nonlinear=nonlinear)
        dist = model.fit(X, y, target).predict_dist(X_target)
        scores[f"squared error {name}"] = np.mean((dist.mean() - y_target) ** 2)
        scores[f"log loss {name}"] = -dist.logpdf(y_target).mean()
        scores[f"coverage {name}"] = np.mean(np.abs(dist.cdf(y_target) - 0.5) < 0.45)
    return scores


def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = {"out": options.out, "jobs": options.jobs, "stamp": package_stamp()}
    rows, seeds = (300, 1) if options.quick else (1000, SEEDS)
    cases = pd.MultiIndex.from_product(
        [["line", "curve", "heavy tails"], [rows], range(seeds), [True, False]],
        names=["outcome", "rows", "seed", "nonlinear"],
    )
    shifted = (
        pd.DataFrame(run_tasks(under_shift, cases, **run), cases)
        .groupby(["outcome", "nonlinear"], sort=False)
        .mean()
    )
    publish(shifted.sort_index(axis=1), "bayesian_under_shift", options.out)


if __name__ == "__main__":
    main()
