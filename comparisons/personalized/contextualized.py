"""Contextualized, the authors' later library, run in an environment of its own because it needs PyTorch."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ppl_models.data.design import Design, expand, usable_scale
from ppl_models.data.tables import Table, read_table

PYTHON_VARIABLE = "CONTEXTUALIZED_PYTHON"
WORKER = Path(__file__).with_name("contextualized_worker.py")


@dataclass(frozen=True, eq=False)
class ContextualizedFit:
    """For the test rows: means (or probabilities of class 1) and coefficients, in the user's units.

    `seconds` and `cpu_seconds` are the fit's alone, without imports or prediction.
    """

    predictions: np.ndarray
    coefficients: pd.DataFrame
    seconds: float
    cpu_seconds: float


def available() -> bool:
    return bool(os.environ.get(PYTHON_VARIABLE))


def fit_contextualized(
    X: pd.DataFrame,
    y: pd.Series,
    X_test: pd.DataFrame,
    covariates: list[str],
    *,
    classification: bool = False,
    seed: int = 0,
    patience: int = 10,
) -> ContextualizedFit:
    """Fit with standardized inputs, at most 40 epochs, a learning rate of 0.01 and batches of 32.

    It keeps its best epoch on a held-out fifth, and stops after `patience` epochs without a better one.
    For classification, y holds 0 and 1.
    """
    if not available():
        raise RuntimeError(f"Set {PYTHON_VARIABLE} to a Python interpreter that has contextualized-ml.")
    train = read_table(X)
    test = train.read_like(X_test)
    positions = [train.position(name) for name in covariates]
    design = Design.fit(train, [j for j in range(X.shape[1]) if j not in positions])
    center, scale = (0.0, 1.0) if classification else (float(y.mean()), float(y.std()))
    context, test_context = _contexts(train.select(positions), test.select(positions))
    # It needs at least one predictor, and a column of zeros changes nothing.
    x = design.matrix(train) if design.names else np.zeros((len(train), 1))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "input.npz"),
            context=context,
            x=x,
            y=(y.to_numpy(dtype=float) - center) / scale,
            test_context=test_context,
            classification=classification,
            seed=seed,
            patience=patience,
        )
        # -P keeps this file, which has the library's name, off the worker's import path.
        command = [os.environ[PYTHON_VARIABLE], "-P", str(WORKER)]
        worker = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if worker.returncode:
            raise RuntimeError(f"Contextualized failed:\n{worker.stderr[-2000:]}")
        with np.load(Path(folder, "output.npz")) as output:
            slopes, intercept = output["slopes"][:, : len(design.names)], output["intercept"]
            seconds, cpu_seconds = output["seconds"]
    linear = center + scale * ((slopes * design.matrix(test)).sum(axis=1) + intercept)
    theta = design.to_user_units(np.column_stack([slopes, intercept]), center, scale)
    return ContextualizedFit(
        1 / (1 + np.exp(-linear)) if classification else linear,
        pd.DataFrame(theta, index=X_test.index, columns=[*design.names, "intercept"]),
        float(seconds),
        float(cpu_seconds),
    )


def _contexts(train: Table, test: Table) -> list[np.ndarray]:
    """Standardized covariates with an indicator for each level. A missing value becomes the mean."""
    terms = [expand(table, train.columns) for table in (train, test)]
    center, scale = np.nanmean(terms[0], axis=0), usable_scale(np.nanstd(terms[0], axis=0))
    return [np.nan_to_num((values - center) / scale) for values in terms]
