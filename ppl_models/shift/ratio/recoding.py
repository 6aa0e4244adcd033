"""Rows as a density ratio reads them: pooled, weighed as evidence, without gaps and with few levels."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.columns import Column
from ...data.readings.copies import originals
from ...data.sample import evidence_weights
from ...data.tables import Table, find_sites

MAX_LEVELS = 60


@dataclass(frozen=True, eq=False)
class Recoding:
    """A missing number gets the mean and an indicator column. Rare and new levels share one level.

    Attributes
    ----------
    columns : the recoded columns, followed by the indicators.
    codes : for each category, the new code of each level, then of a new level, then of a missing one.
    fill : what stands in for a missing number in each column.
    gaps : the positions of the columns that have an indicator.
    """

    columns: tuple[Column, ...]
    codes: tuple[np.ndarray | None, ...]
    fill: np.ndarray
    gaps: tuple[int, ...]

    @classmethod
    def fit(cls, pooled: Table) -> Recoding:
        """From source and target together: levels chosen in one of them would pass for a shift."""
        columns, fill, gaps = list(pooled.columns), np.zeros(len(pooled.columns)), []
        codes: list[np.ndarray | None] = [None] * len(columns)
        for j, (column, values) in enumerate(zip(pooled.columns, pooled.values.T, strict=True)):
            present = values[~np.isnan(values)]
            if column.kind == "category":
                levels = (*column.levels, "(other)", "(missing)")
                counts = np.bincount(level_codes(values, len(column.levels)), minlength=len(levels))
                common = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.sum(counts > 1))]
                names, new = [levels[code] for code in np.sort(common)], np.full(len(levels), len(common))
                new[np.sort(common)] = np.arange(len(common))
                names += ["(other)"] if counts[common].sum() < len(values) else []
                columns[j], codes[j] = replace(column, levels=tuple(names)), new
            elif len(present):
                fill[j] = present.mean()
                gaps += [j] if len(present) < len(values) else []
        indicators = [Column(f"{columns[j].name}[(missing)]") for j in gaps]
        return cls((*columns, *indicators), tuple(codes), fill, tuple(gaps))

    def __call__(self, table: Table) -> Table:
        missing, columns = np.isnan(table.values), list(self.columns)
        values = np.where(missing, self.fill, table.values)
        for j, codes in enumerate(self.codes):
            if codes is None:
                columns[j] = table.columns[j]
            else:
                values[:, j] = codes[level_codes(table.values[:, j], len(codes) - 2)]
                if values[:, j].max() == len(columns[j].levels):  # a level that the fit did not have
                    columns[j] = replace(columns[j], levels=(*columns[j].levels, "(other)"))
        if self.gaps:
            values = np.hstack([values, missing[:, list(self.gaps)]])
        return replace(table, columns=tuple(columns), values=values)


def level_codes(values: np.ndarray, levels: int) -> np.ndarray:
    """Whole numbers: `levels` for any new level, and one more for a missing one."""
    return np.where(np.isnan(values), levels + 1, np.minimum(values, levels)).astype(int)


def pool(source: Table, target: Table) -> tuple[Table, np.ndarray]:
    """Both sets of rows in one table, and 1 where a row is the target's. It was read like the source."""
    pooled = Table(target.columns, np.vstack([source.values, target.values]), source.named)
    return pooled, np.repeat([0.0, 1.0], [len(source), len(target)])


def evidence(pooled: Table, is_target: np.ndarray, weight: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Weights that sum to each population's effective number of rows.

    Unless every row's `group` is known, copies give theirs to the first.
    """
    if (group < 0).any():
        weight = np.bincount(originals(pooled, is_target), weight, len(pooled))
    source, target = (evidence_weights(weight[is_target == k]) for k in (0, 1))
    if np.ptp(target) > 1e-9 and _are_cells(pooled, len(source)):
        target *= 100 * source.sum() / target.sum()
    return np.append(source, target)


def _are_cells(pooled: Table, source_rows: int) -> bool:
    """Whether the target lists once each combination that the source repeats, as no sample would."""
    source, target = np.split(find_sites(pooled.values)[0], [source_rows])
    repeats = len(np.unique(source)) < len(source) / 2
    return repeats and len(np.unique(target)) == len(target) and bool(np.isin(source, target).mean() > 0.9)
