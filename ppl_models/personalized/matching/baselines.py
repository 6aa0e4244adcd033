"""The poster's four baselines, linear and logistic, behind the personalized model's interface."""

from typing import Any

import numpy as np

from ...base.description import Sections
from ...core.options import check_count, check_number
from ...data.declarations import GroupColumn, Missing
from ...data.tables import Table
from ..base import Covariates
from .held_out import HeldOutClassifier, HeldOutModel, HeldOutRegressor
from .mixture import Components, fit_mixture
from .network import Network, fit_network
from .selection import Method, Rows, Search, Settings
from .varying import (
    LinearCoefficients,
    choose_ridge,
    even_directions,
    fit_population,
    fit_varying,
    ridges_near,
)

MOST_LEVELS = 300
PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5, 1e6)


class Baseline(HeldOutModel):
    """A subclass supplies `_candidates` and `_solve`."""

    def __init__(
        self,
        *,
        covariates: Covariates = None,
        penalty: float | None = None,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        random_state: Any = 0,
    ) -> None:
        self.covariates = covariates
        self.penalty = penalty
        self.groups = groups
        self.missing = missing
        self.random_state = random_state

    def _candidates(self, search: Search) -> tuple[Settings, dict[str, Any]]:
        """Where the search starts, and its grids."""
        raise NotImplementedError

    def _choose(self, search: Search) -> tuple[Settings, Method]:
        def method(rows: Rows, x: np.ndarray, u: np.ndarray, **settings: Any) -> np.ndarray:
            return self._solve(rows, **settings).theta(x, u)

        start, grids = self._candidates(search)
        if self.penalty is not None:
            start["penalty"], grids["penalty"] = check_number("penalty", self.penalty, 0, above=True), ()
        return search.descend(method, start, grids), method

    def _encode(self, covariates: Table) -> np.ndarray:
        training = self._training_covariates()
        blocks = [
            (_level_terms if column.kind == "category" else _number_terms)(known, values)
            for column, known, values in zip(
                training.columns, training.values.T, covariates.values.T, strict=True
            )
        ]
        return np.hstack(blocks)


