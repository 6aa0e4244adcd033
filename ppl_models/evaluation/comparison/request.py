"""The arguments of `compare`, read with what the models declare: their groups, and the outcome's codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.model_selection import PredefinedSplit

from ...base.fitted import declared, has_coded_outcome, is_independent, is_ours
from ...base.protocols import classifies, unwrap
from ...base.refitting import Sample, rows_of
from ...data.declarations import declares_independence, group_column
from ...data.outcomes import as_series
from ...data.sample import read_weights
from ...data.tables import as_frame, read_table
from .cross_validation import Dependence
from .truth import Truth


@dataclass(frozen=True, eq=False)
class Request:
    models: dict[str, Any]
    X: Any
    y: Any
    cv: Any
    groups: Any
    sample_weight: Any
    X_target: Any
    target_weight: np.ndarray | None
    confidence: float

    def without_coded_outcomes(self) -> tuple[Request, np.ndarray | None]:
        """Less the rows whose outcome any model declares a code; and if there are any, the others' places."""
        if self.X is None or self.y is None:
            return self, None
        rows, models = self._rows, [unwrap(model)[0] for model in self.models.values()]
        y = as_series(self.y, rows)
        kept = np.flatnonzero(~np.any([has_coded_outcome(model, self.X, y) for model in models], axis=0))
        if len(kept) == len(y):
            return self, None
        if not len(kept):
            raise ValueError(f"Every value of {y.name!r} is declared a code for missing, so no row is left.")
        groups, weight = self.groups, read_weights(self.sample_weight, rows)
        if not (groups is None or np.isscalar(groups) or declares_independence(groups)):
            groups = as_series(groups, rows, "groups").iloc[kept]
        return replace(
            self,
            X=rows_of(self.X, kept),
            y=y.iloc[kept],
            cv=_among(self.cv, kept),
            groups=groups,
            sample_weight=None if weight is None else weight[kept],
        ), kept

    def read(self, classes: Sequence[Any] | None = None) -> tuple[Sample, Truth, Dependence]:
        rows = self._rows
        y, weight = as_series(self.y, rows), read_weights(self.sample_weight, rows)
        if classes is None:
            classes = np.unique(y.dropna()).tolist() if any(map(classifies, self.models.values())) else ()
        truth = Truth.of(y, self.confidence, classes)
        dependence = Dependence.among(self.X, truth.y, self._group_codes(rows), self.independent)
        return Sample(self.X, y, weight, self.X_target, self.target_weight), truth, dependence

    @property
    def independent(self) -> bool:
        """Whether `compare`, or else every model that takes groups, was given `groups=[]`."""
        if self.groups is not None:
            return declares_independence(self.groups)
        ours = [model for model, _ in map(unwrap, self.models.values()) if is_ours(model)]
        return bool(ours) and all(map(is_independent, ours))

    def group_labels(self, rows: Any) -> pd.Series | None:
        if self.independent:
            return None
        if self.groups is not None and not np.isscalar(self.groups):
            return as_series(self.groups, rows, "groups")
        if self.groups is not None:
            table = read_table(self.X)
            return as_frame(self.X)[0].iloc[:, table.position(cast(str | int, self.groups))]
        for model, _ in map(unwrap, self.models.values()):
            column = group_column(declared(model, "groups"))
            if column is not None and self.X is not None:
                # New rows need no group, and a Pipeline's steps may have renumbered the columns.
                is_direct = model in self.models.values() and not isinstance(column, str)
                if is_direct or str(column) in as_frame(self.X)[0]:
                    return replace(self, groups=column).group_labels(rows)
        return None

    @property
    def _rows(self) -> Any:
        """What y, the weights and the groups are paired with."""
        return self.y if self.X is None or issparse(self.X) else self.X

    def _group_codes(self, rows: Any) -> np.ndarray | None:
        if (labels := self.group_labels(rows)) is None:
            return None
        codes = pd.factorize(labels)[0]
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)  # a missing group is a new one


def _among(cv: Any, kept: np.ndarray) -> Any:
    """Splits that name rows by their positions, renumbered for those that are kept."""
    if isinstance(cv, PredefinedSplit):
        return PredefinedSplit(cv.test_fold[kept])
    if isinstance(cv, str) or not np.iterable(cv):
        return cv
    sides = (
        [np.flatnonzero(side) if np.asarray(side).dtype == bool else side for side in pair] for pair in cv
    )
    return [tuple(np.flatnonzero(np.isin(kept, side)) for side in pair) for pair in sides]
