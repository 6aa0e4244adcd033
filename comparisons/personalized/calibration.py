"""The fast posterior for each family, with and without groups: beside NUTS, and against its own prior."""

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import ppl_models as ppl
from ppl_models.personalized.bayesian.model import horseshoe

from ..runner import package_stamp, publish, run_parts, run_tasks

CLASSES = ("bernoulli", "categorical")
FAMILIES = ("auto", "gaussian", "t", "poisson", "negativebinomial", "gamma", "hurdle_gamma", "beta", *CLASSES)
ROWS, GROUPS, SEEDS = 400, 40, 100
SLOPES = ["x0", "x1", "x2", "x3"]
# The noise of one row in the linear predictor, roughly. The horseshoe's unit is the standard error.
NOISE = {"poisson": 0.8, "gamma": 0.6, "hurdle_gamma": 0.7, "beta": 0.6, "bernoulli": 2.3, "categorical": 3}


class Simulated(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    slopes: pd.DataFrame


def simulate(family: str, grouped: bool, seed: int) -> Simulated:
    """Slopes, their interactions with `u` and the groups' effects are drawn from the model's priors.

    Half-Cauchy scales are cut off where a mean would overflow, or classes would separate.
    """
    rng = np.random.default_rng([seed, grouped, FAMILIES.index(family)])
    X = pd.DataFrame(rng.normal(size=(ROWS, 5)), columns=[*SLOPES, "u"])

    def half_cauchy(most: float, size: int | None = None) -> Any:
        return np.tan(rng.uniform(0, np.arctan(most), size))

    def predictor() -> tuple[np.ndarray, np.ndarray]:
        scales = rng.lognormal(np.log(horseshoe.MEDIAN), horseshoe.LOG_SD) * half_cauchy(5, 4)
        interactions = rng.normal(0, scales * NOISE.get(family, 1) / np.sqrt(ROWS))
        slopes = rng.normal(0, half_cauchy(0.7), 4) + interactions * X[["u"]].to_numpy()
        effects = grouped * rng.normal(0, half_cauchy(1.5), GROUPS)[np.arange(ROWS) % GROUPS]
        return np.sum(slopes * X[SLOPES].to_numpy(), axis=1) + 0.3 * X["u"].to_numpy() + effects, slopes

    (eta, slopes), other = predictor(), predictor()[0]
    y = _outcome(family, eta, other, rng)
    X = X.assign(group=np.arange(ROWS) % GROUPS) if grouped else X
    return Simulated(X, y, pd.DataFrame(slopes, columns=SLOPES))


def _outcome(family: str, eta: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`other` is the linear predictor of a zero, or of the third class."""
    match family:
        case "auto" | "gaussian":
            return eta + rng.normal(size=ROWS)
        case "t":
            return eta + rng.standard_t(4, ROWS)
        case "poisson":
            return rng.poisson(np.exp(eta))
        case "negativebinomial":
            return rng.poisson(rng.gamma(3, np.exp(eta) / 3))
        case "gamma":
            return rng.gamma(3, np.exp(eta) / 3)
        case "hurdle_gamma":
            return rng.gamma(3, np.exp(eta) / 3) * (rng.logistic(size=ROWS) > other - 1)
        case "beta":
            return rng.beta(15 * special.expit(eta), 15 * special.expit(-eta)).clip(1e-9, 1 - 1e-9)
        case "bernoulli":
            return 1 * (rng.logistic(size=ROWS) < eta)
        case _:
            return np.argmax(np.array([0 * eta, eta, other]) + rng.gumbel(size=(3, ROWS)), axis=0)


def fit(family: str, data: Simulated, **options: Any) -> Any:
    options |= {"covariates": ["u"], "groups": "group" if "group" in data.X else None}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if family in CLASSES:
            return ppl.BayesianPersonalizedClassifier(**options).fit(data.X, data.y)
        return ppl.BayesianPersonalizedRegressor(family=family, **options).fit(data.X, data.y)


def beside_nuts(family: str, grouped: bool) -> dict[str, float]:
    """Distances are in NUTS's standard deviations, and widths are those of 90% intervals over NUTS's."""
    data = simulate(family, grouped, 0)
    models = fit(family, data), fit(family, data, inference="nuts", chains=2)
    fast, sampled = (model.summary().filter(like="x", axis=0).to_numpy()[:, :3].T for model in models)
    distance = np.abs(fast[0] - sampled[0]) / (sampled[2] - sampled[1]) * 3.29
    widths = (fast[2] - fast[1]) / (sampled[2] - sampled[1])
    means = [model.coefficients(data.X).filter(like="x").to_numpy() for model in models]
    spans = [
        np.ptp([end.filter(like="x") for end in each.coefficient_interval(data.X)], 0) for each in models
    ]
    return {
        "slopes: largest distance": distance.max(),
        "slopes: least width": widths.min(),
        "slopes: most width": widths.max(),
        "rows: mean distance": np.mean(np.abs(means[0] - means[1]) / spans[1] * 3.29),
        "rows: mean width": np.mean(spans[0] / spans[1]),
        "chains mixed": models[1].converged_,
    }


def covered(family: str, grouped: bool, seed: int) -> dict[str, float]:
    data = simulate(family, grouped, seed)
    model, truth = fit(family, data), data.slopes.to_numpy()
    summary = model.summary()[: len(SLOPES)]
    lower, upper = (end.to_numpy()[:, : len(SLOPES)] for end in model.coefficient_interval(data.X))
    return {
        "average slopes": np.mean((summary["lower"] <= truth.mean(0)) & (truth.mean(0) <= summary["upper"])),
        "rows' slopes": np.mean((lower <= truth) & (truth <= upper)),
        "bias, in standard errors": np.mean(
            np.sign(truth.mean(0)) * (summary["estimate"] - truth.mean(0)) / (summary.upper - summary.lower)
        )
        * 3.29,
    }


def coverage(options: argparse.Namespace) -> None:
    families, seeds = (FAMILIES[:1], 2) if options.quick else (FAMILIES, SEEDS)
    cases = pd.MultiIndex.from_product(
        [families, [False, True], range(seeds)], names=["family", "groups", ""]
    )
    found = pd.DataFrame(run_tasks(covered, cases, options.out, options.jobs, package_stamp()), cases)
    publish(found.groupby(["family", "groups"], sort=False).mean(), "calibration_coverage", options.out)


def nuts(options: argparse.Namespace) -> None:
    if not options.quick:
        cases = pd.MultiIndex.from_product([FAMILIES, [False, True]], names=["family", "groups"])
        found = run_tasks(beside_nuts, cases, options.out, options.jobs, package_stamp())
        publish(pd.DataFrame(found, cases), "calibration_nuts", options.out)


def main(arguments: list[str] | None = None) -> None:
    run_parts(__doc__, [coverage, nuts], arguments)


if __name__ == "__main__":
    main()
