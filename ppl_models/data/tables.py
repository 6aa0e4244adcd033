"""Arrays and data frames as one float matrix in the user's units, with the meaning of each column."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ..core.notices import listed
from .absent import NotKept
from .columns import Column, infer_column, with_sorted_levels

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
MAX_MAGNITUDE = 1e100  # squares and their sums stay finite


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is rows × columns, NaN where missing. `index` holds the caller's row labels, if any.

    `label_digest` outlives the labels, so that outcomes given after the fit can be checked against them.
    """

    columns: tuple[Column, ...]
    values: np.ndarray
    named: bool = True
    index: pd.Index | None = None
    label_digest: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> Table:
        return replace(self, values=self.values[rows], index=self.row_labels[rows])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def row_labels(self) -> pd.Index:
        return pd.RangeIndex(len(self)) if self.index is None else self.index

    def without_labels(self) -> Table:
        """The form that a fitted model keeps: plain arrays, which any release can store."""
        if self.index is None:
            return self
        return replace(self, index=None, label_digest=digest(self.index))

    def without_rows(self) -> Table:
        """The columns alone, which can still read other rows."""
        return replace(self, values=cast(np.ndarray, NotKept()), index=None)

    def select(self, positions: Sequence[int]) -> Table:
        if list(positions) == list(range(len(self.columns))):
            return self
        columns = tuple(self.columns[j] for j in positions)
        return replace(self, columns=columns, values=self.values[:, list(positions)])

    def with_values(self, settings: Mapping[int, Any]) -> Table:
        """With other encoded values in some columns."""
        values = self.values.copy()
        for j, value in settings.items():
            values[:, j] = value
        return replace(self, values=values)

    def position(self, column: str | int) -> int:
        """Where a column stands, given its name or its number."""
        if str(column) in self.names:
            return self.names.index(str(column))
        if isinstance(column, int | np.integer) and -len(self.columns) <= column < len(self.columns):
            return int(column) % len(self.columns)
        raise ValueError(f"X has no column {column!r}. Its columns are {listed(self.names, 20)}.")

    def to_frame(self) -> pd.DataFrame:
        decoded = {column.name: column.decode(self.values[:, j]) for j, column in enumerate(self.columns)}
        return pd.DataFrame(decoded, index=self.row_labels)

    def as_given(self) -> pd.DataFrame | np.ndarray:
        """The rows for a user's function: a frame if the user gave one, otherwise an array."""
        return self.to_frame() if self.named else self.to_frame().to_numpy()

    def require_finite(self, role: str = "X", allow_missing: bool = False) -> None:
        cells = self.values.ravel("K")
        with np.errstate(all="ignore"):
            if cells @ cells <= MAX_MAGNITUDE**2:  # one quick pass clears nearly every table
                return
        for column, values in zip(self.columns, self.values.T, strict=True):
            faults = {
                "missing values (NaN)": np.isnan(values) & (not allow_missing),
                "infinite values": np.isinf(values),
                f"values beyond {MAX_MAGNITUDE:g}": np.abs(values) > MAX_MAGNITUDE,
            }
            for fault, rows in faults.items():
                if rows.any():
                    where = listed(self.row_labels[rows])
                    raise ValueError(f"Column {column.name!r} of {role} has {fault} in rows {where}.")

    def read_like(self, X: Any, role: str = "X", reader: str = "the model") -> Table:
        """Read other rows as this table was read. Names align columns, and new levels get new codes."""
        if isinstance(X, Table) and X.columns == self.columns:
            return X
        frame, named = as_frame(X, role)
        if named and self.named:
            if missing := [name for name in self.names if name not in frame.columns]:
                raise ValueError(
                    f"{role} lacks the columns {listed(missing)}, which {reader} was fitted on. "
                    f"It has {listed(frame.columns, 20)}."
                )
            frame = frame[self.names]
        elif frame.shape[1] != len(self.columns):
            raise ValueError(
                f"{role} has {frame.shape[1]} features, but {reader} is expecting "
                f"{len(self.columns)} features as input."
            )
        return _encode(frame, self.columns, self.named, labels_of(X))


