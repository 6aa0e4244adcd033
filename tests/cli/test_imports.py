"""`--help` and `predict` are quick because they start without the large libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ppl_models as ppl

from ..helpers import mixed_table

# SciPy loads `scipy.stats` in a way that `-X importtime` does not list, so one of its modules stands for it.
LARGE = {"scipy.stats._stats_py", "arviz", "arviz_stats", "xarray", "pytensor", "pymc", "matplotlib"}


def imported_by(command, folder):
    words = [sys.executable, "-X", "importtime", "-m", "ppl_models", *command.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(ppl.__file__).parents[1])}
    done = subprocess.run(words, capture_output=True, text=True, env=environment, cwd=folder, check=True)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_imports_none_of_the_numerical_stack(tmp_path):
    printed, imported = imported_by("--help", tmp_path)
    assert "personalize" in printed
    assert not imported & {"numpy", *LARGE}


@pytest.mark.parametrize("kind", [ppl.ShiftRegressor, ppl.BayesianPersonalizedRegressor])
def test_predict_imports_nothing_that_only_fits(tmp_path, kind):
    X, y = mixed_table(90)
    ppl.save(kind().fit(X[["dose", "age"]], y), tmp_path / "model.ppl")
    X.to_csv(tmp_path / "new.csv", index=False)
    imported = imported_by("predict model.ppl new.csv", tmp_path)[1]
    assert "pandas" in imported
    assert not imported & LARGE
