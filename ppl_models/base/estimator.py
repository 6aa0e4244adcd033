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
from ..data.outcomes import read_classes, read_numbers
from ..data.readings.far import far_part, heaped
from ..data.readings.support import find_support
from ..data.sample import Data
from ..data.tables import Table
from ..families.base import Family
from ..families.bounds import Bounds
from ..families.choice import choose_family, with_far_parts, within_evident
from ..families.classes import Classes, averaged_logit
from ..families.distributions import Affine, Predictive
from .model import Model

COMPARED_CLASSES = 5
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
        return values

    def _suspect_outcomes(self, table: Table) -> None:
        if is_auto(vars(self).get("missing", "auto")):
            y = self.outcome_
            self._say_far(table, y, far_part(table, y) | heaped(y), adopted=False)

    def _say_far(self, table: Table, y: np.ndarray, far: np.ndarray, adopted: bool) -> None:
        if far.any():
            reading = readings.of_far_outcomes(self.outcome_name_, y[far].tolist(), adopted)
            self._say(reading, table.row_labels[far].sort_values())


class FamilyRegressor(Regressor):
    """A regressor whose outcome follows a family, which the user names or the outcomes choose."""

    family: str
    exposure: str | int | None
    bounds: Limits
    _has_slopes: ClassVar[bool] = True  # whether it reports effects, besides predicting

    def _family_for(self, data: Data, auto: type[Family]) -> Family:
        y = pd.Series(data.y, data.table.row_labels, name=self.outcome_name_)
        limits = None if is_auto(self.bounds) else read_limits(self.bounds, y)
        far = self._read_far_part(data)
        family = choose_family(self.family, auto, y, far, self.exposure is not None)
        if limits is None and self.family == "auto" and self.exposure is None:
            family = within_evident(family, data.y[~far], find_support(data.table[~far], data.y[~far]))
        family = with_far_parts(family, data.y, data.weight, far)
        if limits is not None:
            return family.within(Bounds.declared(*limits, data.y))
        if support := family.support:
            self._say(readings.of_bounds(self.outcome_name_, *support.ends, len(y)))
        return family

    def _read_far_part(self, data: Data) -> np.ndarray:
        """The rows that get a part of their own. A heap that gets none may still be a code."""
        none = np.zeros(len(data), bool)
        if not self._infers_values:
            return none
        far = far_part(data.table, data.y / np.exp(data.offset), self._has_slopes)
        far = far if np.ptp(data.y[~far]) else none
        self._say_far(data.table, data.y, far, adopted=True)
        self._say_far(data.table, data.y, heaped(data.y) & ~far, adopted=False)
        return far

    def _suspect_outcomes(self, table: Table) -> None:
        """`_family_for` reads them."""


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

    def _outcomes_as_numbers(self) -> list[np.ndarray]:
        """Classes have no order, so each of the commonest is compared with the rest."""
        commonest = np.argsort(-np.bincount(self.outcome_.astype(int)), kind="stable")
        return [
            1.0 * (self.outcome_ == k) for k in commonest[: 1 if len(commonest) == 2 else COMPARED_CLASSES]
        ]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._takes_many_classes
        return tags
