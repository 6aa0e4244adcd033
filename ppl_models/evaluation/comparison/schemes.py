"""The three ways to score rows that a model has not learned from: held out, refitted and left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ...base.model import Model
from ...base.protocols import HasClasses, classifies, unwrap
from ...base.refitting import Sample, takes
from ...core.notices import listed
from ...data.declarations import declares_independence, group_column
from ...data.outcomes import as_series
from ...data.sample import read_weights
from ...data.tables import as_frame, read_table
from ..psis import pareto_limit
from .cross_validation import Dependence, cross_validate
from .loo import ModelDraws, TreeDraws, read_draws, score_by_loo
from .pointwise import score_rows, trained_on
from .truth import Truth


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `compare`."""

    models: dict[str, Any]
    X: Any
    y: Any
    groups: Any
    sample_weight: Any
    X_target: Any
    target_weight: np.ndarray | None
    confidence: float

    def read(self, classes: Sequence[Any] | None = None) -> tuple[Sample, Truth, Dependence]:
        rows = self.y if self.X is None or issparse(self.X) else self.X
        y, weight = as_series(self.y, rows), read_weights(self.sample_weight, rows)
        if classes is None:
            classes = np.unique(y.dropna()).tolist() if any(map(classifies, self.models.values())) else ()
        truth = Truth.of(y, self.confidence, classes)
        dependence = Dependence.among(self.X, truth.y, self._group_codes(rows), self.independent)
        return Sample(self.X, y, weight, self.X_target, self.target_weight), truth, dependence

    @property
    def independent(self) -> bool:
        """Whether `compare`, or else every model that takes groups, was given `groups=[]`."""
        if self.groups is not None:
            return declares_independence(self.groups)
        ours = [model for model, _ in map(unwrap, self.models.values()) if isinstance(model, Model)]
        return bool(ours) and all(declares_independence(vars(model).get("groups")) for model in ours)

    def group_labels(self, rows: Any) -> pd.Series | None:
        if self.independent:
            return None
        if self.groups is not None and not np.isscalar(self.groups):
            return as_series(self.groups, rows, "groups")
        if self.groups is not None:
            table = read_table(self.X)
            return as_frame(self.X)[0].iloc[:, table.position(cast(str | int, self.groups))]
        for model, _ in map(unwrap, self.models.values()):
            column = group_column(vars(model).get("groups")) if isinstance(model, Model) else None
            if column is not None and self.X is not None:
                # New rows need no group, and a Pipeline's steps may have renumbered the columns.
                is_direct = model in self.models.values() and not isinstance(column, str)
                if is_direct or str(column) in as_frame(self.X)[0]:
                    return replace(self, groups=column).group_labels(rows)
        return None

    def _group_codes(self, rows: Any) -> np.ndarray | None:
        if (labels := self.group_labels(rows)) is None:
            return None
        codes = pd.factorize(labels)[0]
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)  # a missing group is a new one


@dataclass(frozen=True, eq=False)
class Scored:
    pointwise: dict[str, pd.DataFrame]
    sample: Sample
    truth: Truth
    unit: np.ndarray
    notes: list[str]
    cautions: list[str]

    @property
    def rows(self) -> np.ndarray:
        """The positions of the scored rows."""
        return next(iter(self.pointwise.values())).index.to_numpy()

    @property
    def weight(self) -> np.ndarray:
        """Their sampling weights."""
        weight = self.sample.sample_weight
        return np.ones(len(self.rows)) if weight is None else weight[self.rows]


def score_held_out(given: Request) -> Scored:
    models = given.models
    known = [
        np.asarray(each.classes_) for each, _ in map(unwrap, models.values()) if isinstance(each, HasClasses)
    ]
    if len({each.dtype.kind in "biuf" for each in known}) > 1:
        raise ValueError(
            "Some classifiers were fitted to numbers and some to text. Fit all to the same labels."
        )
    sample, truth, dependence = given.read(np.unique(np.concatenate(known)).tolist() if known else None)
    pointwise = {name: score_rows(name, model, sample.X, truth) for name, model in models.items()}
    notes = [f"Scored on {len(truth):,} held-out rows.", *_unit_notes(dependence)]
    cautions = []
    if reused := [name for name, model in models.items() if trained_on(model, sample.X, truth.y)]:
        cautions.append(
            f"Most of these are rows that {listed(reused)} trained on, so their scores flatter them. Pass "
            "held-out rows, or cv=5."
        )
    return Scored(pointwise, sample, truth, dependence.unit, notes, cautions)


