"""Outcomes with known slopes, built from real tables' own columns and residuals."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import SplineTransformer, scale

from .. import datasets
from . import mgcv
from .tables import Task

ROWS = 400
# The R table, the outcome, the predictors and the covariates. The first covariate has two levels, and the
# second is a number that goes with the first predictor.
TABLES = [
    ("ISLR College", "Outstate", "Room.Board PhD Top10perc", "Private Grad.Rate perc.alumni"),
    ("Ecdat Computers", "price", "hd speed", "cd trend ads"),
    ("AER CreditCard", "expenditure", "income active", "owner age months"),
    ("AER CASchools", "read", "lunch english expenditure", "grades income students"),
]
NULLS = (
    "skewed noise",
    "uneven noise",
    "curved predictors",
    "named clusters",
    "unnamed clusters",
    "autocorrelation",
)


@dataclass(frozen=True, eq=False)
class Planted:
    """`slope` is the first predictor's in each row. It is `difference` higher at `above` than at `below`."""

    task: Task
    slope: np.ndarray
    above: dict[str, float]
    below: dict[str, float]
    difference: float


def null(kind: str, seed: int) -> Task:
    """No slope varies. The column `cluster` is in the frame only if the model is to be told of it."""
    rng = np.random.default_rng(seed)
    if kind.endswith("clusters"):
        task = _clustered(rng)
        return task if kind == "named clusters" else replace(task, frame=task.frame.drop(columns="cluster"))
    if kind == "autocorrelation":
        return _hourly(rng)
    task = _sample(seed, rng)
    line = _additive(task, task.covariates).fitted
    curves, residuals, _ = _additive(task, task.covariates + task.predictors)
    if kind == "uneven noise":  # each residual stays in its row
        return _with_outcome(task, line + residuals * rng.choice([-1, 1], ROWS))
    if kind == "curved predictors":
        line = curves + 0.5 * residuals.std() * scale(task.X.iloc[:, 0].astype(float)) ** 2
    return _with_outcome(task, line + rng.permutation(residuals))


def planted(size: float, seed: int) -> Planted:
    """The first slope differs by `size` standard errors: those of least squares on the true model.

    Seeds take turns among the tables, and between a difference of two groups and a trend in a number.
    """
    rng = np.random.default_rng(seed)
    task = _sample(seed, rng)
    name = task.covariates[seed // len(TABLES) % 2]
    line, _, slope = _additive(task, task.covariates)
    noise = rng.permutation(_additive(task, task.covariates + task.predictors).residuals)
    x, u = task.X.iloc[:, 0] - task.X.iloc[:, 0].mean(), task.X[name] - task.X[name].mean()
    unexplained = x * u - LinearRegression().fit(task.X, x * u).predict(task.X)
    rate = size * noise.std() / np.linalg.norm(unexplained)
    below, above = (0.0, 1.0) if task.X[name].nunique() == 2 else task.X[name].quantile([0.1, 0.9])
    task = _with_outcome(task, line + rate * x * u + noise)
    return Planted(task, slope + rate * u.to_numpy(), {name: above}, {name: below}, rate * (above - below))


def mgcv_p_values(size: float, seeds: int) -> list[float]:
    """The smallest p-value among the terms by which the first slope could vary."""
    jobs = []
    for seed in range(seeds):
        task = planted(size, seed).task
        rows = mgcv.encode(task.X, task.covariates, np.arange(ROWS)).assign(y=task.y.to_numpy())
        # `pc` takes the constant slope out of each smooth, so that its test is of variation alone.
        terms = [f"s({u}, k=5)" for u in ("u1", "u2")]
        for x in rows.filter(like="x"):
            terms += [f"{x} * u0", *(f"s({u}, by={x}, k=5, pc=0)" for u in ("u1", "u2"))]
        jobs.append(mgcv.Job("y ~ " + " + ".join(terms), rows, discrete=False))
    return [fit.p_values.filter(regex="x0:|:x0").min() for fit in mgcv.run(jobs)]


@cache
def _table(source: str) -> pd.DataFrame:
    return datasets.r_table(*source.split())


def _sample(seed: int, rng: np.random.Generator) -> Task:
    source, outcome, predictors, covariates = TABLES[seed % len(TABLES)]
    frame = _table(source).sample(ROWS, random_state=rng, ignore_index=True)
    two_levels = covariates.split()[0]
    frame[two_levels] = pd.factorize(frame[two_levels], sort=True)[0]
    return Task(frame, outcome, predictors.split(), covariates.split())


def _clustered(rng: np.random.Generator) -> Task:
    """Pupils in schools. The schools' effects are shuffled among them, and the rest among the pupils."""
    frame = _table("mlmRev Hsb82").rename(columns={"school": "cluster"})
    frame = frame[frame["cluster"].isin(rng.choice(frame["cluster"].unique(), 40, replace=False))]
    frame = frame.sample(ROWS, random_state=rng, ignore_index=True)
    codes = {name: pd.factorize(frame[name], sort=True)[0] for name in ("cluster", "minrty", "sector", "sx")}
    task = Task(frame.assign(**codes), "mAch", ["ses", "minrty"], ["sector", "meanses", "sx"])
    line, residuals, _ = _additive(task, [])
    # The schools' mean residuals are doubled, to make the clustering strong.
    school = codes["cluster"]
    effects = np.bincount(school, residuals) / np.bincount(school)
    return _with_outcome(
        task, line + 2 * rng.permutation(effects)[school] + rng.permutation(residuals - effects[school])
    )


def _hourly(rng: np.random.Generator) -> Task:
    """Consecutive hours of bike rentals, with the residuals of another stretch of hours."""
    hours = datasets.bikes().eval("riders = log(cnt)")
    lines, residuals, tasks = [], [], []
    for start in rng.integers(len(hours) - ROWS, size=2):
        frame = hours[start : start + ROWS].reset_index(drop=True).assign(time=np.arange(ROWS))
        tasks.append(Task(frame, "riders", ["temp", "hum", "windspeed"], ["hr", "time"]))
        lines.append(_additive(tasks[-1], ["hr"]).fitted)
        # Less each hour's own mean on working and other days, so that no daily pattern is left.
        left = frame["riders"] - lines[-1]
        residuals.append(left - left.groupby([frame["hr"], frame["workingday"]]).transform("mean"))
    return _with_outcome(tasks[0], lines[0] + residuals[1])


class Additive(NamedTuple):
    fitted: np.ndarray
    residuals: np.ndarray
    first_slope: float


def _additive(task: Task, curved: list[str]) -> Additive:
    """Least squares on a line in every column, and a spline in those that are `curved`."""
    blocks = [task.X.to_numpy(dtype=float)]
    for name in curved:
        if task.X[name].nunique() > 5:
            blocks.append(SplineTransformer(n_knots=3, knots="quantile").fit_transform(task.X[[name]]))
    design, y = np.hstack(blocks), task.y.to_numpy()
    spread = design.std(axis=0)
    fit = Ridge(alpha=0.1).fit(design / spread, y)
    fitted = fit.predict(design / spread)
    return Additive(fitted, y - fitted, fit.coef_[0] / spread[0])


def _with_outcome(task: Task, y: Any) -> Task:
    return replace(task, frame=task.frame.assign(**{task.outcome: y}))
