"""The rows that a model learns from, each with what is known about it."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.notices import listed
from .outcomes import as_series
from .tables import Table


@dataclass(frozen=True, eq=False)
class Data:
    """Copies of a row are one row here, and rows of weight 0 are gone.

    Attributes
    ----------
    y : the outcome in the user's units, or the classes' codes.
    weight : sampling weights with mean 1. They say how many a row stands for, and nothing of its noise.
    offset : the log of the exposure.
    group : each row's subject or cluster, from 0, or None where rows are independent.
    log_ratio : log(f_target / f_source).
    position : where each row stands in the user's table.
    """

    table: Table
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    group: np.ndarray | None
    log_ratio: np.ndarray
    position: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> Data:
        parts: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weight) > 1e-12)


def evidence_weights(weight: np.ndarray) -> np.ndarray:
    """Sampling weights scaled so that they sum to Kish's effective number of rows."""
    return weight * (weight.sum() / (weight @ weight))


def read_weights(weights: Any, X: Any, role: str = "sample_weight") -> np.ndarray | None:
    """Sampling weights, checked and scaled to a mean of 1."""
    if weights is None:
        return None
    if np.asarray(weights).ndim > 1:
        raise ValueError(f"{role} must be one number for each row, but has the shape {np.shape(weights)}.")
    series = as_series(np.full(len(X), weights) if np.isscalar(weights) else weights, X, role)
    values = pd.to_numeric(series, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    for fault, rows in {"missing or no number": ~np.isfinite(values), "negative": values < 0}.items():
        if rows.any():
            raise ValueError(f"{role} is {fault} in rows {listed(series.index[rows])}.")
    if not values.any():
        raise ValueError(f"{role} is zero in every row: at least one weight must be above zero.")
    values = values / values.max()
    return values / values.mean()


def log_exposure(table: Table, position: int | None) -> np.ndarray:
    if position is None:
        return np.zeros(len(table))
    column, values = table.columns[position], table.values[:, position]
    if column.kind != "number":
        raise ValueError(f"The exposure {column.name!r} must hold numbers, such as years at risk.")
    table.select([position]).require_finite()
    if (values <= 0).any():
        raise ValueError(
            f"The exposure {column.name!r} is zero or negative in rows "
            f"{listed(table.row_labels[values <= 0])}. It must be above 0."
        )
    return np.log(values)
