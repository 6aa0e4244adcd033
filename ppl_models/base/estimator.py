"""Regressors and classifiers: the outcome, and predictions in the user's units.

A model supplies `_fit`, which gets `Data`, and `_predict` or `_logit`, which get a `Table` of checked rows.
`_predict` answers for the outcome at mean 0 and standard deviation 1. A model with a family answers in
the user's units, by supplying `_distribution` instead.
"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from ..core.threads import one_blas_thread
from ..data import readings
from ..data.declarations import Limits, is_auto, read_limits
from ..data.design import ROUNDING
from ..data.far import far_outcomes, heaped_code, unexplained_far_outcomes
from ..data.outcomes import read_classes, read_numbers
from ..data.sample import Data
from ..data.tables import Table
from ..families.base import Family
from ..families.choice import choose_family
from ..families.classes import Classes, averaged_logit
from ..families.distributions import Affine, Predictive
from .model import Model

MIN_NOISE = 1e-6  # of the outcome's standard deviation: a perfect fit keeps an interval of some width


class Regressor(RegressorMixin, Model):
    @one_blas_thread()
    def predict_dist(self, X: Any) -> Predictive:
        """The distribution of the outcome in each row of X, noise included."""
        return self._distribution(self._read(X))

    def _distribution(self, table: Table) -> Predictive:
        dist = self._predict(table)
        extra = self._unseen_level_variance(table, lambda rows: self._predict(rows).mean())
        if extra.any():
            stretch = np.sqrt(1 + extra / dist.var())
            dist = Affine(dist, dist.mean() * (1 - stretch), stretch)
        return Affine(dist, self.y_center_, self.y_scale_)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean of each row, and with `return_std` its standard deviation, noise included."""
        dist = self.predict_dist(X)
        return (dist.mean(), dist.std()) if return_std else dist.mean()

    def _predict(self, table: Table) -> Predictive:
        raise NotImplementedError

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
        values = read_numbers(y)
        counted = values if self.sample_weight_ is None else values[self.sample_weight_ > 0]
        self.y_center_, self.y_scale_ = float(counted.mean()), float(counted.std())
        if np.ptp(counted) <= ROUNDING * abs(self.y_center_) or self.y_scale_ == 0:
            raise ValueError(
                f"The outcome {y.name!r} is constant, {counted[0]:g} in every row, so it says nothing "
                "about effects or noise."
            )
        self._say_far_outcomes(values, y)
        return values

    def _say_far_outcomes(self, values: np.ndarray, y: pd.Series) -> None:
        if not is_auto(vars(self).get("missing", "auto")):
            return
        far = unexplained_far_outcomes(self.training_, values)
        if (far := far if far.any() else heaped_code(values)).any():
            self._say(readings.of_far_outcomes(str(y.name), values[far].tolist(), False), y.index[far])


class FamilyRegressor(Regressor):
    """A regressor whose outcome follows a family, which the user names or the outcomes choose."""

    family: str
    exposure: str | int | None
    bounds: Limits

    def _family_for(self, data: Data, auto: type[Family]) -> Family:
        y = pd.Series(data.y, data.table.row_labels, name=self.outcome_name_)
        limits = None if is_auto(self.bounds) else read_limits(self.bounds, y)
        far = np.zeros(len(y), bool)
        if self._infers_values:
            far = unexplained_far_outcomes(data.table, data.y / np.exp(data.offset))
        if far.any() and np.ptp(data.y[~far]) == 0:
            far[:] = False
        if far.any():
            reading = readings.of_far_outcomes(self.outcome_name_, data.y[far].tolist(), True)
            self._say(reading, y.index[far].sort_values())
        family = choose_family(self.family, auto, y, data.weight, far, limits, self.exposure is not None)
        if limits is None and (support := family.support):
            self._say(readings.of_bounds(self.outcome_name_, *support.ends, len(y)))
        return family

    def _say_far_outcomes(self, values: np.ndarray, y: pd.Series) -> None:
        """Only a heap too large for a part of its own. `_family_for` says the others."""
        if self._infers_values and (heap := heaped_code(values)).any() and not far_outcomes(values).any():
            self._say(readings.of_far_outcomes(str(y.name), values[heap].tolist(), False), y.index[heap])


class Classifier(ClassifierMixin, Model):
    _takes_many_classes: ClassVar[bool] = False

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class in `classes_`; with more, rows × their log probabilities."""
        classes = self._classes(X)
        return classes.log_odds[0] if len(self.classes_) == 2 else classes.log_probabilities().T

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in `classes_`, rows × classes."""
        return self._classes(X).probabilities().T

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        likeliest = self._classes(X).log_probabilities().argmax(axis=0)
        return self.classes_[likeliest]

    @one_blas_thread()
    def _classes(self, X: Any) -> Classes:
        return self._distribution(self._read(X))

    def _distribution(self, table: Table) -> Classes:
        logit = averaged_logit(self._logit(table), self._unseen_level_variance(table, self._logit))
        return Classes(np.atleast_2d(logit))

    def _logit(self, table: Table) -> np.ndarray:
        """The log odds of each class but the first against it, classes × rows; with two classes, a vector."""
        raise NotImplementedError

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
        self.classes_, codes = read_classes(y, self._takes_many_classes)
        self.y_center_, self.y_scale_ = 0.0, 1.0
        return codes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._takes_many_classes
        return tags
