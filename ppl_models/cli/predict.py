"""New rows for a fitted model. This command imports none of what fits or compares."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.utils import get_tags

import ppl_models as ppl

from ..base.model import Model
from ..core.notices import listed
from ..data.columns import Column
from ..data.declarations import group_column
from .inputs import Input
from .outputs import publish, row_results


def predict(args: argparse.Namespace) -> None:
    model = ppl.load(args.model)
    if not isinstance(model, Model):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which only Python can use.")
    columns, predictors = model.training_.columns, [column.name for column in model.design_.columns]
    exposure = None if model.exposure_position_ is None else columns[model.exposure_position_].name
    source = Input(args.table, model.training_.names, args)
    X = new_rows(source, model, columns, predictors, exposure)
    publish(args, [args.model, args.table], row_results(model, X, source, args.confidence))


def takes_gaps(model: Any) -> bool:
    return get_tags(model).input_tags.allow_nan


def new_rows(
    source: Input, model: Any, columns: Sequence[Column], predictors: Sequence[str], exposure: str | None
) -> pd.DataFrame:
    """The rows that the model can predict. They need no group, and a new one is not far from the others."""
    group = group_column(model.get_params().get("groups"))
    groups = [column for j, column in enumerate(columns) if group in (j, column.name)]
    present = [replace(column, span=None) for column in groups if source.has(column.name)]
    frame = source.columns([*(column for column in columns if column not in groups), *present])
    for column in columns:
        if column not in groups:
            _require_no_bare_codes(column, frame[column.name], source)
    needed = [*required(model, predictors, source.args), *filter(None, [exposure])]
    return source.complete(frame, needed).reindex(columns=[column.name for column in columns])


def required(model: Any, predictors: Sequence[str], args: argparse.Namespace) -> list[str]:
    """The predictors in which a gap is an error, or a reason to skip the row."""
    return [] if takes_gaps(model) and not args.skip_incomplete else list(predictors)


def _require_no_bare_codes(column: Column, cells: pd.Series, source: Input) -> None:
    """Numbers in place of named levels are codes that have lost their labels, and no new levels."""
    if not column.levels or column.labels or not cells.count():
        return
    trained, found = (pd.to_numeric(each, errors="coerce") for each in (column.levels, cells.cat.categories))
    if pd.isna(trained).all() and pd.notna(found).all():
        raise ValueError(
            f"{source.path}: column {column.name!r} has the codes {listed(cells.cat.categories)}, but "
            f"training had the levels {listed(column.levels)}. Write it the same way in both."
        )
