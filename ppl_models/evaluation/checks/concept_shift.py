"""Whether the outcome, given the columns, is the same in some labelled target rows as in the source."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import RidgeCV

from ...core.notices import held_warnings
from ...data.design import usable_scale, with_intercept
from ...data.folds import units
from ...data.tables import Table
from ...estimands.balancing import Features
from ...estimands.support import MAX_NEIGHBOUR_ROWS, all_terms, beyond_support, standardized
from ...shift.ratio.density_ratio import DensityRatio
from ...shift.ratio.recoding import pool
from ..overlap import out_of_bag
from .findings import Finding

MIN_TARGET_LABELS = 10
LEVEL = 0.002
PENALTIES = np.geomspace(1e-4, 1e3, 15)


def concept_finding(
    source: Table,
    y_source: np.ndarray,
    target: Table,
    y_target: np.ndarray,
    group: int | None,
    independent: bool,
) -> Finding:
    """By the generalised covariance measure of Shah and Peters (2020).

    If y given x is the same, what x leaves unexplained in y is uncorrelated with what it leaves unexplained
    in a row's population. The test uses no fitted model, so a poor model does not set it off.
    `group` is the groups' column, if any. Unless the rows are declared `independent`, it looks for subjects.
    """
    (source, y_source), (target, y_target) = (
        _one_of_each_unit(*each, group, independent) for each in [(source, y_source), (target, y_target)]
    )
    x_source, x_target, _ = all_terms(source, target)
    inside = beyond_support(x_source, x_target) == 0
    if (count := int(inside.sum())) < MIN_TARGET_LABELS:
        message = f"Only {count} labelled target rows lie where the source does: too few to check y given x."
        return Finding(
            "concept_shift", "note", np.nan, message, f"Label at least {MIN_TARGET_LABELS} such rows."
        )
    if len(source) < MIN_TARGET_LABELS:
        message = f"The source has only {len(source)} independent rows or groups: too few to check y given x."
        return Finding("concept_shift", "note", np.nan, message)
    x = standardized(np.vstack([x_source, x_target[inside]]))
    p = _p_value(source, target[inside], x, np.append(y_source, y_target[inside]), independent)
    verdict = "has changed" if p < LEVEL else "shows no change"
    message = f"On {count:,} labelled target rows, the outcome given the predictors {verdict} (p = {p:.2g})."
    advice = (
        "That breaks the assumption of covariate shift, and no weighting repairs it. Train on target labels."
    )
    return Finding.check("concept_shift", p < LEVEL, p, message, advice)


def _one_of_each_unit(
    table: Table, y: np.ndarray, group: int | None, independent: bool
) -> tuple[Table, np.ndarray]:
    """A random sample with one row of each group or set of copies, since the test counts rows as evidence."""
    named = None
    if group is not None:
        codes = table.values[:, group]
        named = np.where(np.isnan(codes), -1 - np.arange(len(y)), pd.factorize(codes)[0])
        table = table.select([j for j in range(len(table.columns)) if j != group])
    order = np.random.default_rng(0).permutation(len(y))
    unit = np.arange(len(y)) if independent else units(table, y, named)
    rows = order[~pd.Index(unit[order]).duplicated()][:MAX_NEIGHBOUR_ROWS]
    return table[rows], y[rows]


def _left_out_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of a ridge regression, under the penalty that makes them least."""
    # Only with a named score does it keep predictions, and not their squared errors.
    ridge = RidgeCV(PENALTIES, scoring="neg_mean_squared_error", gcv_mode="svd", store_cv_results=True)
    ridge.fit(x, y)
    return y - ridge.cv_results_[:, np.searchsorted(PENALTIES, ridge.alpha_)]


def _p_value(source: Table, target: Table, x: np.ndarray, y: np.ndarray, independent: bool) -> float:
    """The statistic's bias is the product of two regressions' errors, so both must follow curves."""
    (pooled, is_target), rows = pool(source, target), len(source)
    with held_warnings():
        ratio = DensityRatio().fit(source, target, groups=[] if independent else None)
        logit = ratio.log_weight(pooled) + np.log(len(target) / rows)
    features = with_intercept(Features.fit(pooled, len(y))(pooled))  # constant columns have no others

    def unexplained(values: np.ndarray) -> np.ndarray:
        """Held-out residuals from a Gaussian process and then a forest."""
        left = _left_out_residuals(features, values / (values.std() or 1))
        return left - out_of_bag(x, left)

    population, residual = unexplained(is_target - special.expit(logit)), unexplained(y)
    levers = np.column_stack([y / (y.std() or 1) - residual, x])
    # Clipping the source's tails keeps the statistics near normal on skewed data.
    residual, levers = (
        each.clip(*np.quantile(each[:rows], [0.025, 0.975], axis=0)) for each in (residual, levers)
    )
    residual, levers = residual - residual.mean(), levers - levers.mean(axis=0)
    # A change of level, of noise, or of the slope on the prediction or on any one column.
    changes = np.column_stack([residual, unexplained(np.abs(residual)), residual[:, None] * levers])
    products = changes * population[:, None]
    # The spread is taken within each population, so that a large change does not pass for noise.
    variance = sum(len(part) * part.var(axis=0, ddof=1) for part in np.split(products, [rows]))
    z = np.abs(products.sum(axis=0)) / usable_scale(np.sqrt(variance))
    # Bonferroni, with a third of the level for each kind of change.
    tests = np.append([3, 3], np.full(levers.shape[1], 3 * levers.shape[1]))
    return min(1.0, float(np.min(2 * special.stdtr(min(len(target), rows) - 1, -z) * tests)))
