"""Low-rank personalized regression with distance matching, linear and logistic."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ...base.description import Sections
from ...core.options import check_count, check_number
from ...data.declarations import GroupColumn, Missing
from ...data.sample import Data
from ...data.tables import Table, find_sites
from ..base import Covariates
from .description import joined
from .held_out import HeldOutClassifier, HeldOutModel, HeldOutRegressor
from .metric import Distance, Metric, UserGap
from .neighbours import LEAF
from .selection import Method, Rows, Search, Settings, clearly_lower
from .solution import Matching, Start, fit_matching
from .trend import Trend, fit_trend
from .varying import choose_ridge, population, principal_axes, ridges_near

FIRST_GUESS = {"trend": 1.0, "freedom": 0.3, "gamma": 0.1, "l1": 0.0}
GRIDS: dict[str, tuple[float, ...]] = {
    "trend": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0),
    "freedom": (0.1, 0.3, 1.0, 3.0, 10.0),
    "gamma": (0.01, 0.1, 1.0, 10.0),
    "rank": (1, 2, 3, 4, 6, 8, 11, 16, 24, 32),
    "l1": (0.0, 0.003, 0.03),
}


class Personalized(HeldOutModel):
    def __init__(
        self,
        *,
        covariates: Covariates = None,
        distance: Distance = None,
        rank: int | None = None,
        gamma: float | None = None,
        l1: float | None = None,
        trend: float | None = None,
        freedom: float | None = None,
        n_neighbors: int = 10,
        max_iter: int = 500,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        random_state: Any = 0,
    ) -> None:
        self.covariates = covariates
        self.distance = distance
        self.rank = rank
        self.gamma = gamma
        self.l1 = l1
        self.trend = trend
        self.freedom = freedom
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.groups = groups
        self.missing = missing
        self.random_state = random_state

    @property
    def dictionary_(self) -> np.ndarray:
        return self.solution_.dictionary

    @property
    def loss_history_(self) -> np.ndarray:
        return self.solution_.history

    @property
    def covariate_weights_(self) -> pd.Series:
        return pd.Series(self.shares_, index=pd.Index(self.covariate_names_, name="covariate"), name="weight")

    def _fit(self, data: Data) -> None:
        check_count("n_neighbors", self.n_neighbors, 1, LEAF - 1)
        check_count("max_iter", self.max_iter, 1)
        if self.rank is not None:
            check_count("rank", self.rank, 1, len(self.design_.names) + 1)
        for name in FIRST_GUESS:
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0, 1e6)
        super()._fit(data)

    def _metric(self, in_use: Table | None = None) -> Metric:
        return Metric(self._training_covariates(), self.distance, in_use)

    def _encode(self, covariates: Table) -> np.ndarray:
        return self._metric().points(covariates)

    def _choose(self, search: Search) -> tuple[Settings, Method]:
        metric = self._metric()

        @functools.cache
        def trend_of(rows: Rows, trend: float, ridge: float) -> tuple[np.ndarray, Trend]:
            return fit_trend(metric, rows, trend, ridge)

        @functools.cache
        def start_of(rows: Rows, trend: float, ridge: float) -> Start:
            return Start.build(metric, rows, *trend_of(rows, trend, ridge), self.n_neighbors)

        def trend_alone(rows: Rows, x: np.ndarray, u: np.ndarray, trend: float, ridge: float) -> np.ndarray:
            center, found = trend_of(rows, trend, ridge)
            return center + found(metric, u)

        def matched(rows: Rows, x: np.ndarray, u: np.ndarray, trend: float, **rest: Any) -> np.ndarray:
            start = start_of(rows, trend, rest["ridge"])
            return fit_matching(metric, rows, start, max_iter=self.max_iter, **rest).theta(metric, u)

        given = {name: getattr(self, name) for name in GRIDS if getattr(self, name) is not None}
        grids = {name: grid for name, grid in GRIDS.items() if name not in given}
        pooled = {"ridge": choose_ridge(search)}
        best = {"trend": given.get("trend", FIRST_GUESS["trend"]), **pooled}
        if "trend" in grids:
            # A trend leaves less noise than the population model does, so it may want a smaller ridge.
            smaller = [ridge for ridge in ridges_near(search.rows, **pooled) if ridge < pooled["ridge"]]
            best = search.descend(trend_alone, best, {"trend": grids.pop("trend"), "ridge": smaller})
        if "rank" in grids:
            seen = search.folds[0][0]
            grids["rank"] = tuple(sorted({min(rank, seen.x.shape[1]) for rank in grids["rank"]}))
            best["rank"] = _rank_of(trend_of(seen, *best.values())[1](metric, seen.u[:1000]))
        best = search.descend(matched, {**FIRST_GUESS, **best, **given}, grids)
        may_pool = not (given.get("trend") or given.get("freedom"))
        if may_pool and not clearly_lower(search.losses(matched, best), search.losses(population, pooled)):
            best = {**best, "rank": 1, "l1": 0.0, "trend": 0.0, "freedom": 0.0, **pooled, **given}
        return best, matched

    def _solve(self, rows: Rows, **settings: Any) -> Matching:
        metric = self._metric()
        center, trend = fit_trend(metric, rows, settings.pop("trend"), settings["ridge"])
        start = Start.build(metric, rows, center, trend, self.n_neighbors)
        found = fit_matching(metric, rows, start, max_iter=self.max_iter, **settings)
        # Sites come first, so their numbers carry over to the training rows in the user's order.
        sites = found.forest.points
        site = find_sites(np.vstack([sites, metric.points(self._training_covariates())]))[0][len(sites) :]
        self.embedding_ = (found.trend(metric, sites) + found.departures)[site]
        self.shares_ = metric.by_covariate(found.weights / found.weights.sum())
        return found

    def _theta(self, table: Table) -> np.ndarray:
        covariates = self._covariate_table(table)
        metric = self._metric(covariates)
        return self.solution_.theta(metric, metric.points(covariates))

    def _method(self) -> Sections:
        shares = self.covariate_weights_.sort_values(ascending=False, kind="stable")
        metric = joined([f"{share:.2f} · gap({name})" for name, share in shares.items()], " + ")
        model = [
            f"β(u) = β₀ + Qᵀ Z(u), where Z(u) has length {self.settings_['rank']}",
            f"Z(u) = Z⁰(u) + a weighted mean of Z − Z⁰ over the {self.n_neighbors} nearest training rows",
            "Z⁰(u) = a kernel ridge regression in exp(−ρ / 3), with the prior scale `trend`",
            f"ρ = {metric}",
            "A gap is a difference in rank, or 0 or 1 for a category"
            + ("." if self.distance is None else ", unless `distance` gives it."),
        ]
        if not (self.settings_["trend"] or self.settings_["freedom"]):
            model.append("Since trend = freedom = 0, Z is 0, and all rows share their coefficients.")
        return {
            "Model": model,
            "Penalties": [
                f"gamma / {2 * self.n_neighbors} · Σ (ρ(uᵢ, uⱼ) − ‖Zᵢ − Zⱼ‖)², over pairs of neighbours",
                "Σ ‖Zᵢ − Z⁰(uᵢ)‖² / (2 · freedom²)",
                "l1 · Σ ‖slopes of β(uᵢ)‖₁",
                "ridge / 2 · ‖slopes of β₀‖²",
                "A quadratic one that keeps the weights of ρ near those of the trend",
            ],
            "Fitting": [
                "Low-rank personalized regression with distance matching (Lengerich, Aragam and Xing, 2019), "
                "started from the trend Z⁰."
            ],
        }

    def _has_own_distance(self) -> np.ndarray:
        metric = self._metric()
        return metric.by_covariate(np.array([isinstance(part, UserGap) for part in metric.parts])) > 0


def _rank_of(theta: np.ndarray) -> int:
    """How many principal axes hold 99.5% of the variation. With no variation, all of them."""
    held = np.cumsum(principal_axes(theta)[0])
    return int(min(np.sum(held <= 0.995 * held[-1]) + 1, theta.shape[1], GRIDS["rank"][-1]))


class PersonalizedRegressor(HeldOutRegressor, Personalized):
    """A linear model for each row, with similar models for rows whose covariates are similar.

    Low-rank personalized regression with distance matching (Lengerich, Aragam and Xing, 2019). Settings
    left at None are chosen on held-out rows. If those show no clear gain, the result is the population model.

    Parameters
    ----------
    covariates : names or positions of columns, optional
        The columns that coefficients depend on: numbers, dates or categories, with or without missing
        values. The others are the predictors. By default every column is both.
    groups : name or position of a column, optional
        Subjects or clusters, whose rows share a fold. [] declares the rows independent.
    missing : "auto" or dict
        Each column's codes for a missing value, as in {"age": [99]}. {} takes every value as given. In a
        predictor, a code stands for the column's mean given the rest of the row.
    distance : function or dict of functions, optional
        `f(a, b)` gets two equally long frames of covariates and returns the distance of each pair of rows.
        In a dict, a name's function gets two Series, a tuple of names' gets two frames, and the other
        covariates keep the built-in distance. If X is an array, the functions get arrays.
    rank : int, optional
        The number of columns of the embedding, at most the number of coefficients.
    gamma : float, optional
        The weight of distance matching.
    l1 : float, optional
        The L1 penalty on each row's standardized slopes.
    trend : float, optional
        The prior scale of the smooth trend that the fit starts from, in units of the noise. With 0 it
        starts from the population model, as on the poster.
    freedom : float, optional
        The prior scale of each row's departure from the trend, in units of the noise.
    n_neighbors : int, default 10
        The neighbours that a training row is matched to and that a new row draws on, at most 31.
    max_iter : int, default 500
        The most gradient steps for each set of neighbours.
    random_state : int, default 0
        Seeds the folds and the landmarks.

    Attributes
    ----------
    embedding_ : array, training rows × rank
        Z. It is all zeros if the result is the population model.
    dictionary_ : array, rank × coefficients
        Q, with rows of length up to 1. Z · Q is how far each row's standardized coefficients, the
        intercept last, lie from the centre.
    covariate_weights_ : Series
        Each covariate's share of the learned metric. They sum to 1.
    loss_history_ : array
        The objective at each step of the final fit. It can jump where the neighbours are refreshed.
    settings_ : dict
        The settings in use, given or chosen.
    converged_ : bool
    n_iter_ : int
    """


class PersonalizedClassifier(HeldOutClassifier, Personalized):
    """A logistic model for each row. Parameters and attributes are those of `PersonalizedRegressor`."""
