"""What shift-aware models share: unlabelled target rows and their density ratio."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..base.estimator import Model, all_or_nothing
from ..data.sample import Data, read_weights
from ..data.tables import Table
from .ratio import DensityRatio

RatioOption = DensityRatio | Callable[[Any], Any] | None

MAX_LOG_WEIGHT = 1e6
MAX_COMPARED_LEVELS = 60


class ShiftAware(Model):
    """
    Attributes
    ----------
    target_ : the unlabelled target rows, or None.
    density_ratio_ : the fitted `DensityRatio`, the user's function, or None for no shift.
    """

    density_ratio: RatioOption
    target_weight_: np.ndarray | None = None
    __metadata_request__fit = {"X_target": True}  # noqa: RUF012

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, X_target: Any = None, *, sample_weight: Any = None, target_weight: Any = None
    ) -> Self:
        """Fit to labelled source rows, for predicting rows like `X_target`. None means no shift.

        `sample_weight` and `target_weight` hold the two tables' sampling weights, of any scale.
        """
        self._fit(self._read_with_target(X, y, X_target, sample_weight, target_weight))
        return self

    def _read_with_target(
        self, X: Any, y: Any, X_target: Any, sample_weight: Any, target_weight: Any
    ) -> Data:
        data = self._read_training(X, y, sample_weight)
        self.target_ = None
        if X_target is not None:
            _refuse_untransformed_target()
            target = self._read(X_target, "X_target")
            target.select(self.design_.positions).require_finite("X_target", self._takes_gaps)
            target.require_finite("X_target", allow_missing=True)
            self.target_ = target.without_labels()
            self.target_weight_ = read_weights(target_weight, target, "target_weight")
        elif target_weight is not None:
            raise ValueError("target_weight weights the rows of X_target, so it needs X_target.")
        self.density_ratio_ = self._fit_ratio()
        return replace(data, log_ratio=self._log_weight(data.table))

    def log_weight(self, X: Any) -> np.ndarray:
        """log(f_target / f_source) in each row of X."""
        return self._log_weight(self._read(X))

    def _log_weight(self, table: Table) -> np.ndarray:
        ratio = self.density_ratio_
        if ratio is None:
            return np.zeros(len(table))
        if isinstance(ratio, DensityRatio):
            return ratio.log_weight(self._comparable(table))
        return call_log_weight(ratio, table)

    def _comparable(self, table: Table) -> Table:
        return comparable(table, self.training_, self.design_.positions)

    def _fit_ratio(self) -> RatioOption:
        ratio = DensityRatio() if self.density_ratio is None else self.density_ratio
        if not isinstance(ratio, DensityRatio):
            if not callable(ratio):
                raise ValueError(
                    f"density_ratio must be a DensityRatio or a function from rows to log weights, not "
                    f"{ratio!r}. For a classifier or 'kde', pass DensityRatio({ratio!r})."
                )
            return ratio
        if self.target_ is not None:
            return clone(ratio).fit(self._comparable(self.training_), self._comparable(self.target_))
        return copy.deepcopy(ratio) if hasattr(ratio, "score_") else None


def call_log_weight(function: Callable[[Any], Any], table: Table) -> np.ndarray:
    """A user's log weights for the rows, checked."""
    log_weight = np.asarray(function(table.as_given()), dtype=float)
    if log_weight.size != len(table) or np.isnan(log_weight).any():
        raise ValueError(
            f"density_ratio must return one log weight for each of the {len(table):,} rows, without NaN. "
            f"It returned the shape {log_weight.shape} with {np.isnan(log_weight).sum()} NaN."
        )
    return log_weight.ravel().clip(-MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)


def comparable(table: Table, source: Table, predictors: Sequence[int] = ()) -> Table:
    """The rows as a density ratio can read them.

    Covariates, unlike predictors, may have gaps and thousands of levels. Gaps get the training mean,
    missing or rare levels share one level, and new levels share another.
    """
    covariates = sorted(set(range(len(table.columns))) - set(predictors))
    if not covariates:
        return table
    columns, values = list(table.columns), table.values.copy()
    for j in covariates:
        trained, column = source.values[:, j], source.columns[j]
        trained = trained[~np.isnan(trained)]
        if column.kind == "category":
            counts = np.bincount(trained.astype(int), minlength=len(columns[j].levels))
            common = np.argsort(-counts, kind="stable")[: min(MAX_COMPARED_LEVELS, np.sum(counts > 1))]
            # Without a shift, new levels are as frequent in the target as single ones in the source.
            codes = np.append(np.where(counts > 1, 0, len(common) + 1), 0)
            codes[common] = np.arange(1, len(common) + 1)
            values[:, j] = codes[np.nan_to_num(values[:, j], nan=-1).astype(int)]
            levels = ("(rare or missing)", *(column.levels[code] for code in common), "(new)")
            columns[j] = replace(column, levels=levels)
        else:
            values[np.isnan(values[:, j]), j] = trained.mean() if len(trained) else 0
    return replace(table, columns=tuple(columns), values=values)


def _refuse_untransformed_target() -> None:
    """A Pipeline transforms X but passes X_target as it is, and the values alone cannot reveal that."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if frame.f_code.co_name in ("fit", "fit_predict") else None
        if not isinstance(caller, Pipeline):
            continue
        transforms = any(step not in (None, "passthrough") for _, step in caller.steps[:-1])
        if transforms and "X_target" not in (caller.transform_input or ()):
            raise ValueError(
                "This Pipeline transforms X but would pass X_target untransformed. Call "
                "sklearn.set_config(enable_metadata_routing=True), build it with "
                "transform_input=['X_target'], and fit with X_target=. The model scales and encodes by "
                "itself, so it may need no Pipeline."
            )
