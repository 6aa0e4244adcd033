"""What the personalized model and its baselines share: settings from held-out rows, then a full fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ...base.description import Sections
from ...base.estimator import Classifier, Regressor
from ...core.notices import number, progress, warn
from ...data.design import usable_scale, with_intercept
from ...data.folds import forecast_units
from ...data.sample import Data
from ...data.tables import Table, shuffled_rows
from ...families.classes import averaged_logit
from ...families.distributions import Predictive
from ..base import PerRowModel
from .description import joined, predictor_line, settings_lines
from .selection import Method, Rows, Search, Settings
from .spread import Spread
from .varying import principal_axes

PROBES = 1000


class HeldOutModel(PerRowModel):
    """A subclass supplies `_encode`, `_choose`, `_solve` and `_method`."""

    random_state: Any
    marginals_: Table | None = None
    variation_: np.ndarray | None = None  # a root of the coefficients' covariance over the training rows
    shares_: np.ndarray | None = None  # each covariate's share of that variation
    pace_: np.ndarray | float = 0.0  # how fast it grows beyond the training range, for each covariate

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

    def _method(self) -> Sections:
        """Its own lines of the description: what β is, the penalties, and the method's name."""
        raise NotImplementedError

    def _law(self) -> str:
        """The outcome's distribution, given η."""
        raise NotImplementedError

    def _given_settings(self) -> list[str]:
        return [name for name in self.settings_ if vars(self).get(name) is not None]

    def _description(self) -> Sections:
        own, covariates = self._method(), [] if self.is_pooled else self.covariate_names_
        law = [f"{self.outcome_name_} ~ {self._law()}", predictor_line(self.design_.names, covariates)]
        loss, scaled = "squared error", "the outcome and the predictors"
        if isinstance(self, Classifier):
            loss, scaled = "log loss", "the predictors"
        fitting = [
            *own["Fitting"],
            f"L-BFGS minimized the penalized negative log likelihood, with {scaled} standardized.",
            "It converged." if self.converged_ else "It stopped before it converged.",
            *settings_lines(self.settings_, self._given_settings(), loss),
            "The coefficients are point estimates.",
        ]
        if isinstance(self, Regressor):
            fitting.append("The fit took the noise as normal. The t was then fitted to held-out residuals.")
            fitting.append("Its scale is wider in a row whose covariates are missing, new or out of range.")
        inputs = [f"u = ({joined(covariates)})"] if covariates else []
        return {"Model": [*law, *inputs, *own["Model"]], "Penalties": own["Penalties"], "Fitting": fitting}

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        order = shuffled_rows(table, y, np.random.default_rng(self.random_state))
        x, u = with_intercept(self.design_.matrix(table)), self._encode(self._covariate_table(table))
        rows = Rows(x, u, y, isinstance(self, Classifier))[order]
        dates = self.covariate_positions_ if self._infers_dependence else []
        unit = forecast_units(table, data.group, dates)
        with progress(None, "Settings tried on held-out rows") as bar:
            search = Search(rows, unit[order], bar)
            self.settings_, method = self._choose(search)
        self.solution_ = self._solve(rows, **self.settings_)
        self.converged_, self.n_iter_ = self.solution_.converged, self.solution_.n_iter
        if not self.converged_:
            advice = "Raise max_iter." if hasattr(self, "max_iter") else "Give it a larger penalty."
            warn(f"{type(self).__name__} stopped before it converged. {advice}", ConvergenceWarning)
        self._measure_variation(table[order[:PROBES]])
        self._calibrate(table[order], search, method)

    def _measure_variation(self, probes: Table) -> None:
        theta = self._theta(probes)
        squares, axes = principal_axes(theta - theta.mean(axis=0))
        self.variation_ = axes * np.sqrt(squares)
        if self.shares_ is None:
            changes = np.array([self._change(probes[:200], j) for j in self.covariate_positions_]) + 1e-12
            self.shares_ = changes / changes.sum()
        known = self._training_covariates()
        sd = np.ma.masked_invalid(known.values).std(axis=0).filled(0)
        is_ordered = [column.kind != "category" for column in known.columns]
        self.pace_ = np.where(is_ordered & ~self._has_own_distance(), 1 / usable_scale(sd), 0)

    def _change(self, probes: Table, position: int) -> float:
        """The mean squared change in the coefficients when rows swap one covariate."""
        values = probes.values.copy()
        values[:, position] = np.roll(values[:, position], 1)
        return float(np.mean((self._theta(replace(probes, values=values)) - self._theta(probes)) ** 2))

    def _has_own_distance(self) -> np.ndarray:
        return np.zeros(len(self.covariate_names_), bool)

    def _calibrate(self, table: Table, search: Search, method: Method) -> None:
        """Probabilities need no spread."""

    def _theta(self, table: Table) -> np.ndarray:
        u = self._encode(self._covariate_table(table))
        return self.solution_.theta(with_intercept(self.design_.matrix(table)), u)

    def _unknown_variance(self, table: Table) -> np.ndarray:
        """A covariate that is missing, or beyond what training saw, leaves its share of variation open."""
        if self.variation_ is None:
            return np.zeros(len(table))
        known, values = self._training_covariates(), self._covariate_table(table).values
        low, high = np.fmin.reduce(known.values), np.fmax.reduce(known.values)
        beyond = np.maximum(np.maximum(low - values, values - high), 0)
        # Any new level is wholly unknown, and so is a number a quarter of the range outside it.
        reach = np.where([column.kind == "category" for column in known.columns], 1, (high - low) / 4)
        unknown = np.fmin(beyond / usable_scale(reach), 1)
        # Farther out, the coefficients may have gone on changing as fast as they did in training.
        unknown = np.fmax(unknown, np.minimum(beyond * self.pace_, 1e3) ** 2)
        shared = unknown.mean(axis=1) if self.shares_ is None else unknown @ self.shares_
        x = with_intercept(self.design_.matrix(table))
        return shared * np.sum((x @ self.variation_) ** 2, axis=1) + self.design_.departs(table)

    def _training_covariates(self) -> Table:
        return (
            self.training_.select(self.covariate_positions_) if self.marginals_ is None else self.marginals_
        )


class HeldOutRegressor(Regressor, HeldOutModel):
    def _calibrate(self, table: Table, search: Search, method: Method) -> None:
        residuals = search.rows.y[search.held_out] - search.predictions(method, self.settings_)
        self.spread_ = Spread.fit(residuals, self._unknown_variance(table[search.held_out]))

    def _law(self) -> str:
        df, scale = self.spread_.df, self.spread_.scale * self.y_scale_
        return f"StudentT(df = {number(df)}, η, scale = {number(scale)})"

    def _predict(self, table: Table) -> Predictive:
        return self.spread_.around(self._linear_predictor(table), self._unknown_variance(table))


class HeldOutClassifier(Classifier, HeldOutModel):
    def _law(self) -> str:
        return f"Bernoulli(logit⁻¹(η)), the probability that it is {self.classes_.tolist()[1]!r}"

    def _logit(self, table: Table) -> np.ndarray:
        return averaged_logit(self._linear_predictor(table), self._unknown_variance(table))
