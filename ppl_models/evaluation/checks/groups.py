"""Whether a slope within groups agrees with the slope between them (Mundlak 1978)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...base.fitted import fitted_rows, group_position, without_group
from ...base.protocols import Fitted, GivesEffects, Line, PerRow, classifies
from ...core.notices import number
from ...data.design import with_intercept
from ...data.groups import Groups
from ...data.tables import Table
from ...families.base import Family
from ...families.bernoulli import Bernoulli
from .findings import Finding

LEVEL = 0.01
MIN_SHARE = 0.01  # of a term's variance, both within groups and between them
MAX_ROWS = 50_000


def named_groups(model: Fitted, table: Table) -> np.ndarray | None:
    """The groups of other rows, by the columns that group the model's own."""
    if model.groups_ is None:
        return None
    return Groups.fit(table, model.groups_.positions).training_codes(table)


def group_findings(model: Any) -> Iterator[Finding]:
    """A random effect must be unrelated to the predictors. Where it is not, a slope blends two answers."""
    is_multiclass = classifies(model) and len(model.classes_) > 2
    has_slopes = isinstance(model, PerRow | Line)
    if is_multiclass or not has_slopes or model.groups_ is None:
        return
    data = fitted_rows(model)
    assert data.group is not None
    data = data[data.group < max(MAX_ROWS * (data.group.max() + 1) // len(data), 1)]
    group, table, design = pd.factorize(data.group)[0], data.table, model.design_
    residual, information = _working_residuals(model, table, data.y)
    x = np.nan_to_num(design.matrix(table)[:, : len(design.names)])
    means = pd.DataFrame(x).groupby(group).transform("mean").to_numpy()
    tested = np.flatnonzero(np.minimum(means.var(axis=0), (x - means).var(axis=0)) > MIN_SHARE)
    df = group.max() - x.shape[1] - 1
    if not len(tested) or df < 5:
        return
    terms = with_intercept(np.hstack([means[:, tested], x]))
    theta, error = _clustered_fit(terms, residual, data.weight * information, group)
    gap = theta[: len(tested)]
    p = np.minimum(2 * special.stdtr(df, -np.abs(gap) / error[: len(tested)]) * len(tested), 1)
    worst = int(np.argmin(p))
    j, name = tested[worst], design.names[tested[worst]]
    if p[worst] >= LEVEL:
        message = "Slopes within groups agree with the slopes between them."
        yield Finding("within_between", "ok", p[worst], message)
        return
    slope = model.coefficients(table)[name].mean() if isinstance(model, PerRow) else model.coef_[j]
    within = slope + theta[len(tested) + j] / design.scale[j]
    between = within + gap[worst] / design.scale[j]
    message = (
        f"The slope of {name} is about {number(within)} within groups, but {number(between)} between them "
        f"(p = {p[worst]:.2g}). The model's {number(slope)} blends the two."
    )
    advice = (
        f"Add each group's mean of {name} as a predictor. The slope of {name} is then the one within groups."
    )
    yield Finding("within_between", "problem", p[worst], message, advice)


def _working_residuals(model: Any, table: Table, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the scale of the link, from the prediction for a new group; and the weight of each."""
    table = without_group(model, table)
    if group_position(model) is None:
        # Evident subjects are known by their measurements, so the least change makes them new.
        values, positions = table.values.copy(), list(model.groups_.positions)
        values[:, positions] = np.nextafter(values[:, positions], np.inf)
        table = replace(table, values=values)
    family: Family = Family()
    if classifies(model):
        family, mean = Bernoulli(), model.predict_proba(table)[:, 1].clip(1e-6, 1 - 1e-6)
    else:
        mean = model.predict(table)
        if isinstance(model, GivesEffects):
            family = model.family_
    step = 1e-7 * np.where(mean == 0, 1, mean)
    slope = (family.link(mean) - family.link(mean - step)) / step
    return (y - mean) * slope, 1 / slope


def _clustered_fit(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted least squares, with standard errors from leaving out each group.

    A group's mean has great leverage here, for which sums of scores would not allow.
    """
    weighted = x * weight[:, None]
    gram, moment = weighted.T @ x, weighted.T @ y
    theta = np.linalg.pinv(gram, 1e-10, hermitian=True) @ moment
    # Many groups are left out in bundles, which bounds the work.
    bundles = pd.RangeIndex(len(y)).groupby(group % 200).values()
    left_out = [
        np.linalg.pinv(gram - weighted[rows].T @ x[rows], 1e-10, hermitian=True)
        @ (moment - y[rows] @ weighted[rows])
        for rows in bundles
    ]
    return theta, np.sqrt((len(left_out) - 1) * np.var(left_out, axis=0)) + 1e-300