def read_table(X: Any, role: str = "X") -> Table:
    """Read an array, or a pandas, Polars or Arrow table, inferring each column's kind."""
    if isinstance(X, Table):
        return X
    frame, named = as_frame(X, role)
    columns = tuple(
        Column(name) if _is_plain(dtype) else infer_column(name, frame[name])
        for name, dtype in frame.dtypes.items()
    )
    table = _encode(frame, columns, named, labels_of(X))
    lows, highs = np.fmin.reduce(table.values).tolist(), np.fmax.reduce(table.values).tolist()
    columns = tuple(
        column if column.kind == "category" or np.isnan(low) else replace(column, span=(low, high))
        for column, low, high in zip(table.columns, lows, highs, strict=True)
    )
    return replace(table, columns=columns)


def labels_of(X: Any) -> pd.Index | None:
    """The pandas labels of the rows. Arrays, and Polars and Arrow tables, have none."""
    return X.index if isinstance(X, pd.DataFrame | pd.Series | Table) else None


def digest(labels: pd.Index) -> tuple[int, int]:
    """Two checksums: of which labels there are, and of their order."""
    hashes = pd.util.hash_pandas_object(labels).to_numpy()
    return int(hashes.sum()), zlib.crc32(hashes.tobytes())


def as_frame(X: Any, role: str = "X") -> tuple[pd.DataFrame, bool]:
    """X as a pandas frame with distinct text names, and whether those names are the user's."""
    if isinstance(X, Table):
        return X.to_frame(), X.named
    if len(getattr(X, "shape", ())) == 2:
        require_within_limits(X.shape[0], X.shape[1], role)
    if not isinstance(X, pd.DataFrame) and nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True).to_pandas()
        X = X.assign(
            **{name: with_sorted_levels(cells) for name, cells in X.select_dtypes("category").items()}
        )
    if not isinstance(X, pd.DataFrame):
        array = check_array(X, dtype=None, ensure_all_finite=False, input_name=role)
        frame = pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])], copy=False)
        return (frame.mask(X.mask) if np.ma.isMaskedArray(X) and X.mask.any() else frame), False
    if X.empty:
        raise ValueError(f"{role} is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
    names = [str(name) for name in X.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{role} has more than one column named {listed(repeated)}.")
    return X.set_axis(names, axis=1), True


def require_within_limits(rows: int, columns: int, role: str) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{role} has {rows:,} rows and {columns:,} columns. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def find_sites(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A site is a distinct point. Returns each row's site, and each site's first row."""
    site = np.zeros(len(points), dtype=int)
    for values in points.T:
        site = pd.factorize(site * len(points) + pd.factorize(values, use_na_sentinel=False)[0])[0]
        if len(site) and site[-1] == len(site) - 1:  # all are distinct already
            return site, site
    # Sites are numbered as they first appear.
    return site, np.flatnonzero(np.diff(np.maximum.accumulate(site), prepend=-1))


def shuffled_rows(table: Table, y: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A random order of the rows, for folds and subsamples.

    It follows what the rows hold, so it is the same in any units and any order of rows or columns.
    """
    fingerprint = np.zeros(len(table))
    for values in table.values.T:
        present = ~np.isnan(values)
        if present.any() and np.ptp(known := values[present]) > 0:
            fingerprint[present] += np.sin(1 + (known - known.mean()) / known.std())
    keys = [fingerprint.round(7)] if y is None else [fingerprint.round(7), y]
    return np.lexsort(keys)[rng.permutation(len(table))]


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _encode(frame: pd.DataFrame, columns: tuple[Column, ...], named: bool, index: pd.Index | None) -> Table:
    only_numbers = all(column.kind == "number" and not column.missing for column in columns)
    if only_numbers and all(map(_is_plain, frame.dtypes)):
        return Table(columns, frame.to_numpy(dtype=float, copy=True), named, index)
    encoded, values = list(columns), np.empty(frame.shape, order="F")
    for j, column in enumerate(columns):
        encoded[j], values[:, j] = column.encode(frame.iloc[:, j])
    return Table(tuple(encoded), values, named, index)
