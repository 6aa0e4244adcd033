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
from ..data.design import ROUNDING
from ..data.outcomes import read_classes, read_numbers
from ..data.tables import Table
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
        return values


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
