"""The predictors as the experts read them: plain and warped, with gaps filled, and never far beyond the source."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..data.coordinates import FAR, Axis, Coordinates
from ..data.design import Design
from ..data.gaps import SAMPLE_ROWS, Imputer
from ..data.tables import Table

DECIMALS = 6  # standardized values are rounded, so that their units cannot tip a tree's split


@dataclass(frozen=True, eq=False)
class Inputs:
    """`plain` and `warped` are rows × columns. They are one array if no column is warped.

    Attributes
    ----------
    beyond : how far the soft clip has moved each warped cell, and NaN where it was missing.
    """

    plain: np.ndarray
    warped: np.ndarray
    beyond: np.ndarray

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, rows: slice | np.ndarray) -> "Inputs":
        warped = self.warped[rows]
        return Inputs(warped if self.plain is self.warped else self.plain[rows], warped, self.beyond[rows])

    def joined(self, other: "Inputs") -> "Inputs":
        parts: Any = (
            np.vstack([getattr(self, each.name), getattr(other, each.name)]) for each in fields(self)
        )
        joined = Inputs(*parts)
        return replace(joined, plain=joined.warped) if self.plain is self.warped else joined


@dataclass(frozen=True, eq=False)
class Scale:
    """Columns with gaps filled, and levelling off within one standard deviation beyond the source's range."""

    imputer: Imputer
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> "Scale":
        return cls(Imputer.fit(x), np.fmin.reduce(x, initial=0), np.fmax.reduce(x, initial=0))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = self.imputer.fill(x)
        inside = x.clip(self.low, self.high)
        outside = np.nonzero(x != inside)
        inside[outside] += np.tanh(x[outside] - inside[outside])
        return inside


@dataclass(frozen=True, eq=False)
class Reader:
    """The columns are the design's terms, and an indicator for each predictor at `gaps`.

    They stand in `order`, which follows what they hold, so that the table's own order changes no tree.
    """

    warps: dict[int, Axis]  # by term
    gaps: tuple[int, ...]
    unit: np.ndarray
    order: np.ndarray
    plain: Scale
    warped: Scale

    @classmethod
    def fit(cls, table: Table, design: Design, rng: np.random.Generator) -> "Reader":
        """From rows in random order."""
        predictors, warps = table.select(design.positions), {}
        for axis in Coordinates.fit(predictors[:SAMPLE_ROWS]).axes:
            if axis.warped:
                read = axis.read(predictors.values[:, axis.source])
                center, scale = axis.center + axis.scale * np.nanmean(read), axis.scale * np.nanstd(read)
                term = int(np.searchsorted(design.sources, axis.source))
                warps[term] = replace(axis, center=float(center), scale=float(scale))
        gaps = tuple(np.flatnonzero(np.isnan(predictors.values).any(axis=0)).tolist())
        x, z = _columns(table, design, warps, gaps)
        low, high, some = np.fmin.reduce(x, initial=0), np.fmax.reduce(x, initial=0), x[:SAMPLE_ROWS]
        # A rare indicator must not look far away.
        is_indicator = ~((low < some) & (some < high)).any(axis=0)
        unit = np.where(is_indicator, np.maximum((high - low) / 2, 1), 1)
        order = np.argsort((rng.normal(size=len(some)) @ np.nan_to_num(some)).round(5), kind="stable")
        plain = Scale.fit(_arranged(x, unit, order))
        return cls(warps, gaps, unit, order, plain, Scale.fit(_arranged(z, unit, order)) if warps else plain)

    def __call__(self, table: Table, design: Design) -> Inputs:
        x, z = _columns(table, design, self.warps, self.gaps)
        z = _arranged(z, self.unit, self.order)
        warped = self.warped(z)
        plain = self.plain(_arranged(x, self.unit, self.order)) if self.warps else warped
        return Inputs(plain, warped, (z - warped).astype(np.float32))


def _columns(table: Table, design: Design, warps: dict[int, Axis], gaps: tuple[int, ...]) -> list[np.ndarray]:
    x, values = design.matrix(table), table.select(design.positions).values
    if gaps or not x.shape[1]:
        x = np.hstack([x, 2.0 * np.isnan(values[:, gaps]) if gaps else np.zeros((len(x), 1))])
    z = x.copy() if warps else x
    for term, axis in warps.items():
        z[:, term] = axis.read(values[:, axis.source])
    return [x, z]


def _arranged(x: np.ndarray, unit: np.ndarray, order: np.ndarray) -> np.ndarray:
    x = np.divide(x[:, order], unit[order], order="C")
    return x.clip(-FAR, FAR, out=x).round(DECIMALS, out=x)