def _number_terms(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The standardized value, kept within the training range, and a mark if training had missing ones."""
    present = known[~np.isnan(known)]
    if not len(present) or np.ptp(present) == 0:
        return np.zeros((len(values), 1))
    standard = (np.clip(values, present.min(), present.max()) - present.mean()) / present.std()
    marks = [np.isnan(values) - np.isnan(known).mean()] if len(present) < len(known) else []
    return np.column_stack([np.nan_to_num(standard), *marks])


def _level_terms(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Centred indicators of the commonest levels, all 0 where the level is missing or new."""
    levels, counts = np.unique(known[~np.isnan(known)], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    terms = (values[:, None] == levels[common]) - counts[common] / counts.sum()
    return terms * np.isin(values, levels)[:, None]


class Population(Baseline):
    is_pooled = True

    def _encode(self, covariates: Table) -> np.ndarray:
        return np.empty((len(covariates), 0))

    def _candidates(self, search: Search) -> tuple[Settings, dict[str, Any]]:
        return {"penalty": self.penalty or choose_ridge(search)}, {}

    def _solve(self, rows: Rows, **settings: Any) -> LinearCoefficients:
        return fit_population(rows, settings["penalty"])

    def _method(self) -> Sections:
        return {
            "Model": [],
            "Penalties": ["penalty / 2 · ‖slopes of β‖²"],
            "Fitting": ["One ridge regression for all rows."],
        }


class VaryingCoefficient(Baseline):
    def _candidates(self, search: Search) -> tuple[Settings, dict[str, Any]]:
        start = {"penalty": 10.0, "ridge": choose_ridge(search)}
        return start, {"penalty": PENALTIES, "ridge": ridges_near(search.rows, start["ridge"])}

    def _solve(self, rows: Rows, **settings: Any) -> LinearCoefficients:
        directions = even_directions(rows.x.shape[1]) / np.sqrt(settings["penalty"])
        return fit_varying(rows, rows.u, directions, settings["ridge"])

    def _method(self) -> Sections:
        return {
            "Model": ["β(u) = β₀ + B u"],
            "Penalties": [
                "penalty / 2 · Σ ‖Bₜ‖² / sₜ over the terms t, where s is ½ for the intercept and the slopes "
                "share the rest",
                "ridge / 2 · ‖slopes of β₀‖²",
            ],
            "Fitting": ["A varying-coefficient model that is linear in the standardized covariates."],
        }


class Mixture(Baseline):
    def __init__(
        self,
        *,
        covariates: Covariates = None,
        n_components: int | None = None,
        penalty: float | None = None,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            covariates=covariates, penalty=penalty, groups=groups, missing=missing, random_state=random_state
        )
        self.n_components = n_components

    def _candidates(self, search: Search) -> tuple[Settings, dict[str, Any]]:
        start = {"components": 3, "penalty": 10.0, "ridge": choose_ridge(search)}
        grids = {"penalty": PENALTIES[2:], "components": (2, 3, 5, 8, 12)}
        if self.n_components is not None:
            start["components"], grids["components"] = check_count("n_components", self.n_components, 1), ()
        return start, grids

    def _solve(self, rows: Rows, **settings: Any) -> Components:
        return fit_mixture(rows, **settings)

    def _given_settings(self) -> list[str]:
        return super()._given_settings() + ([] if self.n_components is None else ["components"])

    def _method(self) -> Sections:
        model = [
            f"β(u) = Σ πₖ(u) (β₀ + δₖ), over {self.settings_['components']} components",
            "π(u) = softmax(G u + g)",
        ]
        if self.solution_.binary:
            model.append(
                "The intercept is moved so that the components' probabilities average, not their log odds."
            )
        return {
            "Model": model,
            "Penalties": ["penalty / 2 · (Σ ‖δₖ‖² + (‖G‖² + ‖g‖²) / 10)", "ridge / 2 · ‖slopes of β₀‖²"],
            "Fitting": ["A mixture of regressions, in proportions that depend on the covariates."],
        }


class Neural(Baseline):
    def __init__(
        self,
        *,
        covariates: Covariates = None,
        width: int = 16,
        penalty: float | None = None,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            covariates=covariates, penalty=penalty, groups=groups, missing=missing, random_state=random_state
        )
        self.width = width

    def _encode(self, covariates: Table) -> np.ndarray:
        # Predictors that serve as covariates are inputs already.
        return np.empty((len(covariates), 0)) if self.covariates is None else super()._encode(covariates)

    def _candidates(self, search: Search) -> tuple[Settings, dict[str, Any]]:
        check_count("width", self.width, 1)
        return {"penalty": 3.0}, {"penalty": (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3)}

    def _solve(self, rows: Rows, **settings: Any) -> Network:
        return fit_network(rows, self.width, settings["penalty"], np.random.default_rng(self.random_state))

    def _method(self) -> Sections:
        return {
            "Model": [
                f"η = a network of the predictors and u: two tanh layers of {self.width} units, "
                "beside a linear term",
                "β is its linearization in the predictors at each row, and so depends on them too.",
            ],
            "Penalties": ["penalty / 2 · ‖weights‖²"],
            "Fitting": ["A neural network, from one random start."],
        }


class PopulationRegressor(HeldOutRegressor, Population):
    """One ridge regression for all rows. The covariates are set aside, not used.

    Parameters
    ----------
    covariates, groups, missing, random_state
        As in `PersonalizedRegressor`. Settings left at None are chosen on held-out rows: see `settings_`.
    penalty : float, optional
        The ridge penalty on standardized slopes, against the summed loss.
    """


class PopulationClassifier(HeldOutClassifier, Population):
    """One logistic ridge regression for all rows. Parameters are those of `PopulationRegressor`."""


class VaryingCoefficientRegressor(HeldOutRegressor, VaryingCoefficient):
    """Coefficients that are linear in the covariates.

    Parameters
    ----------
    covariates, groups, missing, random_state
        As in `PersonalizedRegressor`. Settings left at None are chosen on held-out rows: see `settings_`.
    penalty : float, optional
        The ridge penalty on how the coefficients vary.
    """


class VaryingCoefficientClassifier(HeldOutClassifier, VaryingCoefficient):
    """The logistic form of `VaryingCoefficientRegressor`, with the same parameters."""


class MixtureRegressor(HeldOutRegressor, Mixture):
    """A few regressions, mixed in proportions that the covariates set through a softmax.

    Parameters
    ----------
    covariates, groups, missing, random_state
        As in `PersonalizedRegressor`. Settings left at None are chosen on held-out rows: see `settings_`.
    n_components : int, optional
        The number of regressions.
    penalty : float, optional
        The ridge penalty on the differences between the regressions, and on the softmax.
    """


class MixtureClassifier(HeldOutClassifier, Mixture):
    """A mixture of logistic regressions. Parameters are those of `MixtureRegressor`."""


class NeuralRegressor(HeldOutRegressor, Neural):
    """A neural network, whose coefficients in a row are its linearization there.

    Parameters
    ----------
    covariates, groups, missing, random_state
        As in `PersonalizedRegressor`. Settings left at None are chosen on held-out rows: see `settings_`.
    width : int, default 16
        The units in each of the two hidden layers.
    penalty : float, optional
        The weight decay.
    """


class NeuralClassifier(HeldOutClassifier, Neural):
    """A neural network for the log odds. Parameters are those of `NeuralRegressor`."""
