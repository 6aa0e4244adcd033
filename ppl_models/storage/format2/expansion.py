"""Coefficients as constants plus smooth parts and steps, with normal weights, at some rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ...data.tables import Table
from .base import Fields


class Points:
    """Rows as coordinates `u`, which are NaN where a value is missing."""

    def __init__(self, coordinates: Fields, table: Table) -> None:
        self.coordinates, self.u = coordinates, np.empty((len(table), len(coordinates.axes)))
        for k, axis in enumerate(coordinates.axes):
            self.u[:, k] = _coordinate(axis, table.values[:, axis.source])
        self.categorical = np.array([axis.kind == "category" for axis in coordinates.axes], dtype=bool)
        beyond = np.maximum(coordinates.lowest - self.u, self.u - coordinates.highest).clip(min=0)
        # 0 among the training values, rising to 1 far beyond them, at a new level or at a gap.
        self.novelty = np.nan_to_num(
            np.where(self.categorical, beyond > 0, beyond**2 / (1 + beyond**2)), nan=1
        )
        self._features: dict[int, np.ndarray] = {}

    def averaged(
        self, function: Callable[[np.ndarray], np.ndarray], u: np.ndarray, axes: list[int]
    ) -> np.ndarray:
        """The function of each point on the axes, averaged over typical values where one is missing."""
        points, fills = u[:, axes], self.coordinates.fills[:, axes]
        missing = np.isnan(points)
        values = function(np.where(missing, fills[0], points))
        if (rows := missing.any(axis=1)).any():
            values[rows] = np.mean(
                [function(np.where(missing[rows], fill, points[rows])) for fill in fills], 0
            )
        return values

    def features(self, basis: Fields) -> np.ndarray:
        if id(basis) not in self._features:
            self._features[id(basis)] = self._step(basis) if basis.edges else self._smooth(basis)
        return self._features[id(basis)]

    def missed(self, part: Fields) -> np.ndarray:
        """The share of a part's prior variance that its features do not carry."""
        basis = part.basis
        features = (self.features(basis) + basis.center)[:, : part.rank]
        if basis.edges:
            return (features[:, 0] * (1 - features[:, 0])).clip(min=0)
        whole = self.features(basis.carrier)[:, 0] ** 2 if basis.carrier else 1
        return (whole - np.square(features).sum(axis=1)).clip(min=0)

    def _step(self, basis: Fields) -> np.ndarray:
        at, slope = np.transpose([(edge.at, edge.side / (2 * edge.blur)) for edge in basis.edges])

        def inside(points: np.ndarray) -> np.ndarray:
            return (0.5 + slope * (points - at)).clip(0, 1).prod(axis=1, keepdims=True)

        return self.averaged(inside, self.u, axes_of(basis)) - basis.center

    def _smooth(self, basis: Fields) -> np.ndarray:
        lengths, numbers, landmarks = (
            np.array([*dict(basis.kernel).values()]),
            ~basis.categorical,
            basis.landmarks,
        )

        def matern(points: np.ndarray) -> np.ndarray:
            squared = cdist((points / lengths)[:, numbers], (landmarks / lengths)[:, numbers], "sqeuclidean")
            for k in np.flatnonzero(basis.categorical):
                squared += (points[:, k, None] != landmarks[:, k]) / lengths[k] ** 2
            r = np.sqrt(5 * squared)
            return (1 + r * (1 + r / 3)) * np.exp(-r) @ basis.projection

        features = self.averaged(matern, self.u, list(dict(basis.kernel)))
        features = features * (self.features(basis.carrier) if basis.carrier else 1) - basis.center
        return features.clip(*basis.bounds) if basis.bounds else features


