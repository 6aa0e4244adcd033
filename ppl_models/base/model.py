"""What every model shares: reading new rows, describing itself, and a fit that is all or nothing."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Protocol, Self, cast, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..core.notices import listed, warn
from ..core.threads import one_blas_thread
from ..data.absent import NotKept
from ..data.declarations import is_auto
from ..data.sample import Data
from ..data.tables import Table, as_frame
from ..families.distributions import Rows
from ..inference.draws import Draws
from .description import Description, Sections
from .training import ReadsTraining

if TYPE_CHECKING:
    from xarray import DataTree

# Besides tables, the fitted attributes that have a value for each source or target row.
BY_ROW = ("for_loo_", "outcome_", "sample_weight_", "target_weight_", "row_weights_", "held_out_", "copies_")


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Run `fit` on an unfitted copy, and adopt its state only if it succeeds."""

    @functools.wraps(fit)
    def guarded(self: BaseEstimator, *args: Any, **kwargs: Any) -> BaseEstimator:
        trial = copy.copy(self)
        trial.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        with one_blas_thread():
            fit(trial, *args, **kwargs)
        self.__dict__ = trial.__dict__
        return self

    return cast(Fit, guarded)


@runtime_checkable
class Summarized(Protocol):
    def summary(self, confidence: float = ...) -> pd.DataFrame: ...


