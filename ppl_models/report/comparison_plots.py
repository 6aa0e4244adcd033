"""Plots of a comparison. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..evaluation.comparison import Comparison
from ..evaluation.scores import WORSE
from .style import BAND, MUTED, axes, literal


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each model's log loss behind the best, with two paired standard errors on either side."""
    table, ax = comparison.table, axes(ax)
    for position, (_, row) in enumerate(table.iterrows()):
        color = MUTED if row["verdict"] == WORSE else BAND
        ax.errorbar(row["difference"], position, xerr=2 * row["difference_se"], fmt="o", color=color)
    ax.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    if table["difference"].max() > 10:  # one failed model would flatten the rest
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=max(ax.get_xlim()[0], -1))
    ax.set_yticks(range(len(table)), [literal(name, 24) for name in table.index])
    ax.set(xlabel="log loss behind the best (nats a row)", ylim=(len(table) - 0.5, -0.5))
    return ax


def plot_calibration(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Stated against observed probability: of central intervals, or of the second class."""
    ax, weights = axes(ax), comparison.averaging.weights
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    for name in comparison.table.index:
        rows = comparison.pointwise[name]
        if "pit" in rows:
            stated = np.linspace(0, 1, 41)
            observed = [weights @ (np.abs(2 * rows["pit"] - 1) <= level) for level in stated[:-1]]
            ax.plot(stated[:-1], observed, label=literal(name, 24))
            ax.set(xlabel="probability of the interval", ylabel="share of rows covered")
        else:
            bins = pd.qcut(rows["prediction"].rank(method="first"), min(10, max(len(rows) // 20, 2)))
            sums = (
                rows[["prediction", "y"]]
                .assign(mass=1)
                .mul(weights, axis=0)
                .groupby(bins, observed=True)
                .sum()
            )
            ax.plot(
                sums["prediction"] / sums["mass"], sums["y"] / sums["mass"], ".-", label=literal(name, 24)
            )
            ax.set(xlabel="predicted probability", ylabel="observed share")
    ax.legend(frameon=False, fontsize="small")
    return ax
