"""How each effect varies with each covariate, with credible intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..base.protocols import GivesEffects
from ..core.notices import listed
from ..estimands.variation import is_level, main_covariate, varies_with
from .coefficient_plots import effect_label, known_term, per_row_model, per_row_sample
from .style import BAND, MAX_TICKS, MUTED, TARGET, axes, label_column, literal, rug

MAX_PANELS = 12
PANEL = (3.7, 2.9)

Names = Sequence[str] | str | None


def plot_effects(
    model: Any,
    X: Any = None,
    *,
    terms: Names = None,
    covariates: Names = None,
    confidence: float = 0.9,
    scale: str = "link",
) -> Figure:
    """A panel for each coefficient and covariate: a curve with its band, or a forest plot of levels.

    By default the panels show each slope against the covariates that it varies with. Each averages over
    the other covariates in X, by default the training rows. `scale="ratio"` shows rate or odds ratios.
    """
    import matplotlib.pyplot as plt

    model, X = per_row_model(model, X)
    if not isinstance(model, GivesEffects):
        raise ValueError(
            f"This {type(model).__name__} has no intervals to plot. Use plot_coefficients, or fit a "
            "Bayesian personalized model; refit one that an earlier release saved."
        )
    panels = effect_panels(model, terms, covariates)
    used = dict.fromkeys(covariate for _, covariate in panels)
    curves = {name: model.effect_curve(name, X, confidence=confidence, scale=scale) for name in used}
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    figure = plt.figure(figsize=(PANEL[0] * across, PANEL[1] * down), layout="constrained")
    for number, (term, covariate) in enumerate(panels, 1):
        ax = figure.add_subplot(down, across, number)
        draw_effect(model, X, term, covariate, curves[covariate].loc[term], scale, ax)
    return figure


def effect_panels(model: Any, terms: Names = None, covariates: Names = None) -> list[tuple[str, str]]:
    """Pairs of a term and a covariate. Unless terms are named, those likeliest to vary come first."""
    ranked = model.variation_probability_.sort_values(ascending=False, kind="stable").index
    if terms is None:
        chosen = [term for term in ranked if not is_level(model, term)] or list(ranked)
    else:
        chosen = [known_term(ranked, term) for term in np.atleast_1d(terms).tolist()]
    named = (
        [] if covariates is None else [_covariate(model, each) for each in np.atleast_1d(covariates).tolist()]
    )
    moderators = varies_with(model)
    found = [(term, name) for term in chosen for name in named or moderators[term]]
    if terms is not None or not found:  # a flat curve still shows what the data cannot rule out
        fallback = [main_covariate(model)]
        found = [(term, name) for term in chosen for name in named or moderators[term] or fallback]
    return found[:MAX_PANELS] if terms is None else found


def draw_effect(
    model: Any, X: Any, term: str, covariate: str, curve: pd.DataFrame, scale: str, ax: Axes | None
) -> Axes:
    ax, is_ratio, j = axes(ax), scale == "ratio", model.training_.position(covariate)
    column, label = model.training_.columns[j], effect_label(model, term, is_ratio)
    is_forest = column.kind == "category" or len(curve) <= 2
    if is_forest:
        _forest(ax, curve if len(curve) <= 8 else curve.sort_values("estimate"))
        ax.set(xlabel=label, ylabel=literal(covariate))
    else:
        ax.fill_between(curve.index, curve["lower"], curve["upper"], color=BAND, alpha=0.2, linewidth=0)
        ax.plot(curve.index, curve["estimate"], color=BAND)
        if X is not None or model.has_rows:
            rug(ax, column, per_row_sample(model, X).values[:, j], TARGET)
        label_column(ax, column)
        ax.set_ylabel(label)
    if not is_level(model, term):
        (ax.axvline if is_forest else ax.axhline)(float(is_ratio), color=MUTED, linewidth=0.8, zorder=0)
    if is_ratio:
        _ratio_axis(ax, is_forest)
    return ax


def _forest(ax: Axes, levels: pd.DataFrame) -> None:
    places = np.arange(len(levels))
    ax.hlines(
        places, levels["lower"], levels["upper"], color=BAND, linewidth=1.5 if len(levels) < 40 else 0.5
    )
    ax.plot(levels["estimate"], places, "o", color=BAND, markersize=np.clip(60 / len(levels), 1.5, 5))
    ticks = places[:: -(-len(levels) // MAX_TICKS)]
    names = [f"{level:g}" if isinstance(level, float) else level for level in levels.index[ticks]]
    ax.set_yticks(ticks, [literal(name, 16) for name in names], fontsize=np.clip(150 / len(ticks), 6, 10))
    ax.set_ylim(len(levels) - 0.5, -0.5)


def _ratio_axis(ax: Axes, is_forest: bool) -> None:
    """A halving and a doubling look equally large."""
    (ax.set_xscale if is_forest else ax.set_yscale)("log")
    axis = ax.xaxis if is_forest else ax.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(
        ticker.MaxNLocator(6, steps=[1, 2, 5, 10]) if high < 5 * low else ticker.LogLocator(subs=(1, 2, 5))
    )
    if high > 300 * low:
        axis.set_major_locator(ticker.LogLocator())
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def _covariate(model: Any, column: str | int) -> str:
    name = model.training_.names[model.training_.position(column)]
    if name not in model.covariate_names_:
        raise ValueError(f"{name!r} is no covariate. They are {listed(model.covariate_names_, 20)}.")
    return name
