"""What carries a model's source over to a population: held-out predictions, weights, and their errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from ..base.fitted import declared, fitted_rows, training_outcome, without_group
from ..base.protocols import CrossFitted, Targeted, classifies
from ..base.refitting import Sample, fit_copy
from ..core.notices import held_warnings, progress
from ..core.threads import row_blocks
from ..data.design import usable_scale, with_intercept
from ..data.folds import splits
from ..data.sample import Data
from ..data.tables import Table
from ..inference.clusters import unit_scores
from ..shift.base import call_log_weight, compared_columns, groups_of
from ..shift.ratio.density_ratio import DensityRatio
from ..shift.ratio.recoding import pool
from .balancing import Balancing, Features, own_features
from .extrapolation import Extrapolation
from .support import MAX_NEIGHBOUR_ROWS

FOLDS = 5
ENOUGH_TO_HALVE = 20_000  # rows or groups: a fit to half of them predicts about as well as one to all
SAMPLED_ROWS = 5_000
# The model's own mistakes are not all as smooth as the process, so the imbalance counts more than once.
IMBALANCE = 3.0


@dataclass(frozen=True, eq=False)
class Population:
    """Rows in subgroups. If it is `counted`, each stands for `weight` people, and otherwise for a share."""

    table: Table
    weight: np.ndarray
    subgroup: np.ndarray
    counted: bool
    is_sample: bool

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.subgroup, self.weight)

    @property
    def averaging(self) -> sparse.csc_array:
        """Subgroups × rows, with rows that sum to 1."""
        share = self.weight / self.sizes[self.subgroup]
        return sparse.csc_array((share, (self.subgroup, np.arange(len(share)))))


class Subgroup(NamedTuple):
    """Its rows of the population, the source's weights toward them, and the squared imbalance left."""

    rows: np.ndarray
    weights: np.ndarray
    imbalance: float


