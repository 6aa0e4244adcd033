"""The role of each column of a labelled table, and models set up for those roles."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..base.refitting import takes
from ..core.notices import listed
from ..data.columns import Column
from ..data.declarations import declares_independence
from ..data.folds import splits, units
from ..data.sample import read_weights
from ..data.tables import read_table
from .grouping import is_evident, proposed_group
from .inputs import Input
from .messages import say
from .predict import new_rows, required, takes_gaps

MAX_ROWS_FOR_FOLDS = 1_000
MAX_SCORING_ROWS = 50_000
MAX_EMPTY_SHARE = 0.1


@dataclass(frozen=True)
class Study:
    """`frame` has every row of the file. Names are spelled as the file spells them."""

    source: Input
    args: argparse.Namespace
    frame: pd.DataFrame
    outcome: str
    predictors: list[str]
    covariates: list[str]
    group: str | None
    independent: bool
    exposure: str | None
    weights: str | None

    @classmethod
    def read(cls, source: Input, args: argparse.Namespace, covariates: Sequence[str] = ()) -> Study:
        outcome, covariates = source.find(args.outcome), [source.find(name) for name in covariates]
        independent = (args.groups or "").lower() == "none" and not source.has("none")
        group, exposure, weights = (
            name and source.find(name)
            for name in (None if independent else args.groups, args.exposure, args.weights)
        )
        if outcome in [*covariates, group, exposure, weights]:
            raise ValueError(f"The outcome {outcome!r} cannot be a covariate, group, exposure or weight too.")
        taken = [name for name in (*covariates, group, exposure, weights, outcome) if name]
        dropped = [*args.drop, *filter(source.has, filter(None, [vars(args).get("target_weights")]))]
        excluded = [*taken, *map(source.find, dropped)]
        identifiers = source.identifiers([*excluded, *args.categorical, *(args.predictors or [])])
        if not args.groups and (group := proposed_group(source, covariates, identifiers, args)):
            identifiers = [name for name in identifiers if name != group]
            excluded.append(group)
        predictors = _predictors(source, args, excluded, identifiers)
        if not predictors and not covariates:
            raise ValueError(f"{source.path} has no predictors. Name them with --predictors.")
        coded = {name: Column(name, "category") for name in map(source.find, args.categorical)}
        if group:
            coded.setdefault(group, Column(group, "category"))
        names = dict.fromkeys(filter(None, [*predictors, *taken, group]))
        # A scale whose values all have labels is still a number to a model that needs one.
        numbers = [exposure, weights, outcome if _needs_numbers(args) else None]
        frame = source.columns([coded.get(name, name) for name in names], list(filter(None, numbers)))
        if group and not args.groups:
            others = [*predictors, *covariates, *filter(None, [exposure])]
            if group in covariates or is_evident(frame[group], frame[others], frame[outcome]):
                say(
                    f"{group!r} repeats, so it is the group: its rows share a subject or a cluster. "
                    "If all rows are independent, pass --groups none."
                )
            else:
                say(
                    f"leaving out {group!r}: it repeats, but the outcomes do not show that its rows belong "
                    f"together. If they share a subject or a cluster, pass --groups {group}."
                )
                frame, group = frame.drop(columns=group), None
        say(f"predicting {outcome!r} from {listed(predictors, 30) or 'an intercept'}.")
        if levels := [
            f"{name} ({cells.nunique()})" for name, cells in frame.select_dtypes("category").items()
        ]:
            say(f"categories, with their numbers of levels: {', '.join(levels)}.")
        return cls(
            source, args, frame, outcome, predictors, covariates, group, independent, exposure, weights
        )

    @property
    def has_classes(self) -> bool:
        y = self.frame[self.outcome].dropna()
        is_binary = y.dtype == float and y.nunique() == 2 and (y % 1 == 0).all()
        return not _declares_numbers(self.args) and (y.dtype == "category" or bool(is_binary))

    @property
    def declared(self) -> dict[str, Any]:
        """The declarations that hold for every model, rivals included."""
        return {
            "groups": [] if self.independent else self.group,
            "missing": {} if self.args.as_given else "auto",
        }

    @property
    def of_outcome(self) -> dict[str, Any]:
        return {"family": self.args.family, "bounds": self.args.bounds, "exposure": self.exposure}

    def chosen(self, name: str, **options: Any) -> Any:
        """The user's model, which must take every option that they gave."""
        model = getattr(ppl, name)()
        options = self.of_outcome | options
        refused = [
            key for key, value in options.items() if value is not None and key not in model.get_params()
        ]
        if self.weights and not takes(model, "sample_weight"):
            refused.append("weights")
        if refused:
            raise ValueError(f"--model {self.args.model} takes no --{refused[0]}. The default model does.")
        return self.model(name, **options)

    def model(self, name: str, **options: Any) -> Any:
        """With whichever of the options it has."""
        model = getattr(ppl, name)()
        options = self.declared | self.of_outcome | options
        known = model.get_params()
        return model.set_params(**{k: v for k, v in options.items() if v is not None and k in known})

    def rival(self, name: str, has_gaps: bool, **options: Any) -> Any:
        """A rival that refuses gaps gets typical values for them, so that all are scored on the same rows."""
        model = self.model(name, **options)
        if not has_gaps or takes_gaps(model):
            return model
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        typical = {
            name: cells.mode().iloc[0] if cells.dtype == "category" else cells.median()
            for name, cells in self.frame[self.predictors].items()
        }
        say(f"{name} takes no gaps, so it gets each column's median or commonest level for them.")
        return make_pipeline(FunctionTransformer(_filled, kw_args={"typical": typical}), model)

    def rows(self, model: Any) -> tuple[pd.DataFrame, Rows]:
        """The rows that the model can predict, and those of them that it learns from."""
        names = list(
            dict.fromkeys(filter(None, [*self.predictors, *self.covariates, self.exposure, self.group]))
        )
        needed = [*required(model, self.predictors, self.args), self.exposure]
        frame = self.source.complete(self.frame, list(filter(None, needed)))
        labelled = self.source.complete(frame, [self.outcome], "unlabelled")
        labelled = self.source.complete(labelled, [self.weights] if self.weights else [])
        by = self._subgroups(self.source, list(filter(self.source.has, self.args.by))).loc[labelled.index]
        weights, groups = _weights(labelled.get(self.weights)), self._groups(labelled)
        return frame[names], Rows(labelled[names], labelled[self.outcome], weights, groups, by)

    def target_rows(self, target: Input, source: Rows, model: Any) -> Rows:
        """The target, read as the source was. Its outcome is missing wherever the file has none."""
        X = new_rows(target, model, self.source.table(source.X).columns, self.predictors, self.exposure)
        known = self.source.table(source.y.to_frame()).columns
        y = target.columns(known)[self.outcome] if target.has(self.outcome) else pd.Series(np.nan, X.index)
        weights = None
        if name := self.args.target_weights:
            counts = target.complete(target.columns([name], [name]).loc[X.index], [name])[name]
            X, weights = X.loc[counts.index], _weights(counts)
        y = y.loc[X.index].rename(self.outcome)
        return Rows(X, y, weights, self._groups(X), self._subgroups(target, self.args.by).loc[X.index])

    def _groups(self, frame: pd.DataFrame) -> pd.Series | list[str] | None:
        return [] if self.independent else frame.get(self.group)

    def _subgroups(self, file: Input, names: list[str]) -> pd.DataFrame:
        """They are read as the source's were, and whole numbers have no decimals."""
        columns, numbers = [], []
        for name in names:
            column = Column(name, hours=True)
            if self.source.has(name):
                own = self.source.find(name)
                frame = self.frame[[own]] if own in self.frame else self.source.columns([own])
                column = replace(self.source.table(frame).columns[0], span=None)
                numbers.append(own)
            columns.append(column)
        return file.columns(columns, numbers).convert_dtypes()


