"""The rows of the poster's table, each with its default settings."""

import argparse
from typing import Any

import ppl_models as ppl

from ..runner import study_parser

MODELS = {
    "Population": "Population",
    "Mixture": "Mixture",
    "VC": "VaryingCoefficient",
    "DNN": "Neural",
    "Personalized": "Personalized",
    "Bayesian": "BayesianPersonalized",
}
# Each part of our fit without the other. "No trend" is as near as we come to the published method.
ABLATIONS = {"No trend": {"trend": 0}, "Trend alone": {"freedom": 0, "gamma": 0}}
QUICK: dict[str, dict[str, Any]] = {
    "Population": {"penalty": 1},
    "Personalized": {"rank": 2, "gamma": 0.1, "l1": 0, "trend": 3, "freedom": 0.3},
}


def build(name: str, covariates: list[str], classification: bool = False, quick: bool = False) -> Any:
    family = MODELS.get(name, "Personalized") + ("Classifier" if classification else "Regressor")
    settings = QUICK[name] if quick else ABLATIONS.get(name, {})
    return getattr(ppl, family)(covariates=covariates, **settings)


def model_parser(description: str | None) -> argparse.ArgumentParser:
    parser = study_parser(description)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, *ABLATIONS], default=list(MODELS))
    return parser
