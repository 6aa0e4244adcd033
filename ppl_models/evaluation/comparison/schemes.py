"""The three ways to score rows that a model has not learned from: held out, refitted and left out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...base.fitted import training_outcome
from ...base.protocols import HasClasses, unwrap
from ...base.refitting import Sample, takes
from ...core.notices import listed
from ..psis import pareto_limit
from .cross_validation import Dependence, cross_validate
from .loo import ModelDraws, TreeDraws, read_draws, score_by_loo
from .pointwise import score_rows, trained_on
from .request import Request
from .truth import Truth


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


def score_refitted(given: Request, n_jobs: int | None) -> Scored:
    sample, truth, dependence = given.read()
    groups = None if given.groups is None else given.group_labels(sample.X)
    folds = dependence.deal(given.cv, sample, truth, groups)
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
        X = model.training_.as_given() if given.X is None else given.X
        weight = model.sample_weight_ if given.sample_weight is None else given.sample_weight
        given, y = replace(given, X=X, sample_weight=weight), training_outcome(model)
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
