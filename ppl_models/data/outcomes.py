"""The outcome column: numbers for regressors, classes for classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..core.notices import listed
from .columns import Column, infer_column
from .tables import Table, digest, labels_of

MAX_CLASSES = 50
FEW_ROWS = 15  # scikit-learn expects a fit to so few rows, whatever their classes


def as_series(values: Any, X: Any, role: str = "y") -> pd.Series:
    """A value for each row of X, such as an outcome, a weight or a group, under X's row labels.

    They pair by position, as in scikit-learn, unless their labels show that one side was reordered.
    """
    if values is None:
        raise ValueError(f"The model requires {role} to be passed, but the target {role} is None.")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        series = values
    else:
        series = pd.Series(column_or_1d(np.asarray(values), warn=True), name=getattr(values, "name", None))
    if np.ma.isMaskedArray(values):
        series = series.mask(np.ma.getmaskarray(values).ravel())
    if len(series) != len(X):
        raise ValueError(f"X has {len(X):,} rows, but {role} has {len(series):,}.")
    if isinstance(values, pd.Series) and _is_reordered(values.index, X):
        raise ValueError(
            f"{role} has the same row labels as its table, but in another order, and they pair by position. "
            f"Pass {role}.loc[X.index] to pair them by label, or {role}.to_numpy() if the order is right."
        )
    labels = labels_of(X)
    series = series.set_axis(pd.RangeIndex(len(X)) if labels is None else labels)
    return series.rename(role if series.name in (None, "") else str(series.name))


def _is_reordered(labels: pd.Index, X: Any) -> bool:
    if (own := labels_of(X)) is not None:
        expected = None if own.equals(labels) else digest(own)
    else:
        expected = X.label_digest if isinstance(X, Table) else None
    if expected is None:
        return False
    members, order = digest(labels)
    return members == expected[0] and order != expected[1]


def read_numbers(y: pd.Series) -> np.ndarray:
    if infer_column(str(y.name), y).kind == "category" and pd.to_numeric(y, errors="coerce").isna().all():
        raise ValueError(
            f"The outcome {y.name!r} holds {listed(y.dropna().unique())}, and no numbers. Use a classifier."
        )
    column, values = Column(str(y.name)).encode(y)
    Table((column,), values[:, None], index=y.index).require_finite("y")
    return values.copy()


def read_classes(y: pd.Series, many: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each row's position among them. Only with `many` can there be over two."""
    missing = Table((Column(str(y.name)),), np.where(y.isna(), np.nan, 0.0)[:, None])
    replace(missing, index=y.index).require_finite("y")
    if pd.api.types.is_float_dtype(y):
        read_numbers(y)
    labels = y.astype(object).infer_objects().to_numpy() if y.dtype != object else y.to_numpy()
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The outcome {y.name!r} has only one class, {listed(classes.tolist())}.")
    if many and len(classes) > MAX_CLASSES:
        raise ValueError(f"The outcome {y.name!r} has {len(classes):,} classes. The limit is {MAX_CLASSES}.")
    if many and len(y) > FEW_ROWS and len(alone := classes[np.bincount(codes) == 1]):
        raise ValueError(
            f"The outcome {y.name!r} has only one row of the class {listed(alone.tolist())}, which is too "
            "few to learn from. Check its spelling, merge it with another class, or drop the row."
        )
    if len(classes) > 2 and not many:
        raise ValueError(
            f"Only binary classification is supported. The outcome {y.name!r} has the classes "
            f"{listed(classes.tolist())}."
        )
    return classes, codes.astype(float)