@dataclass(frozen=True, eq=False)
class Transfer:
    """
    Attributes
    ----------
    outcome, held_out : of the source's rows, with a column for each class or one for a number.
    predicted : the same of the population's rows.
    features : each subgroup's mean features.
    """

    data: Data
    population: Population
    outcome: np.ndarray
    held_out: np.ndarray
    predicted: np.ndarray
    balancing: Balancing
    features: np.ndarray
    extrapolation: Extrapolation

    @classmethod
    def fit(cls, model: Any, population: Population) -> Transfer:
        data = fitted_rows(model)
        outcome = np.eye(len(model.classes_))[data.y.astype(int)] if classifies(model) else data.y[:, None]
        held_out, predicted = _predictions(model, data, population.table)
        source, target = compared_columns(model, data.table), compared_columns(model, population.table)
        kept = _few(source, np.zeros(len(source), int), MAX_NEIGHBOUR_ROWS)
        asked, averaging = _few(target, population.subgroup, SAMPLED_ROWS), population.averaging
        overshoot = np.abs(predicted - predicted.clip(held_out.min(axis=0), held_out.max(axis=0)))[asked]
        samples = data.table[kept], population.table[asked]
        noise = np.average((outcome - held_out) ** 2, axis=0, weights=data.weight)
        extrapolation = Extrapolation.measure(model, *samples, averaging[:, asked], overshoot, noise)

        features = Features.fit(pool(source[kept], target[asked])[0], len(source))
        unmoved = predicted - extrapolation.moved[population.subgroup]  # the source's rows have not drifted
        own = own_features(data, held_out, unmoved, outcome, _log_ratio(model, data, population))
        own, theirs = np.split(with_intercept(own), [len(source)])
        x = np.vstack([np.hstack([features(source[rows]), own[rows]]) for rows in _blocks(source)])
        means = sum(averaging[:, rows] @ features(target[rows]) for rows in _blocks(target))
        balancing, means = Balancing.fit(x, data.weight), np.hstack([means, averaging @ theirs])
        return cls(data, population, outcome, held_out, predicted, balancing, means, extrapolation)

    def subgroups(self) -> Iterator[Subgroup]:
        for number, (weights, imbalance) in enumerate(self.balancing.toward(self.features)):
            yield Subgroup(np.flatnonzero(self.population.subgroup == number), weights, imbalance)

    def margins(
        self,
        subgroup: Subgroup,
        errors: np.ndarray,
        unexplained: np.ndarray,
        predicted: np.ndarray,
        doubt: np.ndarray,
        confidence: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The standard error and the half width of a subgroup's average, for each column of `errors`.

        `unexplained` is what the balancing leaves of those, `predicted` is for the subgroup's rows, and
        `doubt` is a further standard error.
        """
        (rows, weights, imbalance), population = subgroup, self.population
        scores, group = weights[:, None] * unexplained, self.data.group
        squares = np.square(scores if group is None else unit_scores(scores, group))
        noise = np.average(unexplained**2, axis=0, weights=self.data.weight)
        variance = squares.sum(axis=0) + IMBALANCE * imbalance * noise + doubt**2
        people = population.weight[rows]
        if population.is_sample:
            share = people / people.sum()
            missed = np.average((errors - unexplained) ** 2, axis=0, weights=weights.clip(0))
            variance += share**2 @ ((predicted - share @ predicted) ** 2 + missed)
        elif population.counted:  # the people's own outcomes are unknown
            variance += np.average(unexplained**2, axis=0, weights=weights.clip(0)) / people.sum()
        # Satterthwaite's degrees of freedom: a few rows may decide the variance.
        freedom = 1 / np.maximum(np.sum((squares / usable_scale(variance)) ** 2, axis=0), 1e-6)
        return np.sqrt(variance), special.stdtrit(freedom, 0.5 + confidence / 2) * np.sqrt(variance)


def _predictions(model: Any, data: Data, target: Table) -> tuple[np.ndarray, np.ndarray]:
    """Of each source row by a fit that saw neither it nor its group, and of the target's rows."""
    if isinstance(model, CrossFitted):
        return np.reshape(model.held_out_, (len(model.outcome_), -1))[data.position], _means(model, target)
    units = len(data) if data.group is None else len(np.unique(data.group))
    if data.group is not None and units < FOLDS:
        raise ValueError(f"An interval for a population needs at least {FOLDS} groups in the source.")
    y = training_outcome(model).iloc[data.position].reset_index(drop=True)
    fitted_for = (model.target_, model.target_weight_) if isinstance(model, Targeted) else (None, None)
    sample = Sample(data.table, y, data.weight if data.is_weighted else None, *fitted_for)
    means = np.zeros((len(data), len(model.classes_) if classifies(model) else 1))
    predicted = np.zeros((len(target), means.shape[1]))
    count = FOLDS if units < ENOUGH_TO_HALVE else 2
    folds = splits(data.table, data.y, count, np.random.default_rng(0), data.group, classifies(model))
    for train, test in progress(folds, "Cross-fitting"):
        with held_warnings():  # the model gave them when it was fitted
            try:
                copy = fit_copy(model, sample[train])
            except ValueError as error:
                raise ValueError(
                    f"Cannot refit the model to part of its rows, to find its errors: {error}"
                ) from error
            means[test] = _means(copy, data.table[test])
            predicted += _means(copy, target) / len(folds)
    return means, predicted


def _means(model: Any, table: Table) -> np.ndarray:
    """As for new groups, like the held-out predictions: otherwise a group's effect would count twice."""
    table = without_group(model, table)
    return model.predict_proba(table) if classifies(model) else model.predict(table)[:, None]


def _log_ratio(model: Any, data: Data, population: Population) -> np.ndarray:
    """Of the source's rows and then the population's, by the user's own function if the model has one."""
    given, tables = declared(model, "density_ratio"), (data.table, population.table)
    if callable(given):
        return np.concatenate([call_log_weight(given, table) for table in tables])
    source, target = (compared_columns(model, table) for table in tables)
    with held_warnings():  # `estimate` reports an empty gap
        weights = {"sample_weight": data.weight, "target_weight": population.weight}
        ratio = DensityRatio().fit(source, target, **weights, **groups_of(model, *tables))
    return np.append(ratio.log_weight(source), ratio.log_weight(target))


def _few(table: Table, subgroup: np.ndarray, most: int) -> np.ndarray:
    """The positions of a random sample that has some rows of every subgroup and of every level."""
    if len(table) <= most:
        return np.arange(len(table))
    order = np.random.default_rng(0).permutation(len(table))
    kept = np.arange(len(table)) < most
    kept |= pd.Series(order).groupby(subgroup[order]).cumcount().to_numpy() < 30
    for column, values in zip(table.columns, table.values.T, strict=True):
        if 0 < len(column.levels) <= most // 5:
            kept |= pd.Series(order).groupby(values[order], dropna=False).cumcount().to_numpy() < 5
    return order[kept]


def _blocks(table: Table) -> list[slice]:
    return row_blocks(len(table), 1, cells=10_000)
