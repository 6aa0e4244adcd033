"""What all plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..data.columns import Column

SOURCE, TARGET, BAND, MUTED = "#D55E00", "#222222", "#0072B2", "#999999"
SIZE = (5.6, 3.6)
MAX_POINTS = 2_000
MAX_TICKS = 25


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, most: int = 40) -> str:
    """A user's text as a label: short, and never read as Matplotlib's mathematics or as a hidden label."""
    # Long names often differ only in their ends.
    text = str(text) if len(str(text)) <= most else f"{str(text)[: most - 5]}…{str(text)[-4:]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def some_rows(count: int, most: int = MAX_POINTS) -> np.ndarray:
    """Positions of as many rows as a scatter plot can show."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def along(column: Column, values: np.ndarray) -> Any:
    """A column's values as positions on an axis."""
    return column.decode(values) if column.kind == "date" else values


def rug(ax: Axes, column: Column, values: np.ndarray, color: str, label: str | None = None) -> None:
    foot, places = ax.get_xaxis_transform(), along(column, values[~np.isnan(values)])
    ax.plot(places, np.full(len(places), 0.02), "|", color=color, alpha=0.2, transform=foot, label=label)


def label_column(ax: Axes, column: Column) -> None:
    ax.set_xlabel(literal(column.name))
    if column.kind == "category":
        ticks = range(0, len(column.levels), -(-len(column.levels) // MAX_TICKS))
        ax.set_xticks(ticks, [literal(column.levels[i], 14) for i in ticks], rotation=90 * (len(ticks) > 5))
    if column.kind == "number":
        ax.locator_params("x", nbins=6)  # more long numbers would collide in a narrow panel
    if column.kind == "date":
        ax.tick_params("x", labelrotation=30)
