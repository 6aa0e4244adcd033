"""The commands that read users' tables: thin layers over `fit`, `compare`, `save` and `load`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

import ppl_models as ppl

from ..core.files import staged
from ..core.notices import listed
from ..data.columns import Column
from . import PERSONALIZED_MODELS, SHIFT_MODELS, say
from .inputs import Input
from .outputs import row_results, write_tables

MAX_ROWS_FOR_FOLDS = 1_000
MAX_SCORING_ROWS = 50_000


def shift(args: argparse.Namespace) -> None:
    source = Input(args.source, [args.outcome], args)
    X, y = _training_rows(source, args, [])
    target = Input(args.target, list(X.columns), args)
    rows = source.table(X)
    X_target = target.complete(target.columns(rows.columns), list(X.columns))
    y_target = pd.Series([], dtype=float)
    if target.has(str(y.name)):
        y_target = target.columns([str(y.name)]).iloc[:, 0].loc[X_target.index].dropna()

    models = {}
    for name in dict.fromkeys([SHIFT_MODELS[args.model], "RobustRegressor", "LeastSquaresRegressor"]):
        say(f"fitting {name} to {len(X):,} source rows for {len(X_target):,} target rows.")
        model = getattr(ppl, name)()
        models[name] = (
            model.fit(rows, y, X_target=X_target) if hasattr(model, "log_weight") else model.fit(rows, y)
        )
    model = models[SHIFT_MODELS[args.model]]
    if len(y_target) > 1:
        y_target = y_target.sample(min(len(y_target), MAX_SCORING_ROWS), random_state=0).sort_index()
        comparison = ppl.compare(models, X_target.loc[y_target.index], y_target, confidence=args.confidence)
    else:
        say("the target has no outcomes: estimating its scores from held-out source rows.")
        comparison = ppl.compare(
            models, X, y, cv=_splits(len(X)), X_target=X_target, confidence=args.confidence
        )
    terms = pd.Index(model.design_.coefficient_names, name="term")
    lines = {name: [*each.coef_, each.intercept_] for name, each in models.items() if hasattr(each, "coef_")}
    tables = {
        **row_results(model, X_target, target, args.confidence),
        "coefficients": pd.DataFrame(lines, terms),
    }
    _publish(args.out, [args.source, args.target], tables, model, comparison)


def personalize(args: argparse.Namespace) -> None:
    table = Input(args.table, [args.outcome, *args.covariates], args)
    covariates = list(map(table.find, args.covariates))
    X, y = _training_rows(table, args, covariates)
    kind = "Classifier" if y.nunique() == 2 else "Regressor"
    names = [PERSONALIZED_MODELS[args.model] + kind, f"Population{kind}"]
    models = {name: getattr(ppl, name)(covariates=covariates) for name in names}
    if args.model == "bayesian-lines":
        models[names[0]].set_params(nonlinear=False)
    say(f"fitting {names[0]} to {len(X):,} rows.")
    model = models[names[0]].fit(table.table(X), y)
    if getattr(model, "remainder_share_", 0):
        say("the intercepts include a nonlinear remainder. --model bayesian-lines leaves it out.")
    say("comparing it with the pooled model on held-out rows.")
    comparison = ppl.compare(
        models, X, y, cv=_splits(len(X), is_classifier(model)), confidence=args.confidence
    )
    _publish(args.out, [args.table], row_results(model, X, table, args.confidence), model, comparison)


def predict(args: argparse.Namespace) -> None:
    model = ppl.load(args.model)
    if not hasattr(model, "training_"):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which only Python can use.")
    columns: Sequence[Column] = model.training_.columns
    table = Input(args.table, [column.name for column in columns], args)
    X = table.complete(table.columns(columns), [column.name for column in model.design_.columns])
    _publish(args.out, [args.model, args.table], row_results(model, X, table, args.confidence))


def _training_rows(
    table: Input, args: argparse.Namespace, covariates: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    outcome = table.find(args.outcome)
    if outcome in covariates:
        raise ValueError(f"The outcome {outcome!r} cannot be a covariate too.")
    predictors = _predictors(table, args, [outcome, *covariates])
    if not predictors and not covariates:
        raise ValueError(f"{table.path} has no predictors. Name them with --predictors.")
    # In a column that the user calls categorical, NA may be a level, as for North America.
    coded = {name: Column(name, "category", ("NA",)) for name in map(table.find, args.categorical)}
    frame = table.columns([coded.get(name, name) for name in [*predictors, *covariates, outcome]])
    frame = table.complete(frame, [*predictors, outcome])
    say(f"predicting {outcome!r} from {listed(predictors, 30) or 'an intercept'}.")
    if levels := [f"{name} ({cells.nunique()})" for name, cells in frame.select_dtypes("category").items()]:
        say(f"categories, with their numbers of levels: {', '.join(levels)}.")
    return frame.drop(columns=outcome), frame[outcome]


def _predictors(table: Input, args: argparse.Namespace, taken: list[str]) -> list[str]:
    """Those that the user named, or else all columns that are not taken, dropped or identifiers."""
    excluded = [*taken, *map(table.find, args.drop)]
    if args.predictors is not None:
        return [name for name in map(table.find, args.predictors) if name not in excluded]
    identifiers = table.identifiers([*excluded, *args.categorical])
    others = [name for name in table.cells if name not in [*excluded, *identifiers]]
    empty = [
        name for name in others if args.skip_incomplete and len(table.filled(name)) < 0.9 * len(table.cells)
    ]
    for reason, names in [("identifiers", identifiers), ("too often empty", empty)]:
        if names:
            say(f"leaving out as {reason}: {listed(names, 20)}. To use one, name it in --predictors.")
    return [name for name in others if name not in empty]


def _splits(rows: int, stratify: bool = False) -> Any:
    """Folds for a small table. A large one has rows enough for a single split."""
    if rows <= MAX_ROWS_FOR_FOLDS:
        return min(5, rows)
    size = min(rows, MAX_SCORING_ROWS)
    splitter = StratifiedShuffleSplit if stratify else ShuffleSplit
    return splitter(1, train_size=size - size // 4, test_size=size // 4, random_state=0)


def _publish(
    out: Path, inputs: list[Path], tables: dict[str, pd.DataFrame], model: Any = None, comparison: Any = None
) -> None:
    with staged(out) as scratch:
        write_tables(tables, scratch)
        if comparison is not None:
            say("writing the model and the report.")
            write_tables({"comparison": comparison.table}, scratch)
            ppl.save(model, scratch / "model.ppl")
            comparison.to_html(scratch / "report.html", title=f"Predicting {model.outcome_name_}")
        names = sorted(path.name for path in scratch.iterdir())
        for path in inputs:
            if path.resolve() in [(out / name).resolve() for name in names]:
                raise ValueError(f"A result would replace the input {path}. Choose another --out.")
    if "coefficients" in tables and "coefficients-lower" not in tables:  # an earlier run's would mislead
        for bound in ("lower", "upper"):
            (out / f"coefficients-{bound}.csv").unlink(missing_ok=True)
    if comparison is not None:
        print(comparison)
    say(f"wrote {', '.join(names)} in {out}.")
