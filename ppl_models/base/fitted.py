"""Questions to a fitted model of ours. Estimands, evaluation and reports ask its internals only here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..data.columns import without_codes
from ..data.declarations import declares_independence, group_column, read_codes
from ..data.sample import Data, evidence_weights
from ..data.tables import Table, as_frame
from .protocols import Fitted, LearnsDrift, Ours, classifies, unwrap


def is_ours(model: Any) -> TypeGuard[Fitted]:
    """Whether it is, or once fitted will be, `Fitted`."""
    return isinstance(model, Ours)


def is_fitted(model: Any) -> TypeGuard[Fitted]:
    return is_ours(model) and "outcome_name_" in vars(model)


def fitted_model(model: Any, caller: str) -> tuple[Fitted, Callable[[Any], Any]]:
    """As `unwrap`, for a call that takes only our models."""
    model, transform = unwrap(model)
    if not is_ours(model):
        raise TypeError(f"{caller} takes a model of this package, not {type(model).__name__}.")
    check_is_fitted(model)
    return model, transform


def read_rows(model: Fitted, X: Any, role: str = "X") -> Table:
    """With the columns, levels and codes of its training rows."""
    return model._read(X, role)


def fitted_rows(model: Fitted) -> Data:
    """The training rows that count, with their weights and groups. Copies are one row."""
    return model._training_data()


def distinct_rows(model: Fitted) -> np.ndarray:
    """The positions of the training rows that are no copy of another."""
    return np.unique(model._originals())


def training_outcome(model: Fitted) -> pd.Series:
    """As the user gave it: classes are labels, and its name may be a key of `missing=`."""
    y = model.classes_[model.outcome_.astype(int)] if classifies(model) else model.outcome_
    return pd.Series(y, name=model.outcome_name_)


def likelihood_powers(model: Fitted) -> np.ndarray:
    """How often each training row, with its copies, counts in the posterior."""
    data, power = fitted_rows(model), np.zeros(len(model.outcome_))
    power[data.position] = evidence_weights(data.weight)
    return power[model._originals()]


def drift_effect(model: Fitted, table: Table) -> tuple[np.ndarray, int] | None:
    """What target labels added to each row's mean, and how many they were; if it can learn from any."""
    return model._drift_effect(table) if isinstance(model, LearnsDrift) else None


def declared(model: Any, option: str) -> Any:
    """An option of the constructor, or None if the model has no such option."""
    return vars(model).get(option) if is_ours(model) else None


def is_independent(model: Any) -> bool:
    """Whether its rows are declared so, by `groups=[]`."""
    return declares_independence(declared(model, "groups"))


def group_position(model: Fitted) -> int | None:
    """Of the column that `groups=` names."""
    column = group_column(declared(model, "groups"))
    return None if column is None else model.training_.position(column)


def without_group(model: Fitted, table: Table) -> Table:
    """The rows with a gap for any named group, so that they are predicted as a new group's."""
    if (position := group_position(model)) is None:
        return table
    return replace(table, values=np.where(np.arange(len(table.columns)) == position, np.nan, table.values))


def has_coded_outcome(model: Any, X: Any, y: pd.Series) -> np.ndarray:
    """For each row, whether `missing=` declares its outcome a code. The model need not be fitted."""
    missing = declared(model, "missing")
    name = vars(model).get("outcome_name_", str(y.name)) if isinstance(missing, Mapping) else None
    own = {key: codes for key, codes in missing.items() if str(key) == name} if name else {}
    if not own or name in as_frame(X)[0]:  # a column of X has the first claim to the name
        return np.zeros(len(y), dtype=bool)
    (codes,) = read_codes(own, [], str(name)).values()
    return (without_codes(y, codes).isna() & y.notna()).to_numpy()
