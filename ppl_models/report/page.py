"""Sections of tables, plots and findings as HTML that needs no network and runs no script."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ..core.files import staged
from ..evaluation.checks.findings import Finding
from ..evaluation.comparison.ranking import Comparison
from .numbers import cell, with_error


@dataclass(frozen=True)
class Section:
    title: str
    table: pd.DataFrame | None = None
    note: str = ""
    plots: Sequence[tuple[str, str]] = ()  # captions and images
    findings: Sequence[Finding] = ()
    text: str = ""  # shown as it is laid out
    urgent: bool = False  # whether its problems also stand beside the conclusion


def score_section(comparison: Comparison) -> Section:
    scores, best = comparison.table, comparison.table.index[0]
    table = pd.DataFrame(
        {
            "log loss": list(map(with_error, scores["log_loss"], scores["log_loss_se"], strict=True)),
            "behind the best": list(
                map(with_error, scores["difference"], scores["difference_se"], strict=True)
            ),
        },
        scores.index,
    )
    table.loc[best, "behind the best"] = "–"
    table = table.join(scores.loc[:, "verdict":].round({"weight": 2}))
    sentences = [
        comparison.method,
        "Log loss is in nats a row, and lower is better. Each ± is a standard error, paired in differences.",
    ]
    if "width" in table:
        sentences.append(f"Coverage and width are of {comparison.confidence:.0%} intervals.")
    sentences.append("The weight is the model's share in the best mixture.")
    return Section("Scores", table, " ".join(sentences))


def render(
    conclusions: Sequence[str], cautions: Sequence[str], sections: Sequence[Section], title: str | None = None
) -> str:
    """A whole page if it has a title, and otherwise a fragment for a notebook."""
    loader = jinja2.PackageLoader("ppl_models.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = cell
    return environment.get_template("page.html").render(
        conclusions=conclusions,
        cautions=cautions,
        sections=sections,
        title=title,
        standalone=title is not None,
    )


def write_page(html: str, path: str | os.PathLike[str] | None) -> str | None:
    if path is None:
        return html
    with staged(Path(path).parent) as scratch:
        (scratch / Path(path).name).write_text(html, encoding="utf-8")
    return None


def image(draw: Callable[..., Any], *args: Any, **options: Any) -> str:
    """A plot as a PNG in base 64, drawn without pyplot so that no window or notebook shows it."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    figure, buffer = Figure(figsize=(4.8, 3.2), dpi=150), io.BytesIO()
    figure.set_layout_engine("none")  # whatever the user's settings say
    canvas = FigureCanvasAgg(figure)
    draw(*args, **options, ax=figure.subplots())
    # One pass, where `savefig` with a constrained layout would measure every label four times.
    TightLayoutEngine(pad=0.3).execute(figure)
    canvas.print_png(buffer, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()
