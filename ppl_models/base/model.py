"""What every model shares: reading input, and a fit that is all or nothing."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, cast, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..core.notices import listed, warn
from ..core.threads import one_blas_thread
from ..data import readings
from ..data.absent import NotKept
from ..data.columns import without_codes
from ..data.declarations import declares_independence, group_column, is_auto, read_codes, table_without
from ..data.design import Design
from ..data.filled import FilledDesign
from ..data.groups import Groups
from ..data.outcomes import as_series
from ..data.readings import Reading, ReadingWarning
from ..data.readings.codes import find_codes, with_gaps_for
from ..data.readings.copies import originals
from ..data.readings.subjects import find_subjects
from ..data.sample import Data, log_exposure, read_weights
from ..data.tables import Table, as_frame, read_table
from ..families.distributions import Rows
from ..inference.draws import Draws
from .description import Description, Sections

if TYPE_CHECKING:
    from xarray import DataTree

MIN_ROWS = 3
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


class Model(BaseEstimator):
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
    sample_weight_: np.ndarray | None = None
    groups_: Groups | None = None
    copies_: np.ndarray | None = None
    exposure_position_: int | None = None
    readings_: tuple[Reading, ...] = ()
    # Whether it may act on evident codes, copies and subjects. A textbook estimator only warns of them.
    _infers: ClassVar[bool] = True
    # Whether predictors may have missing values.
    _takes_gaps: ClassVar[bool] = False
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
                columns = (*table.columns[:j], replace(table.columns[j], levels=()), *table.columns[j + 1 :])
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

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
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

    def _predictor_positions(self, table: Table) -> Sequence[int]:
        """Every column but the group and the exposure."""
        special = [self._named_position(table, option) for option in ("groups", "exposure")]
        return [j for j in range(len(table.columns)) if j not in special]

    def _named_position(self, table: Table, option: str) -> int | None:
        column = vars(self).get(option)
        if (column := group_column(column) if option == "groups" else column) is None:
            return None
        if not np.isscalar(column):
            raise ValueError(f"{option} must be the name or number of one column of X, not its values.")
        return table.position(cast(str | int, column))

    @property
    def _infers_values(self) -> bool:
        """Whether it may find codes in X, and far outcomes."""
        return self._infers and is_auto(vars(self).get("missing"))

    @property
    def _infers_dependence(self) -> bool:
        """Whether it may find copies and subjects."""
        return self._infers and not declares_independence(vars(self).get("groups"))

    def _say(self, reading: Reading, rows: Sequence[object] = ()) -> None:
        self.readings_ += (reading,)
        warn(ReadingWarning(reading, rows))

    def _read_training(self, X: Any, y: Any, sample_weight: Any = None) -> Data:
        table, y, self.sample_weight_ = self._read_declared(self._with_groups_as_levels(X), y, sample_weight)
        if len(table) < MIN_ROWS:
            raise ValueError(f"X has {len(table)} sample(s), and a fit needs at least {MIN_ROWS} rows.")
        self.outcome_, self.outcome_name_ = self._read_outcome(y), str(y.name)
        table = self._read_codes(table)
        self.design_, self.training_ = self._fit_design(table), table.without_labels()
        self._suspect_outcomes(table)
        self.n_features_in_ = len(table.columns)
        if table.named:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self.exposure_position_ = self._named_position(table, "exposure")
        has_copies = self._read_copies(table)
        data = self._training_data(table)
        self.groups_ = self._read_groups(data, has_copies)
        return replace(data, group=self.groups_.training_codes(data.table)) if self.groups_ else data

    def _read_declared(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Table, pd.Series, np.ndarray | None]:
        """The table with gaps for its declared codes, less the rows whose outcome is one."""
        if is_auto(missing := vars(self).get("missing", "auto")):
            table = read_table(X)
            return table, as_series(y, table), read_weights(sample_weight, table)
        frame = as_frame(X)[0]
        outcome = str(as_series(y, frame).name)
        codes = read_codes(missing, list(frame.columns), outcome)
        of_outcome = () if outcome in frame else codes.pop(outcome, ())
        table = table_without(X, codes)
        y, weight = as_series(y, table), read_weights(sample_weight, table)
        kept = (without_codes(y, of_outcome).notna() | y.isna()).to_numpy()
        return (
            (table, y, weight)
            if kept.all()
            else (table[kept], y[kept], None if weight is None else weight[kept])
        )

    def _read_codes(self, table: Table) -> Table:
        """Evident codes become gaps, unless the model takes values as given."""
        if not is_auto(vars(self).get("missing", "auto")):
            return table
        ordinary = Model._predictor_positions(self, table)
        rows = slice(None) if self.sample_weight_ is None else self.sample_weight_ > 0
        found = find_codes(table.select(ordinary)[rows], [y[rows] for y in self._outcomes_as_numbers()])
        if not (codes := {ordinary[j]: own for j, own in found.items()}):
            return table
        coded = np.any([np.isin(table.values[:, j], own) for j, own in codes.items()], axis=0)
        named = {table.names[j]: own for j, own in codes.items()}
        self._say(readings.of_codes(named, int(coded.sum()), self._infers), table.row_labels[coded])
        return with_gaps_for(table, codes) if self._infers else table

    def _outcomes_as_numbers(self) -> list[np.ndarray]:
        return [self.outcome_]

    def _suspect_outcomes(self, table: Table) -> None:
        """Warn of far outcomes that the model takes as given."""

    def _fit_design(self, table: Table) -> Design:
        weight, positions = self.sample_weight_, self._predictor_positions(table)
        table = table if weight is None or weight.all() else table[weight > 0]
        coded = tuple(j for j in positions if table.columns[j].missing)
        if self._takes_gaps or not self._infers or not coded:
            return Design.fit(table, positions, self._takes_gaps)
        return FilledDesign.around(Design.fit(table, positions, takes_gaps=True), table, coded)

    def _read_copies(self, table: Table) -> bool:
        """Whether there are any. A textbook estimator merges none, and its named groups allow for them."""
        self.copies_ = np.empty((2, 0), int)
        is_grouped = self._named_position(table, "groups") is not None
        if declares_independence(vars(self).get("groups")) or (is_grouped and not self._infers):
            return False
        original = originals(table, self.outcome_)
        if len(copies := np.flatnonzero(original != np.arange(len(table)))):
            self._say(readings.of_copies(len(copies), self._infers))
        if self._infers:
            self.copies_ = np.array([copies, original[copies]])
        return len(copies) > 0

    def _read_groups(self, data: Data, has_copies: bool) -> Groups | None:
        """The named groups, or evident subjects."""
        if declares_independence(vars(self).get("groups")):
            return None
        named = self._named_position(data.table, "groups")
        if named is not None:
            if len((groups := Groups.fit(data.table, (named,))).keys) < 2:
                raise ValueError(f"The column {data.table.names[named]!r} must have two or more groups.")
            return groups
        if (self._infers or not has_copies) and (subjects := find_subjects(data.table, data.y)):
            names = data.table.select(subjects.positions).names
            self._say(readings.of_subjects(names, len(data), self._infers))
            return subjects if self._infers else None
        return None

    def _with_groups_as_levels(self, X: Any) -> Any:
        """Identifiers are labels: as floats, long ones would merge."""
        if (name := group_column(vars(self).get("groups"))) is None or isinstance(X, Table):
            return X
        frame, named = as_frame(X)
        if not named or str(name) not in frame:
            return X
        return frame.assign(**{str(name): pd.Categorical(frame[str(name)])})

    def _originals(self) -> np.ndarray:
        """For each training row, the row that the model takes it to be a copy of, or itself."""
        if self.copies_ is None and self._infers_dependence:  # files before format 4 do not hold them
            return originals(self.training_, self.outcome_)
        original = np.arange(len(self.outcome_))
        if self.copies_ is not None:
            original[self.copies_[0]] = self.copies_[1]
        return original

    def _training_data(self, table: Table | None = None) -> Data:
        """The training rows as `_fit` got them, but for their density ratio."""
        table, y = self.training_ if table is None else table, self.outcome_
        weight = np.bincount(self._originals(), self.sample_weight_, len(y)).astype(float)
        group = self.groups_.training_codes(table) if self.groups_ else None
        offset = log_exposure(table, self.exposure_position_)
        weight /= weight[weight > 0].mean()
        data = Data(table, y, weight, offset, group, np.zeros(len(y)), np.arange(len(y)))
        if weight.all():
            return data
        if np.count_nonzero(weight) < MIN_ROWS:
            raise ValueError(f"A fit needs at least {MIN_ROWS} distinct rows whose weight is above zero.")
        return data[weight > 0]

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
