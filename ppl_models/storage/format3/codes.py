"""Format 3's lines gave the rows with a code, such as 999 in a predictor, a level of their own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import ppl_models as ppl

from ...data.design import Design
from ...data.gaps import Imputer
from ...data.tables import Table
from ...families.distributions import Affine, Predictive
from ..format2.base import Earlier


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedDesign(Design):
    """Each of `codes` is a column and a value, with its training rows' count and their outcomes' offset."""

    codes: tuple[tuple[int, float], ...]
    imputer: Imputer
    counts: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    noise: float

    def matrix(self, table: Table, role: str = "X") -> np.ndarray:
        return self.imputer.fill(self._with_gaps(table, role))

    def terms(self, table: Table) -> np.ndarray:
        filled = self.center + self.matrix(table) * np.nan_to_num(self.scale, posinf=0)
        return np.where(np.isnan(self._with_gaps(table)), filled, super().terms(table))

    def without_codes(self, table: Table) -> Table:
        values = table.values.copy()
        for j, code in self.codes:
            values[values[:, j] == code, j] = np.nan
        return replace(table, values=values)

    def around(self, dist: Predictive, table: Table) -> Predictive:
        marks = np.column_stack([table.values[:, j] == code for j, code in self.codes])
        unknown = self.imputer.variance(self._with_gaps(table), self.slopes)
        stretch = np.sqrt(
            1 + (unknown + (unknown + self.noise**2) * (marks @ (1 / self.counts))) / dist.var()
        )
        return Affine(dist, marks @ self.offsets + dist.mean() * (1 - stretch), stretch)

    def _with_gaps(self, table: Table, role: str = "X") -> np.ndarray:
        x = super().matrix(table, role)
        x[np.isnan(self.without_codes(table).values[:, self.positions])[:, self.sources]] = np.nan
        return x


class Coded(Earlier):
    design_: Any
    training_: Any

    def _distribution(self, table: Table) -> Predictive:
        return self.design_.around(super()._distribution(table), table)  # type: ignore[misc]

    def _likelihood(self, rows: Any) -> Predictive:
        return self.design_.around(super()._likelihood(rows), self.training_[rows])  # type: ignore[misc]

    def _log_weight(self, table: Table) -> np.ndarray:
        rows = table if callable(vars(self)["density_ratio_"]) else self.design_.without_codes(table)
        return super()._log_weight(rows)  # type: ignore[misc]


class LeastSquaresRegressor(Coded, ppl.LeastSquaresRegressor): ...


class BayesianLinearRegressor(Coded, ppl.BayesianLinearRegressor): ...


class ImportanceWeightedRegressor(Coded, ppl.ImportanceWeightedRegressor): ...


class RobustRegressor(Coded, ppl.RobustRegressor): ...
