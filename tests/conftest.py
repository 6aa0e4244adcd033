import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from .seeds import generator, seed_of

plt.switch_backend("Agg")
# The tests run in parallel processes on small tables, where more threads only wait for each other.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
threadpool_limits(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return generator()


@pytest.fixture
def run_quick(tmp_path, monkeypatch):
    """Runs a study's quick mode. A study fixes its own seeds, so they are moved on their way to NumPy."""
    default_rng = np.random.default_rng
    monkeypatch.setattr(
        np.random,
        "default_rng",
        lambda seed=None: default_rng(seed_of(seed) if isinstance(seed, int) else seed),
    )

    def run(study, table=None, **options):
        study.main(["--quick", "--out", str(tmp_path)])
        return table and pd.read_csv(tmp_path / f"{table}.csv", **{"index_col": 0} | options)

    return run


@pytest.fixture
def data_folder():
    """The public data sets. Tests that need them are skipped unless PPL_MODELS_DATA names a folder."""
    folder = os.environ.get("PPL_MODELS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PPL_MODELS_DATA does not name a data folder")
    return Path(folder)
