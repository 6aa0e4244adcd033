"""Subjects and clusters: named by a column, or evident from measurements that their rows share."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from .tables import Table, find_sites

MIN_SUBJECTS = 10
MIN_ROWS_EACH = 1.5
MAX_TIED_COLUMNS = 30
SCREENED_ROWS = 20_000
MIN_CORRELATION = 0.05  # within subjects
SURPRISE = 1e-3


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows are one group if they agree in the columns at `positions`. `keys` are their sorted hashes."""

    positions: tuple[int, ...]
    keys: np.ndarray

    @classmethod
    def fit(cls, table: Table, positions: tuple[int, ...]) -> Groups:
        hashes, known = _hashed(table, positions)
        return cls(positions, np.unique(hashes[known]))

    def codes(self, table: Table) -> np.ndarray:
        """Each row's group, and −1 where that is new or missing."""
        return pd.Index(self.keys).get_indexer(_hashed(table, self.positions)[0])

    def training_codes(self, table: Table) -> np.ndarray:
        """As `codes`, but a row whose group is missing is a group of its own."""
        codes = self.codes(table)
        codes[codes < 0] = len(self.keys) + np.arange(np.count_nonzero(codes < 0))
        return codes


def find_subjects(table: Table, y: np.ndarray) -> Groups | None:
    """Groups whose rows have the same values of continuous columns, and related residuals."""
    screened, y = table.values[:SCREENED_ROWS], y[:SCREENED_ROWS]
    numbers = [j for j, column in enumerate(table.columns) if column.kind != "category"]
    codes = {j: pd.factorize(screened[:, j], use_na_sentinel=False)[0] for j in numbers}
    tied = [j for j in numbers if _could_be_subjects(codes[j])][:MAX_TIED_COLUMNS]
    candidates: list[tuple[int, ...]] = [(j,) for j in tied if _is_irregular(screened[:, j])]
    candidates += [(j, k) for j, k in combinations(tied, 2) if _tie_together(codes[j], codes[k])]
    best, strongest = None, MIN_CORRELATION
    residuals = _residuals(screened[:, numbers], y) if candidates else y
    for positions in candidates:
        subject = find_sites(screened[:, positions])[0]
        if _could_be_subjects(subject) and (correlation := _within(subject, residuals)) > strongest:
            best, strongest = positions, correlation
    return Groups.fit(table, best) if best else None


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


def _could_be_subjects(codes: np.ndarray) -> bool:
    """Many values, most of them shared, and none as common as the 0 of an amount."""
    counts = np.bincount(codes)
    return MIN_SUBJECTS <= len(counts) <= len(codes) / MIN_ROWS_EACH and int(counts.max()) < len(codes) / 5


def _is_irregular(values: np.ndarray) -> bool:
    """Whether the values are measured so finely, for their number, that rounding cannot have tied them."""
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    return bool(np.median(gaps) > 10 * gaps.min() and len(np.unique(gaps.round(12))) > 0.9 * len(gaps))


def _tie_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns have far fewer pairs of values than close dependence alone would leave."""
    pairs = len(pd.unique(first * len(first) + second))
    unrelated = len(pd.unique(first * len(first) + np.random.default_rng(0).permutation(second)))
    return pairs < unrelated / MIN_ROWS_EACH and pairs < 2.5 * (max(first.max(), second.max()) + 1)


def _residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of the outcome's ranks, which no far value can dominate, on a line."""
    ranks = pd.DataFrame(np.column_stack([x[:, :200], y])).rank(pct=True).fillna(0.5).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    return ranks[:, -1] - ranks[:, :-1] @ np.linalg.lstsq(ranks[:, :-1], ranks[:, -1])[0]


def _within(subject: np.ndarray, residuals: np.ndarray) -> float:
    """The intraclass correlation by analysis of variance, or 0 if chance explains it."""
    counts = np.bincount(subject)
    means, rows, subjects = np.bincount(subject, residuals) / counts, len(subject), len(counts)
    within = np.sum((residuals - means[subject]) ** 2) / (rows - subjects)
    ratio = counts @ means**2 / (subjects - 1) / (within + 1e-12)
    if special.fdtrc(subjects - 1, rows - subjects, ratio) > SURPRISE:
        return 0.0
    return float((ratio - 1) / (ratio - 1 + rows / subjects))