class Model(ReadsTraining):
    """
    Attributes
    ----------
    training_, outcome_ : the training rows and their outcome, in the user's units (codes for classes).
    sample_weight_ : their sampling weights, or None.
    groups_ : how rows are grouped, by the column that `groups=` names or by evident subjects; or None.
    design_ : how the predictors were standardized.
    y_center_, y_scale_ : how the outcome was standardized; 0 and 1 for classifiers.
    posterior_ : posterior draws, or None for a point estimate.
    readings_ : what it inferred about the study, or as a textbook estimator only suspects.
    copies_ : 2 × copies: the position of each row that it takes for a copy, and of its original.
    left_out_ : the positions of any training rows whose far outcomes do not move the coefficients.
    """

    posterior_: Draws | None = None
    left_out_: tuple[int, ...] = ()
    y_center_: float
    y_scale_: float

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X, an array or a data frame, and their outcome y."""
        self._fit(self._read_training(X, y))
        return self

    def to_datatree(self, pointwise: bool | None = None) -> "DataTree":
        """The model for ArviZ. Only a model with a posterior has a `posterior` group.

        `pointwise` says whether to add the log likelihood and posterior predictive, which are draws ×
        rows. By default they are added while each takes under 800 MB.
        """
        from .datatree import build_datatree

        check_is_fitted(self)
        return build_datatree(self, pointwise)

    def describe(self) -> Description:
        """Its equations, its priors, how it was fitted and what it inferred, for a methods section."""
        check_is_fitted(self)
        said = {
            heading: [str(reading) for reading in self.readings_ if reading.adopted == adopted]
            for heading, adopted in [("Inferred from the data", True), ("Suspected, and not acted on", False)]
        }
        declared = {name: vars(self).get(name) for name in ("missing", "bounds", "groups")}
        options = [
            f"{name}={value!r}"
            for name, value in declared.items()
            if value is not None and not is_auto(value)
        ]
        title = f"{type(self).__name__} of {self.outcome_name_}"
        return Description.of(title, {**self._description(), "Declared": options, **said})

    def _description(self) -> Sections:
        """Lines under "Model", which starts with "outcome ~ ...", and under "Priors" and "Fitting"."""
        return {}

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """In a notebook, a fitted model that has a summary shows it."""
        if not (isinstance(self, Summarized) and "design_" in vars(self)):
            return super()._repr_mimebundle_(**kwargs)
        title, table = f"{type(self).__name__} of {self.outcome_name_}, with 90% intervals", self.summary()
        number = "{:.3g}".format
        return {
            "text/plain": f"{title}\n{table.to_string(float_format=number)}",
            "text/html": f"<p><b>{escape(title)}</b></p>{table.to_html(float_format=number, max_rows=60)}",
        }

    def without_rows(self) -> Self:
        """A copy that holds only what prediction needs, which is what `ppl.save` writes by default."""
        check_is_fitted(self)
        bare = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Table):
                setattr(bare, name, value.without_rows())
            elif name in BY_ROW and value is not None:
                setattr(bare, name, NotKept())
        # Groups are known by their hashes, so their identifiers need not be kept.
        j = self._named_position(self.training_, "groups")
        for name, table in vars(bare).items():
            if (
                isinstance(table, Table)
                and j is not None
                and j not in vars(self).get("covariate_positions_", ())
            ):
                unnamed = replace(table.columns[j], levels=(), labels=())
                columns = (*table.columns[:j], unnamed, *table.columns[j + 1 :])
                setattr(bare, name, replace(table, columns=columns))
        return bare

    @property
    def has_rows(self) -> bool:
        """Whether it is fitted and holds its training rows."""
        return isinstance(vars(self).get("outcome_"), np.ndarray)

    def likelihood(self, rows: Rows = slice(None)) -> Any:
        """The outcome's distribution in some training rows under each posterior draw: chain × draw × row."""
        check_is_fitted(self)
        if self.posterior_ is None:
            raise ValueError(f"{type(self).__name__} is a point estimate: it has no posterior draws.")
        return self._likelihood(rows)

    def log_likelihood(self, rows: Rows = slice(None)) -> np.ndarray:
        """The log likelihood of some training rows under each posterior draw: chain × draw × row."""
        return self.likelihood(rows).logpdf(self.outcome_[rows])

    def _fit(self, data: Data) -> None:
        raise NotImplementedError

    def _likelihood(self, rows: Any) -> Any:
        """In the user's units: a `Predictive`, or for classes anything with `logpdf` and `rvs`."""
        raise NotImplementedError

    def _prior_draws(self, with_outcomes: bool) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """Draws from the prior of `posterior_`'s variables, and of the training outcomes, if it has them."""
        return {}, None

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        """Without a posterior: the fitted parameters. Each axis's name becomes a dimension."""
        return {}

    def _read(self, X: Any, role: str = "X", optional: Sequence[int] = ()) -> Table:
        """Columns at the positions `optional`, and the group's, may be absent, and are then missing."""
        check_is_fitted(self)
        layout = self.training_
        spare = [*optional, self._named_position(layout, "groups")]
        if isinstance(X, Mapping):
            X = pd.DataFrame(X)
        if layout.named and not isinstance(X, Table) and any(j is not None for j in spare):
            frame, named = as_frame(X, role)
            absent = [name for j, name in enumerate(layout.names) if j in spare and name not in frame]
            if named and absent:
                X = frame.assign(**dict.fromkeys(absent, np.nan))
        return layout.read_like(X, role, type(self).__name__)

    def _standardized(self, y: np.ndarray) -> np.ndarray:
        return (y - self.y_center_) / self.y_scale_

    def _unseen_level_variance(self, table: Table, mean: Callable[[Table], np.ndarray]) -> np.ndarray:
        """For rows with a new level in a predictor, how much `mean` varies over the commonest levels."""
        variance = np.zeros(len(table))
        for source, (j, column) in enumerate(zip(self.design_.positions, self.design_.columns, strict=True)):
            if unseen := table.columns[j].levels[len(column.levels) :]:
                warn(
                    f"Column {column.name!r} has levels that training did not: {listed(unseen)}. "
                    "Their rows get the average effect of its levels, with wider uncertainty."
                )
                rows = table.values[:, j] >= len(column.levels)
                means = []
                for level in np.argsort(-self.design_.level_shares(source).round(12), kind="stable")[:20]:
                    values = table.values[rows]
                    values[:, j] = level
                    means.append(mean(replace(table[rows], values=values)))
                spread = np.var(means, axis=0).reshape(-1, rows.sum()).mean(axis=0)
                variance[rows] += spread * (1 + 2 / len(means))
        return variance

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags


class TakesWeights(Model):
    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their outcome y. `sample_weight` holds sampling weights, of any scale."""
        self._fit(self._read_training(X, y, sample_weight))
        return self
