"""What models with per-row coefficients share: covariates, and `coefficients` in the user's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base.model import Model
from ..core.notices import listed
from ..data.design import with_intercept
from ..data.tables import Table

Covariates = Sequence[str | int] | str | int | None


class PerRowModel(Model):
    """A subclass supplies `_theta`. Covariates may have missing values; predictors may not."""

    covariates: Covariates
    is_pooled = False  # whether all rows share their coefficients by design

    def coefficients(self, X: Any) -> pd.DataFrame:
        """One row of coefficients for each row of X, with a column for each predictor and `intercept`."""
        table = self._read(X)
        return self._coefficient_frame(self._theta(table), table)

    def _theta(self, table: Table) -> np.ndarray:
        """Standardized coefficients, rows × (terms + 1), with the intercept last."""
        raise NotImplementedError

    def _linear_predictor(self, table: Table) -> np.ndarray:
        return np.einsum("ij,ij->i", self._theta(table), with_intercept(self.design_.matrix(table)))

    def _covariate_table(self, table: Table) -> Table:
        """The covariates alone. Codes past the training levels are levels that training did not have."""
        covariates = table.select(self.covariate_positions_)
        covariates.require_finite(allow_missing=True)
        return covariates

    def _coefficient_frame(self, theta: np.ndarray, table: Table) -> pd.DataFrame:
        values = self.design_.to_user_units(theta, self.y_center_, self.y_scale_)
        return pd.DataFrame(values, index=table.row_labels, columns=self.design_.coefficient_names)

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        return {"coefficients": self.coefficients(self.training_).rename_axis(index="obs", columns="term")}

    def _predictor_positions(self, table: Table) -> Sequence[int]:
        every = list(super()._predictor_positions(table))
        if self.covariates is None:
            self.covariate_positions_, predictors = every, every
        else:
            given = [self.covariates] if isinstance(self.covariates, str | int) else list(self.covariates)
            self.covariate_positions_ = [table.position(column) for column in given]
            if not given or len(set(self.covariate_positions_)) < len(given):
                raise ValueError(f"covariates must name one or more distinct columns, not [{listed(given)}].")
            predictors = [j for j in every if j not in self.covariate_positions_]
        if "intercept" in table.select(predictors).names:
            raise ValueError("X has a predictor named 'intercept'. Drop it: the model adds its own.")
        self._covariate_table(table)  # refuses infinite values before anything is fitted to them
        self.covariate_names_ = [table.names[j] for j in self.covariate_positions_]
        return predictors
