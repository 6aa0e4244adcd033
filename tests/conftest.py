import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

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
    """Set PPL_MODELS_SEED to check that no test depends on its seed."""
    return np.random.default_rng(int(os.environ.get("PPL_MODELS_SEED", 0)))


@pytest.fixture
def data_folder():
    """The public data sets. Tests that need them are skipped unless PPL_MODELS_DATA names a folder."""
    folder = os.environ.get("PPL_MODELS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PPL_MODELS_DATA does not name a data folder")
    return Path(folder)
