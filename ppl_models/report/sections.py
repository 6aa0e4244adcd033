"""What goes into the report of a comparison or of a diagnosis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..base.estimator import Model
from ..data.tables import Table
from ..evaluation.comparison import Comparison
from ..evaluation.diagnosis import labelled_target_finding, model_findings, model_overlap
from ..evaluation.findings import Diagnosis, worst_first
from ..evaluation.overlap import Overlap
from ..evaluation.personalization_checks import is_pooled
from ..evaluation.protocols import classifies
from ..evaluation.shift_checks import shift_findings
from .comparison_plots import plot_calibration, plot_comparison
from .model_plots import draw_overlap, plot_bands, plot_coefficients, plot_embedding
from .page import Section, image, score_section
from .style import some_rows

MAX_TABLE_ROWS = 15


def comparison_sections(comparison: Comparison) -> list[Section]:
    """Plots and findings of single models cover those that are ours and fitted."""
    ranked = {name: comparison.models[name] for name in comparison.table.index}
    fitted = {name: model for name, model in ranked.items() if isinstance(model, Model) and model.has_rows}
    X, y = (comparison.sample.X, comparison.sample.y) if comparison.held_out else (None, None)
    plots = [
        (
            "Log loss behind the best model. Blue models cannot be told from it.",
            image(plot_comparison, comparison),
        ),
        ("Calibration. An honest model follows the diagonal.", image(plot_calibration, comparison)),
    ]
    tables, findings = [], []
    lead, target = _lead(list(fitted.values()), comparison.sample.X_target)
    if target is not None:
        overlap = model_overlap(lead, target)
        about_shift = list(shift_findings(overlap))
        if y is not None and comparison.sample.X_target is None:
            about_shift.append(labelled_target_finding(lead, lead.training_.read_like(X), y))
        tables.append(_balance(overlap))
        plots.append(_overlap_plot(lead, target, overlap))
        findings.append(
            Section("Findings: source and target", findings=worst_first(about_shift), urgent=True)
        )
    for name, model in fitted.items():
        plots += _model_plots(name, model, target if X is None else X, y)
        found = worst_first(model_findings(model, None if X is None else model._read(X), y))
        findings.append(
            Section(f"Findings: {name}", findings=found, urgent=name == comparison.table.index[0])
        )
    tables += _coefficients(fitted)
    return [score_section(comparison), *tables, Section("Plots", plots=plots), *findings]


def diagnosis_sections(diagnosis: Diagnosis) -> list[Section]:
    model, name = diagnosis.model, type(diagnosis.model).__name__
    sections = [Section("Findings", findings=diagnosis.findings), *_coefficients({name: model})]
    plots = list(_model_plots(name, model, diagnosis.target, None))
    if diagnosis.overlap is not None and diagnosis.target is not None:
        sections.append(_balance(diagnosis.overlap))
        plots.append(_overlap_plot(model, diagnosis.target, diagnosis.overlap))
    return [*sections, Section("Plots", plots=plots)] if plots else sections


def _lead(models: list[Any], X_target: Any) -> tuple[Any, Table | None]:
    """The model whose weights describe the shift, and the target rows."""
    lead = next((model for model in models if getattr(model, "target_", None) is not None), None)
    if X_target is None or not models:
        return lead, getattr(lead, "target_", None)
    lead = models[0] if lead is None else lead
    return lead, lead.training_.read_like(X_target, "X_target")


def _balance(overlap: Overlap) -> Section:
    table = overlap.balance.sort_values("before", key=np.abs, ascending=False).head(MAX_TABLE_ROWS)
    note = (
        "The target's mean minus the source's, in standard deviations, before and after weighting. "
        "Spread is the target's standard deviation over the source's."
    )
    return Section("Columns that differ most", table.round(2).rename_axis("column"), note)


def _overlap_plot(model: Any, target: Table, overlap: Overlap) -> tuple[str, str]:
    caption = (
        "Overlap in the column that has shifted most. Good weights bring the dashed line to the solid one."
    )
    return caption, image(draw_overlap, model.training_, target, overlap, None)


def _model_plots(name: str, model: Any, X: Any, y: pd.Series | None) -> Iterator[tuple[str, str]]:
    if not classifies(model):
        yield f"{name}: predictive band.", image(plot_bands, model, X, y)
    if hasattr(model, "covariates") and not is_pooled(model):
        yield f"{name}: the coefficient that varies most.", image(plot_coefficients, model)
        yield f"{name}: each point is one row's model.", image(plot_embedding, model)


def _coefficients(models: dict[str, Any]) -> list[Section]:
    """For the best model that has coefficients to show."""
    for name, model in models.items():
        if hasattr(model, "covariates"):
            rows = model.coefficients(model.training_[some_rows(len(model.training_))])
            table = rows.quantile([0.05, 0.5, 0.95]).T.set_axis(
                ["5% of rows", "median", "95% of rows"], axis=1
            )
            if hasattr(model, "variation_probability_"):
                table["probability that it varies"] = model.variation_probability_.round(2)
        elif hasattr(model, "coefficients_") and model.coef_.any():
            table = model.coefficients_.to_frame()
        else:
            continue
        note = "In the units of the data." + " The first rows are shown." * (len(table) > 2 * MAX_TABLE_ROWS)
        if getattr(model, "remainder_share_", 0):
            note += " The intercepts include a nonlinear remainder, which also follows the predictors."
        return [Section(f"Coefficients: {name}", table.head(2 * MAX_TABLE_ROWS).rename_axis("term"), note)]
    return []
