"""The outcome column: numbers for regressors, two classes for classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..core.notices import listed
from .columns import Column
from .tables import Table


def as_series(y: Any, rows: int) -> pd.Series:
    """y with its name and row labels. It pairs with X by position, as in scikit-learn."""
    if y is None:
        raise ValueError("The model requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        y = pd.Series(column_or_1d(np.asarray(y), warn=True), name=getattr(y, "name", None))
    if len(y) != rows:
        raise ValueError(f"X has {rows:,} rows, but y has {len(y):,}.")
    return y.rename("y" if y.name in (None, "") else str(y.name))


def read_numbers(y: pd.Series) -> np.ndarray:
    column, values = Column(str(y.name)).encode(y)
    Table((column,), values[:, None], index=y.index).require_finite("y")
    return values.copy()


def read_classes(y: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The two classes in order, and 1.0 in the rows of the second."""
    missing = Table((Column(str(y.name)),), np.where(y.isna(), np.nan, 0.0)[:, None])
    replace(missing, index=y.index).require_finite("y")
    if pd.api.types.is_float_dtype(y):
        read_numbers(y)
    labels = y.astype(object).infer_objects().to_numpy() if y.dtype != object else y.to_numpy()
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The outcome {y.name!r} has only one class, {listed(classes.tolist())}.")
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. The outcome {y.name!r} has the classes "
            f"{listed(classes.tolist())}."
        )
    return classes, codes.astype(float)
