"""Saves the named estimators in the current format, and any that have no saved model at all."""

import sys

import numpy as np

import ppl_models as ppl
from ppl_models.storage import FORMAT_VERSION

from ..estimators import ESTIMATORS
from ..helpers import answers, fit, has_covariates, mixed_table
from . import FOLDER, rows

RATIOS = [ppl.RobustRegressor(density_ratio=ppl.DensityRatio(method)) for method in ("quadratic", "kde")]

for model in [*ESTIMATORS, *RATIOS]:
    options = model.get_params()
    variant = [
        options[name] for name in ("inference", "divergence", "density_ratio__method") if name in options
    ]
    path = FOLDER / f"format-{FORMAT_VERSION}" / f"{'-'.join([type(model).__name__, *variant])}.ppl"
    wanted = type(model).__name__ in sys.argv or not any(FOLDER.glob(f"*/{path.name}"))
    if wanted and not path.exists():
        path.parent.mkdir(exist_ok=True)
        model.set_params(**{"draws": 50} if "draws" in options else {})
        model.set_params(**{"covariates": ["age", "site", "seen"]} if has_covariates(model) else {})
        X, signal = mixed_table(60)
        # A clear curve, so that a model with a nonlinear part saves one.
        fitted = fit(model, X, signal + 10 * X["dose"].to_numpy() ** 2, mixed_table(30, 1, 1.0)[0])
        ppl.save(fitted, path)
        np.savetxt(path.with_suffix(".txt"), answers(fitted, rows()))
