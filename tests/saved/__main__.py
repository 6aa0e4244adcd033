"""Saves each estimator that has no file in the current format, and pins its answers."""

import warnings

import numpy as np
from sklearn.base import clone

import ppl_models as ppl
from ppl_models.storage import FORMAT_VERSION

from ..estimators import ESTIMATORS
from ..helpers import fit, has_covariates, mixed_table
from . import FOLDER, awkward_rows, pinned

RATIOS = [ppl.RobustRegressor(density_ratio=ppl.DensityRatio(method)) for method in ("quadratic", "kde")]
VARIANTS = ("inference", "divergence", "density_ratio__method")
COVARIATES = ["age", "site", "seen"]


def with_every_option():
    """Models whose files hold what the defaults do not: a family, groups, gaps, codes, priors and classes."""
    import pymc as pm

    X, signal = mixed_table(120)
    X["dose"] = X["dose"].mask(np.arange(len(X)) % 10 == 0)
    counts, target = np.random.default_rng(0).poisson(np.exp(signal / 3)), mixed_table(30, 1, 1.0)[0]
    classes = np.digitize(signal, np.quantile(signal, [1 / 3, 2 / 3]))
    knowledge = {
        "vary": {"dose": ["age"]},
        "periodic": {"age": 60},
        "priors": {"dose": pm.Normal.dist(0, 0.5)},
    }
    options = {"family": "negativebinomial", "groups": "site"}
    yield "counts", ppl.ShiftRegressor(exposure="age", **options).fit(X, counts, target)
    yield "classes", ppl.ShiftClassifier().fit(X, classes, target)
    regressor = ppl.BayesianPersonalizedRegressor(
        covariates=["age", "seen"], draws=50, **options, **knowledge
    )
    yield "counts", regressor.fit(X, counts)
    yield "classes", ppl.BayesianPersonalizedClassifier(covariates=COVARIATES, draws=50).fit(X, classes)
    yield "score", ppl.BayesianPersonalizedRegressor(covariates=COVARIATES, draws=50).fit(X, classes + 1)
    yield "codes", ppl.LeastSquaresRegressor().fit(X.fillna({"dose": 999}), signal)


def with_defaults():
    X, signal = mixed_table(60)
    signal = signal + 10 * X["dose"].to_numpy() ** 2  # so that a model with a nonlinear part saves one
    for model in map(clone, [*ESTIMATORS, *RATIOS]):
        options = model.get_params()
        model.set_params(**{"draws": 50} if "draws" in options else {})
        model.set_params(**{"covariates": COVARIATES} if has_covariates(model) else {})
        variant = "-".join(options[name] for name in VARIANTS if name in options)
        yield variant, fit(model, X, signal, mixed_table(30, 1, 1.0)[0])


def main(folder=FOLDER / f"format-{FORMAT_VERSION}"):
    for variant, model in [*with_defaults(), *with_every_option()]:
        path = folder / f"{type(model).__name__}-{variant}".rstrip("-")
        if not path.with_suffix(".ppl").exists():
            ppl.save(model, path.with_suffix(".ppl"))
            np.savez(path.with_suffix(".npz"), **pinned(model, awkward_rows()))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main()
