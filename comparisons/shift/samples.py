"""ShiftRegressor and ShiftClassifier against their peers, on biased samples of real tables."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import ppl_models as ppl
from ppl_models.families.distributions import Affine

from ..runner import package_stamp, publish, run_tasks, study_parser
from .benchmark import at_spike
from .biased import CLASSES, NUMBERS, SET_ASIDE, biased_sample
from .peers import standardized
from .tree_peers import FOR_CLASSES, FOR_NUMBERS, Forecast

SEEDS = 4
OURS, BLIND = "ours", "ours without X_target"


def class_scores(probabilities: np.ndarray, codes: np.ndarray) -> dict[str, float]:
    errors = probabilities - np.eye(probabilities.shape[1])[codes]
    return {
        "log loss": -np.log(probabilities[np.arange(len(codes)), codes]).mean(),
        "bias": abs(errors.mean(axis=0)).max(),
    }


def score_peer(name: str, seed: int, peer: str) -> dict[str, float]:
    shift = biased_sample(name, seed)
    with warnings.catch_warnings(action="ignore"):
        if name in NUMBERS:
            x, y, x_target, y_target = standardized(shift)
            return FOR_NUMBERS[peer](x, y, x_target).scores(y_target)
        classes = np.unique(shift.y_source)
        source, target = (np.searchsorted(classes, y) for y in (shift.y_source, shift.y_target))
        x, y, x_target, _ = standardized(
            replace(shift, y_source=pd.Series(source), y_target=pd.Series(target))
        )
        return class_scores(FOR_CLASSES[peer](x, np.unique(y, return_inverse=True)[1], x_target), target)


def score_ours(name: str, seed: int, model: str) -> dict[str, float]:
    """Numbers are scored in units of the source's standard deviation."""
    shift = biased_sample(name, seed)
    estimator = ppl.ShiftRegressor() if name in NUMBERS else ppl.ShiftClassifier()
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(shift.X_source, shift.y_source, X_target=shift.X_target if model == OURS else None)
    if name in CLASSES:
        codes = np.searchsorted(estimator.classes_, shift.y_target)
        return class_scores(estimator.predict_proba(shift.X_target), codes)
    dist, y = estimator.predict_dist(shift.X_target), shift.y_target.to_numpy()
    unit = shift.y_source.std(ddof=0)
    scores = Forecast.of(Affine(dist, 0, 1 / unit)).scores(y / unit)
    # A whole number's mass is a density over one step. A spike's cannot be set against a density.
    scores["log loss"] = np.nan if at_spike(dist, y).any() else -dist.logpdf(y).mean() - np.log(unit)
    # An interval that ends on a mass covers more than it says, so the mass is counted in proportion.
    at, mass = dist.cdf(y), np.where(dist.is_mass(y), dist.pdf(y), 0)
    level = at - mass * np.random.default_rng(0).random(len(y))
    return scores | {"coverage, masses split": np.mean(abs(level - 0.5) < 0.45)}


def study(names: list[str], peers: list[str], args: argparse.Namespace) -> pd.DataFrame:
    """Each table's mean scores over the seeds. The columns are scores × models."""
    runs = [(name, seed) for name in names for seed in range(SEEDS)]
    ours, theirs = ([(*run, model) for run in runs for model in models] for models in ((OURS, BLIND), peers))
    results = pd.DataFrame(
        run_tasks(score_ours, ours, args.out, args.jobs, package_stamp())
        + run_tasks(score_peer, theirs, args.out, args.jobs),
        pd.MultiIndex.from_tuples(ours + theirs, names=["table", "seed", "model"]),
    )
    results["bias"] = results["bias"].abs()
    return results.groupby(["table", "model"], sort=False).mean().unstack(sort=False)


def with_means(table: pd.DataFrame, mean: Callable[..., Any] = np.mean) -> pd.DataFrame:
    aside = table.index.isin(SET_ASIDE)
    groups = {"development": table[~aside], "set aside": table[aside], "all": table}
    means = {f"mean, {name}": mean(rows.to_numpy(), axis=0) for name, rows in groups.items()}
    return pd.concat([table, pd.DataFrame(means, table.columns).T])


def main(argv: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    if (args := parser.parse_args(argv)).quick:
        parser.error("this study is of real tables and peers, so it has no quick form")
    numbers = study(list(NUMBERS), list(FOR_NUMBERS), args)
    for score in ("crps", "rmse"):
        ratios = numbers[score].div(numbers[score][list(FOR_NUMBERS)].min(axis=1), axis=0)
        publish(with_means(ratios, stats.gmean), f"samples-{score}-over-best-peer", args.out)
    for score in ("bias", "log loss", "coverage", "coverage, masses split"):
        table = with_means(numbers[score].dropna(axis=1, how="all").dropna())
        publish(table, "-".join(["samples", *score.replace(",", "").split()]), args.out)
    classes = study(list(CLASSES), list(FOR_CLASSES), args)
    for score in ("log loss", "bias"):
        publish(with_means(classes[score]), f"samples-classes-{score.replace(' ', '-')}", args.out)


if __name__ == "__main__":
    main()
