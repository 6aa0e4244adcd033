"""Simulated tables whose coefficients are known in every row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIZES = [(500, 2, 1), (500, 2, 3), (1000, 5, 3), (2500, 10, 5)]  # rows, predictors, covariates
TEST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Sample:
    """Predictors `x0, x1, …` and covariates `u0, u1, …`, the outcome, and each row's true slopes."""

    X: pd.DataFrame
    y: pd.Series
    coefficients: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Simulation:
    """`relevant` lists the covariates that some coefficient depends on. The true intercept is 0."""

    train: Sample
    test: Sample
    covariates: list[str]
    relevant: list[str]

    def recovery_error(self, estimated: pd.DataFrame) -> float:
        """The root mean squared error of the slopes estimated for the test rows."""
        truth = self.test.coefficients
        return float(np.sqrt(np.mean((estimated[truth.columns].to_numpy() - truth.to_numpy()) ** 2)))


def thresholds(rows: int, predictors: int, covariates: int, seed: int = 0, noise: float = 0.1) -> Simulation:
    """The authors' simulation: θ_j = 1{u > a_j} + b_j sin u, where u is one covariate drawn for each j."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(0.2, 0.8, predictors), rng.uniform(0, 1, predictors)
    c = rng.integers(covariates, size=predictors)
    return _simulate(lambda u: (u[:, c] > a) + b * np.sin(u[:, c]), rows, covariates, c, noise, rng)


def broken_curve(rows: int = 1000, seed: int = 0, noise: float = 0.1) -> Simulation:
    """Like the poster's figure: one covariate moves two slopes along an arc that jumps twice."""

    def slopes(u: np.ndarray) -> np.ndarray:
        angle = 1.5 * np.pi * u[:, 0]
        radius = np.where((u[:, 0] > 1 / 3) & (u[:, 0] < 2 / 3), 2.0, 1.0)
        return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

    return _simulate(slopes, rows, 1, np.array([0]), noise, np.random.default_rng(seed))


def interactions(rows: int = 2000, seed: int = 0, noise: float = 0.3) -> Simulation:
    """Two of four covariates act only as a pair, as latitude does with longitude: a wave and a disc."""

    def slopes(u: np.ndarray) -> np.ndarray:
        wave, disc = np.sin(7 * u[:, :2]).prod(axis=1), np.sum((u[:, :2] - 0.5) ** 2, axis=1) < 0.1
        return np.column_stack([wave, disc])

    return _simulate(slopes, rows, 4, np.array([0, 1]), noise, np.random.default_rng(seed))


def constant(rows: int, predictors: int, covariates: int, seed: int = 0, noise: float = 0.5) -> Simulation:
    """The same slopes in every row, so the covariates say nothing."""
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=predictors)
    return _simulate(lambda u: np.tile(theta, (len(u), 1)), rows, covariates, np.array([]), noise, rng)


def _simulate(
    slopes: Callable[[np.ndarray], np.ndarray],
    rows: int,
    covariates: int,
    relevant: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> Simulation:
    names = [f"u{k}" for k in range(covariates)]

    def draw(count: int) -> Sample:
        u = rng.uniform(0, 1, (count, covariates))
        theta = pd.DataFrame(slopes(u)).add_prefix("x")
        x = pd.DataFrame(rng.uniform(-1, 1, theta.shape), columns=theta.columns)
        y = (x * theta).sum(axis=1) + rng.normal(0, noise, count)
        return Sample(x.join(pd.DataFrame(u, columns=names)), y.rename("y"), theta)

    return Simulation(draw(rows), draw(TEST_ROWS), names, [names[k] for k in np.unique(relevant)])
