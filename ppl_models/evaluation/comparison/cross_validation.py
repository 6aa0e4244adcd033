"""Cross-validation: which rows are held out together, and copies of any model fitted to the others."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed

from ...base.fitted import is_ours
from ...base.protocols import unwrap
from ...base.refitting import Sample, fit_copy
from ...core.notices import held_warnings, progress, warn
from ...core.options import check_count
from ...data.folds import Split, splits, units
from ...data.readings import ReadingWarning
from ...data.readings.copies import originals
from ...data.tables import Table, read_table
from .pointwise import score_rows
from .truth import Truth


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that share an `original` are copies, and rows that share a `unit` are copies or one group."""

    table: Table
    original: np.ndarray
    unit: np.ndarray

    @classmethod
    def among(cls, X: Any, y: np.ndarray, group: np.ndarray | None, independent: bool = False) -> Dependence:
        try:
            table = read_table(X)
        except ValueError, TypeError:  # such as documents, which only another library's Pipeline reads
            table = read_table(np.arange(len(y))[:, None])
        if independent:
            return cls(table, np.arange(len(y)), np.arange(len(y)))
        original = originals(table, y)
        return cls(table, original, units(table, y, group, original))

    @property
    def copies(self) -> int:
        return int(np.count_nonzero(self.original != np.arange(len(self.original))))

    @property
    def has_groups(self) -> bool:
        return bool(self.unit.max() + 1 < len(self.unit) - self.copies)

    def deal(self, cv: Any, sample: Sample, truth: Truth, groups: Any = None) -> list[Split]:
        """Our folds if `cv` is a number. Otherwise a splitter's, less the copies of what they hold out."""
        if isinstance(cv, int | np.integer):
            if not self.unit.any():
                raise ValueError("Cross-validation needs two or more groups, and all rows are in one.")
            count, rng = check_count("cv", cv, 2), np.random.default_rng(0)
            return splits(self.table, truth.y, count, rng, self.unit, stratified=bool(truth.classes))
        splitter = check_cv(cv)
        if groups is None and "groups" in splitter.get_metadata_routing().split.requests:
            groups = self.unit
        rows = np.arange(len(truth))
        return [
            (rows[train][~np.isin(self.original[train], self.original[test])], rows[test])
            for train, test in splitter.split(sample.X, sample.y, groups)
        ]

    def straddle(self, folds: Sequence[Split]) -> bool:
        return any(np.isin(self.unit[test], self.unit[train]).any() for train, test in folds)


def cross_validate(
    models: dict[str, Any], sample: Sample, truth: Truth, folds: Sequence[Split], n_jobs: int | None = None
) -> dict[str, pd.DataFrame]:
    """Each model's scores of the rows that the folds hold out, indexed by their positions."""
    tasks = [(name, train, test) for name in models for train, test in folds]
    done = Parallel(n_jobs)(
        delayed(_fit_and_score)(name, models[name], sample[train], sample[test].X, truth[test])
        for name, train, test in progress(tasks, "Cross-validating")
    )
    results, held = zip(*done, strict=True)
    _warn_once(chain.from_iterable(held), models.values())
    frames = pd.concat(
        [rows.set_axis(test) for rows, (_, _, test) in zip(results, tasks, strict=True)],
        keys=[name for name, _, _ in tasks],
    )
    # A row that several splits hold out still counts once.
    return {
        name: frames.loc[name, list(results[i * len(folds)])].groupby(level=0).mean()
        for i, name in enumerate(models)
    }


def _fit_and_score(
    name: str, model: Any, train: Sample, X: Any, truth: Truth
) -> tuple[pd.DataFrame, list[Warning]]:
    """The warnings travel with the scores, since this may run in another process."""
    with held_warnings() as held:
        try:
            fitted = fit_copy(model, train)
        except ValueError as error:
            raise ValueError(f"Cannot fit model {name!r} on a split: {error}") from error
        return score_rows(name, fitted, X, truth), held


def _warn_once(held: Iterable[Warning], models: Iterable[Any]) -> None:
    """Each of the folds' warnings, but for the readings that a model gave when the user fitted it."""
    ours = [model for model, _ in map(unwrap, models) if is_ours(model)]
    said: set[Hashable] = {(each.name, each.adopted) for model in ours for each in model.readings_}
    for warning in held:
        key: Hashable = str(warning)
        if isinstance(warning, ReadingWarning):
            # Its counts are the fold's, and so are the positions of its rows, which are therefore left out.
            reading = warning.reading
            key = reading.name, reading.adopted
            warning = ReadingWarning(replace(reading, seen=f"In a training fold: {reading.seen}"))
        if key not in said:
            said.add(key)
            warn(warning)
