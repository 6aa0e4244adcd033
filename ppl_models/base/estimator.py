"""What every model shares: reading input, the user's units, and a fit that is all or nothing.

A model supplies `_fit`, and `_predict` or `_logit`. These see a `Table` of checked rows, and a
regressor's outcome with mean 0 and standard deviation 1.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..core.notices import listed, warn
from ..core.threads import one_blas_thread
from ..data.design import ROUNDING, Design
from ..data.outcomes import as_series, read_classes, read_numbers
from ..data.tables import Table, read_table
from ..families.distributions import Affine, Predictive, Rows, averaged_logit
from ..learners.posterior import Posterior

if TYPE_CHECKING:
    from xarray import DataTree

MIN_ROWS = 3
MIN_NOISE = 1e-6  # of the outcome's standard deviation: a perfect fit keeps an interval of some width


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Run `fit` on an unfitted copy, and adopt its state only if it succeeds."""

    @functools.wraps(fit)
    def guarded(self: BaseEstimator, *args: Any, **kwargs: Any) -> BaseEstimator:
        trial = copy.copy(self)
        trial.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        with one_blas_thread():
            fit(trial, *args, **kwargs)
        self.__dict__ = trial.__dict__
        return self

    return cast(Fit, guarded)


class Model(BaseEstimator):
    """
    Attributes
    ----------
    training_, outcome_ : the training rows and their outcome, in the user's units (0 or 1 for classes).
    design_ : how the predictors were standardized.
    y_center_, y_scale_ : how the outcome was standardized; 0 and 1 for classifiers.
    posterior_ : posterior draws, or None for a point estimate.
    left_out_ : the positions of any training rows that the model left out for their gross outcomes.
    """

    posterior_: Posterior | None = None
    left_out_: tuple[int, ...] = ()
    y_center_: float
    y_scale_: float

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X, an array or a data frame, and their outcome y."""
        self._fit(*self._read_training(X, y))
        return self

    def to_datatree(self, pointwise: bool | None = None) -> "DataTree":
        """The model for ArviZ. Only a model with a posterior has a `posterior` group.

        `pointwise` says whether to add the log likelihood and posterior predictive, which are draws ×
        rows. By default they are added while each takes under 800 MB.
        """
        from .datatree import build_datatree

        check_is_fitted(self)
        return build_datatree(self, pointwise)

    def without_rows(self) -> Self:
        return self

    def likelihood(self, rows: Rows = slice(None)) -> Any:
        """The outcome's distribution in some training rows under each posterior draw: chain × draw × row."""
        check_is_fitted(self)
        if self.posterior_ is None:
            raise ValueError(f"{type(self).__name__} is a point estimate: it has no posterior draws.")
        return self._likelihood(rows)

    def log_likelihood(self, rows: Rows = slice(None)) -> np.ndarray:
        """The log likelihood of some training rows under each posterior draw: chain × draw × row."""
        return self.likelihood(rows).logpdf(self.outcome_[rows])

    def _fit(self, table: Table, y: np.ndarray) -> None:
        raise NotImplementedError

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
        raise NotImplementedError

    def _likelihood(self, rows: Any) -> Any:
        """In the user's units: a `Predictive`, or for classes anything with `logpdf` and `rvs`."""
        raise NotImplementedError

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        """Without a posterior: the fitted parameters. Each axis's name becomes a dimension."""
        return {}

    def _predictor_positions(self, table: Table) -> Sequence[int]:
        return range(len(table.columns))

    def _read_training(self, X: Any, y: Any) -> tuple[Table, np.ndarray]:
        table = read_table(X)
        y = as_series(y, table)
        if len(table) < MIN_ROWS:
            raise ValueError(f"X has {len(table)} sample(s), and a fit needs at least {MIN_ROWS} rows.")
        self.design_ = Design.fit(table, self._predictor_positions(table))
        self.training_, self.outcome_name_ = table.without_labels(), str(y.name)
        self.outcome_ = self._read_outcome(y)
        self.n_features_in_ = len(table.columns)
        if table.named:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return table, (self.outcome_ - self.y_center_) / self.y_scale_

    def _read(self, X: Any, role: str = "X") -> Table:
        check_is_fitted(self)
        return self.training_.read_like(X, role, type(self).__name__)

    def _unseen_level_variance(self, table: Table, mean: Callable[[Table], np.ndarray]) -> np.ndarray:
        """For rows with a new level in a predictor, how much `mean` varies over the commonest levels."""
        variance = np.zeros(len(table))
        for j, column in zip(self.design_.positions, self.design_.columns, strict=True):
            if unseen := table.columns[j].levels[len(column.levels) :]:
                warn(
                    f"Column {column.name!r} has levels that training did not: {listed(unseen)}. "
                    "Their rows get the average effect of its levels, with wider uncertainty."
                )
                rows = table.values[:, j] >= len(column.levels)
                counts = np.bincount(self.training_.values[:, j].astype(int))
                means = []
                for level in np.argsort(-counts, kind="stable")[:20]:
                    values = table.values[rows]
                    values[:, j] = level
                    means.append(mean(replace(table[rows], values=values)))
                variance[rows] += np.var(means, axis=0) * (1 + 2 / len(means))
        return variance


class Regressor(RegressorMixin, Model):
    @one_blas_thread()
    def predict_dist(self, X: Any) -> Predictive:
        """The distribution of the outcome in each row of X, noise included."""
        table = self._read(X)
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
        self.y_center_, self.y_scale_ = float(values.mean()), float(values.std())
        if np.ptp(values) <= ROUNDING * abs(self.y_center_) or self.y_scale_ == 0:
            raise ValueError(
                f"The outcome {y.name!r} is constant, {values[0]:g} in every row, so it says nothing "
                "about effects or noise."
            )
        return values

    def _leave_out(self, positions: np.ndarray, labels: pd.Index) -> np.ndarray:
        """Name the training rows with gross outcomes, and return the outcome as the others standardize it."""
        self.left_out_, others = tuple(sorted(positions.tolist())), np.delete(self.outcome_, positions)
        warn(
            f"The outcome {self.outcome_name_!r} is far from all others in rows "
            f"{listed(labels[np.sort(positions)])}, and no column explains it. The mean is fitted without "
            "them. Check them for errors, and for codes such as 9999."
        )
        self.y_center_, self.y_scale_ = float(others.mean()), float(others.std())
        return (self.outcome_ - self.y_center_) / self.y_scale_


class Classifier(ClassifierMixin, Model):
    @one_blas_thread()
    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class in `classes_`."""
        table = self._read(X)
        return averaged_logit(self._logit(table), self._unseen_level_variance(table, self._logit))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in `classes_`, rows × 2."""
        logit = self.decision_function(X)
        return np.column_stack([expit(-logit), expit(logit)])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class of each row."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def _logit(self, table: Table) -> np.ndarray:
        raise NotImplementedError

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
        self.classes_, is_second = read_classes(y)
        self.y_center_, self.y_scale_ = 0.0, 1.0
        return is_second

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
