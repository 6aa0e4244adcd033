"""A table as the terms and coordinates that the model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....data.coordinates import Coordinates
from ....data.design import Design, with_intercept
from ....data.gaps import SAMPLE_ROWS, Imputer
from ....data.tables import Table
from ....terms.features import Inputs


@dataclass(frozen=True, eq=False)
class Encoder:
    """Every predictor and covariate gets coordinates. `positions` says where each stands in the table.

    A predictor that was constant in training has no scale in the user's `Design`. In this `design` it has
    a unit of its own size, so that its unknown effect keeps its prior.
    """

    design: Design
    positions: tuple[int, ...]
    covariates: tuple[int, ...]
    coordinates: Coordinates
    imputer: Imputer

    @classmethod
    def fit(
        cls, table: Table, design: Design, covariates: Sequence[int], periods: Mapping[int, float]
    ) -> Encoder:
        """From rows in random order."""
        scale = np.where(np.isinf(design.scale), np.maximum(np.abs(design.center), 1), design.scale)
        positions = tuple(sorted({*design.positions, *covariates}))
        periods = {positions.index(j): period for j, period in periods.items()}
        coordinates = Coordinates.fit(
            table.select(positions),
            periods,
            [positions.index(j) for j in covariates if j not in design.positions],
        )
        encoder = cls(replace(design, scale=scale), positions, tuple(covariates), coordinates, Imputer(None))
        return replace(encoder, imputer=Imputer.fit(encoder._with_gaps(table[:SAMPLE_ROWS])[0]))

    @property
    def sources(self) -> np.ndarray:
        """For each axis, its column's position in the table."""
        return np.array(self.positions, int)[self.coordinates.sources]

    @property
    def term_sources(self) -> np.ndarray:
        """The same for each term. The intercept has −1."""
        return np.append(np.array(self.design.positions, int)[self.design.sources], -1)

    @property
    def is_covariate(self) -> np.ndarray:
        return np.isin(self.sources, self.covariates)

    def inputs(self, table: Table) -> Inputs:
        known, u = self._with_gaps(table)
        x, others = np.split(self.imputer.fill(known), [len(self.design.center)], axis=1)
        guesses, helps = None, self._helps
        if np.isnan(u[:, helps]).any():
            guesses, fills = np.array([np.zeros(u.shape), np.ones(u.shape)]), self.coordinates.fills[:, helps]
            scale = self.imputer.stds(known)[:, x.shape[1] :].clip(max=1)
            guesses[..., helps] = others * fills.std(axis=0) + (1 - scale) * fills.mean(axis=0), scale
        return Inputs(with_intercept(x), u, self.coordinates, guesses=guesses)

    def has_gaps(self, table: Table) -> np.ndarray:
        return np.isnan(table.select(self.design.positions).values).any(axis=1)

    def gap_variance(self, table: Table, slopes: np.ndarray) -> np.ndarray:
        """The variance that each row's missing predictors leave in a line with these slopes."""
        known = self._with_gaps(table)[0]
        padding = [(0, 0)] * (slopes.ndim - 1) + [(0, known.shape[1] - slopes.shape[-1])]
        return self.imputer.variance(known, np.pad(slopes, padding))

    def _with_gaps(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The terms beside the numbers' coordinates, which fill each other's gaps; and all coordinates."""
        columns = table.select(self.positions)
        columns.require_finite(allow_missing=True)
        u, fills = self.coordinates.read(columns), self.coordinates.fills[:, self._helps]
        others = (u[:, self._helps] - fills.mean(axis=0)) / (fills.std(axis=0) + 1e-9)
        return np.hstack([self.design.matrix(table), others.clip(-5, 5)]), u

    @property
    def _helps(self) -> np.ndarray:
        """The axes of numbers. A predictor's is there beside its term, for its curve to read."""
        return np.array([axis.kind == "number" for axis in self.coordinates.axes], bool)
