"""What shift-aware models share: unlabelled target rows and their density ratio."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from ..base.model import Model, all_or_nothing
from ..data.groups import Groups
from ..data.sample import Data, read_weights
from ..data.tables import Table
from .pipelines import TargetRequest, check_pipeline
from .ratio.density_ratio import DensityRatio
from .ratio.recoding import pool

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

    def get_metadata_routing(self) -> TargetRequest:
        return TargetRequest.like(super().get_metadata_routing())

    def _read_with_target(
        self, X: Any, y: Any, X_target: Any, sample_weight: Any, target_weight: Any
    ) -> Data:
        data = self._read_training(X, y, sample_weight)
        self.target_ = None
        if X_target is not None:
            target = self._read(X_target, "X_target")
            check_pipeline(self, self.training_, target)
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
            weights = {"sample_weight": data.weight, "target_weight": self.target_weight_}
            return clone(ratio).fit(source, target, **weights, **groups_of(self, data.table, self.target_))
        return copy.deepcopy(ratio) if hasattr(ratio, "score_") else None


def compared_columns(model: Model, table: Table) -> Table:
    """Without the group and the exposure: new subjects, or a longer follow-up, are no shift."""
    return table.select(Model._predictor_positions(model, table))


def groups_of(model: Model, source: Table, target: Table, infer: bool | None = None) -> dict[str, Any]:
    """The model's groups in both tables, as arguments for `DensityRatio.fit`.

    `infer` says whether that may find copies and subjects. The default is whether the model may.
    """
    infer = model._infers_dependence if infer is None else infer
    if model.groups_ is None:
        return {} if infer else {"groups": []}
    pooled = pool(source, target)[0]
    codes = Groups.fit(pooled, model.groups_.positions).codes(pooled)
    # A row without a group is its own, unless one may be found for it.
    codes = np.where(codes < 0, np.nan if infer else -1 - np.arange(len(codes)), codes)
    return {"groups": codes[: len(source)], "target_groups": codes[len(source) :]}


def call_log_weight(function: Callable[[Any], Any], table: Table) -> np.ndarray:
    """A user's log weights for the rows, checked."""
    log_weight = np.asarray(function(table.as_given()), dtype=float)
    if log_weight.size != len(table) or np.isnan(log_weight).any():
        raise ValueError(
            f"density_ratio must return one log weight for each of the {len(table):,} rows, without NaN. "
            f"It returned the shape {log_weight.shape} with {np.isnan(log_weight).sum()} NaN."
        )
    return log_weight.ravel().clip(-MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)
