"""The predictors as the experts read them: plain and warped, with gaps filled, and softly clipped."""

from dataclasses import dataclass

import numpy as np

from ...data.coordinates import FAR
from ...data.design import Design
from ...data.gaps import SAMPLE_ROWS, Imputer
from ...data.tables import Table
from ...families.warped import Warp

REACH = 2.0  # standard deviations beyond the source's range, within which a column levels off
WARP_ROWS = 2_000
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

    def __getitem__(self, rows: slice | np.ndarray) -> Inputs:
        warped = self.warped[rows]
        return Inputs(warped if self.plain is self.warped else self.plain[rows], warped, self.beyond[rows])


@dataclass(frozen=True, eq=False)
class Scale:
    """Columns with gaps filled, which level off beyond the source's range."""

    imputer: Imputer
    low: np.ndarray
    high: np.ndarray
    reach: float

    @classmethod
    def fit(cls, x: np.ndarray) -> Scale:
        return cls(Imputer.fit(x), np.fmin.reduce(x, initial=0), np.fmax.reduce(x, initial=0), REACH)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = self.imputer.fill(x)
        inside = x.clip(self.low, self.high)
        outside = np.nonzero(x != inside)
        inside[outside] += self.reach * np.tanh((x[outside] - inside[outside]) / self.reach)
        return inside


@dataclass(frozen=True, eq=False)
class Reader:
    """The design's terms, an indicator for each predictor at `gaps` and, if `marked`, one for the target.

    They stand in `order`, which follows what they hold, so that the table's own order changes no tree.
    """

    gaps: tuple[int, ...]
    marked: bool
    unit: np.ndarray
    order: np.ndarray
    warps: dict[int, Warp]  # by column, for those that are skewed
    plain: Scale
    warped: Scale

    @classmethod
    def fit(cls, table: Table, design: Design, in_target: np.ndarray, rng: np.random.Generator) -> Reader:
        """From rows in random order."""
        gaps = tuple(np.flatnonzero(np.isnan(table.select(design.positions).values).any(axis=0)).tolist())
        x = _columns(table, design, gaps, in_target if in_target.any() else None)
        low, high, some = np.fmin.reduce(x, initial=0), np.fmax.reduce(x, initial=0), x[:SAMPLE_ROWS]
        # A rare indicator must not look far away.
        is_indicator = ~((low < some) & (some < high)).any(axis=0)
        unit = np.where(is_indicator, np.maximum((high - low) / 2, 1), 1)
        order = np.argsort((rng.normal(size=len(some)) @ np.nan_to_num(some)).round(5), kind="stable")
        x = _arranged(x, unit, order)
        warps = {j: Warp.to_normal(values[~np.isnan(values)]) for j, values in enumerate(x[:WARP_ROWS].T)}
        warps, plain = {j: warp for j, warp in warps.items() if not warp.is_straight}, Scale.fit(x)
        warped = Scale.fit(_warped(x, warps)) if warps else plain
        return cls(gaps, bool(in_target.any()), unit, order, warps, plain, warped)

    def __call__(self, table: Table, design: Design, in_target: np.ndarray) -> Inputs:
        x = _columns(table, design, self.gaps, in_target if self.marked else None)
        x = _arranged(x, self.unit, self.order)
        z = _warped(x, self.warps)
        warped = self.warped(z)
        return Inputs(self.plain(x) if self.warps else warped, warped, (z - warped).astype(np.float32))


def _columns(table: Table, design: Design, gaps: tuple[int, ...], in_target: np.ndarray | None) -> np.ndarray:
    x = design.matrix(table)
    if gaps:
        x = np.hstack([x, 2.0 * np.isnan(table.select(design.positions).values[:, gaps])])
    if in_target is not None:
        x = np.column_stack([x, in_target])
    return x if x.shape[1] else np.zeros((len(x), 1))


def _arranged(x: np.ndarray, unit: np.ndarray, order: np.ndarray) -> np.ndarray:
    x = np.divide(x[:, order], unit[order], order="C")
    return x.clip(-FAR, FAR, out=x).round(DECIMALS, out=x)


def _warped(x: np.ndarray, warps: dict[int, Warp]) -> np.ndarray:
    z = x.copy() if warps else x
    for j, warp in warps.items():
        z[:, j] = warp(x[:, j])
    return z
