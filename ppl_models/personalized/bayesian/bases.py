"""The shapes that a coefficient's variation can take: smooth functions and steps of a few coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from ...core.threads import row_blocks
from .coordinates import Coordinates
from .density import correlation

if TYPE_CHECKING:
    from .expansion import Rows

Kernel = tuple[tuple[int, float], ...]  # axes, each with its length scale
Key = tuple[Kernel, bool]  # and whether there is a carrier
TOLERANCE = 1e-5  # of a kernel's variance, which its landmarks may leave unexplained
PCA_ROWS = 3000
CACHE_CELLS = 64_000


@dataclass(frozen=True, eq=False)
class Smooth:
    """A Gaussian process's leading principal components, from its kernel at some landmark rows.

    `spectrum` holds their mean squares over the training rows, and `center` their means. The basis is
    `complete` if more landmarks would add nothing. With a `carrier`, a basis of one positive feature,
    the process is multiplied by that feature: the variation is then large where the outcome is.
    """

    kernel: Kernel
    categorical: np.ndarray
    landmarks: np.ndarray
    projection: np.ndarray
    center: np.ndarray
    spectrum: np.ndarray
    complete: bool
    carrier: "Smooth | None" = None
    bounds: tuple[float, float] | None = None

    @classmethod
    def fit(cls, kernel: Kernel, u: np.ndarray, coordinates: Coordinates, size: int) -> "Smooth":
        """From rows in random order, so that the first `size` distinct ones favour common values."""
        axes = [axis for axis, _ in kernel]
        categorical, points = coordinates.categorical[axes], coordinates.filled(u[:, axes], axes)
        _, first, counts = np.unique(_fingerprints(points), return_index=True, return_counts=True)
        order = np.lexsort([first, -counts])[: max(PCA_ROWS, size)]
        points, share = points[first[order]], counts[order] / counts[order].sum()
        pool = points[:size]
        # A slope on the diagonal breaks ties between pivots in favour of the earlier row.
        among = _kernel(kernel, categorical, pool, pool) + np.diag(np.linspace(1e-8, 0, len(pool)))
        root, pivots, rank, _ = linalg.lapack.dpstrf(among, tol=TOLERANCE)
        landmarks = pool[pivots[:rank] - 1]
        whiten = linalg.lapack.dtrtri(np.triu(root[:rank, :rank]))[0]
        features = _kernel(kernel, categorical, points, landmarks) @ whiten
        center = share @ features
        features *= np.sqrt(share)[:, None]
        spectrum, rotation = (each[..., ::-1] for each in np.linalg.eigh(features.T @ features))
        complete = bool(len(points) <= size or spectrum.sum() > 1 - 10 * TOLERANCE)
        return cls(
            kernel, categorical, landmarks, whiten @ rotation, center @ rotation, spectrum.copy(), complete
        )

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(sorted({*dict(self.kernel), *(self.carrier.axes if self.carrier else ())}))

    @property
    def key(self) -> Key:
        return self.kernel, self.carrier is not None

    @property
    def shape(self) -> str:
        return "levels" if self.categorical.all() else "smooth"

    def features(self, rows: "Rows") -> np.ndarray:
        def similarity(points: np.ndarray) -> np.ndarray:
            _, first, back = np.unique(_fingerprints(points), return_index=True, return_inverse=True)
            return (_kernel(self.kernel, self.categorical, points[first], self.landmarks) @ self.projection)[
                back
            ]

        features = averaged(similarity, rows, list(dict(self.kernel)))
        if self.carrier:
            features *= rows.features(self.carrier)
        features -= self.center
        return features.clip(*self.bounds) if self.bounds else features

    def leftover(self, rows: "Rows", rank: int) -> np.ndarray:
        """The share of the prior variance that the leading features miss: all of it, far from the data."""
        carried = np.square(rows.features(self)[:, :rank] + self.center[:rank]).sum(axis=1)
        whole = rows.features(self.carrier)[:, 0] ** 2 if self.carrier else 1
        return (whole - carried).clip(min=0)

    def truncated(self, rank: int) -> "Smooth":
        kept = {name: getattr(self, name)[..., :rank].copy() for name in ("projection", "center", "spectrum")}
        return replace(self, **kept)

    def carried(self, carrier: "Smooth | None", rows: "Rows") -> "Smooth":
        if carrier is None:
            return self
        basis = replace(self, carrier=carrier, center=np.zeros_like(self.center))
        return replace(basis, center=basis.features(rows).mean(axis=0))

    def as_carrier(self, weights: np.ndarray, rows: "Rows") -> "Smooth":
        """The function with these weights, moved to start near 0 and scaled to a mean square of 1.

        It carries no uncertainty of its own, so it is held within its training range.
        """
        projection = self.projection[:, : len(weights)] @ weights[:, None]
        values = replace(self, projection=projection, center=np.zeros(1)).features(rows)
        floor = np.quantile(values, 0.02) - values.std() / 10
        scale = np.sqrt(np.mean((values - floor) ** 2))
        bounds = (float((values.min() - floor) / scale), float((values.max() - floor) / scale))
        return replace(self, projection=projection / scale, center=np.array([floor / scale]), bounds=bounds)


@dataclass(frozen=True)
class Edge:
    """A step up (`side` 1) or down (−1) along an axis, at a place uniform within `blur` of `at`."""

    axis: int
    at: float
    blur: float
    side: int = 1


@dataclass(frozen=True)
class Box:
    """The probability that a row lies inside every edge, less its mean over the training rows."""

    edges: tuple[Edge, ...]
    center: float = 0.0
    shape = "step"

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(edge.axis for edge in self.edges)

    @property
    def spectrum(self) -> np.ndarray:
        return np.array([self.center * (1 - self.center)])

    @property
    def key(self) -> tuple[Edge, ...]:
        return self.edges

    def features(self, rows: "Rows") -> np.ndarray:
        at, slope = np.array([(edge.at, edge.side / (2 * edge.blur)) for edge in self.edges]).reshape(-1, 2).T

        def inside(points: np.ndarray) -> np.ndarray:
            return (0.5 + slope * (points - at)).clip(0, 1).prod(axis=1, keepdims=True)

        return averaged(inside, rows, list(self.axes)) - self.center

    def leftover(self, rows: "Rows", rank: int) -> np.ndarray:
        inside = rows.features(self)[:, 0] + self.center
        return (inside * (1 - inside)).clip(min=0)

    def truncated(self, rank: int) -> "Box":
        return self


Basis = Smooth | Box


def _kernel(kernel: Kernel, categorical: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    lengths, numbers = np.array([length for _, length in kernel]), ~categorical
    correlations, scaled = np.empty((len(left), len(right))), right[:, numbers] / lengths[numbers]
    for block in row_blocks(len(left), len(right), CACHE_CELLS):
        squared = cdist(left[block, numbers] / lengths[numbers], scaled, "sqeuclidean")
        for k in np.flatnonzero(categorical):
            squared += (left[block, k, None] != right[:, k]) / lengths[k] ** 2
        correlations[block] = correlation()(squared)[0]
    return correlations


def _fingerprints(points: np.ndarray) -> np.ndarray:
    """One number for each point, so that equal points are found by a plain sort."""
    return points @ np.exp(np.sin(np.arange(points.shape[1])))


def averaged(function: Callable[[np.ndarray], np.ndarray], among: "Rows", axes: list[int]) -> np.ndarray:
    """The function of each row's point on the axes, averaged over the fills where one is missing."""
    points, fills = among.u[:, axes], among.coordinates.fills[:, axes]
    missing = np.isnan(points)
    values = function(np.where(missing, fills[0], points))
    if (rows := missing.any(axis=1)).any():
        others = sum(function(np.where(missing[rows], fill, points[rows])) for fill in fills[1:])
        values[rows] = (values[rows] + others) / len(fills)
    return values
