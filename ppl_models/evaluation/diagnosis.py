"""Whether a fitted model can be trusted, in plain words."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from ..base.estimator import Model
from ..core.notices import warn
from ..data.outcomes import as_series, read_numbers
from ..data.tables import Table
from .findings import Diagnosis, Finding, worst_first
from .fit_checks import fit_findings
from .overlap import Overlap, estimate_log_weight, measure_overlap
from .personalization_checks import Gain, personalization_findings
from .pointwise import classifies, trained_on
from .shift_checks import concept_finding, shift_findings

MAX_COVERAGE_ROWS = 10_000


def diagnose(
    model: Any, X: Any = None, y: Any = None, *, X_target: Any = None, y_target: Any = None
) -> Diagnosis:
    """Check a fitted model's sampler or optimizer, its shift and its personalization.

    Parameters
    ----------
    model : a fitted model of this package
    X, y : labelled rows that the model has not seen, optional
        For checking its intervals and its personalization. Without them, a copy of a personalized
        model is refitted to three quarters of the training rows and checked on the rest.
    X_target : target rows, optional
        The default is the rows that the model was fitted for, if any.
    y_target : their outcomes, optional
        Missing values mark unlabelled rows. They only test whether y given x has changed.
    """
    if not isinstance(model, Model):
        raise TypeError(f"diagnose takes a model of this package, not {type(model).__name__}.")
    check_is_fitted(model)
    if (X is None) != (y is None):
        raise ValueError("Pass held-out rows as both X and y, and unlabelled rows as X_target.")
    y = None if X is None else as_series(y, X)
    if y is not None and trained_on(model, X, _as_numbers(model, y)):
        warn("X and y are the model's training rows, so they are not used as held-out rows.")
        X = y = None
    source, overlap = model.training_, None
    target = getattr(model, "target_", None) if X_target is None else source.read_like(X_target, "X_target")
    findings = model_findings(model, X, y)
    if target is not None:
        overlap = model_overlap(model, target)
        findings += shift_findings(overlap)
    if y_target is not None:
        if target is None:
            raise ValueError("y_target needs the rows that it belongs to, as X_target.")
        findings.append(labelled_target_finding(model, target, as_series(y_target, target, "y_target")))
    return Diagnosis(model, worst_first(findings), target, overlap)


def model_findings(model: Any, X: Any, y: pd.Series | None, gain: Gain | None = None) -> list[Finding]:
    """The findings that do not concern the target. `gain` saves refitting a personalized model."""
    findings = list(fit_findings(model))
    if y is not None and not classifies(model):
        findings.append(_coverage(model, X, y))
    if hasattr(model, "covariates"):
        findings += personalization_findings(model, X, y, gain)
    return findings


def model_overlap(model: Any, target: Table) -> Overlap:
    """With the model's own weights if it was fitted for this target, and otherwise with an estimate."""
    target.require_finite("X_target", allow_missing=True)
    source, own = model.training_, getattr(model, "target_", None)
    if own is not None and np.array_equal(own.values, target.values, equal_nan=True):
        return measure_overlap(source, target, model.log_weight(source))
    return measure_overlap(source, target, estimate_log_weight(source, target))


def labelled_target_finding(model: Any, target: Table, y: pd.Series) -> Finding:
    labelled = y.notna().to_numpy()
    if not labelled.any():
        raise ValueError("y_target has no labels: every value is missing.")
    return concept_finding(model.training_, model.outcome_, target[labelled], _as_numbers(model, y[labelled]))


def _as_numbers(model: Any, y: pd.Series) -> np.ndarray:
    return (y == model.classes_[1]).to_numpy(dtype=float) if classifies(model) else read_numbers(y)


def _coverage(model: Any, X: Any, y: pd.Series) -> Finding:
    rows = slice(None, None, -(-len(y) // MAX_COVERAGE_ROWS))
    lower, upper = model.predict_dist(model.training_.read_like(X)[rows]).interval(0.9)
    truth = read_numbers(y)[rows]
    covered = (lower <= truth) & (truth <= upper)
    too_low = stats.binom.cdf(covered.sum(), len(covered), 0.85) < 0.05
    message = f"The 90% intervals cover {covered.mean():.0%} of {len(covered):,} held-out rows."
    advice = (
        "The model is overconfident on these rows. Compare it with other models before you use its intervals."
    )
    return Finding.check("coverage", too_low, covered.mean(), message, advice)
