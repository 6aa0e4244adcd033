"""The Bayesian model's tables and generators, each fixed before any model was scored on it.

Those in `SET_ASIDE` were not scored while it was designed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from .. import datasets
from . import r_tables, tables
from .simulations import SIZES, TEST_ROWS, Sample, Simulation, broken_curve, constant, thresholds
from .tables import Task

ENOUGH_TEST_ROWS = 1000

Slopes = Callable[[pd.DataFrame], list[pd.Series]]


def splits(task: Task) -> list[tuple[np.ndarray, np.ndarray]]:
    """As many of the five folds as it takes to test on enough rows."""
    folds = task.splits()
    return folds[: -(-ENOUGH_TEST_ROWS // len(folds[0][1]))]


def loss(task: Task, predictions: list[np.ndarray]) -> float:
    """The squared error, or for classes the log loss, over the test rows of `splits`."""
    y = np.concatenate([task.y.iloc[test] for _, test in splits(task)])
    predicted = np.concatenate(predictions)
    return float(log_loss(y, predicted) if task.classification else np.mean((y - predicted) ** 2))


def with_gaps(task: Task) -> Task:
    """A random fifth of the predictors' cells are missing, in training and test rows alike."""
    cells = task.frame[task.predictors]
    missing = np.random.default_rng(0).random(cells.shape) < 0.2
    return replace(task, frame=task.frame.assign(**cells.mask(missing)))


def bikes() -> Task:
    """Hourly rentals from the weather, whose effects vary with the hour and the calendar."""
    frame = datasets.bikes().astype({"weekday": "category"})
    weather = ["temp", "hum", "windspeed", "weathersit"]
    return Task(frame, "cnt", weather, ["hr", "workingday", "weekday", "dteday"])


def crime() -> Task:
    """Violent crime from 98 census columns, by state and size of community."""
    frame = datasets.crime().astype({"state": "category"})
    return _all_others(frame, "ViolentCrimesPerPop", ["state", "population"])


def concrete() -> Task:
    """Strength from the mixture and its age. No covariates are named, so the predictors serve."""
    return _all_others(datasets.concrete(), "strength", [])


def airfoil() -> Task:
    """Sound pressure from the conditions in the wind tunnel. The predictors serve as covariates."""
    return _all_others(datasets.airfoil(), "sound_pressure", [])


def wine() -> Task:
    """The tasters' score from chemistry, whose effects vary with the style of wine."""
    frame = pd.concat([datasets.wine(each).assign(colour=each) for each in ("red", "white")])
    return _all_others(frame.reset_index(drop=True), "quality", ["colour", "alcohol", "residual sugar"])


def good_wine() -> Task:
    """Whether that score is 6 or more."""
    task = wine()
    frame = task.frame.assign(good=(task.y >= 6).astype(int))
    return Task(frame, "good", task.predictors, task.covariates, classification=True)


def baltimore() -> Task:
    """Dubin's house prices with their coordinates, which come with libpysal, a dependency of mgwr."""
    from geopandas import read_file
    from libpysal.examples import get_path

    predictors = ["NROOM", "NBATH", "PATIO", "FIREPL", "AC", "GAR", "AGE", "LOTSZ", "SQFT"]
    return Task(pd.DataFrame(read_file(get_path("baltim.dbf"))), "PRICE", predictors, ["X", "Y"])


def _all_others(frame: pd.DataFrame, outcome: str, covariates: list[str]) -> Task:
    return Task(frame, outcome, [name for name in frame if name not in (outcome, *covariates)], covariates)


def surfaces(seed: int) -> Simulation:
    """Smooth surfaces over two of four covariates: a plane, a hill and a wave, beside a constant."""

    def slopes(u: pd.DataFrame) -> list[pd.Series]:
        hill = 2 * np.exp(-8 * ((u.u0 - 0.5) ** 2 + (u.u1 - 0.5) ** 2))
        return [u.u0 + u.u1, hill, np.sin(5 * u.u0) * np.cos(4 * u.u1), 1 + 0 * u.u0]

    return _simulate(slopes, 1000, 4, 0.5, np.random.default_rng(seed))


def interactions(seed: int) -> Simulation:
    """A product, a corner, and a curve that a jump switches on, among six covariates."""

    def slopes(u: pd.DataFrame) -> list[pd.Series]:
        corner = 1.0 * (u.u2 > 0.4) * (u.u3 > 0.5)
        return [6 * (u.u0 - 0.5) * (u.u1 - 0.5), corner, np.sin(6 * u.u4) * (u.u0 > 0.5)]

    return _simulate(slopes, 1500, 6, 0.3, np.random.default_rng(seed))


