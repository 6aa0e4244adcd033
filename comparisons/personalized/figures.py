"""The personalized study's pictures."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure, SubFigure


def curves(truth: pd.DataFrame, estimates: dict[str, pd.DataFrame], path: Path) -> None:
    """Like the poster's figure: a point for each row's two slopes, true in black and estimated in red."""
    columns = min(len(estimates), 3)
    lines = -(-len(estimates) // columns)
    figure = Figure(figsize=(3.3 * columns, 3 * lines), layout="constrained")
    panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for panel, (name, estimated) in zip(panels, estimates.items(), strict=False):
        panel.scatter(truth["x0"], truth["x1"], s=9, color="black", label="true")
        panel.scatter(estimated["x0"], estimated["x1"], s=3, color="red", alpha=0.6, label="estimated")
        panel.set(title=name, aspect="equal")
    for panel in panels[len(estimates) :]:
        panel.remove()
    panels[0].legend(
        loc="upper right", frameon=False, markerscale=2, handletextpad=0, borderaxespad=0, fontsize=9
    )
    figure.supxlabel("slope of x0")
    figure.supylabel("slope of x1")
    figure.savefig(path, dpi=90)


def maps(panels: dict[str, tuple[pd.DataFrame, pd.Series]], path: Path) -> None:
    """For each title, points with the columns 0 and 1, and the values that colour them."""
    lines = -(-len(panels) // 2)
    figure = Figure(figsize=(12, 4 * lines), layout="constrained")
    for part, (title, (points, values)) in zip(
        figure.subfigures(lines, 2, squeeze=False).flat, panels.items(), strict=False
    ):
        _scatter(part, part.add_subplot(title=title, xticks=[], yticks=[]), points, values)
    figure.savefig(path, dpi=72)


def _scatter(figure: SubFigure, panel: Axes, points: pd.DataFrame, values: pd.Series) -> None:
    if pd.api.types.is_datetime64_any_dtype(values):
        values = (values.dt.year + values.dt.day_of_year / 366).rename("year")
    if pd.api.types.is_numeric_dtype(values):
        party: dict[str, Any] = (
            {"cmap": "RdBu", "vmin": 0, "vmax": 1} if values.name == "democratic_share" else {}
        )
        dots = panel.scatter(points[0], points[1], s=7, c=values, linewidths=0, **party)
        figure.colorbar(dots, label=str(values.name))
        return
    panel.set_prop_cycle(color=[*TABLEAU_COLORS, "black"])
    for level, group in points.groupby(values):
        panel.scatter(group[0], group[1], s=7, linewidths=0, label=level)
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8, markerscale=2.5)
