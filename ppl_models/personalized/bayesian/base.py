"""What the Bayesian regressor and classifier share: reading rows, and answering in the user's units."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ...base.estimator import Classifier, Regressor
from ...core.notices import listed, warn
from ...core.options import check_choice, check_count
from ...data.design import with_intercept
from ...data.sample import Data
from ...data.tables import Table, shuffled_rows
from ...families.distributions import tail_probability
from ...learners.posterior import Posterior
from ...shift.base import RatioOption, ShiftAware
from ..base import Covariates, PerRowModel
from .coordinates import Coordinates
from .draws import approximate, sample
from .expansion import Rows
from .remainder import Remainder, find_remainder
from .training import train


class BayesianPersonalized(PerRowModel, ShiftAware):
    remainder_: Remainder | None

    def __init__(
        self,
        *,
        covariates: Covariates = None,
        nonlinear: bool = True,
        inference: str = "laplace",
        density_ratio: RatioOption = None,
        draws: int = 500,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.covariates = covariates
        self.nonlinear = nonlinear
        self.inference = inference
        self.density_ratio = density_ratio
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def without_remainder(self) -> Self:
        """The model that `nonlinear=False` would have fitted: its intercepts follow the covariates alone."""
        check_is_fitted(self)
        lines = copy.copy(self)
        lines.nonlinear, lines.remainder_ = False, None
        return lines

    def coefficient_interval(self, X: Any, confidence: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper bounds of each coefficient's credible interval, shaped like `coefficients`."""
        width, table = -special.ndtri(tail_probability(confidence)), self._read(X)
        rows, design = self._rows(table), self.design_
        # The user's intercept is the prediction where every predictor is 0.
        at_zero = np.broadcast_to(np.append(-design.center / design.scale, 1), rows.x.shape)
        intercept = self.fitted_.moments(Rows(at_zero, rows.u, rows.coordinates))[1]
        theta, doubt = self._theta_and_doubt(table, rows)
        variances = np.column_stack([self.fitted_.slope_variances(rows) / design.scale**2, intercept + doubt])
        center = self._coefficient_frame(theta, table)
        margin = width * self.y_scale_ * np.sqrt(variances)
        return center - margin, center + margin

    @property
    def variation_probability_(self) -> pd.Series:
        check_is_fitted(self)
        probabilities = self.fitted_.variation_probabilities(-self.design_.center / self.design_.scale)
        probabilities[:-1] *= np.isfinite(self.design_.scale)
        return pd.Series(probabilities, self.design_.coefficient_names, name="variation_probability")

    @property
    def covariate_weights_(self) -> pd.Series:
        check_is_fitted(self)
        return pd.Series(self.fitted_.effects, self.covariate_names_, name="weight", copy=True)

    @property
    def remainder_share_(self) -> float:
        check_is_fitted(self)
        return self.remainder_.share if self.remainder_ else 0.0

    @property
    def parts_(self) -> pd.DataFrame:
        check_is_fitted(self)
        axes, described = self.fitted_.coordinates.axes, []
        for part in self.fitted_.expansion.parts:
            if part.chosen:
                names = dict.fromkeys(self.covariate_names_[axes[k].source] for k in part.basis.axes)
                described.append((self.design_.coefficient_names[part.term], part.basis.shape, tuple(names)))
        return pd.DataFrame(described, columns=["term", "shape", "covariates"])

    @property
    def posterior_(self) -> Posterior:  # type: ignore[override]
        check_is_fitted(self)
        draws = self.draws_
        average = self.design_.to_user_units(
            self.fitted_.expansion.constants(draws.weights), self.y_center_, self.y_scale_
        )
        values = {"average_coefficient": average}
        if isinstance(self, Regressor):
            values["sigma"] = self._drawn_sigma() * self.y_scale_
        return Posterior(
            values,
            {"average_coefficient": ["term"]},
            {"term": self.design_.coefficient_names},
            stats=draws.stats,
        )

    def _fit(self, data: Data) -> None:
        table, y = data.table, self._standardized(data.y)
        check_choice("nonlinear", self.nonlinear, (True, False))
        check_choice("inference", self.inference, ("laplace", "nuts"))
        shape = check_count("draws", self.draws, 4), check_count("chains", self.chains, 1)
        rng = np.random.default_rng(self.random_state)
        order, y = self._sound_rows(table, y, shuffled_rows(table, y, rng))
        covariates = self._covariate_table(table)[order]
        coordinates = Coordinates.fit(covariates)
        rows = Rows(
            with_intercept(self.design_.matrix(table))[order], coordinates.read(covariates), coordinates
        )
        log_weight, classification = self._log_weight(table)[order], isinstance(self, Classifier)
        self.fitted_, fit = train(
            rows, y[order], log_weight, classification, len(covariates.columns), np.zeros(len(order))
        )
        # A row that was left out gets a noise as large as its outcome.
        self.n_iter_, self.row_weights_ = self.fitted_.rounds, fit.noise / np.maximum(y**2, 1)
        self.row_weights_[order] = fit.weight
        if self.inference == "laplace":
            self.draws_, self.converged_ = approximate(fit, *shape, rng), fit.converged
            advice = "The parts' sizes did not settle, so the intervals may be off."
        else:
            self.draws_ = sample(fit, *shape, rng)
            self.fitted_.mean, self.fitted_.root = self.draws_.normal()
            self.converged_ = self.draws_.mixed()
            advice = "The chains cannot be shown to have mixed. Use two or more chains, and more draws."
        self.remainder_ = find_remainder(fit, table, order, log_weight, rng) if self.nonlinear else None
        if not self.converged_:
            warn(advice, ConvergenceWarning)
        if crowded := [self.covariate_names_[source] for source in self.fitted_.crowded_categories()]:
            warn(
                f"{listed(crowded)} has more levels than the model has room for. The rarest get the pooled "
                "effect, with wide intervals. Grouping them, or using fewer predictors, makes room."
            )

    def _sound_rows(self, table: Table, y: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shuffled rows less any with a gross outcome, and y on the model's scale, which those set."""
        return order, y

    def _rows(self, table: Table) -> Rows:
        coordinates = self.fitted_.coordinates
        u = coordinates.read(self._covariate_table(table))
        return Rows(with_intercept(self.design_.matrix(table)), u, coordinates)

    def _theta(self, table: Table) -> np.ndarray:
        return self._theta_and_doubt(table, self._rows(table))[0]

    def _theta_and_doubt(self, table: Table, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and the variance that the remainder adds to their intercept."""
        theta = self.fitted_.expansion.coefficients(rows, self.fitted_.mean)
        if not self.remainder_:
            return theta, np.zeros(len(theta))
        step, doubt = self.remainder_.moments(table, np.einsum("ij,ij->i", theta, rows.x))
        theta[:, -1] += step
        # It may stand in for an error in a slope, so its whole size is in doubt.
        return theta, doubt + step**2

    def _moments(self, table: Table, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.fitted_.moments(rows)
        if not self.remainder_:
            return mean, variance
        step, doubt = self.remainder_.moments(table, mean)
        return mean + step, variance * self.remainder_.uncorrected(table) + doubt

    def _drawn_predictor(self, rows: slice) -> np.ndarray:
        """The linear predictor of some training rows: chain × draw × row."""
        line = self.draws_.weights @ self.fitted_.expansion.design(self._rows(self.training_[rows])).T
        if not self.remainder_:
            return line
        center = line.mean(axis=(0, 1))
        return center + self.remainder_.held_out[rows] + np.sqrt(1 - self.remainder_.share) * (line - center)

    def _drawn_sigma(self) -> np.ndarray:
        sigma, noise = self.draws_.sigma, self.remainder_ and self.remainder_.noise
        return sigma / sigma.mean() * np.sqrt(noise.level) if noise else sigma
