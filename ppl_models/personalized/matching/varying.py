"""Ridge fits of coefficients that are linear in some features: with no features, the population model."""

from dataclasses import dataclass

import numpy as np

from . import objectives
from .optimizer import minimize
from .selection import Rows, Search

RIDGES = (1e-8, 1e-6, 1e-4, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)


@dataclass(frozen=True, eq=False)
class LinearCoefficients:
    """θ = center + features · slopes."""

    center: np.ndarray
    slopes: np.ndarray
    n_iter: int
    converged: bool

    def theta(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self.center + u[:, : len(self.slopes)] @ self.slopes


def fit_varying(
    rows: Rows, features: np.ndarray, directions: np.ndarray, ridge: float, tolerance: float = 1e-8
) -> LinearCoefficients:
    """The prior of each feature's slopes is `directions` times independent standard normals."""
    # Along principal axes the objective is nearly separable, so L-BFGS needs few steps.
    sd = prior_sd(rows, ridge)
    center_squares, center_axes = principal_axes(rows.x * sd)
    squares, axes = principal_axes(rows.x @ directions)
    feature_squares, feature_axes = principal_axes(features)
    to_center, to_slopes = sd[:, None] * center_axes, directions @ axes
    information = rows.curvature * len(rows)
    steps = {
        "center": (1 + information * center_squares) ** -0.5,
        "slopes": (1 + information * np.outer(feature_squares, squares)) ** -0.5,
    }
    data = {
        "x": rows.x @ to_center,
        "x_varying": rows.x @ to_slopes,
        "features": features @ feature_axes,
        "y": rows.y,
    }
    start = {name: np.zeros_like(step) for name, step in steps.items()}
    found = minimize(objectives.varying, start, steps, data, rows.binary, tolerance)
    slopes = feature_axes @ found.values["slopes"] @ to_slopes.T
    return LinearCoefficients(to_center @ found.values["center"], slopes, len(found.history), found.converged)


def fit_population(rows: Rows, ridge: float) -> LinearCoefficients:
    return fit_varying(rows, np.empty((len(rows), 0)), np.empty((rows.x.shape[1], 0)), ridge, 1e-12)


def population(rows: Rows, x: np.ndarray, u: np.ndarray, ridge: float) -> np.ndarray:
    return fit_population(rows, ridge).theta(x, u)


def choose_ridge(search: Search) -> float:
    """The population model's penalty. Wide tables have plateaus, so every value is tried."""
    return min(ridges(search.rows), key=lambda ridge: search.losses(population, {"ridge": ridge}).mean())


def ridges(rows: Rows) -> tuple[float, ...]:
    if rows.x.shape[1] == 1:
        return (1.0,)
    if len(rows) < 2 * rows.x.shape[1]:  # too few to pin down every coefficient
        return RIDGES[3:]
    if not rows.binary:
        return RIDGES
    # Separable classes need a real penalty, but none that swamps what collinear columns explain together.
    squares = principal_axes(rows.x)[0]
    return tuple(ridge for ridge in RIDGES if ridge >= 0.01 * min(10 * squares[squares > 1e-12].min(), 1))


def ridges_near(rows: Rows, ridge: float) -> list[float]:
    """The steps from the population's ridge. Penalties above the number of rows form a plateau to skip."""
    return [each for each in ridges(rows) if 0.1 <= each <= len(rows) or each >= ridge]


def prior_sd(rows: Rows, ridge: float) -> np.ndarray:
    return np.append(np.full(rows.x.shape[1] - 1, ridge**-0.5), objectives.INTERCEPT_SD)


def even_directions(terms: int) -> np.ndarray:
    """A prior with a total variance of 1, half of it for the intercept if there are slopes too."""
    shares = np.append(np.full(terms - 1, 1 / max(terms - 1, 1)), 1)
    return np.diag(np.sqrt(shares / shares.sum()))


def principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean square of the rows along each principal axis, largest first, and the axes as columns."""
    if len(matrix) < matrix.shape[1]:
        _, singular, axes = np.linalg.svd(matrix, full_matrices=False)
        return singular**2 / len(matrix), axes.T
    squares, axes = np.linalg.eigh(matrix.T @ matrix / len(matrix))
    return np.maximum(squares[::-1], 0), np.ascontiguousarray(axes[:, ::-1])