def score_refitted(given: Request, cv: Any, n_jobs: int | None) -> Scored:
    sample, truth, dependence = given.read()
    folds = dependence.deal(cv, sample, truth, None if given.groups is None else given.group_labels(sample.X))
    pointwise = cross_validate(given.models, sample, truth, folds, n_jobs)
    count = len(next(iter(pointwise.values())))
    notes = [f"Scored on {count:,} of {len(truth):,} rows, held out by {len(folds)}-split cross-validation."]
    notes += _unit_notes(dependence)
    if dependence.has_groups:
        notes.append(KNOWN_GROUPS if dependence.straddle(folds) else "Each is scored as a new group.")
    unweighted = [name for name, model in given.models.items() if not takes(model, "sample_weight")]
    if sample.sample_weight is not None and unweighted:
        notes.append(f"The fits of {listed(unweighted)} take no weights.")
    return Scored(pointwise, sample, truth, dependence.unit, notes, [])


KNOWN_GROUPS = "The scores are for further rows of known groups; cv=5 scores new groups."


def score_left_out(given: Request) -> Scored:
    draws = {name: read_draws(name, unwrap(model)[0]) for name, model in given.models.items()}
    given, classes = _with_training_rows(given, list(draws.values()))
    sample, truth, dependence = given.read(classes)
    pointwise = {name: score_by_loo(name, each, truth) for name, each in draws.items()}
    notes = [f"Scored by PSIS-LOO on {len(truth):,} training rows.", *_unit_notes(dependence)]
    if dependence.has_groups:
        notes.append(KNOWN_GROUPS)
    cautions = []
    for name, rows in pointwise.items():
        limit = pareto_limit(draws[name].size)
        if (high := ~(rows["pareto_k"] <= limit)).any():
            cautions.append(
                f"PSIS-LOO is unreliable for {name}: rows {listed(rows.index[high])} have a Pareto k that is "
                f"undefined or above {limit:.2g}. Cross-validate with cv=10 instead."
            )
        if dependence.copies and isinstance(draws[name], TreeDraws):
            cautions.append(f"{name} learned from the copies of each row left out, so its score flatters it.")
    if not classes:
        _require_replicates(draws, pointwise)
    return Scored(pointwise, sample, truth, dependence.unit, notes, cautions)


def _with_training_rows(given: Request, draws: list[ModelDraws | TreeDraws]) -> tuple[Request, list[Any]]:
    """The rows that all were fitted to, and their classes if they have any."""
    first = next((each for each in draws if isinstance(each, ModelDraws)), draws[0])
    if isinstance(first, ModelDraws):
        model = first.model
        classes = model.classes_.tolist() if isinstance(model, HasClasses) else []
        labels = np.array(classes)[first.y.astype(int)] if classes else first.y
        X = model.training_.as_given() if given.X is None else given.X
        weight = model.sample_weight_ if given.sample_weight is None else given.sample_weight
        given, y = replace(given, X=X, sample_weight=weight), pd.Series(labels, name=model.outcome_name_)
    else:
        classes = [0, 1] if first.is_discrete and set(np.unique(first.y)) == {0, 1} else []
        y = pd.Series(first.y.astype(float), name=first.name)
    for each in draws:
        # Either of two classes may be the one that a library codes as 1.
        codings = [each.y, 1 - each.y.astype(float)] if len(classes) == 2 else [each.y]
        if not any(len(own) == len(y) and np.allclose(own, first.y, rtol=1e-6, atol=0) for own in codings):
            raise ValueError("cv='loo' needs models that were fitted to the same rows, in the same order.")
    if any(rows is not None and len(rows) != len(y) for rows in (given.X, given.y)):
        raise ValueError("cv='loo' scores the models' own training rows, and X or y has other rows.")
    return replace(given, y=y.set_axis(given.X.index) if isinstance(given.X, pd.DataFrame) else y), classes


def _require_replicates(draws: dict[str, Any], pointwise: dict[str, pd.DataFrame]) -> None:
    """Only its draws show where a continuous DataTree has a mass, or what it puts past a bound."""
    if any(rows["is_mass"].any() for rows in pointwise.values()):
        for name, each in draws.items():
            if not each.has_replicates and not each.is_discrete:
                raise ValueError(
                    f"Another model has masses, so {name!r} needs a posterior_predictive "
                    "group. Add it with pm.sample_posterior_predictive, or Bambi's predict(kind='response')."
                )


def _unit_notes(dependence: Dependence) -> list[str]:
    notes = []
    if dependence.copies:
        notes.append(f"{dependence.copies:,} rows are copies of others, and are no new evidence.")
    if dependence.has_groups:
        notes.append(
            f"The rows fall into {dependence.unit.max() + 1:,} groups, the units of the standard errors."
        )
    return notes