@dataclass(frozen=True)
class Rows:
    """Indexed by the file's row numbers. `by` has the columns of the subgroups."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    groups: pd.Series | list[str] | None  # as for `compare`: [] if the rows are independent
    by: pd.DataFrame

    def cross_validate(self, models: dict[str, Any], **options: Any) -> Any:
        """By folds for a small table. A large one has rows enough for a single split."""
        cv: Any = min(5, len(self.y))
        if len(self.y) > MAX_ROWS_FOR_FOLDS:
            table, rng, has_classes = read_table(self.X), np.random.default_rng(0), self.y.dtype == "category"
            y = (self.y.cat.codes if has_classes else self.y).to_numpy(dtype=float)
            codes = self.groups.cat.codes.to_numpy() if isinstance(self.groups, pd.Series) else None
            unit = None if declares_independence(self.groups) else units(table, y, codes)
            most = [MAX_SCORING_ROWS * 3 // 4, MAX_SCORING_ROWS // 4]
            split = splits(table, y, 4, rng, unit, stratified=True)[0]
            cv = [[np.sort(rng.permutation(rows)[:size]) for rows, size in zip(split, most, strict=True)]]
        return ppl.compare(
            models, self.X, self.y, cv=cv, groups=self.groups, sample_weight=self.weights, **options
        )


def _declares_numbers(args: argparse.Namespace) -> bool:
    return bool(args.family or args.bounds or args.exposure)


def _needs_numbers(args: argparse.Namespace) -> bool:
    has_classifier = args.command != "shift" or args.model == "shift"
    return _declares_numbers(args) or not has_classifier


def _weights(cells: pd.Series | None) -> pd.Series | None:
    """Checked here, where their column's name is known."""
    if cells is not None:
        read_weights(cells.astype(object), cells, f"The weight {cells.name!r}")
    return cells


def _predictors(
    source: Input, args: argparse.Namespace, excluded: list[str], identifiers: list[str]
) -> list[str]:
    if args.predictors is not None:
        return [name for name in map(source.find, args.predictors) if name not in excluded]
    others = [name for name in source.cells if name not in [*excluded, *identifiers]]
    enough = (1 - MAX_EMPTY_SHARE) * len(source.cells) if args.skip_incomplete else 1
    empty = [name for name in others if len(source.filled(name)) < enough]
    for reason, names in [("identifiers", identifiers), ("too often empty", empty)]:
        if names:
            say(f"leaving out as {reason}: {listed(names, 20)}. To use one, name it in --predictors.")
    return [name for name in others if name not in empty]


def _filled(X: pd.DataFrame, typical: dict[str, Any]) -> pd.DataFrame:
    X = X.copy()
    for name, value in typical.items():
        cells = X[name] if X[name].notna().any() else pd.Series(value, X.index)
        if cells.dtype == "category" and value not in cells.cat.categories:
            cells = cells.cat.add_categories([value])
        X[name] = cells.fillna(value)
    return X
