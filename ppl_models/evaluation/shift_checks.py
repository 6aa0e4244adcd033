"""Findings about the shift from source to target."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.linear_model import RidgeCV

from ..core.notices import listed
from ..data.design import usable_scale
from ..data.tables import Table
from .findings import Finding
from .overlap import Overlap, out_of_bag, standardized
from .support import MAX_NEIGHBOUR_ROWS, all_terms, beyond_support

MIN_TARGET_LABELS = 10
CONCEPT_LEVEL = 0.002
USE_FALLBACK = (
    "Do not trust weighted fits or label-free scores: use a model that widens, and label some target rows."
)


def shift_findings(overlap: Overlap) -> Iterator[Finding]:
    balance = overlap.balance.sort_values("before", key=np.abs, ascending=False)
    shifted, largest = balance[balance["shifted"]], float(balance["before"].abs().max())
    advice = "Scores on source rows do not carry over: pass X_target to `fit` and to `compare`."
    if shifted.empty and overlap.unbalanced:
        message = "No single column differs between source and target, but their combinations do."
        yield Finding("shift", "note", largest, message, advice)
    elif shifted.empty:
        yield Finding("shift", "ok", largest, "No column differs between source and target beyond chance.")
    else:
        details = "; ".join(
            f"{name} by {row['before']:+.2f} sd ({row['after']:+.2f} after weighting)"
            + (f", with {row['spread']:.1f} times the spread" if not 0.8 < row["spread"] < 1.25 else "")
            for name, row in shifted.fillna({"spread": 1}).head(3).iterrows()
        )
        message = (
            f"The target differs from the source in {len(shifted)} of {len(balance)} columns: {details}."
        )
        yield Finding("shift", "note", largest, message, advice)
    if overlap.unbalanced or not shifted.empty:
        left = max([overlap.joint_gap, *shifted["after"].abs()])
        message = f"After weighting, source and target still differ by up to {left:.2f} standard deviations."
        advice = f"Weighting cannot balance {listed(overlap.unbalanced)}. {USE_FALLBACK}"
        yield Finding.check("balance", bool(overlap.unbalanced), left, message, advice)

    rows = overlap.effective_rows
    message = f"Weighted toward the target, the {len(overlap.weights):,} source rows count as {rows:,.0f}."
    yield Finding.check("weight_ess", overlap.too_few_rows, rows, message, USE_FALLBACK)
    if not np.isnan(k := overlap.pareto_k):
        limit = overlap.pareto_limit
        message = (
            f"The weights' Pareto k is {k:.2f}; above {limit:.2g}, large weights make averages unstable."
        )
        yield Finding.check("weight_pareto_k", overlap.heavy_tailed, k, message, USE_FALLBACK)
    message = f"{overlap.outside:.0%} of the target rows lie outside the source's support."
    advice = "Predictions there are extrapolations: read their intervals, and collect labels in that region."
    yield Finding.check("support", overlap.unsupported, overlap.outside, message, advice)


def concept_finding(source: Table, y_source: np.ndarray, target: Table, y_target: np.ndarray) -> Finding:
    """Whether y given x differs, by the generalised covariance measure of Shah and Peters (2020).

    If it does not, what x leaves unexplained in y is uncorrelated with what it leaves unexplained in
    a row's population. The test uses no fitted model, so a poor model does not set it off.
    """
    rng = np.random.default_rng(0)
    kept = [rng.permutation(len(table))[:MAX_NEIGHBOUR_ROWS] for table in (source, target)]
    x_source, x_target, _ = all_terms(source[kept[0]], target[kept[1]])
    inside = beyond_support(x_source, x_target) == 0
    if (count := int(inside.sum())) < MIN_TARGET_LABELS:
        message = f"Only {count} labelled target rows lie where the source does: too few to check y given x."
        return Finding(
            "concept_shift", "note", np.nan, message, f"Label at least {MIN_TARGET_LABELS} such rows."
        )
    x, y = np.vstack([x_source, x_target[inside]]), np.append(y_source[kept[0]], y_target[kept[1]][inside])
    x = standardized(x)
    population = _unexplained(x, np.repeat([0.0, 1.0], [len(x_source), count]))
    residual = _unexplained(x, y)
    levers = np.column_stack([y - residual, x])
    # Clipping the source's tails keeps the statistics near normal on skewed data.
    residual, levers = (
        each.clip(*np.quantile(each[: len(x_source)], [0.025, 0.975], axis=0)) for each in (residual, levers)
    )
    residual, levers = residual - residual.mean(), levers - levers.mean(axis=0)
    # A change of level, of noise, or of the slope on the prediction or on any one column.
    changes = np.column_stack([residual, _unexplained(x, np.abs(residual)), residual[:, None] * levers])
    products = changes * population[:, None]
    # The spread is taken within each population, so that a large change does not pass for noise.
    variance = sum(len(part) * part.var(axis=0, ddof=1) for part in np.split(products, [len(x_source)]))
    z = np.abs(products.sum(axis=0)) / usable_scale(np.sqrt(variance))
    # Bonferroni, with a third of the level for each kind of change.
    tests = np.append([3, 3], np.full(levers.shape[1], 3 * levers.shape[1]))
    p = min(1.0, float(np.min(2 * stats.t.sf(z, count - 1) * tests)))
    verdict = "has changed" if p < CONCEPT_LEVEL else "shows no change"
    message = f"On {count:,} labelled target rows, the outcome given the predictors {verdict} (p = {p:.2g})."
    advice = (
        "That breaks the assumption of covariate shift, and no weighting repairs it. Train on target labels."
    )
    return Finding.check("concept_shift", p < CONCEPT_LEVEL, p, message, advice)


def _unexplained(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Residuals from a line and then a forest, the forest's out of bag."""
    values = values - RidgeCV(alphas=np.geomspace(0.1, 1e5, 13)).fit(x, values).predict(x)
    return values - out_of_bag(x, values)
