"""All that estimands, evaluation and reports know of a model, and how they find it in a Pipeline or a search.

Every model of ours is `Fitted`. The other protocols are what only some models can do.
"""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator

from ..data.design import Design
from ..data.groups import Groups
from ..data.readings import Reading
from ..data.sample import Data
from ..data.tables import Table
from ..families.base import Family
from ..inference.draws import Draws


@runtime_checkable
class Ours(Protocol):
    """What a model has even before it is fitted. Only `base.fitted` calls the private methods."""

    @property
    def has_rows(self) -> bool: ...

    def get_params(self) -> dict[str, Any]: ...

    def _read(self, X: Any, role: str = ...) -> Table: ...

    def _training_data(self) -> Data: ...

    def _originals(self) -> np.ndarray: ...


class Fitted(Ours, Protocol):
    """`base.model.Model` describes the attributes."""

    training_: Table
    outcome_: np.ndarray
    outcome_name_: str
    sample_weight_: np.ndarray | None
    groups_: Groups | None
    design_: Design
    posterior_: Draws | None
    readings_: tuple[Reading, ...]
    left_out_: tuple[int, ...]

    def describe(self) -> str: ...

    def likelihood(self, rows: Any) -> Any: ...

    def log_likelihood(self, rows: Any) -> np.ndarray: ...

    def predict(self, X: Any) -> np.ndarray: ...

    # A regressor has the first of these, and a classifier the other two.
    def predict_dist(self, X: Any) -> Any: ...

    def predict_proba(self, X: Any) -> np.ndarray: ...

    classes_: np.ndarray


@runtime_checkable
class GivesDistributions(Protocol):
    def predict_dist(self, X: Any) -> Any: ...


@runtime_checkable
class GivesProbabilities(Protocol):
    def predict_proba(self, X: Any) -> Any: ...


@runtime_checkable
class HasClasses(Protocol):
    classes_: np.ndarray


@runtime_checkable
class FinishedSearch(Protocol):
    best_estimator_: Any


@runtime_checkable
class Pipeline(Protocol):
    """scikit-learn's. Importing it would load `scipy.stats`, for which `predict` does not wait."""

    steps: list[tuple[str, Any]]

    def __getitem__(self, position: int | slice) -> Any: ...


@runtime_checkable
class DataTree(Protocol):
    """xarray's, in which ArviZ keeps a posterior."""

    @property
    def children(self) -> Any: ...

    def to_dataset(self) -> Any: ...


@runtime_checkable
class Iterated(Protocol):
    converged_: bool
    n_iter_: Any


@runtime_checkable
class Targeted(Protocol):
    target_: Table | None
    target_weight_: np.ndarray | None

    def log_weight(self, X: Any) -> np.ndarray: ...


@runtime_checkable
class CrossFitted(Protocol):
    """A model that predicted each training row, while it was fitted, without having seen it."""

    held_out_: np.ndarray
    outcome_: np.ndarray


@runtime_checkable
class LearnsDrift(Protocol):
    def _drift_effect(self, table: Table) -> tuple[np.ndarray, int]: ...


@runtime_checkable
class Line(Protocol):
    coef_: np.ndarray
    intercept_: float


@runtime_checkable
class PerRow(Protocol):
    """A personalized model, or one of its baselines."""

    is_pooled: bool

    def coefficients(self, X: Any) -> pd.DataFrame: ...


@runtime_checkable
class RanksCovariates(Protocol):
    covariate_weights_: pd.Series


@runtime_checkable
class HasRemainder(Protocol):
    @property
    def remainder_share_(self) -> float: ...

    def without_remainder(self) -> Any: ...


@runtime_checkable
class GivesIntervals(Protocol):
    def coefficient_interval(self, X: Any, confidence: float) -> tuple[pd.DataFrame, pd.DataFrame]: ...


@runtime_checkable
class GivesEffects(Protocol):
    """A personalized model with a posterior over its coefficients."""

    @property
    def family_(self) -> Family: ...

    def summary(self, confidence: float = ..., scale: str = ...) -> pd.DataFrame: ...

    def effect_curve(
        self, covariate: Any, X: Any = ..., confidence: float = ..., scale: str = ...
    ) -> Any: ...


def unwrap(model: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The innermost estimator, and the function that turns the wrapper's rows into its rows."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, FinishedSearch):
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return model, lambda X: X
    inner, transform = unwrap(model[-1])

    def through(X: Any) -> Any:
        return transform(model[:-1].transform(X) if len(model.steps) > 1 and X is not None else X)

    return inner, through


def classifies(model: Any) -> bool:
    return is_classifier(model) if isinstance(model, BaseEstimator) else isinstance(model, GivesProbabilities)


def target_of(model: Any) -> Table | None:
    return model.target_ if isinstance(model, Targeted) else None
