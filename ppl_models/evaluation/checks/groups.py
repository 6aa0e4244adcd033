"""Whether a slope within groups agrees with the slope between them (Mundlak 1978)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...base.estimator import Classifier
from ...base.model import Model
from ...base.protocols import GivesEffects, Line
from ...core.notices import number
from ...data.design import with_intercept
from ...data.groups import Groups
from ...data.tables import Table
from ...families.base import Family
from ...families.bernoulli import Bernoulli
from ...personalized.base import PerRowModel
from .findings import Finding

LEVEL = 0.01
MIN_SHARE = 0.01  # of a term's variance, both within groups and between them
MAX_ROWS = 50_000


def named_groups(model: Model, table: Table) -> np.ndarray | None:
    """The groups of other rows, by the columns that group the model's own."""
    if model.groups_ is None:
        return None
    return Groups.fit(table, model.groups_.positions).training_codes(table)


def group_findings(model: Any) -> Iterator[Finding]:
    """A random effect must be unrelated to the predictors. Where it is not, a slope blends two answers."""
    is_multiclass = isinstance(model, Classifier) and len(model.classes_) > 2
    has_slopes = isinstance(model, PerRowModel | Line)
    if model.groups_ is None or is_multiclass or not has_slopes:
        return
    data = model._training_data()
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
    slope = model.coefficients(table)[name].mean() if isinstance(model, PerRowModel) else model.coef_[j]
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
    values = table.values.copy()
    for j in model.groups_.positions:
        # Evident subjects are known by their measurements, so the least change makes them new.
        is_named = model._named_position(table, "groups") is not None
        values[:, j] = np.nan if is_named else np.nextafter(values[:, j], np.inf)
    table = replace(table, values=values)
    family: Family = Family()
    if isinstance(model, Classifier):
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
    """Weighted least squares, with standard errors from leaving out each group."""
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
