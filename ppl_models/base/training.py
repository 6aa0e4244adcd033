"""Training rows as a model fits them: what the user declared of them, and what the outcomes show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..core.notices import warn
from ..data import readings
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

MIN_ROWS = 3


class ReadsTraining(BaseEstimator):
    """`Model` describes the attributes that this sets."""

    sample_weight_: np.ndarray | None = None
    groups_: Groups | None = None
    copies_: np.ndarray | None = None
    exposure_position_: int | None = None
    readings_: tuple[Reading, ...] = ()
    # Whether it may act on evident codes, copies and subjects. A textbook estimator only warns of them.
    _infers: ClassVar[bool] = True
    # Whether predictors may have missing values.
    _takes_gaps: ClassVar[bool] = False

    def _read_outcome(self, y: pd.Series) -> np.ndarray:
        raise NotImplementedError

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
        ordinary = ReadsTraining._predictor_positions(self, table)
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
