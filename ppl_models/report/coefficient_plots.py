"""Plots of each row's own coefficients. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from ..base.fitted import read_rows
from ..base.protocols import GivesIntervals, PerRow, unwrap
from ..core.notices import listed
from ..data.columns import Column
from ..data.tables import Table, as_frame, find_sites, read_table
from ..estimands.variation import is_level, main_covariate, term_scales
from .style import BAND, MAX_POINTS, MUTED, along, axes, label_column, literal, some_rows

MAX_SITES = 20_000
# Its middle is grey enough to show on white.
DIVERGING = colors.LinearSegmentedColormap.from_list("signs", ["#00467F", "#B5B5B5", "#B33000"])


def plot_coefficients(
    model: Any,
    X: Any = None,
    *,
    predictor: str | None = None,
    covariate: str | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's coefficient of a predictor against a covariate, with 90% intervals if the model has them.

    The defaults are the training rows, the coefficient that varies most and the weightiest covariate.
    """
    model, X = per_row_model(model, X)
    table, ax = per_row_sample(model, X), axes(ax)
    coefficients = model.coefficients(table)
    predictor = (
        _most_varying(model, coefficients)
        if predictor is None
        else known_term(coefficients.columns, predictor)
    )
    j = table.position(main_covariate(model) if covariate is None else covariate)
    position = along(table.columns[j], table.values[:, j])
    if isinstance(model, GivesIntervals):
        lower, upper = (bound[predictor] for bound in model.coefficient_interval(table, 0.9))
        ax.vlines(position, lower, upper, color="#BBD9EC", linewidth=1, label="90% interval")
        ax.legend(frameon=False, fontsize="small")
    ax.scatter(position, coefficients[predictor], 7, BAND, alpha=0.7, lw=0, zorder=3)
    label_column(ax, table.columns[j])
    ax.set_ylabel(effect_label(model, predictor))
    return ax


def plot_embedding(
    model: Any, X: Any = None, *, color: str | int | None = None, ax: Axes | None = None
) -> Axes:
    """The rows' models on the two principal components of their standardized coefficients."""
    model, X = per_row_model(model, X)
    table, ax = per_row_sample(model, X), axes(ax)
    theta, design = model.coefficients(table), model.design_
    by_term = theta.to_numpy().reshape(len(theta), -1, len(design.names) + 1)
    levels = by_term[..., -1] + by_term[..., :-1] @ design.center
    standardized = np.column_stack([theta * term_scales(model, theta), levels]) / model.y_scale_
    with np.errstate(invalid="ignore"):  # no variance to explain where all rows share a model
        x, y = np.asarray(PCA(2, random_state=0).fit_transform(standardized)).T
    j = table.position(main_covariate(model) if color is None else color)
    meaning, values = table.columns[j], table.values[:, j]
    if meaning.kind == "category":
        common = pd.Series(values).value_counts().index[:7]
        rare = ~np.isin(values, common)
        ax.scatter(x[rare], y[rare], s=7, c=MUTED, alpha=0.4, lw=0)
        for code in common:
            ax.scatter(
                x[values == code], y[values == code], s=9, lw=0, label=literal(meaning.levels[int(code)], 18)
            )
        ax.legend(title=literal(meaning.name), frameon=False, fontsize="small", bbox_to_anchor=(1, 1))
    else:
        bar = ax.figure.colorbar(ax.scatter(x, y, s=9, c=values, lw=0), ax=ax, label=literal(meaning.name))
        if meaning.kind == "date":
            bar.ax.yaxis_date()
    ax.set(xlabel="first component", ylabel="second component")
    return ax


