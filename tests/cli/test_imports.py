"""A small command's time is mostly imports, so the slow libraries that it can do without stay out."""

import subprocess
import sys

import pandas as pd

PROGRAM = """
import sys
from ppl_models.cli import main
assert main("shift source.csv target.csv --outcome y".split()) == 0
assert main("personalize source.csv --outcome y --covariates b".split()) == 0
slow = {"scipy.stats", "sklearn.pipeline", "arviz_stats", "xarray", "pymc", "matplotlib.pyplot"}
assert not slow & set(sys.modules), slow & set(sys.modules)
"""


def test_the_commands_leave_slow_libraries_unimported(rng, tmp_path):
    for name, center in [("source", 10), ("target", 10.3)]:
        table = pd.DataFrame(rng.normal(center, 1, (40, 3)), columns=["a", "b", "y"])
        table.assign(y=table["y"] - table["a"]).to_csv(tmp_path / f"{name}.csv", index=False)
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
