"""Copies of any model, ours or another library's, fitted to some of the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..data.tables import Table
from .protocols import Pipeline


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled rows as the user gave them, with what a fit may use besides."""

    X: Any
    y: pd.Series
    sample_weight: np.ndarray | None = None
    X_target: Any = None
    target_weight: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> Sample:
        weight = None if self.sample_weight is None else self.sample_weight[rows]
        return replace(self, X=rows_of(self.X, rows), y=self.y.iloc[rows], sample_weight=weight)


def rows_of(X: Any, rows: np.ndarray) -> Any:
    return X[rows] if isinstance(X, Table) else _safe_indexing(X, rows)


def takes(model: Any, option: str) -> bool:
    return takes(model[-1], option) if isinstance(model, Pipeline) else has_fit_parameter(model, option)


def fit_copy(model: Any, sample: Sample) -> Any:
    """A copy fitted with whichever of the weights and the target it takes."""
    model = clone(model, safe=False)
    options = {name: vars(sample)[name] for name in ("sample_weight", "X_target", "target_weight")}
    options = {name: value for name, value in options.items() if value is not None and takes(model, name)}
    if not (options and isinstance(model, Pipeline)):
        model.fit(sample.X, sample.y, **options)
        return model
    # A Pipeline passes such options only by routing that the user must set up, so it is fitted in two parts.
    head, (name, last) = model[:-1], model.steps[-1]
    if len(head):
        X = head.fit_transform(sample.X, sample.y)
        sample = replace(
            sample, X=X, X_target=head.transform(sample.X_target) if "X_target" in options else None
        )
    model.steps = [*head.steps, (name, fit_copy(last, sample))]
    return model
