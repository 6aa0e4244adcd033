"""Plots of one fitted model. Each draws on `ax`, or on a new figure, and returns the axes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..base.fitted import has_coded_outcome, is_ours, read_rows
from ..base.protocols import classifies, target_of, unwrap
from ..data.outcomes import as_series
from ..data.tables import Table
from ..evaluation.checks.diagnosis import model_overlap
from ..evaluation.overlap import Overlap
from .style import BAND, SOURCE, TARGET, along, axes, label_column, literal, rug, some_rows


def plot_bands(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    column: str | int | None = None,
    confidence: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The predictive band along one column, over the source rows and the target rows X.

    X defaults to the model's `X_target`, and `column` to the one that has shifted most. With several
    columns, the band pools the predictions of the rows near each position, so that it should cover
    the stated share of the points.
    """
    model, transform = unwrap(model)
    if not is_ours(model) or classifies(model):
        raise ValueError(f"plot_bands takes a regressor of this package, not {type(model).__name__}.")
    target = target_of(model) if X is None else read_rows(model, transform(X))
    source = model.training_
    j = most_shifted(source, target, model.outcome_) if column is None else source.position(column)
    shown = source[some_rows(len(source))]
    if target is not None:
        shown = replace(
            target, values=np.vstack([shown.values, target.values[some_rows(len(target))]]), index=None
        )
    meaning = shown.columns[j]
    position, mean, lower, upper = _band(model, shown[~np.isnan(shown.values[:, j])], j, confidence)
    ax = axes(ax)
    label = f"{confidence:.0%} interval"
    if meaning.kind == "category":
        ax.bar(position, upper - lower, bottom=lower, color=BAND, alpha=0.2, label=label)
    else:
        ax.fill_between(
            along(meaning, position), lower, upper, color=BAND, alpha=0.2, linewidth=0, label=label
        )
    ax.plot(along(meaning, position), mean, "_" if meaning.kind == "category" else "-", color=BAND, zorder=3)

    def scatter(table: Table, outcome: np.ndarray, color: str, label: str) -> None:
        rows = some_rows(len(table))
        size = np.clip(2500 / len(rows), 3, 12)
        ax.scatter(
            along(meaning, table.values[rows, j]), outcome[rows], size, color, alpha=0.55, lw=0, label=label
        )

    if target is not None and y is not None:
        y = as_series(y, target if X is None else X)
        scatter(target, y.mask(has_coded_outcome(model, target, y)).to_numpy(dtype=float), TARGET, "target")
    elif target is not None:
        rug(ax, meaning, target.values[some_rows(len(target)), j], TARGET, "target")
    scatter(source, model.outcome_, SOURCE, "source")
    label_column(ax, meaning)
    ax.set_ylabel(literal(model.outcome_name_, 32))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_overlap(
    model: Any, X_target: Any = None, *, column: str | int | None = None, ax: Axes | None = None
) -> Axes:
    """One column's distribution in the source, the weighted source and the target."""
    model, transform = unwrap(model)
    if not is_ours(model):
        raise ValueError(f"plot_overlap takes a model of this package, not {type(model).__name__}.")
    source = model.training_
    target = target_of(model) if X_target is None else read_rows(model, transform(X_target), "X_target")
    if target is None:
        raise ValueError("The model was fitted without X_target, so pass the target rows.")
    return draw_overlap(source, target, model_overlap(model, target), column, ax)


def draw_overlap(
    source: Table, target: Table, overlap: Overlap, column: str | int | None, ax: Axes | None
) -> Axes:
    j, ax = most_shifted(source, target) if column is None else source.position(column), axes(ax)
    meaning, ours, theirs = target.columns[j], source.values[:, j], target.values[:, j]
    pooled = np.append(ours, theirs)
    low, high = np.nanquantile(pooled, [0.001, 0.999])
    if meaning.kind == "category":
        edges = np.arange(len(meaning.levels) + 1) - 0.5
    elif not np.any(pooled % 1 > 0):  # each bin holds equally many whole numbers
        width = (high - low) // 25 + 1
        edges = np.floor(low) - 0.5 + width * np.arange((np.ceil(high) - np.floor(low)) // width + 2)
    else:
        edges = np.histogram_bin_edges([low, high], 25)
    curves: list[tuple[np.ndarray, np.ndarray | None, dict[str, Any]]] = [
        (ours, None, {"label": "source", "color": SOURCE, "fill": True, "alpha": 0.35}),
        (ours, overlap.weights, {"label": "source, weighted", "color": SOURCE, "linestyle": "--", "lw": 1.5}),
        (theirs, None, {"label": "target", "color": TARGET, "lw": 1.5}),
    ]
    for values, weights, style in curves:
        counts = np.histogram(values, edges, weights=weights)[0]
        ax.stairs(counts / (len(values) if weights is None else 1), edges, **style)
    if meaning.kind == "date":
        ax.xaxis_date()  # Matplotlib counts days from the same epoch
    label_column(ax, meaning)
    ax.set_ylabel("share of rows")
    ax.legend(frameon=False, fontsize="small")
    return ax


def most_shifted(source: Table, target: Table | None, outcome: np.ndarray | None = None) -> int:
    """The ordered column whose mean moves most or, with no clear shift, that follows the outcome most."""
    ordered = [j for j, column in enumerate(source.columns) if column.kind != "category"] or [0]
    rows = some_rows(len(source))
    ours = pd.DataFrame(source.values[rows][:, ordered], columns=ordered)
    score = pd.Series(0.0, ordered)
    if target is not None:
        theirs = pd.DataFrame(target.values[some_rows(len(target))][:, ordered], columns=ordered)
        score = ((theirs.mean() - ours.mean()).abs() / pd.concat([ours, theirs]).std()).fillna(0)
    if outcome is not None and score.max() < 0.25:
        with np.errstate(all="ignore"):
            score = ours.corrwith(pd.Series(outcome[rows])).abs().fillna(0)
    return int(score.idxmax())


def _band(model: Any, table: Table, j: int, confidence: float) -> np.ndarray:
    """Positions, with the mean and the two bounds at each."""
    values, is_category = table.values[:, j], table.columns[j].kind == "category"
    if len(table.columns) == 1:
        grid = np.unique(values) if is_category else np.linspace(values.min(), values.max(), 200)
        dist = model.predict_dist(replace(table, values=grid[:, None], index=None))
        return np.array([grid, dist.mean(), *dist.interval(confidence)])
    dist = model.predict_dist(table)
    mean, draws = dist.mean(), dist.rvs(40, random_state=0)
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    return np.array(
        [
            [values[w].mean(), mean[w].mean(), *np.quantile(draws[:, w], tails)]
            for w in _windows(values, is_category)
        ]
    ).T


def _windows(values: np.ndarray, is_category: bool) -> list[np.ndarray]:
    """Rows with one value each or, among many values, runs of rows that shorten toward the sparse ends."""
    distinct, order, count = np.unique(values), np.argsort(values), len(values)
    if is_category or len(distinct) < 15:
        return [np.flatnonzero(values == value) for value in distinct]
    centers = np.unique(((1 - np.cos(np.linspace(0, np.pi, 40))) / 2 * (count - 1)).astype(int))
    halves = np.minimum(centers, count - 1 - centers).clip(4, max(count // 15, 4))
    return [
        order[max(center - half, 0) : center + half + 1] for center, half in zip(centers, halves, strict=True)
    ]
