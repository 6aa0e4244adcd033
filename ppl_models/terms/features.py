"""Functions of a few coordinates as finite sets of features: processes, plain contrasts and steps.

Each has `features(inputs)`, centred on the training rows; `spectrum`, their mean squares there, largest
first; and `leftover`, the share of the prior variance that the leading features do not carry.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from ..data.coordinates import Coordinates
from ..data.tables import find_sites

Kernel = tuple[tuple[int, float], ...]  # axes, each with its length scale
UNRELATED = 0.01  # the length at which the levels of a category share nothing
TOLERANCE = 1e-5  # of a kernel's variance, which its inducing points may leave unexplained
FEW_POINTS = 50  # inducing points, with which looking for equal rows costs more than it saves
POINTS_PER_COMPONENT, MIN_POINTS = 3, 400
BLOCK_ROWS, KEPT_BLOCKS = 6000, 5


@dataclass(eq=False)
class Inputs:
    """Standardized terms, with the intercept last, and coordinates. Features are computed once.

    Where a coordinate is missing, its typical values are moved and scaled by `guesses`: 2 × rows × axes.
    """

    x: np.ndarray
    u: np.ndarray
    coordinates: Coordinates
    cache: dict[Basis, np.ndarray] = field(default_factory=dict)
    kept: dict[int, Inputs] = field(default_factory=dict)
    guesses: np.ndarray | None = None
    points: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | np.ndarray) -> Inputs:
        guesses = None if self.guesses is None else self.guesses[:, rows]
        return Inputs(self.x[rows], self.u[rows], self.coordinates, guesses=guesses)

    def features(self, basis: Basis) -> np.ndarray:
        if basis not in self.cache:
            self.cache[basis] = np.asfortranarray(basis.features(self))
        return self.cache[basis]

    def distinct(self, axes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The first rows' distinct points on the axes and their counts, commonest first."""
        if axes not in self.points:
            points = self.coordinates.filled(self.u[: KEPT_BLOCKS * BLOCK_ROWS, axes], list(axes))
            site, first = find_sites(points)
            order = np.argsort(-(counts := np.bincount(site)), kind="stable")
            self.points[axes] = points[first[order]], counts[order]
        return self.points[axes]

    def blocks(self, count: int | None = None) -> Iterator[tuple[slice, Inputs]]:
        """A few thousand rows at a time. The first few blocks keep their features from pass to pass."""
        for k, start in enumerate(range(0, min(len(self), count or len(self)), BLOCK_ROWS)):
            rows = slice(start, start + BLOCK_ROWS)
            block = self if len(self) <= BLOCK_ROWS else self[rows]
            yield rows, self.kept.setdefault(k, block) if k < KEPT_BLOCKS and block is not self else block


@dataclass(frozen=True, eq=False)
class Process:
    """The leading principal components of a Matérn 5/2 process, from its kernel at some inducing points.

    It is `complete` if more points would add nothing. Unrelated levels need no `projection`.
    """

    kernel: Kernel
    inducing: np.ndarray
    projection: np.ndarray | None
    center: np.ndarray
    spectrum: np.ndarray
    complete: bool

    @classmethod
    def fit(cls, kernel: Kernel, inputs: Inputs, size: int) -> Process:
        """From rows in random order, so that the first `size` distinct ones favour common values."""
        coordinates, (points, counts) = inputs.coordinates, inputs.distinct(tuple(axis for axis, _ in kernel))
        if all(length <= UNRELATED for _, length in kernel):
            share = counts[:size] / counts.sum()
            return cls(kernel, points[:size].copy(), None, share, share, len(points) <= size)
        some = slice(max(POINTS_PER_COMPONENT * size, MIN_POINTS))
        points, share = points[some], counts[some] / counts[some].sum()
        pool = points[:size]
        # A slope on the diagonal breaks ties between pivots in favour of the earlier row.
        among = correlations(kernel, coordinates, pool, pool) + np.diag(np.linspace(1e-8, 0, len(pool)))
        root, pivots, rank, _ = linalg.lapack.dpstrf(among, tol=TOLERANCE)
        inducing, whiten = pool[pivots[:rank] - 1], linalg.lapack.dtrtri(np.triu(root[:rank, :rank]))[0]
        features = correlations(kernel, coordinates, points, inducing) @ whiten
        center = share @ features
        features *= np.sqrt(share)[:, None]
        spectrum, rotation = (each[..., ::-1] for each in np.linalg.eigh(features.T @ features))
        complete = bool(len(points) <= size or spectrum.sum() > 1 - 10 * TOLERANCE)
        return cls(kernel, inducing, whiten @ rotation, center @ rotation, spectrum.copy(), complete)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, _ in self.kernel)

    @property
    def key(self) -> Hashable:
        return self.kernel

    def features(self, inputs: Inputs) -> np.ndarray:
        def components(points: np.ndarray) -> np.ndarray:
            similar = correlations(self.kernel, inputs.coordinates, points, self.inducing)
            return similar if self.projection is None else (self.projection.T @ similar.T).T

        def once_a_site(points: np.ndarray) -> np.ndarray:
            site, first = find_sites(points)
            if len(first) > 0.8 * len(points):
                return components(points)
            return np.take(components(points[first]).T, site, axis=1).T

        features = averaged(
            once_a_site if len(self.inducing) > FEW_POINTS else components, inputs, list(self.axes)
        )
        features -= self.center
        return features

    def leftover(self, inputs: Inputs, rank: int) -> np.ndarray:
        whole = inputs.features(self)[:, :rank] + self.center[:rank]
        return (1 - np.einsum("ij,ij->i", whole, whole)).clip(min=0)

    def truncated(self, rank: int) -> Process:
        kept = replace(self, center=self.center[:rank].copy(), spectrum=self.spectrum[:rank].copy())
        if self.projection is None:
            return replace(kept, inducing=self.inducing[:rank].copy())
        return replace(kept, projection=self.projection[:, :rank].copy())


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The plainest variation along one axis: a line, a wave around a circle, or levels' indicators."""

    axis: int
    center: np.ndarray
    spectrum: np.ndarray

    @classmethod
    def fit(cls, axis: int, inputs: Inputs) -> Contrasts:
        features = cls(axis, np.zeros(1), np.zeros(1)).features(inputs)
        return cls(axis, features.mean(axis=0), features.var(axis=0))

    @property
    def axes(self) -> tuple[int, ...]:
        return (self.axis,)

    @property
    def key(self) -> Hashable:
        return self.axis

    def features(self, inputs: Inputs) -> np.ndarray:
        axis, coordinates = inputs.coordinates.axes[self.axis], inputs.coordinates

        def plain(points: np.ndarray) -> np.ndarray:
            if axis.kind == "category":
                return np.where(points < axis.levels, points == np.arange(axis.levels), self.center)
            if axis.kind == "angle":
                return np.hstack([np.cos(points), np.sin(points)])
            return points.clip(coordinates.lowest[self.axis] - 1, coordinates.highest[self.axis] + 1)

        return averaged(plain, inputs, [self.axis]) - self.center

    def leftover(self, inputs: Inputs, rank: int) -> np.ndarray:
        return np.zeros(len(inputs))

    def truncated(self, rank: int) -> Contrasts:
        return self