def plot_map(
    model: Any,
    X: Any = None,
    *,
    predictor: str | None = None,
    x: str | int,
    y: str | int,
    confidence: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """A predictor's coefficient at each place, hollow where its interval includes zero.

    `x` and `y` are columns of X, which need not be covariates. Rows at one place are averaged.
    """
    model, rows = per_row_model(model, X)
    table = per_row_sample(model, rows, MAX_SITES)
    places = model.training_ if X is None else _coordinates(X, x, y)
    places = places[some_rows(len(places), MAX_SITES)]
    places = places.select([places.position(x), places.position(y)] if X is None else [0, 1])
    if any(column.kind != "number" for column in places.columns):
        raise ValueError(f"x and y must be columns of numbers, and {listed(places.names)} are not both.")
    coefficients = model.coefficients(table)
    term = (
        _most_varying(model, coefficients)
        if predictor is None
        else known_term(coefficients.columns, predictor)
    )
    values = {"x": places.values[:, 0], "y": places.values[:, 1], "value": coefficients[term].to_numpy()}
    bounds = [coefficients] * 2
    if isinstance(model, GivesIntervals) and not is_level(model, term):
        bounds = list(model.coefficient_interval(table, confidence))
    values |= {"lower": bounds[0][term].to_numpy(), "upper": bounds[1][term].to_numpy()}
    sites = pd.DataFrame(values).groupby(find_sites(places.values)[0]).mean().dropna(subset=["x", "y"])
    unclear = ((sites["lower"] < 0) & (sites["upper"] > 0)).to_numpy()
    signs_differ = sites["value"].min() < 0 < sites["value"].max() and not is_level(model, term)
    ax, size = axes(ax), np.clip(9000 / len(sites), 4, 40)
    shades = {"cmap": DIVERGING, "norm": colors.CenteredNorm()} if signs_differ else {"cmap": "viridis"}
    points = ax.scatter(sites["x"], sites["y"], size, sites["value"], linewidths=0, **shades)
    if unclear.any():
        shade = points.to_rgba(sites["value"].to_numpy())
        points.set(array=None, edgecolors=shade, linewidths=0.8 * unclear)
        points.set(facecolor=np.where(unclear[:, None], 0, shade))
        title = f"hollow: the {confidence:.0%} interval includes 0"
        ax.set_title(title, loc="right", fontsize="small", color="#555555")
    ax.figure.colorbar(ScalarMappable(points.norm, points.cmap), ax=ax, label=effect_label(model, term))
    ax.set(xlabel=literal(places.names[0]), ylabel=literal(places.names[1]))
    _keep_shapes(ax, sites, places.names[1])
    return ax


def _coordinates(X: Any, x: str | int, y: str | int) -> Table:
    frame = as_frame(X)[0]
    layout = Table(tuple(map(Column, frame.columns)), np.empty((0, frame.shape[1])))
    return read_table(frame.iloc[:, [layout.position(x), layout.position(y)]])


def _keep_shapes(ax: Axes, sites: pd.DataFrame, north: str) -> None:
    """Equal distances look equal, unless the two columns are plainly in different units."""
    width, height = np.ptp(sites["x"]), np.ptp(sites["y"])
    if width / 10 < height < width * 10:
        is_latitude = north.lower().startswith("lat") and sites["y"].abs().max() < 85
        ax.set_aspect(1 / np.cos(np.radians(sites["y"].mean())) if is_latitude else 1, adjustable="datalim")


def effect_label(model: Any, term: str, is_ratio: bool = False) -> str:
    if is_level(model, term):
        return literal(term)
    ratio = is_ratio and ("odds ratio" if term.endswith(": zero") else model.family_.ratio_name)
    return f"{ratio} for {literal(term, 20)}" if is_ratio else f"coefficient of {literal(term, 20)}"


def per_row_sample(model: Any, X: Any, most: int = MAX_POINTS) -> Table:
    table = model.training_ if X is None else read_rows(model, X)
    return table[some_rows(len(table), most)]


def per_row_model(model: Any, X: Any) -> tuple[Any, Any]:
    """The model, from inside any Pipeline, and the rows as it gets them."""
    model, transform = unwrap(model)
    if not isinstance(model, PerRow):
        raise ValueError(f"{type(model).__name__} has no per-row coefficients to plot.")
    check_is_fitted(model)
    return model, transform(X)


def known_term(terms: pd.Index, term: str) -> str:
    if term not in terms:
        raise ValueError(f"There is no coefficient {term!r}. There are {listed(terms, 20)}.")
    return term


def _most_varying(model: Any, coefficients: pd.DataFrame) -> str:
    return (coefficients.std().fillna(0) * term_scales(model, coefficients)).idxmax()