def levels(seed: int) -> Simulation:
    """Random slopes over 150 levels of unequal size, and a trend in a number."""
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=(2, 150))

    def slopes(u: pd.DataFrame) -> list[pd.Series]:
        level = u.u0.to_numpy(dtype=int)
        return [1 + 0.7 * effects[0, level] + 0 * u.u1, u.u1 + 0.3 * effects[1, level], -1 + 0 * u.u1]

    return _simulate(slopes, 2000, 3, 0.5, rng, lambda u: u.assign(u0=_levels(u.u0**2, 150)))


def ridges(seed: int) -> Simulation:
    """Slopes that follow weighted sums of all five covariates, as a neural network's would."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(3, 5))
    return _simulate(lambda u: [np.tanh(1.5 * (u - 0.5) @ each) for each in directions], 1500, 5, 0.3, rng)


def fields(seed: int) -> Simulation:
    """Gaussian random fields over a map, at a long, a middle and a short range."""
    rng = np.random.default_rng(seed)
    waves = [(rng.normal(0, 1 / reach, (2, 200)), rng.uniform(0, 7, 200)) for reach in (0.5, 0.2, 0.1)]
    return _simulate(lambda u: [np.cos(u @ w + b).sum(axis=1) / 10 for w, b in waves], 2000, 2, 0.5, rng)


def rush_hours(seed: int) -> Simulation:
    """Two peaks on five kinds of day and one on the other two, and a slope that is on at night."""

    def slopes(u: pd.DataFrame) -> list[pd.Series]:
        def peak(hour: float, width: float) -> pd.Series:
            return 2 * np.exp(-(((u.u0 - hour) / width) ** 2))

        daily = (peak(8, 1.5) + peak(17, 2)).where(u.u1.astype(int) < 5, peak(14, 4))
        return [daily, 1.0 * ((u.u0 < 6) | (u.u0 > 21)), u.u2**2]

    def calendar(u: pd.DataFrame) -> pd.DataFrame:
        return u.assign(u0=np.floor(24 * u.u0), u1=_levels(u.u1, 7))

    return _simulate(slopes, 2000, 4, 0.5, np.random.default_rng(seed), calendar)


def regions(seed: int) -> Simulation:
    """A disc, a slanted border and a chessboard: jumps that follow no single covariate."""

    def slopes(u: pd.DataFrame) -> list[pd.Series]:
        disc = (u.u0 - 0.5) ** 2 + (u.u1 - 0.5) ** 2 < 0.1
        return [1.0 * disc, 1.0 * (u.u0 > u.u1), 1.0 * ((u.u0 > 0.5) ^ (u.u2 > 0.5))]

    return _simulate(slopes, 1500, 3, 0.3, np.random.default_rng(seed))


def _levels(uniform: pd.Series, count: int) -> pd.Series:
    return (count * uniform).astype(int).astype("category")


def _simulate(
    slopes: Slopes,
    rows: int,
    covariates: int,
    noise: float,
    rng: np.random.Generator,
    recode: Callable[[pd.DataFrame], pd.DataFrame] = lambda u: u,
) -> Simulation:
    total = rows + TEST_ROWS
    u = recode(pd.DataFrame(rng.uniform(0, 1, (total, covariates))).add_prefix("u"))
    theta = pd.DataFrame(np.column_stack(slopes(u))).add_prefix("x")
    x = pd.DataFrame(rng.normal(size=theta.shape), columns=theta.columns)
    y = ((x * theta).sum(axis=1) + rng.normal(0, noise, total)).rename("y")
    train, test = (Sample(x.join(u)[part], y[part], theta[part]) for part in (slice(rows), slice(rows, None)))
    return Simulation(train, test, list(u.columns), [])


TASKS: dict[str, Callable[[], Task]] = {
    **tables.TASKS,
    **{f.__name__: f for f in (bikes, crime, concrete, airfoil, wine, good_wine, baltimore)},
    **{f.__name__: f for f in (*r_tables.DEVELOPMENT, *r_tables.SET_ASIDE)},
}
GENERATORS: dict[str, Callable[[int], Simulation]] = {
    **{f"thresholds {n}, {p}, {k}": partial(thresholds, n, p, k) for n, p, k in SIZES},
    "constant": partial(constant, 1000, 5, 3),
    "broken_curve": partial(broken_curve, 1000),
    **{f.__name__: f for f in (surfaces, interactions, levels, ridges, fields, rush_hours, regions)},
}
SPATIAL = {"georgia", "baltimore", "quakes"}
SET_ASIDE = {
    *(f.__name__ for f in r_tables.SET_ASIDE),
    *("broken_curve", "fields", "rush_hours", "regions"),
}
