"""Sections of tables, plots and findings as HTML that needs no network and runs no script."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ..core.files import staged
from ..evaluation.comparison import Comparison
from ..evaluation.findings import Finding


@dataclass(frozen=True)
class Section:
    title: str
    table: pd.DataFrame | None = None
    note: str = ""
    plots: Sequence[tuple[str, str]] = ()  # captions and images
    findings: Sequence[Finding] = ()
    urgent: bool = False  # whether its problems also stand beside the conclusion


def score_section(comparison: Comparison) -> Section:
    intervals = f" Coverage and width are of {comparison.confidence:.0%} intervals." * (
        "width" in comparison.table
    )
    note = (
        f"{comparison.method} Log loss is in nats a row, and lower is better. The difference is from the "
        f"best model, with its paired standard error.{intervals} The weight is the model's share in the "
        "best mixture."
    )
    table = comparison.table.round({"weight": 3})
    return Section("Scores", table.rename(columns=lambda name: name.replace("_", " ")), note)


def render(
    conclusion: str, cautions: Sequence[str], sections: Sequence[Section], title: str | None = None
) -> str:
    """A whole page if it has a title, and otherwise a fragment for a notebook."""
    loader = jinja2.PackageLoader("ppl_models.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = _cell
    return environment.get_template("page.html").render(
        conclusion=conclusion, cautions=cautions, sections=sections, title=title, standalone=title is not None
    )


def write_page(html: str, path: str | os.PathLike[str] | None) -> str | None:
    if path is None:
        return html
    with staged(Path(path).parent) as scratch:
        (scratch / Path(path).name).write_text(html, encoding="utf-8")
    return None


def image(draw: Callable[..., Any], *args: Any, **options: Any) -> str:
    """A plot as a PNG in base 64, drawn without pyplot so that no window or notebook shows it."""
    from matplotlib.figure import Figure

    from .style import SIZE

    figure, buffer = Figure(figsize=SIZE, layout="constrained"), io.BytesIO()
    draw(*args, **options, ax=figure.subplots())
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
