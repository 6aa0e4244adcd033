"""Columns as coordinates in which a distance of 1 means about the same for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .tables import Table

FILLS = 12
MIN_WARP_GAIN = 0.15  # nats a value
WARP_VALUES = 2000
FAR = 1e6


@dataclass(frozen=True)
class Axis:
    """One coordinate, read from the column at `source`.

    A number becomes (asinh((value − origin) / unit) − center) / scale, without the asinh unless it is
    `warped`. An `angle` is that in radians. A category keeps its codes. A `gap` says whether it is missing.
    """

    source: int
    kind: str
    levels: int = 0
    origin: float = 0.0
    unit: float = 1.0
    warped: bool = False
    center: float = 0.0
    scale: float = 1.0

    def read(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "category":
            return values
        if self.kind == "gap":
            return np.where(np.isnan(values), 1.0, -1.0)
        if self.kind == "binary":
            return np.where(values < 2, 2 * values - 1, np.nan)
        z = (values - self.origin) / self.unit
        if self.kind == "angle":
            return (2 * np.pi * (z.round(9) % 1)).round(7)
        z = ((np.arcsinh(z) if self.warped else z) - self.center) / self.scale
        # Rounding makes the coordinates, and so every tie among them, the same in any units.
        return z.clip(-FAR, FAR).round(7)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """`fills` holds typical values of each axis, over which a missing value is averaged."""

    axes: tuple[Axis, ...]
    fills: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def fit(
        cls, table: Table, periods: Mapping[int, float] | None = None, kept: Sequence[int] = ()
    ) -> Coordinates:
        """From rows in random order. A constant column gets an axis only if it is among those `kept`."""
        axes = []
        for source, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
            distinct = np.unique(values[~np.isnan(values)])
            varies = len(distinct) > (source not in kept)
            if varies and len(column.levels) > 1:
                axes.append(
                    Axis(source, "category" if len(column.levels) > 2 else "binary", len(column.levels))
                )
            elif len(distinct) > 1 and periods and source in periods:
                axes.append(Axis(source, "angle", unit=periods[source]))
            elif len(distinct) > 1:
                axes.append(_number_axis(source, distinct))
            elif varies and column.kind != "category":
                axes.append(Axis(source, "number", origin=distinct[0], unit=max(abs(distinct[0]), 1)))
            if len(distinct) and np.isnan(values).any():
                axes.append(Axis(source, "gap"))
        u = _read(axes, table)
        fills = (
            np.array([_fills(values[~np.isnan(values)][:WARP_VALUES]) for values in u.T]).reshape(-1, FILLS).T
        )
        return cls(tuple(axes), fills, np.nanmin(u, axis=0), np.nanmax(u, axis=0))

    @property
    def categorical(self) -> np.ndarray:
        return np.array([axis.kind == "category" for axis in self.axes], dtype=bool)

    @property
    def circular(self) -> np.ndarray:
        return np.array([axis.kind == "angle" for axis in self.axes], dtype=bool)

    @property
    def sources(self) -> np.ndarray:
        return np.array([axis.source for axis in self.axes], dtype=int)

    def read(self, table: Table) -> np.ndarray:
        return _read(list(self.axes), table)

    def filled(self, u: np.ndarray, axes: list[int] | slice = slice(None)) -> np.ndarray:
        """Points on the axes, where the rows take turns among the fills for a missing value."""
        return np.where(np.isnan(u), self.fills[:, axes][np.arange(len(u)) % FILLS], u)

    def novelty(self, u: np.ndarray) -> np.ndarray:
        """0 among the training values, rising to 1 far beyond them, at a new level or at a gap."""
        beyond = np.maximum(self.lowest - u, u - self.highest).clip(min=0) * ~self.circular
        return np.nan_to_num(np.where(self.categorical, beyond > 0, beyond**2 / (1 + beyond**2)), nan=1)


def _read(axes: list[Axis], table: Table) -> np.ndarray:
    u = np.empty((len(table), len(axes)), order="F")
    for k, axis in enumerate(axes):
        u[:, k] = axis.read(table.values[:, axis.source])
    return u


def _number_axis(source: int, distinct: np.ndarray) -> Axis:
    """Long tails are drawn in by whichever asinh makes the distinct values clearly more normal."""
    distinct = np.append(distinct[: -1 : -(-len(distinct) // WARP_VALUES)], distinct[-1])
    lowest, lower, median, upper, highest = np.quantile(distinct, [0, 0.25, 0.5, 0.75, 1])
    best = Axis(source, "number", origin=float(distinct.mean()), unit=float(distinct.std()))
    best_fit = MIN_WARP_GAIN - np.log(distinct.std())
    for origin in (lowest, median, highest):
        for unit in (upper - lower) * np.array([0.2, 1.0]):
            z = (distinct - origin) / unit
            warped = np.arcsinh(z)
            fit = -np.log(warped.std() * unit) - np.log(np.hypot(1, z)).mean()
            if fit > best_fit + 1e-6:
                best_fit = fit
                shape = {"center": float(warped.mean()), "scale": float(warped.std())}
                best = Axis(source, "number", 0, float(origin), float(unit), True, **shape)
    return best


def _fills(values: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles, ordered like the first rows so that the axes stay paired as in the data."""
    quantiles = np.quantile(values, (np.arange(FILLS) + 0.5) / FILLS, method="nearest")
    return quantiles[np.resize(values, FILLS).argsort(kind="stable").argsort()]
