"""Seconds and peak megabytes of each call, as the rows, columns and levels grow, and for each family."""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier
from tqdm import tqdm

import ppl_models as ppl

from ..runner import publish
from ..shift.settings import Shift
from .harness import in_new_process, measure
from .tables import COVARIATES, table

RECOMMENDED = ("ShiftRegressor", "BayesianPersonalizedRegressor")
OTHERS = ("LeastSquaresRegressor", "BayesianLinearRegressor", "RobustRegressor", "PersonalizedRegressor")
FAMILIES = (
    "gaussian",
    "t",
    "poisson",
    "negativebinomial",
    "gamma",
    "hurdle_gamma",
    "beta",
    "binary",
    "classes",
)
NOISE = pd.Series({"s": 0.01, "CPU s": 0.01, "MB": 20})  # a figure below these is not measured
ROWS = (1000, 10_000, 100_000)
DRAWN_ROWS = 1000  # draws × rows × terms is the answer's own size


def shift_rows(options: argparse.Namespace) -> None:
    _grow(RECOMMENDED[:1], "rows", (60, 120) if options.quick else ROWS, options)


def personalized_rows(options: argparse.Namespace) -> None:
    _grow(RECOMMENDED[1:], "rows", () if options.quick else ROWS, options)


def columns(options: argparse.Namespace) -> None:
    _grow(RECOMMENDED, "columns", () if options.quick else (10, 100), options)


def levels(options: argparse.Namespace) -> None:
    _grow(RECOMMENDED, "levels", () if options.quick else (100, 1000), options)


def others(options: argparse.Namespace) -> None:
    _grow(OTHERS, "rows", () if options.quick else (1000, 10_000), options, "others")


def families(options: argparse.Namespace) -> None:
    """The fit, and 90% intervals or probabilities."""
    if options.quick:
        return
    found = {}
    for name in RECOMMENDED:
        for family in tqdm(FAMILIES, name):
            for size in (60, 1000, 10_000):  # the first builds the family's graphs
                calls = _calls(_build(name, family), table(size, outcome=family), Path())
                with warnings.catch_warnings(action="ignore"):
                    found[name, family, size] = pd.concat(
                        {call: measure(calls[call])[["s", "CPU s"]] for call in ("fit", "predict")}
                    )
    publish(pd.DataFrame(found).T.drop(60, level=2).unstack(), "speed-families", options.out)


def time_calls(name: str, shape: dict[str, Any]) -> pd.DataFrame:
    """Calls × measures. A small table goes first, so that imports and graphs are not timed."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for shift in (table(60), table(**{"rows": 5000, **shape})):
            calls = _calls(_build(name), shift, Path(folder, "model.ppl"))
            found = {call: measure(run) for call, run in calls.items()}
    return pd.DataFrame(found).T


def _grow(
    models: tuple[str, ...], what: str, sizes: tuple[int, ...], options: argparse.Namespace, title: str = ""
) -> None:
    """`growth` is the last size's figure over that of the one before."""
    for name in models if sizes else ():
        found: dict[int | str, pd.DataFrame] = {
            size: in_new_process(time_calls, name, {what: size}) for size in tqdm(sizes, name)
        }
        found["growth"] = found[sizes[-1]].clip(NOISE, axis=1) / found[sizes[-2]].clip(NOISE, axis=1)
        results = pd.concat(found, axis=1).swaplevel(axis=1)[["s", "CPU s", "MB"]]
        publish(results, f"speed-{title or what}-{name}", options.out)


def _build(name: str, family: str = "auto") -> Any:
    options: dict[str, Any] = {"covariates": COVARIATES} if "Personalized" in name else {}
    if family in ("binary", "classes"):
        return getattr(ppl, name.replace("Regressor", "Classifier"))(**options)
    return getattr(ppl, name)(**options, **{"family": family} if name in RECOMMENDED else {})


def _calls(model: Any, shift: Shift, path: Path) -> dict[str, Callable[[], Any]]:
    X, y, compared = shift.X_target, shift.y_target, []
    calls: dict[str, Callable[[], Any]] = {
        "fit": lambda: shift.fit(model),
        "predict": lambda: (
            model.predict_proba(X) if is_classifier(model) else model.predict_dist(X).interval(0.9)
        ),
        "estimate": lambda: ppl.estimate(model, X, by="group"),
        "suggest_labels": lambda: ppl.suggest_labels(model, X, n=20),
        "coefficients": lambda: model.coefficients(X),
        "coefficient_interval": lambda: model.coefficient_interval(X),
        "coefficient_draws": lambda: model.coefficient_draws(X[:DRAWN_ROWS]),
        "summary": lambda: model.summary(),
        "effects": lambda: model.effects(X, by="group"),
        "contrast": lambda: model.contrast("x0", {"place": 0.8}, {"place": 0.2}),
        "compare": lambda: compared.append(ppl.compare([model], X, y)),
        "diagnose": lambda: ppl.diagnose(model, X, y),
        "report": lambda: compared[0].to_html(),
        "save": lambda: ppl.save(model, path),
        "load": lambda: ppl.load(path),
    }
    methods = ("coefficients", "coefficient_interval", "coefficient_draws", "summary", "effects", "contrast")
    absent = [name for name in methods if not hasattr(model, name)]
    absent += [] if isinstance(model, ppl.ShiftRegressor) else ["estimate", "suggest_labels"]
    return {name: call for name, call in calls.items() if name not in absent}