class Expansion:
    """A fit at the rows of `covariates`. Terms `x` are standardized, with the intercept last."""

    def __init__(self, fitted: Fields, covariates: Table) -> None:
        self.fitted, self.saved, self.points = (
            fitted,
            fitted.expansion,
            Points(fitted.coordinates, covariates),
        )
        ends = self.saved.directions.shape[1] + 1 + np.cumsum([part.rank for part in self.saved.parts])
        self.parts = [
            (part, self.points.features(part.basis)[:, : part.rank], slice(end - part.rank, end))
            for part, end in zip(self.saved.parts, ends, strict=True)
        ]

    def design(self, x: np.ndarray) -> np.ndarray:
        levers = x - self.saved.pivots
        varying = [features * levers[:, [part.term]] for part, features, _ in self.parts]
        return np.hstack([x[:, :-1] @ self.saved.directions, x[:, -1:], *varying])

    def coefficients(self) -> np.ndarray:
        theta = self._deviations.copy()
        theta[:, -1] -= theta @ self.saved.pivots
        return theta + constants(self.saved, self.fitted.mean)

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear predictor's mean and variance."""
        saved, design, pivots = self.saved, self.design(x), self.fitted.pivot_doubt
        unspanned = np.square(x[:, :-1]).sum(axis=1) - np.square(x[:, :-1] @ saved.directions).sum(axis=1)
        variance = np.square(design @ self.fitted.root).sum(axis=1) + saved.slope_variance * unspanned.clip(
            min=0
        )
        variance += self._deviations[:, pivots.terms] ** 2 @ (pivots.variances * pivots.shares)
        return design @ self.fitted.mean, variance + (self._leftover * (x - saved.pivots) ** 2).sum(axis=1)

    def slope_variances(self) -> np.ndarray:
        saved, root = self.saved, self.fitted.root
        unspanned = (1 - np.square(saved.directions).sum(axis=1)).clip(min=0)
        variances = self._leftover[:, :-1] + saved.slope_variance * unspanned
        for term, spread in enumerate(constants(saved, root.T).T[:-1]):
            spread = spread + sum(
                features @ root[at] for part, features, at in self.parts if part.term == term
            )
            variances[:, term] += np.square(spread).sum(axis=-1)
        return variances

    @cached_property
    def _deviations(self) -> np.ndarray:
        deviations = np.zeros((len(self.points.u), len(self.saved.pivots)))
        for part, features, at in self.parts:
            deviations[:, part.term] += features @ self.fitted.mean[at]
        return deviations

    @cached_property
    def _leftover(self) -> np.ndarray:
        """Rows × terms: the variance of each coefficient that no weight carries."""
        points = self.points
        variances, beyond = (
            points.novelty @ self.fitted.doubts.T,
            np.where(np.isnan(points.u), 0, points.novelty),
        )
        for part in self.saved.parts:
            basis, share = part.basis, points.missed(part)
            if basis.edges:
                share += basis.center * (1 - basis.center) * beyond[:, axes_of(basis)].max(axis=1)
            elif basis.carrier:
                share += points.novelty[:, axes_of(basis.carrier)].max(axis=1)
            variances[:, part.term] += part.variance * share
        return variances


def constants(expansion: Fields, weights: np.ndarray) -> np.ndarray:
    """The terms' constants, for weights on the last axis."""
    slopes = expansion.directions.shape[1]
    return np.concatenate([weights[..., :slopes] @ expansion.directions.T, weights[..., [slopes]]], axis=-1)


def axes_of(basis: Fields) -> list[int]:
    if basis.edges:
        return [edge.axis for edge in basis.edges]
    return sorted({*dict(basis.kernel), *(axes_of(basis.carrier) if basis.carrier else ())})


def _coordinate(axis: Fields, values: np.ndarray) -> np.ndarray:
    match axis.kind:
        case "category":
            return values
        case "gap":
            return np.where(np.isnan(values), 1.0, -1.0)
        case "binary":
            return np.where(values < 2, 2 * values - 1, np.nan)
    z = (values - axis.origin) / axis.unit
    return (((np.arcsinh(z) if axis.warped else z) - axis.center) / axis.scale).clip(-1e6, 1e6).round(7)
