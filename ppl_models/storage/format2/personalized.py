"""The Bayesian personalized models as an expansion, a remainder that follows it, and the noise."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

import ppl_models

from ...base.estimator import Classifier, Regressor
from ...core.threads import row_blocks
from ...data.absent import NotKept
from ...data.design import with_intercept
from ...data.tables import Table
from ...families.classes import Classes, averaged_logit
from ...families.distributions import Predictive, normal, student_t, tail_probability
from ...inference.draws import Draws
from .base import Earlier, Fields, forest_moments
from .expansion import Expansion, Points, axes_of, constants


class Personalized(Earlier):
    fitted_: Any
    remainder_: Any
    draws_: Any
    design_: Any
    training_: Any
    y_center_: float
    y_scale_: float
    covariate_names_: list[str]
    _read: Any
    _covariate_table: Any
    _coefficient_frame: Any

    _unanswered = (
        "summary",
        "effects",
        "effect_curve",
        "contrast",
        "coefficient_draws",
        "mean_draws",
        "to_pymc",
        "family_",
    )

    def _description(self) -> dict[str, list[str]]:
        return {
            "Model": [
                f"{self.outcome_name_} ~ a line whose coefficients vary, by an earlier release's method"
            ]
        }

    def _prior_draws(self, with_outcomes: bool) -> tuple[dict[str, np.ndarray], None]:
        return {}, None

    def without_remainder(self) -> Self:
        lines = copy.copy(self)
        vars(lines).update(nonlinear=False, remainder_=None)
        return lines

    def without_rows(self) -> Self:
        bare = super().without_rows()  # type: ignore[misc]
        if self.remainder_:
            bare.remainder_ = Fields(**{**vars(self.remainder_), "held_out": NotKept()})
        return bare

    def coefficients(self, X: Any) -> pd.DataFrame:
        table = self._read(X)
        return self._coefficient_frame(self._theta(table), table)

    def coefficient_interval(self, X: Any, confidence: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        width, table = -special.ndtri(tail_probability(confidence)), self._read(X)
        center = self._coefficient_frame(self._theta(table), table)
        margin = width * self.y_scale_ * np.sqrt(self._by_blocks(self._block_variances, table))
        return center - margin, center + margin

    @property
    def variation_probability_(self) -> pd.Series:
        fitted, design, pivots = self.fitted_, self.design_, self.fitted_.pivot_doubt
        # A varying slope moves the user's intercept, unless its line turns about the predictor's zero.
        gaps = (fitted.expansion.pivots[:-1] + design.center / design.scale)[pivots.terms]
        log_odds = (gaps**2 / pivots.variances + np.log(pivots.variances / 9)) / 2
        moved = fitted.probabilities[pivots.terms] * special.expit(
            log_odds - np.log(len(fitted.probabilities))
        )
        slopes = fitted.probabilities[:-1] * np.isfinite(design.scale)
        intercept = 1 - (1 - fitted.probabilities[-1]) * np.prod(1 - moved)
        return pd.Series([*slopes, intercept], design.coefficient_names, name="variation_probability")

    @property
    def covariate_weights_(self) -> pd.Series:
        return pd.Series(self.fitted_.effects, self.covariate_names_, name="weight", copy=True)

    @property
    def remainder_share_(self) -> float:
        return self.remainder_.share if self.remainder_ else 0.0

    @property
    def parts_(self) -> pd.DataFrame:
        axes, described = self.fitted_.coordinates.axes, []
        for part in self.fitted_.expansion.parts:
            if part.cost > 0:
                names = dict.fromkeys(self.covariate_names_[axes[k].source] for k in axes_of(part.basis))
                shape = "step" if part.basis.edges else "levels" if part.basis.categorical.all() else "smooth"
                described.append((self.design_.coefficient_names[part.term], shape, tuple(names)))
        return pd.DataFrame(described, columns=["term", "shape", "covariates"])

    @property
    def posterior_(self) -> Draws:
        average = constants(self.fitted_.expansion, self.draws_.weights)
        draws = {"average_coefficient": self.design_.to_user_units(average, self.y_center_, self.y_scale_)}
        if self.fitted_.noise:
            draws["sigma"] = self._drawn_sigma() * self.y_scale_
        terms = self.design_.coefficient_names
        return Draws(draws, {"average_coefficient": ["term"]}, {"term": terms}, stats=self.draws_.stats)

    def _theta(self, table: Table) -> np.ndarray:
        return self._by_blocks(self._block_theta, table)

    def _by_blocks(self, answer: Callable[[Table, Expansion, np.ndarray], Any], table: Table) -> np.ndarray:
        """`answer(rows, expansion, terms)`, which has the rows on its first axis."""
        blocks = (table[rows] for rows in row_blocks(len(table), 100))
        return np.concatenate([answer(rows, *self._expansion(rows)) for rows in blocks])

    def _expansion(self, table: Table) -> tuple[Expansion, np.ndarray]:
        expansion = Expansion(self.fitted_, self._covariate_table(table))
        return expansion, with_intercept(self.design_.matrix(table))

    def _block_theta(self, table: Table, expansion: Expansion, x: np.ndarray) -> np.ndarray:
        theta = expansion.coefficients()
        theta[:, -1] += self._remainder(table, (theta * x).sum(axis=1))[0]
        return theta

    def _block_variances(self, table: Table, expansion: Expansion, x: np.ndarray) -> np.ndarray:
        at_zero = np.broadcast_to(np.append(-self.design_.center / self.design_.scale, 1), x.shape)
        step, variance, _ = self._remainder(table, (expansion.coefficients() * x).sum(axis=1))
        intercept = expansion.moments(at_zero)[1] + variance + step**2
        return np.column_stack([expansion.slope_variances() / self.design_.scale**2, intercept])

    def _block_moments(self, table: Table, expansion: Expansion, x: np.ndarray) -> np.ndarray:
        """The mean and variance of the outcome, or for classes of the log odds."""
        mean, variance = expansion.moments(x)
        step, added, standing = self._remainder(table, mean)
        mean, variance = mean + step, variance * standing + added
        if noise := (self.remainder_ or self.fitted_).noise:
            variance += noise.level * _noise_shape(noise.shape, x, expansion.points, mean)
        return np.column_stack([mean, variance])

    def _remainder(self, table: Table, line: np.ndarray) -> tuple[Any, Any, Any]:
        """Its mean and variance, and the share of the line's variance that it leaves standing."""
        if not (remainder := self.remainder_):
            return 0.0, 0.0, 1.0
        points, (mean, variance) = Points(remainder.coordinates, table), np.zeros((2, len(table)))
        if remainder.bends:
            mean, variance = Expansion(remainder.bends, table).moments(np.ones((len(table), 1)))
        if trees := remainder.trees:
            known, axes = np.where(points.novelty > 0, np.nan, points.u), list(range(points.u.shape[1]))
            step = trees.weight * points.averaged(lambda u: forest_moments(trees.forest, u)[0], known, axes)
            if trees.classification:
                step /= special.expit(line + mean) * special.expit(-line - mean) + 0.05
            mean = mean + step
        return mean, variance, 1 - remainder.share * (1 - points.novelty.max(axis=1))

    def _drawn_predictor(self, rows: slice) -> np.ndarray:
        """The linear predictor of some training rows: chain × draw × row."""
        expansion, x = self._expansion(self.training_[rows])
        line = self.draws_.weights @ expansion.design(x).T
        if not self.remainder_:
            return line
        center = line.mean(axis=(0, 1))
        return center + self.remainder_.held_out[rows] + np.sqrt(1 - self.remainder_.share) * (line - center)

    def _drawn_sigma(self) -> np.ndarray:
        sigma, noise = self.draws_.sigma, self.remainder_ and self.remainder_.noise
        return sigma / sigma.mean() * np.sqrt(noise.level) if noise else sigma


