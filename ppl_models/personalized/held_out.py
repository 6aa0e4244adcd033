"""What the personalized model and its baselines share: settings from held-out rows, then a full fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..base.estimator import Classifier, Regressor
from ..core.notices import progress, warn
from ..data.design import with_intercept
from ..data.sample import Data
from ..data.tables import Table, shuffled_rows
from ..families.distributions import Predictive
from .base import PerRowModel
from .selection import Method, Rows, Search, Settings
from .spread import Spread
from .varying import principal_axes


class HeldOutModel(PerRowModel):
    """A subclass supplies `_encode`, `_choose` and `_solve`."""

    random_state: Any
    marginals_: Table | None = None

    def without_rows(self) -> Self:
        """Encoding a covariate needs its training values, but not whose they are, so each is sorted."""
        bare, known = super().without_rows(), self._training_covariates()
        bare.marginals_ = replace(known, values=np.sort(known.values, axis=0))
        return bare

    def _encode(self, covariates: Table) -> np.ndarray:
        """The covariates as a matrix."""
        raise NotImplementedError

    def _choose(self, search: Search) -> tuple[Settings, Method]:
        """The settings to use, and the method that applies them to a fold."""
        raise NotImplementedError

    def _solve(self, rows: Rows, **settings: Any) -> Any:
        """A fit to some rows, with `theta`, `converged` and `n_iter`."""
        raise NotImplementedError

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        order = shuffled_rows(table, y, np.random.default_rng(self.random_state))
        x, u = with_intercept(self.design_.matrix(table)), self._encode(self._covariate_table(table))
        rows = Rows(x, u, y, isinstance(self, Classifier))[order]
        with progress(None, "Settings tried on held-out rows") as bar:
            search = Search(rows, bar)
            self.settings_, method = self._choose(search)
        self.solution_ = self._solve(rows, **self.settings_)
        self.converged_, self.n_iter_ = self.solution_.converged, self.solution_.n_iter
        if not self.converged_:
            advice = "Raise max_iter." if hasattr(self, "max_iter") else "Give it a larger penalty."
            warn(f"{type(self).__name__} stopped before it converged. {advice}", ConvergenceWarning)
        self._calibrate(table[order], search, method)

    def _calibrate(self, table: Table, search: Search, method: Method) -> None:
        """Probabilities need no spread."""

    def _theta(self, table: Table) -> np.ndarray:
        u = self._encode(self._covariate_table(table))
        return self.solution_.theta(with_intercept(self.design_.matrix(table)), u)

    def _covariate_shares(self) -> np.ndarray:
        """How much of the coefficients' variation each covariate accounts for."""
        return np.full(len(self.covariate_names_), 1 / len(self.covariate_names_))

    def _training_covariates(self) -> Table:
        return (
            self.training_.select(self.covariate_positions_) if self.marginals_ is None else self.marginals_
        )


class HeldOutRegressor(Regressor, HeldOutModel):
    def _calibrate(self, table: Table, search: Search, method: Method) -> None:
        theta = self._theta(table[:1000])
        squares, axes = principal_axes(theta - theta.mean(axis=0))
        self.variation_ = axes * np.sqrt(squares)
        residuals = search.rows.y[search.held_out] - search.predictions(method, self.settings_)
        self.spread_ = Spread.fit(residuals, self._unknown_variance(table[search.held_out]))

    def _predict(self, table: Table) -> Predictive:
        return self.spread_.around(self._linear_predictor(table), self._unknown_variance(table))

    def _unknown_variance(self, table: Table) -> np.ndarray:
        """A covariate that is missing, or beyond what training saw, leaves its share of variation open."""
        known, values = self._training_covariates(), self._covariate_table(table).values
        low, high = np.fmin.reduce(known.values), np.fmax.reduce(known.values)
        beyond = np.maximum(np.maximum(low - values, values - high), 0)
        # Any new level is wholly unknown, and so is a number a quarter of the range outside it.
        reach = np.where([column.kind == "category" for column in known.columns], 1, (high - low) / 4)
        unknown = np.fmin(beyond / np.where(reach > 0, reach, np.inf), 1)
        x = with_intercept(self.design_.matrix(table))
        return (unknown @ self._covariate_shares()) * np.sum((x @ self.variation_) ** 2, axis=1)


class HeldOutClassifier(Classifier, HeldOutModel):
    def _logit(self, table: Table) -> np.ndarray:
        return self._linear_predictor(table)
