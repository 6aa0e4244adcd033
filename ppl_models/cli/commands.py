"""The commands that fit: thin layers over `fit`, `estimate` and `compare`."""

import argparse
from typing import Any

import pandas as pd
from sklearn.base import clone

import ppl_models as ppl

from ..base.protocols import unwrap
from ..base.refitting import Sample, fit_copy, takes
from ..data.declarations import declares_independence
from ..evaluation.checks.personalization import fair_rival
from ..linear.line import Linear
from .answers import effects_in_words, means_in_words, population_means, variation_in_words
from .inputs import Input
from .messages import refitting, say
from .options import PERSONALIZED_MODELS, SHIFT_MODELS
from .outputs import publish, row_results
from .study import MAX_SCORING_ROWS, Rows, Study


def shift(args: argparse.Namespace) -> None:
    study = Study.read(Input(args.source, [args.outcome], args), args)
    name = "ShiftClassifier" if study.has_classes and args.model == "shift" else SHIFT_MODELS[args.model]
    model = study.chosen(name)
    _only_with(args, ["shift"], "learn_from_target", "suggest")
    source, file = study.rows(model)[1], Input(args.target, study.predictors, args)
    target = study.target_rows(file, source, model)
    if args.learn_from_target and not target.y.count():
        raise ValueError(f"--learn-from-target needs some values of {study.outcome!r} in {args.target}.")

    say(f"fitting {name} to {len(source.y):,} source rows for {len(target.y):,} target rows.")
    known = {"sample_weight": source.weights, "X_target": target.X, "target_weight": target.weights}
    known["y_target"] = target.y if args.learn_from_target else None
    known = {option: value for option, value in known.items() if value is not None and takes(model, option)}
    models = {name: model.fit(study.source.table(source.X), source.y, **known)}
    sample = Sample(source.X, source.y, source.weights, target.X, target.weights)
    with refitting():
        for each, rival in _shift_rivals(study, name, source, target).items():
            models[each] = fit_copy(rival, sample)

    tables = row_results(model, target.X, file, args.confidence)
    tables["estimate"] = population_means(model, source, target, args.confidence)
    fitted = {each: unwrap(rival)[0] for each, rival in models.items()}
    if coefficients := {
        each: line.coefficients_ for each, line in fitted.items() if isinstance(line, Linear)
    }:
        tables["coefficients"] = pd.DataFrame(coefficients).rename_axis("term")
    if args.suggest:
        labelled = target.y.notna() & args.learn_from_target
        best = target.X.index[~labelled][ppl.suggest_labels(model, target.X[~labelled], n=args.suggest)]
        tables["to-label"] = file.cells.loc[best].astype("string").rename_axis("input row")
    with refitting():
        comparison = _target_scores(models, source, target, args)
    answer = means_in_words(model, tables["estimate"], args.confidence)
    publish(args, [args.source, args.target], tables, model, comparison, answer)


def personalize(args: argparse.Namespace) -> None:
    source = Input(args.table, [args.outcome, *args.covariates], args)
    study = Study.read(source, args, args.covariates)
    kind, vary = "Classifier" if study.has_classes else "Regressor", dict[str, list[str]]()
    for predictor, covariates in args.vary:
        vary.setdefault(source.find(predictor), []).extend(map(source.find, covariates))
    periodic = {source.find(name): period for name, period in args.periodic}
    name = PERSONALIZED_MODELS[args.model] + kind
    model = study.chosen(name, covariates=study.covariates, periodic=periodic or None, vary=vary or None)
    if args.model == "bayesian-lines":
        model.set_params(nonlinear=False)
    _only_with(args, ["bayesian", "bayesian-lines"], "by")
    is_bayesian = args.model.startswith("bayesian")
    X, rows = study.rows(model)
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}

    say(f"fitting {name} to {len(rows.y):,} rows.")
    table = study.source.table(rows.X)
    model.fit(table, rows.y, **weights)
    tables = row_results(model, X, source, args.confidence)
    models, rival, answers = {name: model}, fair_rival(model), []
    if is_bayesian:
        tables["summary"] = model.summary(args.confidence)
        if by := list(map(source.find, args.by)):
            effects = [
                model.effects(by=each, confidence=args.confidence).rename_axis(["term", "level"])
                for each in by
            ]
            tables["effects"] = pd.concat(effects, keys=by, names=["by"])
        answers.append(effects_in_words(model, tables, args.confidence))
        if model.remainder_share_:
            say("the intercepts include a nonlinear remainder. --model bayesian-lines leaves it out.")
        # Slopes are judged without the remainder, which could stand in for them or earn their credit.
        lines = model.without_remainder()
        models |= {"without remainder": clone(lines)} if model.remainder_share_ else {name: lines}
    else:  # the rival then says whether the level varies
        with refitting():
            rival.fit(table, rows.y)
    say("comparing it with constant slopes on held-out rows.")
    with refitting():
        comparison = rows.cross_validate(models | {"constant slopes": rival}, confidence=args.confidence)
    answers.append(variation_in_words(model if is_bayesian else rival, comparison))
    publish(args, [args.table], tables, model, comparison, "\n\n".join(answers))


def _only_with(args: argparse.Namespace, models: list[str], *options: str) -> None:
    for option in options:
        if vars(args)[option] and args.model not in models:
            raise ValueError(
                f"--model {args.model} takes no --{option.replace('_', '-')}. The default model does."
            )


def _shift_rivals(study: Study, chosen: str, source: Rows, target: Rows) -> dict[str, Any]:
    if chosen == "ShiftClassifier":
        return {
            "additive logistic": study.model("BayesianPersonalizedClassifier", vary=False, nonlinear=False)
        }
    has_gaps = any(rows.X[study.predictors].isna().any(axis=None) for rows in (source, target))
    names = [name for name in ("RobustRegressor", "LeastSquaresRegressor") if name != chosen]
    return {name: study.rival(name, has_gaps) for name in names}


def _target_scores(models: dict[str, Any], source: Rows, target: Rows, args: argparse.Namespace) -> Any:
    if args.learn_from_target or target.y.count() < 2:
        say("the target has no outcomes to score: estimating its scores from held-out source rows.")
        options = {"X_target": target.X, "target_weight": target.weights}
        return source.cross_validate(models, **options, confidence=args.confidence)
    y = target.y.dropna().sample(min(target.y.count(), MAX_SCORING_ROWS), random_state=0).sort_index()
    weights = None if target.weights is None else target.weights[y.index]
    X = target.X.loc[y.index]
    groups = target.groups if declares_independence(target.groups) else None
    return ppl.compare(models, X, y, groups=groups, sample_weight=weights, confidence=args.confidence)
