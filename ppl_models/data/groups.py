"""Subjects and clusters: named by a column, or evident from measurements that their rows share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .tables import Table

MIN_SUBJECTS = 10


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows are one group if they agree in the columns at `positions`. `keys` are their hashes."""

    positions: tuple[int, ...]
    keys: np.ndarray

    @classmethod
    def fit(cls, table: Table, positions: tuple[int, ...]) -> Groups:
        hashes, known = _hashed(table, positions)
        keys, first = np.unique(hashes[known], return_index=True)
        if not any(table.columns[j].levels for j in positions):  # in other units, numbers have other hashes
            keys = keys[np.lexsort(table.values[:, positions][known][first].T)]
        return cls(positions, keys)

    def codes(self, table: Table) -> np.ndarray:
        """Each row's group, and −1 where that is new or missing."""
        return pd.Index(self.keys).get_indexer(_hashed(table, self.positions)[0])

    def keys_of(self, table: Table) -> np.ndarray:
        """A hash of each row's group, new or known, and 0 where it is missing."""
        hashes, known = _hashed(table, self.positions)
        return np.where(known, hashes, 0)

    def training_codes(self, table: Table) -> np.ndarray:
        """As `codes`, but a row whose group is missing is a group of its own."""
        codes = self.codes(table)
        codes[codes < 0] = len(self.keys) + np.arange(np.count_nonzero(codes < 0))
        return codes


def _hashed(table: Table, positions: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    values = table.values[:, positions] + 0.0
    frame = pd.DataFrame(
        {
            j: table.columns[j].decode(each) if table.columns[j].levels else each
            for j, each in zip(positions, values.T, strict=True)
        }
    )
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashes, ~np.isnan(values).any(axis=1)
