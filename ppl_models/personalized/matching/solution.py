"""The MAP fit of low-rank personalized regression, and the coefficients that it gives new rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...core.threads import row_blocks
from ...data.tables import find_sites
from . import objectives
from .metric import Metric
from .neighbours import Forest
from .optimizer import minimize
from .selection import Rows
from .trend import Trend, tidy_weights
from .varying import principal_axes, prior_sd

REFRESHES = 1
TOLERANCE = 3e-5
METRIC_PRIOR = 0.03


@dataclass(frozen=True, eq=False)
class Start:
    """What all fits from one trend share. `candidates` lists the sites nearest to each site."""

    center: np.ndarray
    trend: Trend
    axes: np.ndarray
    site: np.ndarray
    site_trend: np.ndarray
    forest: Forest
    candidates: np.ndarray
    neighbours: int

    @classmethod
    def build(cls, metric: Metric, rows: Rows, center: np.ndarray, trend: Trend, neighbours: int) -> Start:
        site, first = find_sites(rows.u)
        forest = Forest.grow(metric, trend.weights, rows.u[first])
        found = forest.nearest(metric, trend.weights, forest.points, 2 * neighbours + 1)[0]
        # Drop each site from its own list, or the farthest if missing values have pushed it out.
        itself_last = np.argsort(found == np.arange(len(first))[:, None], axis=1, kind="stable")
        candidates = np.take_along_axis(found, itself_last, axis=1)[:, :-1]
        site_trend = trend(metric, forest.points)
        # A trace of the predictors orders the axes along which the trend is flat.
        axes = principal_axes(np.vstack([site_trend[site], 1e-3 * rows.x * rows.y[:, None]]))[1]
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        return cls(center, trend, axes, site, site_trend, forest, candidates, neighbours)


@dataclass(frozen=True, eq=False)
class Matching:
    """θ = center + Z · dictionary, where a site's Z is the trend plus its own departure from it."""

    center: np.ndarray
    dictionary: np.ndarray
    trend: Trend
    departures: np.ndarray
    weights: np.ndarray
    forest: Forest
    neighbours: int
    history: np.ndarray
    converged: bool

    @property
    def n_iter(self) -> int:
        return len(self.history)

    def theta(self, metric: Metric, points: np.ndarray) -> np.ndarray:
        """New rows get the Z of their neighbours, each carried along the trend to the new row."""
        Z = self.trend(metric, points)
        for rows in row_blocks(len(points), self.neighbours * Z.shape[1]):
            found, distances = self.forest.nearest(metric, self.weights, points[rows], self.neighbours + 1)
            # Shares fall to 0 at the first site left out, so the order of ties cannot matter. A row that is
            # equally far from all sites gets the trend alone.
            shares = distances[:, -1:] - distances
            shares /= shares.sum(axis=1, keepdims=True) + 1e-3 * distances[:, -1:] + 1e-300
            Z[rows] += np.einsum("ij,ijk->ik", shares, self.departures[found])
        return self.center + Z @ self.dictionary


def fit_matching(
    metric: Metric,
    rows: Rows,
    start: Start,
    *,
    rank: int,
    freedom: float,
    gamma: float,
    l1: float,
    ridge: float,
    max_iter: int,
) -> Matching:
    axes = start.axes[:, :rank]
    trend = start.site_trend @ axes
    data = {
        "x": rows.x,
        "y": rows.y,
        "site": _one_per_row(start.site, len(trend)),
        "trend": trend,
        "prior_sd": prior_sd(rows, ridge),
        "freedom": float(freedom),
        "l1": float(l1),
        "gamma": gamma / start.neighbours,
        **_nearest_pairs(metric, start, trend),
    }
    rho = data["gaps"].sum(axis=1)
    apart = np.hypot(np.linalg.norm(data["pairs"] @ trend, axis=1), objectives.SMOOTHING)
    # The prior on the metric grows with the pairs' term, so it means the same at any size and any gamma.
    data["upsilon"] = 1e-3 + METRIC_PRIOR * data["gamma"] * np.sum(np.maximum(apart, 0.1) ** 2)
    values = {
        "center": start.center,
        "departures": np.zeros_like(trend),
        "directions": 0.9999 * axes.T,  # just inside the bound on Q, so that it is free to shrink
        "unit": apart @ rho / (rho @ rho + 1e-300),
        "stretch": np.ones(len(metric.parts)),
    }
    per_site = rows.curvature * np.bincount(start.site)
    steps = {
        "center": (per_site.sum() + data["prior_sd"] ** -2) ** -0.5,
        "departures": (1 + freedom**2 * (per_site[:, None] + 2 * gamma)) ** -0.5,
        "directions": (1 + per_site @ (trend**2 + min(freedom, 0.1) ** 2))[:, None] ** -0.5,
        "unit": (1e-9 + data["gamma"] * (rho @ rho)) ** -0.5,
        "stretch": data["upsilon"] ** -0.5,
    }
    history: list[float] = []
    for refresh in range(REFRESHES + 1):
        if refresh:
            data |= _nearest_pairs(metric, start, trend + freedom * values["departures"])
        found = minimize(objectives.personalized, values, steps, data, rows.binary, TOLERANCE, max_iter)
        values, history = found.values, history + found.history
    Q = values["directions"] / np.maximum(np.linalg.norm(values["directions"], axis=1, keepdims=True), 1)
    departures = freedom * values["departures"]
    # What all rows share belongs in the centre, where a row without neighbours gets it too.
    shared = np.average(departures, axis=0, weights=per_site)
    return Matching(
        values["center"] + shared @ Q,
        Q,
        start.trend.times(axes),
        departures - shared,
        tidy_weights(start.trend.weights * np.abs(values["stretch"])),
        start.forest,
        start.neighbours,
        np.array(history),
        found.converged,
    )


def _nearest_pairs(metric: Metric, start: Start, Z: np.ndarray) -> dict[str, np.ndarray]:
    """Pair each site with the candidates that are nearest in Z, so that few pairs straddle a jump."""
    apart = np.zeros(start.candidates.shape)
    for column, others in enumerate(start.candidates.T):
        apart[:, column] = np.linalg.norm(Z - Z[others], axis=1)
    nearest = np.argsort(apart.round(6), axis=1, kind="stable")[:, : start.neighbours]
    first = np.repeat(np.arange(len(Z)), nearest.shape[1])
    second = np.take_along_axis(start.candidates, nearest, axis=1).ravel()
    points = start.forest.points
    return {
        "pairs": _one_per_row(first, len(Z)) - _one_per_row(second, len(Z)),
        "gaps": metric.gaps(points[first], points[second]) * start.trend.weights,
    }


def _one_per_row(columns: np.ndarray, width: int) -> sparse.csr_matrix:
    rows = len(columns)
    return sparse.csr_matrix((np.ones(rows), columns, np.arange(rows + 1)), shape=(rows, width))
