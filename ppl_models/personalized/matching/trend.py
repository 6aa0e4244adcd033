"""The start of the personalized fit: coefficients that vary smoothly with the distances to landmark rows.

`terms.features.Process` needs coordinates and a positive definite kernel. Here there are only distances, the
user's own among them, which may give neither.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.threads import row_blocks
from ...data.tables import find_sites
from .metric import Metric
from .selection import Rows
from .varying import even_directions, fit_population, fit_varying, principal_axes

LANDMARKS = 300
REACH = 3.0  # in typical distances: so far that the trend is additive unless the data ask for more
REWEIGHTINGS = 2
REWEIGHTING_ROWS = 5000
PROBES = 200
LEAST_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Trend:
    """exp(−ρ / REACH) to each landmark, less its mean over the training rows, times `loadings`."""

    landmarks: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    loadings: np.ndarray

    def __call__(self, metric: Metric, points: np.ndarray) -> np.ndarray:
        values = np.empty((len(points), self.loadings.shape[1]))
        for rows in row_blocks(len(points), LANDMARKS):
            values[rows] = self.at(metric.distances(self.weights, points[rows], self.landmarks))
        return values

    def at(self, distances: np.ndarray) -> np.ndarray:
        return (_similarity(distances, self.weights) - self.mean) @ self.loadings

    def times(self, matrix: np.ndarray) -> Trend:
        return replace(self, loadings=self.loadings @ matrix)


def fit_trend(metric: Metric, rows: Rows, scale: float, ridge: float) -> tuple[np.ndarray, Trend]:
    """The central coefficients, and the trend around them, whose prior standard deviation is `scale`.

    Rough fits on a sample tell the last one which covariates matter and which coefficients vary.
    """
    weights, directions = np.ones(len(metric.parts)), even_directions(rows.x.shape[1])
    if scale == 0:
        flat = Trend(rows.u[:1], weights, np.zeros(1), np.zeros((1, rows.x.shape[1])))
        return fit_population(rows, ridge).center, flat
    landmarks = rows.u[find_sites(rows.u)[1][:LANDMARKS]]

    def fit(some: Rows, count: int, tolerance: float) -> tuple[np.ndarray, Trend]:
        basis, features = _basis(metric, weights, landmarks[:count], some.u)
        found = fit_varying(some, features, scale * directions, ridge, tolerance)
        return found.center, basis.times(found.slopes)

    sample = rows[:REWEIGHTING_ROWS]
    for _ in range(REWEIGHTINGS):
        trend = fit(sample, LANDMARKS // 2, 1e-3)[1]
        weights = _matching_weights(metric, trend, rows.u[:PROBES], np.roll(sample.u, 1, axis=0)[:PROBES])
        # Repeated, this step is a penalty on the nuclear norm, which favours a low rank.
        squares, axes = principal_axes(trend(metric, rows.u[: 2 * PROBES]))
        spread = np.sqrt(squares) + 1e-6
        directions = axes * np.sqrt(spread / spread.sum())
    return fit(rows, LANDMARKS, 3e-5)


def tidy_weights(weights: np.ndarray) -> np.ndarray:
    """Weights with mean 1, rounded so that a change of units cannot reorder tied neighbours."""
    return (weights / weights.mean()).round(4) if weights.any() else np.ones_like(weights)


def _similarity(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.exp(distances * (-1 / (REACH * weights.sum())))


def _basis(
    metric: Metric, weights: np.ndarray, landmarks: np.ndarray, points: np.ndarray
) -> tuple[Trend, np.ndarray]:
    """Nyström features with a total variance of 1, as a function and at `points`."""
    values, axes = np.linalg.eigh(_similarity(metric.distances(weights, landmarks, landmarks), weights))
    # Missing values and a user's distance can give negative eigenvalues. Smaller ones are then noise too.
    whiten = axes / np.sqrt(np.abs(values) + max(-values[0], 0) + 1e-7 * values[-1])
    similar = _similarity(metric.distances(weights, points, landmarks), weights)
    mean = similar.mean(axis=0)
    similar -= mean
    features = similar @ whiten
    spread = np.sqrt(np.vdot(features, features) / len(points) + 1e-12)
    features /= spread
    return Trend(landmarks, weights, mean, whiten / spread), features


def _matching_weights(metric: Metric, trend: Trend, probes: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Match ρ to the squared change in the trend, on pairs of points that differ in one covariate alone."""
    distances = metric.distances(trend.weights, probes, trend.landmarks)
    before, changes = trend.at(distances), []
    for part, weight in zip(metric.parts, trend.weights, strict=True):
        moved = part.gap(donors[:, None], trend.landmarks) - part.gap(probes[:, None], trend.landmarks)
        changes.append(np.sum((trend.at(distances + weight * moved) - before) ** 2))
    matched = np.array(changes) / (metric.gaps(probes, donors).sum(axis=0) + 1e-9)
    return tidy_weights(matched + LEAST_WEIGHT * matched.mean() + 1e-18)
