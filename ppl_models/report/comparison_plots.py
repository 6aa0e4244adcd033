"""Plots of a comparison. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..evaluation.comparison.pointwise import class_events
from ..evaluation.comparison.ranking import Comparison
from ..evaluation.comparison.scores import WORSE
from .style import BAND, MUTED, axes, literal


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each model's log loss behind the best, with two paired standard errors on either side."""
    table, ax = comparison.table, axes(ax)
    for position, (_, row) in enumerate(table.iterrows()):
        color = MUTED if row["verdict"] == WORSE else BAND
        if np.isfinite(row["difference"]):
            ax.errorbar(row["difference"], position, xerr=2 * row["difference_se"], fmt="o", color=color)
        else:
            ax.text(1, position, "infinite", color=MUTED, ha="right", transform=ax.get_yaxis_transform())
    ax.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    if table["difference"].max() > 10:  # one failed model would flatten the rest
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=max(ax.get_xlim()[0], -1))
    ax.set_yticks(range(len(table)), [literal(name, 24) for name in table.index])
    ax.set(xlabel="log loss behind the best (nats a row)", ylim=(len(table) - 0.5, -0.5))
    return ax


def plot_calibration(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Stated against observed probability: of central intervals, or of the classes.

    An outcome with a probability of its own, such as a count, takes a random place within it.
    """
    ax, weights = axes(ax), comparison.averaging.weights
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    for name in comparison.table.index:
        rows = comparison.pointwise[name]
        if rows["prediction"].isna().any():  # a DataTree without a posterior predictive
            continue
        if "pit" in rows:
            stated = np.linspace(0, 1, 41)[:-1]
            observed = [weights @ (np.abs(2 * rows["pit"] - 1) <= level) for level in stated]
            ax.plot(stated, observed, label=literal(name, 24))
            ax.set(xlabel="probability of the interval", ylabel="share of rows covered")
        else:
            ax.plot(*_reliability(*class_events(rows), weights), ".-", label=literal(name, 24))
            ax.set(xlabel="predicted probability", ylabel="observed share")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def _reliability(happened: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> tuple[pd.Series, ...]:
    """The mean probability and the observed share in bins of equal counts, over all classes."""
    events = pd.DataFrame({"stated": probability.ravel(), "observed": happened.ravel(), "mass": 1.0})
    count = min(10, max(len(events) // 20, 2))
    # Equal probabilities share a bin, or the order of the rows would draw the curve.
    bins = np.ceil(events["stated"].rank(pct=True) * count)
    sums = events.mul(np.repeat(weights, happened.shape[1]), axis=0).groupby(bins).sum()
    return sums["stated"] / sums["mass"], sums["observed"] / sums["mass"]
