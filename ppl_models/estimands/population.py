"""From a biased sample to its population: the mean, total, class shares or quantiles, with an interval."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..base.fitted import fitted_model, read_rows
from ..base.protocols import Fitted, classifies, target_of
from ..core.notices import listed, warn
from ..core.options import check_choice, check_number
from ..core.threads import one_blas_thread
from ..data.design import usable_scale
from ..data.outcomes import as_series
from ..data.sample import read_weights
from ..data.tables import Table, as_frame
from .quantiles import subgroup_quantiles
from .transfer import Population, Transfer

COLUMNS = ["estimate", "se", "lower", "upper"]


@one_blas_thread()
def estimate(
    model: Any,
    X: Any = None,
    *,
    by: Any = None,
    weights: Any = None,
    statistic: Any = "mean",
    confidence: float = 0.9,
    is_sample: bool = False,
) -> pd.DataFrame:
    """The outcome in a population, from a model of a biased sample of it.

    The model's predictions for the population are corrected by its held-out errors in the source, under
    weights that balance the two. The estimate is right in large samples if the model or the weights are.

    Parameters
    ----------
    model : a fitted model of this package, with its training rows, or a Pipeline that ends in one
    X : the population's rows, optional
        The default is the rows that the model was fitted for.
    by : a column of X, a list of columns, or a value for each row, optional
        The subgroups. They need not be columns of the model.
    weights : a column of X or a value for each row, optional
        How many people each row stands for, as in the cells of a census. Weights that average under 1 are
        shares of a large population. For the model's own target, the default is its `target_weight`.
    statistic : "mean", "total", "median", or one or more quantiles between 0 and 1
        For a classifier, the mean is each class's share, and the total its count.
    confidence : float
    is_sample : bool
        Whether X is only a random sample of the population, whose sampling error then counts too.

    Returns
    -------
    A table of `estimate`, `se`, `lower` and `upper`, by subgroup and by class or quantile. Its
    `attrs["notes"]` repeats any warning that the population leaves the source's support.
    """
    model, transform = fitted_model(model, "estimate")
    if not check_number("confidence", confidence, 0, 1, above=True) < 1:
        raise ValueError("confidence must be below 1.")
    check_choice("is_sample", is_sample, (False, True))
    levels, is_total = _quantile_levels(statistic, model), isinstance(statistic, str) and statistic == "total"
    if X is None and target_of(model) is None:
        raise ValueError(
            "estimate needs the population's rows: pass them as X, or fit the model with X_target."
        )
    table = read_rows(model, target_of(model) if X is None else transform(X))
    population, subgroups = _read_population(model, table if X is None else X, table, by, weights, is_sample)
    if is_total and not population.counted:
        raise ValueError(
            "A total needs weights= that say how many people each row stands for, not their shares."
        )

    transfer = Transfer.fit(model, population)
    results = (
        _subgroup_means(transfer, confidence)
        if levels is None
        else subgroup_quantiles(transfer, levels, confidence)
    )
    *columns, doubt = np.moveaxis(np.array(list(results)), -1, 0)
    values = np.stack(columns, axis=-1)
    notes = _support_notes(transfer, np.any(doubt > values[..., 1] / 2, axis=1), subgroups)
    if classifies(model) or transfer.data.y.min() == 0:
        values = values.clip(0, 1 if classifies(model) else None)
    if classifies(model):
        values[..., 0] /= values[..., 0].sum(axis=1, keepdims=True)
    if is_total:
        values *= population.sizes[:, None, None]
    within = None if levels is None or np.ndim(statistic) == 0 else pd.Index(levels, name="quantile")
    within = pd.Index(model.classes_, name=model.outcome_name_) if classifies(model) else within
    result = pd.DataFrame(values.reshape(-1, 4), _index(subgroups, within, model.outcome_name_), COLUMNS)
    result.attrs["notes"] = notes
    for note in notes:
        warn(note)
    return result


def _subgroup_means(transfer: Transfer, confidence: float) -> Iterator[np.ndarray]:
    """For each subgroup, outputs × (estimate, se, lower, upper, doubt)."""
    errors, beyond = transfer.outcome - transfer.held_out, transfer.extrapolation
    unexplained, spread = transfer.balancing.unexplained(errors), transfer.outcome.std(axis=0)
    predicted = transfer.population.averaging @ transfer.predicted
    for k, subgroup in enumerate(transfer.subgroups()):
        mean = predicted[k] + subgroup.weights @ errors
        doubt = beyond.remoteness[k] * spread + beyond.overshoot[k]
        rows, further = transfer.predicted[subgroup.rows], np.hypot(doubt, beyond.drift[k])
        se, half = transfer.margins(subgroup, errors, unexplained, rows, further, confidence)
        pulls = subgroup.weights[:, None] * errors / usable_scale(se)
        skewness = np.sum(pulls**2 * pulls, axis=0)  # a cube is many times slower
        down, up = (
            np.maximum(half, se * _skewed(half / usable_scale(se), side * skewness)) for side in (-1, 1)
        )
        yield np.column_stack([mean, se, mean - down, mean + up, doubt])


def _skewed(critical: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """The upper critical value for a skewed mean (Johnson 1978), whose low estimates look too precise."""
    return critical + skewness.clip(-1, 1) * (2 * critical**2 + 1) / 6


def _quantile_levels(statistic: Any, model: Fitted) -> np.ndarray | None:
    if isinstance(statistic, str) and statistic in ("mean", "total"):
        return None
    given = 0.5 if isinstance(statistic, str) and statistic == "median" else statistic
    levels = pd.to_numeric(np.ravel(given), errors="coerce").astype(float)
    if not len(levels) or not np.all((levels > 0) & (levels < 1)):
        raise ValueError(
            f"statistic must be 'mean', 'total', 'median' or quantiles between 0 and 1, not {statistic!r}."
        )
    if classifies(model):
        raise ValueError(
            "Classes have no quantiles. statistic='mean' gives their shares, and 'total' their counts."
        )
    return levels


def _read_population(
    model: Any, X: Any, table: Table, by: Any, weights: Any, is_sample: bool
) -> tuple[Population, pd.Index | None]:
    """Rows of weight 0 are left out, and so is a subgroup that has no others."""
    table.require_finite(allow_missing=True)
    weight, counted, own = np.ones(len(table)), True, target_of(model)
    if weights is not None:
        given = _column(X, weights, "weights")
        read_weights(given, table, "weights")
        weight = pd.to_numeric(given).to_numpy(dtype=float)
        counted = bool(weight[weight > 0].mean() >= 1)
    elif (
        own is not None
        and model.target_weight_ is not None
        and np.array_equal(own.values, table.values, equal_nan=True)
    ):
        weight, counted = model.target_weight_, False
    kept, subgroup, labels = weight > 0, np.zeros(np.count_nonzero(weight), int), None
    if by is not None:
        several = (isinstance(by, list | tuple) and len(by) != len(table)) or _names_columns(X, by)
        keys = [_column(X, each, "by")[kept].reset_index(drop=True) for each in (by if several else [by])]
        if not keys:
            raise ValueError("by must name at least one column.")
        grouped = keys[0].groupby(keys, dropna=False, observed=True)
        subgroup, labels = grouped.ngroup().to_numpy(), grouped.size().index
    return Population(
        table if kept.all() else table[kept], weight[kept], subgroup, counted, is_sample
    ), labels


def _names_columns(X: Any, by: Any) -> bool:
    return isinstance(by, list | tuple) and all(str(each) in as_frame(X)[0] for each in by)


def _column(X: Any, given: Any, role: str) -> pd.Series:
    """A column of X by its name or number, or the values themselves."""
    frame = as_frame(X)[0]
    if not np.isscalar(given):
        return as_series(given, X, role).rename(getattr(given, "name", None) or role)
    if str(given) in frame:
        return frame[str(given)]
    if isinstance(given, int | np.integer) and -frame.shape[1] <= given < frame.shape[1]:
        return frame.iloc[:, given]
    raise ValueError(f"{role} names the column {given!r}, but X has {listed(frame.columns, 20)}.")


def _index(subgroups: pd.Index | None, within: pd.Index | None, outcome: str) -> pd.Index:
    if subgroups is None or within is None:
        return next(each for each in (subgroups, within, pd.Index([outcome])) if each is not None)
    outer = subgroups.repeat(len(within))
    levels = [outer.get_level_values(k) for k in range(outer.nlevels)]
    return pd.MultiIndex.from_arrays([*levels, within[np.tile(np.arange(len(within)), len(subgroups))]])


def _support_notes(transfer: Transfer, widened: np.ndarray, subgroups: pd.Index | None) -> list[str]:
    if not widened.any():
        return []
    columns = transfer.extrapolation.columns
    share = np.average(transfer.extrapolation.outside[widened], weights=transfer.population.sizes[widened])
    whose = "the population" if subgroups is None else f"the subgroups {listed(subgroups[widened])}"
    where = (
        f"the source's range of {listed(columns)}"
        if columns
        else "the combinations of values that the source has"
    )
    amount = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    return [
        f"{amount} of {whose} lies beyond {where}. No weights can reach those rows, so the estimate "
        "extrapolates and its interval is wider. Labels for some of them, as y_target, would narrow it."
    ]