class BayesianPersonalizedRegressor(Personalized, ppl_models.BayesianPersonalizedRegressor):  # type: ignore[misc]
    row_weights_: Any = None  # stored, where today's model computes it
    _distribution = Regressor._distribution

    def _predict(self, table: Table) -> Predictive:
        mean, variance = self._by_blocks(self._block_moments, table).T
        df = (self.remainder_ or self.fitted_).noise.df
        return student_t(mean, np.sqrt(variance * (1 - 2 / df)), df)

    def _likelihood(self, rows: Any) -> Predictive:
        mean, shape = self._drawn_predictor(rows), 1 / self.row_weights_[rows]
        if self.remainder_:
            expansion, x = self._expansion(self.training_[rows])
            shape = _noise_shape(self.remainder_.noise.shape, x, expansion.points, mean.mean(axis=(0, 1)))
        sigma = self._drawn_sigma()[..., None] * np.sqrt(shape)
        return normal(self.y_center_ + self.y_scale_ * mean, self.y_scale_ * sigma)


class BayesianPersonalizedClassifier(Personalized, ppl_models.BayesianPersonalizedClassifier):  # type: ignore[misc]
    row_weights_: Any = None

    _distribution = Classifier._distribution

    def _logit(self, table: Table) -> np.ndarray:
        return averaged_logit(*self._by_blocks(self._block_moments, table).T)

    def _likelihood(self, rows: Any) -> Classes:
        return Classes(self._drawn_predictor(rows)[None])


def _noise_shape(shape: Fields, x: np.ndarray, points: Points, mean: np.ndarray) -> np.ndarray:
    """A log-linear function of the predicted mean and, if detailed, of each term and numeric axis."""
    knots = shape.knots
    ramps = 3 * ((mean[:, None] - knots[:-1]) / (np.diff(knots) + np.ptp(knots) / 20 + 1e-6)).clip(0, 1)
    columns = [ramps, np.log(np.square(x).mean(axis=1, keepdims=True) + 0.5)]
    if shape.detailed:
        values = np.hstack([x[:, :-1], np.nan_to_num(points.u[:, ~points.categorical])]).clip(-3, 3)
        columns += [values, np.hypot(values, 0.5)]
    return np.exp((np.hstack(columns) @ shape.slopes + shape.offset).clip(*shape.bounds))
