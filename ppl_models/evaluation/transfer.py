"""What carries a model's source over to a population: held-out predictions, weights, and their errors."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from ..core.notices import progress
from ..core.threads import row_blocks
from ..data.design import usable_scale
from ..data.folds import splits
from ..data.sample import Data
from ..data.tables import Table
from ..shift.base import ShiftAware, call_log_weight, compared_columns
from ..shift.ratio import DensityRatio
from ..shift.recoding import pool
from .balancing import Balancing, Features, own_features
from .protocols import CrossFitted, classifies
from .refitting import Sample, fit_copy
from .support import MAX_NEIGHBOUR_ROWS, all_terms, beyond_support

FOLDS = 5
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


@dataclass(frozen=True, eq=False)
class Transfer:
    """
    Attributes
    ----------
    outcome, held_out : of the source's rows, with a column for each class or one for a number.
    predicted : the same of the population's rows.
    features : each subgroup's mean features.
    outside : the share of each subgroup that lies beyond the source's support.
    remoteness : that share, counting each row by its distance up to two standard deviations.
    overshoot : how far the predictions for those rows pass any for the source, averaged over the subgroup.
    strays : the columns whose range those rows leave most often.
    """

    data: Data
    population: Population
    outcome: np.ndarray
    held_out: np.ndarray
    predicted: np.ndarray
    balancing: Balancing
    features: np.ndarray
    outside: np.ndarray
    remoteness: np.ndarray
    overshoot: np.ndarray
    strays: list[str]

    @classmethod
    def fit(cls, model: Any, population: Population) -> "Transfer":
        data = model._training_data()
        outcome = np.eye(len(model.classes_))[data.y.astype(int)] if classifies(model) else data.y[:, None]
        held_out, predicted = held_out_means(model, data), _means(model, population.table)
        source, target = compared_columns(model, data.table), compared_columns(model, population.table)
        log_ratio = _log_ratio(model, data, population)
        own = own_features(data, held_out, predicted, outcome, log_ratio)
        own = np.column_stack([own, np.ones(len(own))])
        kept = _few(source, np.zeros(len(source), int), MAX_NEIGHBOUR_ROWS)
        asked = _few(target, population.subgroup, SAMPLED_ROWS)
        features, averaging = (
            Features.fit(pool(source[kept], target[asked])[0], len(source)),
            population.averaging,
        )
        x = np.vstack(
            [np.hstack([features(source[rows]), own[: len(source)][rows]]) for rows in _blocks(source)]
        )
        means = sum(averaging[:, rows] @ features(target[rows]) for rows in _blocks(target))
        means = np.hstack([means, averaging @ own[len(source) :]])

        x_source, x_target, names = all_terms(source[kept], target[asked])
        beyond = beyond_support(x_source, x_target)
        overshoot = np.abs(predicted - predicted.clip(held_out.min(axis=0), held_out.max(axis=0)))[asked]
        marks = np.column_stack([beyond > 0, np.minimum(beyond / 2, 1), overshoot * (beyond > 0)[:, None]])
        marks = averaging[:, asked] @ marks / averaging[:, asked].sum(axis=1)[:, None]
        passes = (x_target < x_source.min(axis=0)) | (x_target > x_source.max(axis=0))
        often = pd.Series((population.weight[asked] * (beyond > 0)) @ passes, names).nlargest(3)
        strays = list(often.index[often > often.max() / 3])
        support = marks[:, 0], marks[:, 1], marks[:, 2:], strays
        return cls(
            data, population, outcome, held_out, predicted, Balancing.fit(x, data.weight), means, *support
        )

    def margins(
        self,
        subgroup: int,
        errors: np.ndarray,
        predicted: np.ndarray,
        doubt: np.ndarray,
        confidence: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The standard error and the half width of a subgroup's average, for each column of `errors`.

        `predicted` is for the subgroup's rows, and `doubt` is the error of extrapolating.
        """
        (weights, imbalance), population = self.balancing.toward(self.features[subgroup]), self.population
        unexplained = self.balancing.unexplained(errors)
        squares = (weights[:, None] * unexplained) ** 2
        if self.data.group is not None:
            squares = _by_group(weights[:, None] * unexplained, self.data.group)
        noise = np.average(unexplained**2, axis=0, weights=self.data.weight)
        variance = squares.sum(axis=0) + IMBALANCE * imbalance * noise + doubt**2
        people = population.weight[population.subgroup == subgroup]
        if population.is_sample:
            share = people / people.sum()
            missed = np.average((errors - unexplained) ** 2, axis=0, weights=weights.clip(0))
            variance += share**2 @ ((predicted - share @ predicted) ** 2 + missed)
        elif population.counted:  # the people's own outcomes are unknown
            variance += np.average(unexplained**2, axis=0, weights=weights.clip(0)) / people.sum()
        # Satterthwaite's degrees of freedom: a few rows may decide the variance.
        freedom = 1 / np.maximum(np.sum((squares / usable_scale(variance)) ** 2, axis=0), 1e-6)
        return np.sqrt(variance), stats.t.ppf(0.5 + confidence / 2, freedom) * np.sqrt(variance)


def held_out_means(model: Any, data: Data) -> np.ndarray:
    """Each source row's prediction by a fit that saw neither it nor its group."""
    if isinstance(model, CrossFitted):
        return np.reshape(model.held_out_, (len(model.outcome_), -1))[data.position]
    if data.group is not None and len(np.unique(data.group)) < FOLDS:
        raise ValueError(f"An interval for a population needs at least {FOLDS} groups in the source.")
    y = model.classes_[data.y.astype(int)] if classifies(model) else data.y
    target = (model.target_, model.target_weight_) if isinstance(model, ShiftAware) else (None, None)
    sample = Sample(data.table, pd.Series(y), data.weight if data.is_weighted else None, *target)
    means = np.zeros((len(data), len(model.classes_) if classifies(model) else 1))
    folds = splits(data.table, data.y, FOLDS, np.random.default_rng(0), data.group, classifies(model))
    for train, test in progress(folds, "Cross-fitting"):
        with warnings.catch_warnings(action="ignore"):  # the model gave them when it was fitted
            try:
                copy = fit_copy(model, sample[train])
            except ValueError as error:
                raise ValueError(
                    f"Cannot refit the model to part of its rows, to find its errors: {error}"
                ) from error
            means[test] = _means(copy, data.table[test])
    return means


def _means(model: Any, table: Table) -> np.ndarray:
    """As for new groups, like the held-out predictions: otherwise a group's effect would count twice."""
    if (position := model._named_position(table, "groups")) is not None:
        table = replace(
            table, values=np.where(np.arange(len(table.columns)) == position, np.nan, table.values)
        )
    return model.predict_proba(table) if classifies(model) else model.predict(table)[:, None]


def _log_ratio(model: Any, data: Data, population: Population) -> np.ndarray:
    """Of the source's rows and then the population's, by the user's own function if the model has one."""
    given, tables = vars(model).get("density_ratio"), (data.table, population.table)
    if callable(given):
        return np.concatenate([call_log_weight(given, table) for table in tables])
    source, target = (compared_columns(model, table) for table in tables)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `estimate` reports an empty gap
        ratio = DensityRatio().fit(source, target, sample_weight=data.weight, target_weight=population.weight)
    return np.append(ratio.log_weight(source), ratio.log_weight(target))


def _by_group(pulls: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The squares of each group's sum, with the jackknife's allowance for few groups."""
    sums = pd.DataFrame(pulls).groupby(group).sum().to_numpy()
    return sums**2 * len(sums) / max(len(sums) - 1, 1)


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
