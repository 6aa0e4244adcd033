"""Whether a fitted model can be trusted, in plain words."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...base.fitted import fitted_model, group_position, has_coded_outcome, is_independent, read_rows
from ...base.protocols import Fitted, PerRow, classifies, target_of
from ...core.notices import warn
from ...data.outcomes import as_series, read_numbers
from ...data.tables import Table
from ...shift.base import compared_columns, groups_of
from ..comparison.cross_validation import Dependence
from ..comparison.pointwise import trained_on
from ..comparison.scores import Averaging
from ..comparison.truth import class_codes
from ..overlap import Overlap, estimate_log_weight, measure_overlap
from .concept_shift import concept_finding
from .findings import Diagnosis, Finding, worst_first
from .fit import fit_findings
from .groups import group_findings, named_groups
from .personalization import Gain, personalization_findings
from .shift import shift_findings

MAX_COVERAGE_ROWS = 10_000


def diagnose(
    model: Any, X: Any = None, y: Any = None, *, X_target: Any = None, y_target: Any = None
) -> Diagnosis:
    """Check a fitted model's sampler or optimizer, its shift and its personalization.

    Parameters
    ----------
    model : a fitted model of this package, alone or at the end of a Pipeline
    X, y : labelled rows that the model has not seen, optional
        For checking its intervals and its personalization. Without them, copies of a personalized
        model are cross-validated on its training rows.
    X_target : target rows, optional
        The default is the rows that the model was fitted for, if any.
    y_target : their outcomes, optional
        Missing values mark unlabelled rows. They only test whether y given x has changed.
    """
    model, transform = fitted_model(model, "diagnose")
    len(model.outcome_)  # a model that was saved without its rows says so
    if (X is None) != (y is None):
        raise ValueError("Pass held-out rows as both X and y, and unlabelled rows as X_target.")
    if X is not None:
        X, y = read_rows(model, transform(X)), as_series(y, X)
        if (coded := has_coded_outcome(model, X, y)).all():
            raise ValueError(f"Every value of {y.name!r} is declared a code for missing, so no row is left.")
        X, y = X[~coded], y[~coded]
    if y is not None and trained_on(model, X, _as_numbers(model, y)):
        warn("X and y are the model's training rows, so they are not used as held-out rows.")
        X = y = None
    target = target_of(model) if X_target is None else read_rows(model, transform(X_target), "X_target")
    findings, overlap = model_findings(model, X, y), None
    if target is not None:
        overlap = model_overlap(model, target)
        findings += shift_findings(overlap)
    if y_target is not None:
        if target is None:
            raise ValueError("y_target needs the rows that it belongs to, as X_target.")
        labels = as_series(y_target, target if X_target is None else X_target, "y_target")
        findings.append(labelled_target_finding(model, target, labels))
    return Diagnosis(model, worst_first(findings), target, overlap)


def model_findings(
    model: Fitted, X: Table | None, y: pd.Series | None, gain: Gain | None = None
) -> list[Finding]:
    """The findings that do not concern the target."""
    findings = [*fit_findings(model), *group_findings(model)]
    if X is not None and y is not None and not classifies(model):
        findings.append(_coverage(model, X, read_numbers(y)))
    if isinstance(model, PerRow):
        findings += personalization_findings(model, X, y, gain)
    return findings


def model_overlap(model: Any, target: Table, target_weight: np.ndarray | None = None) -> Overlap:
    """With the model's own weights if it was fitted for this target, and otherwise with an estimate."""
    target.require_finite("X_target", allow_missing=True)
    own, rows = target_of(model), (compared_columns(model, model.training_), compared_columns(model, target))
    groups: dict[str, Any] = groups_of(model, model.training_, target, not is_independent(model))
    if own is not None and np.array_equal(own.values, target.values, equal_nan=True):
        return measure_overlap(
            *rows, model.log_weight(model.training_), model.sample_weight_, model.target_weight_, **groups
        )
    weights = model.sample_weight_, target_weight
    return measure_overlap(*rows, estimate_log_weight(*rows, None, *weights, **groups), *weights, **groups)


def labelled_target_finding(model: Fitted, target: Table, y: pd.Series) -> Finding:
    labelled = y.notna().to_numpy() & ~has_coded_outcome(model, target, y)
    if not labelled.any():
        raise ValueError("y_target has no labels: every value is missing.")
    source, target, theirs = model.training_, target[labelled], _as_numbers(model, y[labelled])
    units = group_position(model), is_independent(model)
    if not classifies(model) or len(model.classes_) == 2:
        return concept_finding(source, model.outcome_, target, theirs, *units)
    # Class codes have no order, so each class is tested against the rest.
    codes = range(len(model.classes_))
    tests = [
        concept_finding(source, 1.0 * (model.outcome_ == k), target, 1.0 * (theirs == k), *units)
        for k in codes
    ]
    label, worst = min(zip(model.classes_, tests, strict=True), key=lambda pair: pair[1].value)
    return replace(worst, message=f"{worst.message} That is for {label}, the class that differs most.")


def _as_numbers(model: Fitted, y: pd.Series) -> np.ndarray:
    return class_codes(y, model.classes_.tolist()) if classifies(model) else read_numbers(y)


def _coverage(model: Fitted, X: Table, y: np.ndarray) -> Finding:
    rows = slice(None, None, -(-len(y) // MAX_COVERAGE_ROWS))
    X, y = X[rows], y[rows]
    lower, upper = model.predict_dist(X).interval(0.9)
    covered = (lower <= y) & (y <= upper)
    # A group's rows miss together, so they count for less.
    group = Dependence.among(X, y, named_groups(model, X), is_independent(model)).unit
    error = Averaging(np.full(len(y), 1 / len(y)), group).standard_error(covered)
    count = int(np.fmin(len(y), max(covered.var() / error**2, group.max() + 1))) if error > 0 else len(y)
    too_low = special.bdtr(round(covered.mean() * count), count, 0.85) < 0.05
    message = f"The 90% intervals cover {covered.mean():.0%} of {len(covered):,} held-out rows."
    advice = (
        "The model is overconfident on these rows. Compare it with other models before you use its intervals."
    )
    return Finding.check("coverage", too_low, covered.mean(), message, advice)
