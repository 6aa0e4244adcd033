"""The observed outcomes, in the one form in which every model is scored on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.notices import listed
from ...data.outcomes import read_numbers
from ...data.readings.support import TIED_SHARE


@dataclass(frozen=True, eq=False)
class Truth:
    """
    Attributes
    ----------
    y : numbers, or positions in `classes`.
    lower, upper : the cell around each number, on which a mass and a density can be compared.
    width : the cell's width, were it closed at both ends.
    uniform : a draw for each row, which places its probability integral transform within a mass.
    """

    y: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    width: np.ndarray
    uniform: np.ndarray
    confidence: float
    classes: tuple[Any, ...] = ()

    @classmethod
    def of(cls, y: pd.Series, confidence: float, classes: Sequence[Any] = ()) -> Truth:
        values = class_codes(y, classes) if len(classes) else read_numbers(y)
        uniform = np.random.default_rng(0).random(len(y))
        return cls(values, *_cells(values), uniform, confidence, tuple(classes))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> Truth:
        arrays: dict[str, Any] = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)


def class_codes(y: pd.Series, classes: Sequence[Any]) -> np.ndarray:
    codes = y.astype(object).map({label: code for code, label in enumerate(classes)})
    if (unknown := codes.isna().to_numpy()).any():
        raise ValueError(
            f"The classes are {listed(classes)}, but y has {listed(y[unknown].unique())} in rows "
            f"{listed(y.index[unknown])}."
        )
    return codes.to_numpy(dtype=float)


def _cells(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A whole number's cell is what rounds to it. Any other reaches halfway to its neighbours."""
    values, position, counts = np.unique(y, return_inverse=True, return_counts=True)
    is_whole = len(values) == 1 or not (values % 1).any()
    gaps = np.ones(len(values) + 1) if is_whole else np.pad(np.diff(values), 1, mode="edge")
    lower, upper = values - gaps[:-1] / 2, values + gaps[1:] / 2
    width = upper - lower
    # A pile at either end is a bound, and a model that knows no bound is credited with all beyond it.
    piled = counts > max(1, TIED_SHARE * len(y))
    if piled[0]:
        lower[0] = -np.inf
    if piled[-1]:
        upper[-1] = np.inf
    return lower[position], upper[position], width[position]