@dataclass(frozen=True)
class Edge:
    """A step up (`side` 1) or down (−1) along an axis, at a place uniform within `blur` of `at`."""

    axis: int
    at: float
    blur: float
    side: int = 1


@dataclass(frozen=True)
class Step:
    """The probability that a row lies inside every edge."""

    edges: tuple[Edge, ...]
    center: float = 0.0

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(edge.axis for edge in self.edges)

    @property
    def spectrum(self) -> np.ndarray:
        return np.array([self.center * (1 - self.center)])

    @property
    def key(self) -> Hashable:
        return self.edges

    def features(self, inputs: Inputs) -> np.ndarray:
        def inside(points: np.ndarray) -> np.ndarray:
            chance = np.ones(len(points))
            for edge, values in zip(self.edges, points.T, strict=True):
                chance *= (0.5 + edge.side / (2 * edge.blur) * (values - edge.at)).clip(0, 1)
            return chance[:, None]

        return averaged(inside, inputs, list(self.axes)) - self.center

    def leftover(self, inputs: Inputs, rank: int) -> np.ndarray:
        """Its own uncertainty near an edge, and another step like it beyond the training range."""
        inside, beyond = inputs.features(self)[:, 0] + self.center, np.zeros(len(inputs))
        for axis in self.axes:
            values, coordinates = inputs.u[:, axis], inputs.coordinates
            beyond = np.fmax(
                beyond, np.fmax(coordinates.lowest[axis] - values, values - coordinates.highest[axis])
            )
        return (inside * (1 - inside)).clip(min=0) + self.spectrum * beyond**2 / (1 + beyond**2)

    def truncated(self, rank: int) -> Step:
        return self


Basis = Process | Contrasts | Step


def correlations(kernel: Kernel, coordinates: Coordinates, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Matérn 5/2 correlation of points on the kernel's axes. Angles are as far apart as their chord."""
    from .matern import five_halves

    kinds = [coordinates.axes[axis].kind for axis, _ in kernel]
    copies = [1 + (kind == "angle") for kind in kinds]

    def embedded(points: np.ndarray) -> np.ndarray:
        rows = []
        for values, kind in zip(points.T, kinds, strict=True):
            rows += [2**0.5 * np.cos(values), 2**0.5 * np.sin(values)] if kind == "angle" else [values]
        return np.array(rows, float)

    weights = np.repeat([5 / length**2 for _, length in kernel], copies)
    categorical = np.repeat([kind == "category" for kind in kinds], copies)
    result = np.empty((len(right), len(left)))
    five_halves(embedded(left), embedded(right), weights, categorical, result)
    return result.T


def averaged(function: Callable[[np.ndarray], np.ndarray], inputs: Inputs, axes: list[int]) -> np.ndarray:
    """The function of each row's point on the axes, averaged over typical values where one is missing."""
    points, fills = inputs.u[:, axes], inputs.coordinates.fills[:, axes]
    if not (missing := np.isnan(points)).any():
        return function(points)
    rows, coordinates = missing.any(axis=1), inputs.coordinates
    shift, scale = (0, 1) if inputs.guesses is None else inputs.guesses[:, rows][..., axes]
    typical = [
        (shift + scale * fill).clip(coordinates.lowest[axes], coordinates.highest[axes]) for fill in fills
    ]
    values = function(np.where(missing, fills[0], points))
    values[rows] = sum(function(np.where(missing[rows], fill, points[rows])) for fill in typical) / len(fills)
    return values
