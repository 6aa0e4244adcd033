"""ShiftRegressor's time and log loss against CatBoost's, as the rows grow: a fit, then 90% intervals."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import ppl_models as ppl
from ppl_models.families.distributions import Predictive

from ..runner import publish, study_parser
from ..speed.harness import best_of
from .peers import bayesian_ridge
from .tree_peers import catboost

ROWS = (1_000, 10_000, 100_000, 1_000_000)
SCORED_ROWS = 100_000

Method = Callable[[np.ndarray, np.ndarray, np.ndarray], Predictive]


def simulate(rows: int, shift: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten columns, of which three are idle: a line, a curve, a product, a step, and noise that varies."""
    rng = np.random.default_rng(seed)
    x = rng.normal(shift, 1, (rows, 10))
    mean = x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * x[:, 2] * x[:, 3] + (x[:, 4] > 0.5) * (x[:, 5] > 0)
    return x, mean + 0.5 * np.exp(0.3 * x[:, 6]) * rng.normal(size=rows)


def ours(x: np.ndarray, y: np.ndarray, x_target: np.ndarray, told: bool = False) -> Predictive:
    return ppl.ShiftRegressor().fit(x, y, x_target if told else None).predict_dist(x_target)


def race(methods: dict[str, Method], rows: int) -> pd.DataFrame:
    """With as many target rows as source rows."""
    (x, y), (x_target, y_target), dists = simulate(rows, 0, seed=0), simulate(rows, 0.2, seed=1), {}

    def run(name: str) -> None:
        dists[name] = methods[name](x, y, x_target)
        dists[name].interval(0.9)

    table = best_of({name: partial(run, name) for name in methods}, repeats=3 if rows <= 10_000 else 1)
    losses = {name: -dist[:SCORED_ROWS].logpdf(y_target[:SCORED_ROWS]).mean() for name, dist in dists.items()}
    return table.assign(
        **{"log loss": pd.Series(losses), "time over the peer's": table["s"] / table["s"].iloc[-1]}
    )


def main(argv: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS)
    args = parser.parse_args(argv)
    methods: dict[str, Method] = {"ShiftRegressor": ours, "with X_target": partial(ours, told=True)}
    methods |= (
        {"BayesianRidge": bayesian_ridge} if args.quick else {"CatBoost": partial(catboost, threads=-1)}
    )
    ours(*simulate(60, 0, seed=0), simulate(60, 0, seed=1)[0])  # loads the compiled trees
    tables = {rows: race(methods, rows) for rows in ([200] if args.quick else args.rows)}
    publish(pd.concat(tables, names=["rows", "model"]), "shift-timing", args.out)


if __name__ == "__main__":
    main()
