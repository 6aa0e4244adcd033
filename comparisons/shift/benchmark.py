"""ShiftRegressor against its peers, on the paper's nine settings and nine natural shifts."""

import warnings

import numpy as np
import pandas as pd

import ppl_models as ppl
from ppl_models.families.distributions import Predictive

from ..runner import package_stamp, publish, run_tasks, study_parser
from .natural import NATURAL_SHIFTS
from .peers import PEERS, conformal_curve, standardized
from .settings import PAPER_SETTINGS, Shift, paper_setting, seeds_of

# Not run with ShiftRegressor until its design was final. No other setting uses their tables.
HELD_OUT = (*PAPER_SETTINGS[2::3], *list(NATURAL_SHIFTS)[-3:])
SEEDS = 5
OURS, LIMIT = "ShiftRegressor", "target labels"
LIMIT_ROWS = 1_500


def load(name: str, seed: int) -> Shift:
    return NATURAL_SHIFTS[name]() if name in NATURAL_SHIFTS else paper_setting(name, seed)


def at_spike(dist: Predictive, y: np.ndarray) -> np.ndarray:
    """Where y has a mass that the values around it do not."""
    return dist.is_mass(y) & ~dist.is_mass(y + 0.123)


def scores(dist: Predictive, y: np.ndarray, unit: float = 1.0) -> dict[str, float]:
    """In units of the source's standard deviation, which is `unit`.

    The mass of a whole number counts as a density over one step, and that of a spike over one deviation.
    """
    lower, upper = dist.interval(0.9)
    return {
        "log loss": np.mean(-dist.logpdf(y) - np.log(unit) * ~at_spike(dist, y)),
        "coverage": np.mean((lower <= y) & (y <= upper)),
        "width": np.median(upper - lower) / unit,
        "rmse": np.sqrt(np.mean((dist.mean() - y) ** 2)) / unit,
    }


def score_peer(name: str, seed: int, peer: str) -> dict[str, float]:
    x, y, x_target, y_target = standardized(load(name, seed))
    with warnings.catch_warnings(action="ignore"):
        return scores(PEERS[peer](x, y, x_target), y_target)


def score_conformal(name: str, seed: int) -> pd.DataFrame:
    return conformal_curve(load(name, seed))


def score_ours(name: str, seed: int, model: str) -> dict[str, float]:
    shift = load(name, seed)
    unit = shift.y_source.std(ddof=0)
    if model == LIMIT:  # ShiftRegressor with half of the target as its source, scored on the rest
        order = np.random.default_rng(seed).permutation(len(shift.y_target))
        shift = Shift.split(
            shift.X_target, shift.y_target, *np.split(order, [min(len(order) // 2, LIMIT_ROWS)])
        )
    with warnings.catch_warnings(action="ignore"):
        fitted = shift.fit(ppl.RobustRegressor() if model == "RBA" else ppl.ShiftRegressor())
        dist = fitted.predict_dist(shift.X_target)
    return scores(dist, shift.y_target.to_numpy(), unit)


def against_conformal(ours: pd.Series, curve: pd.DataFrame) -> dict[str, float]:
    """Conformal at 90%, and at the level whose coverage of the target is nearest to ours."""
    gaps = (curve["coverage"] - ours["coverage"]).abs()
    like = curve.loc[gaps.idxmin()]
    finite = curve[np.isfinite(curve["width"])]
    return {
        **ours[["coverage", "width"]],
        **curve.loc[0.9].add_prefix("conformal "),
        **like[["coverage", "width"]].add_prefix("matched "),
        "most coverage while finite": finite["coverage"].max(),
    }


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    groups = {
        "mean, paper": table.index.isin(PAPER_SETTINGS),
        "mean, natural": table.index.isin(NATURAL_SHIFTS),
        "mean, development": ~table.index.isin(HELD_OUT),
        "mean, held out": table.index.isin(HELD_OUT),
        "mean, all": table.index.notna(),
    }
    return pd.concat([table, pd.DataFrame({name: table[rows].mean() for name, rows in groups.items()}).T])


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    runs = [(name, seed) for name in PAPER_SETTINGS for seed in seeds_of(name, SEEDS)]
    runs = [("simulated", 0)] if args.quick else runs + [(name, 0) for name in NATURAL_SHIFTS]
    peers = ["GP", "BayesianRidge"] if args.quick else list(PEERS)  # those two come with scikit-learn
    ours = [(*run, model) for run in runs for model in (OURS, "RBA", LIMIT)]
    theirs = [(*run, peer) for run in runs for peer in peers]
    results = pd.DataFrame(
        run_tasks(score_ours, ours, args.out, args.jobs, package_stamp())
        + run_tasks(score_peer, theirs, args.out, args.jobs),
        pd.MultiIndex.from_tuples(ours + theirs, names=["setting", "seed", "model"]),
    )
    means = results.groupby(["setting", "model"], sort=False).mean().unstack(sort=False)
    for score in ("log loss", "coverage", "rmse"):
        table = means[score]
        if score == "log loss":
            table = table.assign(**{"behind best peer": table[OURS] - table[peers].min(axis=1)})
        publish(with_means(table), f"shift-{score.replace(' ', '-')}", args.out)
    if not args.quick:
        curves = run_tasks(score_conformal, runs, args.out, args.jobs)
        rows = [
            against_conformal(results.loc[(*run, OURS)], curve)
            for run, curve in zip(runs, curves, strict=True)
        ]
        table = pd.DataFrame(rows, [name for name, _ in runs]).groupby(level=0, sort=False).median()
        publish(table, "shift-intervals", args.out)


if __name__ == "__main__":
    main()
