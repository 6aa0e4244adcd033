"""What shift-aware models share: unlabelled target rows and their density ratio."""

import copy
import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..base.model import Model, all_or_nothing
from ..data.sample import Data, read_weights
from ..data.tables import Table, as_frame
from .ratio import DensityRatio

RatioOption = DensityRatio | Callable[[Any], Any] | None

MAX_LOG_WEIGHT = 1e6


class ShiftAware(Model):
    """
    Attributes
    ----------
    target_ : the unlabelled target rows, or None.
    density_ratio_ : the fitted `DensityRatio`, the user's function, or None for no shift.
    """

    density_ratio: RatioOption
    target_weight_: np.ndarray | None = None
    _ratio_method: ClassVar[str] = "auto"  # what `density_ratio=None` means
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
            _refuse_untransformed(X_target)
            target = self._read(X_target, "X_target")
            target.select(self.design_.positions).require_finite("X_target", self._takes_gaps)
            target.require_finite("X_target", allow_missing=True)
            self.target_ = target.without_labels()
            self.target_weight_ = read_weights(target_weight, target, "target_weight")
        elif target_weight is not None:
            raise ValueError("target_weight weights the rows of X_target, so it needs X_target.")
        self.density_ratio_ = self._fit_ratio(data)
        return replace(data, log_ratio=self._log_weight(data.table))

    def log_weight(self, X: Any) -> np.ndarray:
        """log(f_target / f_source) in each row of X."""
        return self._log_weight(self._read(X))

    def _log_weight(self, table: Table) -> np.ndarray:
        ratio = self.density_ratio_
        if ratio is None:
            return np.zeros(len(table))
        if isinstance(ratio, DensityRatio):
            reads_all = len(ratio.layout_.columns) == len(table.columns)
            return ratio.log_weight(table if reads_all else compared_columns(self, table))
        return call_log_weight(ratio, table)

    def _fit_ratio(self, data: Data) -> RatioOption:
        ratio = DensityRatio(self._ratio_method) if self.density_ratio is None else self.density_ratio
        if not isinstance(ratio, DensityRatio):
            if not callable(ratio):
                raise ValueError(
                    f"density_ratio must be a DensityRatio or a function from rows to log weights, not "
                    f"{ratio!r}. For a classifier or 'kde', pass DensityRatio({ratio!r})."
                )
            return ratio
        if self.target_ is not None:
            source, target = compared_columns(self, data.table), compared_columns(self, self.target_)
            return clone(ratio).fit(
                source, target, sample_weight=data.weight, target_weight=self.target_weight_
            )
        return copy.deepcopy(ratio) if hasattr(ratio, "score_") else None


def compared_columns(model: Model, table: Table) -> Table:
    """Without the group and the exposure: new subjects, or a longer follow-up, are no shift."""
    return table.select(Model._predictor_positions(model, table))


def call_log_weight(function: Callable[[Any], Any], table: Table) -> np.ndarray:
    """A user's log weights for the rows, checked."""
    log_weight = np.asarray(function(table.as_given()), dtype=float)
    if log_weight.size != len(table) or np.isnan(log_weight).any():
        raise ValueError(
            f"density_ratio must return one log weight for each of the {len(table):,} rows, without NaN. "
            f"It returned the shape {log_weight.shape} with {np.isnan(log_weight).sum()} NaN."
        )
    return log_weight.ravel().clip(-MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)


def _refuse_untransformed(X_target: Any) -> None:
    """A Pipeline transforms X but passes X_target as it is, and only the Pipeline's call can reveal that.

    Rows that a wrapper has made or transformed itself are not the ones that the Pipeline was given.
    """
    if "sklearn.pipeline" not in sys.modules:  # then there is none, and it is slow to import
        return
    from sklearn.pipeline import Pipeline

    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        call = frame.f_locals if frame.f_code.co_name in ("fit", "fit_predict") else {}
        if not isinstance(pipeline := call.get("self"), Pipeline) or "X_target" in (
            pipeline.transform_input or ()
        ):
            continue
        given = [rows for name, rows in call.get("params", {}).items() if name.endswith("X_target")]
        transforms = any(step not in (None, "passthrough") for _, step in pipeline.steps[:-1])
        if transforms and any(_are_among(X_target, rows) for rows in given):
            raise ValueError(
                "This Pipeline transforms X but would pass X_target untransformed. Call "
                "sklearn.set_config(enable_metadata_routing=True), build it with "
                "transform_input=['X_target'], and fit with X_target=. The model scales and encodes by "
                "itself, so it may need no Pipeline."
            )


def _are_among(rows: Any, given: Any) -> bool:
    """By value, since cross-validation may have sliced the rows on their way."""
    rows, given = (pd.util.hash_pandas_object(as_frame(each)[0], index=False) for each in (rows, given))
    return bool(rows.isin(given).all())
