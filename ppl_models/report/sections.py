"""What goes into the report of a comparison or of a diagnosis: the answer, and then how far to trust it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..base.fitted import is_fitted, is_ours, read_rows
from ..base.protocols import Fitted, GivesEffects, classifies, target_of, unwrap
from ..data.tables import Table
from ..evaluation.checks.diagnosis import labelled_target_finding, model_findings, model_overlap
from ..evaluation.checks.findings import Diagnosis, worst_first
from ..evaluation.checks.personalization import compared_gain
from ..evaluation.checks.shift import shift_findings
from ..evaluation.comparison.ranking import Comparison
from ..evaluation.overlap import Overlap
from .answers import Answer, effects_answer, target_answer
from .comparison_plots import plot_calibration, plot_comparison
from .model_plots import draw_overlap, plot_bands
from .page import Section, image, score_section

MAX_TABLE_ROWS = 15


def comparison_report(comparison: Comparison) -> Answer:
    """Answers, plots and findings of single models cover those that are ours, fitted, and hold their rows."""
    sample, ranked = comparison.sample, comparison.table.index
    inner = {name: unwrap(comparison.models[name]) for name in ranked}
    fitted = {name: model for name, (model, _) in inner.items() if is_ours(model) and model.has_rows}

    def read(name: str, rows: Any) -> Table | None:
        return None if rows is None else read_rows(fitted[name], inner[name][1](rows))

    X, y = (sample.X, sample.y) if comparison.held_out else (None, None)
    plots = [
        (
            "Log loss behind the best model. Blue models cannot be told from it.",
            image(plot_comparison, comparison),
        ),
        ("Calibration. An honest model follows the diagonal.", image(plot_calibration, comparison)),
    ]
    answer, about_shift, findings = Answer(), [], []
    targets = {name: read(name, sample.X_target) or target_of(model) for name, model in fitted.items()}
    # The first model that was fitted for the target speaks of it. The best might be chosen by its labels.
    given = [name for name in comparison.models if name in fitted]
    for name in sorted(given, key=lambda name: target_of(fitted[name]) is None)[:1]:
        if (target := targets[name]) is not None:
            overlap = model_overlap(fitted[name], target, sample.target_weight)
            found = list(shift_findings(overlap))
            if y is not None and sample.X_target is None:
                found.append(
                    labelled_target_finding(fitted[name], read_rows(fitted[name], inner[name][1](X)), y)
                )
            answer = target_answer(name, fitted[name], target, sample.target_weight, comparison.confidence)
            about_shift.append(_balance(fitted[name], target, overlap))
            findings.append(Section("Findings: source and target", findings=worst_first(found), urgent=True))
    effects = Answer()
    for name in sorted(fitted, key=lambda name: not isinstance(fitted[name], GivesEffects)):
        if (effects := effects_answer(name, fitted[name], comparison.confidence)).sections:
            break
    for name, model in fitted.items():
        plots += _bands(name, model, read(name, X) or targets[name], y)
        found = worst_first(model_findings(model, read(name, X), y, compared_gain(model, comparison)))
        findings.append(Section(f"Findings: {name}", findings=found, urgent=name == next(iter(fitted))))
    evidence = [score_section(comparison), Section("Plots", plots=plots), *about_shift]
    # A model that was saved without its rows still describes itself.
    methods = [_methods(name, model) for name, (model, _) in inner.items() if is_fitted(model)]
    return _in_order(answer, effects, evidence, [*findings, *methods])


def diagnosis_report(diagnosis: Diagnosis) -> Answer:
    model, name, target = diagnosis.model, type(diagnosis.model).__name__, diagnosis.target
    answer, evidence = Answer(), [Section("Findings", findings=diagnosis.findings)]
    if diagnosis.overlap is not None and target is not None:
        answer = target_answer(name, model, target, None, 0.9)
        evidence.append(_balance(model, target, diagnosis.overlap))
    if plots := list(_bands(name, model, target, None)):
        evidence.append(Section("Plots", plots=plots))
    return _in_order(answer, effects_answer(name, model, 0.9), evidence, [_methods(name, model)])


def _in_order(target: Answer, effects: Answer, evidence: list[Section], last: list[Section]) -> Answer:
    """Under a shift the question is the target's mean, and a line's coefficients can wait."""
    if target.sections and not effects.sentences:
        sections = [*target.sections, *evidence, *effects.sections]
    else:
        sections = [*effects.sections, *target.sections, *evidence]
    return Answer([*effects.sentences, *target.sentences], [*sections, *last])


def _methods(name: str, model: Fitted) -> Section:
    return Section(f"Methods: {name}", text=model.describe())


def _balance(model: Fitted, target: Table, overlap: Overlap) -> Section:
    table = overlap.balance.sort_values("before", key=np.abs, ascending=False).head(MAX_TABLE_ROWS)
    note = (
        "The target's mean minus the source's, in standard deviations, before and after weighting. "
        "Spread is the target's standard deviation over the source's."
    )
    caption = (
        "Overlap in the column that has shifted most. Good weights bring the dashed line to the solid one."
    )
    plots = [(caption, image(draw_overlap, model.training_, target, overlap, None))]
    return Section("Columns that differ most", table.round(2).rename_axis("column"), note, plots)


def _bands(name: str, model: Fitted, X: Table | None, y: pd.Series | None) -> Iterator[tuple[str, str]]:
    if not classifies(model):
        yield f"{name}: predictive band.", image(plot_bands, model, X, y)
